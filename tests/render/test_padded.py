import json

import pytest
import torch
from safetensors.torch import load_file

from pixlm import PixlmError

INPUTS = ["a line of text", ("a", "pair"), ["some", "words"], ""]


def test_strips_are_scaled_to_one_and_padded_with_white(renderer):
    batch = renderer.replace(max_patches=12).batch(INPUTS)
    padded = batch.padded()
    assert padded["pixel_values"].shape == (4, 3, 16, 12 * 16)
    for strip, pixels, mask in zip(batch, padded["pixel_values"], padded["attention_mask"], strict=True):
        count = strip.num_text_patches + 1
        assert mask.tolist() == [1] * count + [0] * (12 - count)
        assert (pixels[:, :, : 16 * count] == torch.tensor(strip.pixels) / 255).all()
        assert (pixels[:, :, 16 * count :] == 1).all()
    assert renderer.batch([]).padded(3)["pixel_values"].shape == (0, 3, 16, 48)


@pytest.mark.parametrize(
    ("model", "layout", "size"), [("pixel", "continuous", 8), ("mpixel", "adaptive", 7.2)]
)
def test_it_is_the_input_of_the_published_classes(shared, go_noto, renderer, model, layout, size):
    folder = shared / "golden" / "models" / f"{model}-classification"
    texts = json.loads((folder / "texts.json").read_text())
    pixels = load_file(folder / "expected.safetensors")["pixels"]
    batch = renderer.replace(fonts=[go_noto], layout=layout, font_size=size).batch(texts)
    found = batch.padded(pixels.shape[2] // 16)["pixel_values"]
    torch.testing.assert_close(found, (pixels / 255)[:, None].expand(-1, 3, -1, -1), atol=0, rtol=0)


def test_it_feeds_a_vision_transformer(renderer):
    from transformers import ViTConfig, ViTForImageClassification

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = ViTForImageClassification(ViTConfig(image_size=(16, 16 * 12), **sizes))
    output = model(renderer.batch(INPUTS).padded(12)["pixel_values"], labels=torch.tensor([0, 1, 0, 1]))
    assert output.logits.shape == (4, 2)
    assert output.loss.isfinite()


@pytest.mark.parametrize("patches", [2, 0, 40.0, "longest"])
def test_padding_never_cuts_a_strip(renderer, patches):
    with pytest.raises(PixlmError, match="cannot be padded"):
        renderer.batch(INPUTS).padded(patches)
