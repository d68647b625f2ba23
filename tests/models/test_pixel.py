import json
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from pixlm import Renderer
from pixlm.checkpoint import load_checkpoint
from pixlm.families.pixel.config import PixelConfig
from pixlm.families.pixel.model import PixelModel
from pixlm.families.pixel.pixel_format import to_stored
from pixlm.families.pixel.pretrain import masked_batch, pixel_loss, span_mask
from pixlm.nn.base import Rendering
from pixlm.nn.dropout import dropout
from pixlm.nn.packing import Packing
from pixlm.nn.transformer import compile_blocks

SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "decoder_hidden_size": 16,
    "decoder_num_hidden_layers": 2,
    "decoder_num_attention_heads": 2,
    "decoder_intermediate_size": 24,
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
    "initializer_range": 0.2,
}
TEXTS = ["short", "བོད་ཡིག་ནི་སྙན་མོ་ཡིན། " * 16, "a line of middling length, to share a group", ""]


def golden(shared, go_noto, name):
    folder = shared / "golden" / "models" / name
    model = load_checkpoint(folder, Rendering(fonts=[go_noto])).eval()
    expected = load_file(folder / "expected.safetensors")
    strips = model.encode(json.loads((folder / "texts.json").read_text()))
    assert (strips.lengths - 1).tolist() == expected["num_text_patches"].tolist()
    real = torch.arange(expected["pixels"].shape[2] // 16) < torch.from_numpy(strips.lengths)[:, None]
    return model, strips, expected, real


@pytest.mark.parametrize("model_type", ["pixel", "mpixel"])
def test_published_pretraining_outputs(shared, go_noto, model_type):
    model, strips, expected, real = golden(shared, go_noto, f"{model_type}-pretraining")
    batch = masked_batch(strips, expected["masked"][real].numpy())
    predicted = model(strips)
    torch.testing.assert_close(predicted, expected["logits"][expected["masked"] & real], atol=1e-4, rtol=0)
    loss = pixel_loss(predicted, batch.targets) / batch.weight
    torch.testing.assert_close(loss, expected["loss"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("model_type", ["pixel", "mpixel"])
def test_published_classification_outputs(shared, go_noto, model_type):
    model, strips, expected, _ = golden(shared, go_noto, f"{model_type}-classification")
    torch.testing.assert_close(model(strips), expected["logits"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("model_type", ["pixel", "mpixel"])
def test_published_tagging_outputs(shared, go_noto, model_type):
    model, strips, expected, real = golden(shared, go_noto, f"{model_type}-tagging")
    strips.word_starts = np.arange(len(strips.patches))
    torch.testing.assert_close(model(strips), expected["logits"][real], atol=1e-4, rtol=0)


def test_a_published_folder_loads_whole_and_m4_gets_bigrams(shared, go_noto, tmp_path):
    for name, layout in (("pixel-base", "continuous"), ("pixel-m4", "bigram")):
        folder = tmp_path / name
        folder.mkdir()
        for file in [*(shared / "golden/models/pixel-pretraining").iterdir(), go_noto]:
            shutil.copyfile(file, folder / file.name)
        assert load_checkpoint(folder).renderer.layout == layout
        assert load_checkpoint(folder, Rendering(layout="continuous")).renderer.layout == "continuous"


def padded_loss(weights, pixels, real, masked):
    """The published computation, written plainly: three channels, one padded canvas, additive masks."""

    def linear(name, x):
        return F.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name, x, eps=1e-12):
        return F.layer_norm(x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"], eps)

    def stack(prefix, x, attended, heads):
        for layer in (f"{prefix}.0", f"{prefix}.1"):
            y = norm(f"{layer}.layernorm_before", x)
            q, k, v = (
                linear(f"{layer}.attention.attention.{part}", y).unflatten(2, (heads, -1)).transpose(1, 2)
                for part in ("query", "key", "value")
            )
            scores = q @ k.mT / q.shape[-1] ** 0.5 - 1e4 * ~F.pad(attended, (1, 0), value=True)[:, None, None]
            x = x + linear(
                f"{layer}.attention.output.dense", (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)
            )
            y = F.gelu(linear(f"{layer}.intermediate.dense", norm(f"{layer}.layernorm_after", x)))
            x = x + linear(f"{layer}.output.dense", y)
        return x

    image = (pixels / 255)[:, None].expand(-1, 3, -1, -1)
    stem = "vit.embeddings.patch_embeddings.projection"
    x = F.conv2d(image, weights[f"{stem}.weight"], weights[f"{stem}.bias"], stride=16).flatten(2).mT
    x = torch.cat([weights["vit.embeddings.cls_token"].expand(len(x), -1, -1), x], 1)
    x = x + weights["vit.embeddings.position_embeddings"][:, : x.shape[1]]
    x = linear(
        "decoder.decoder_embed", norm("vit.layernorm", stack("vit.encoder.layer", x, real & ~masked, 4))
    )
    x = torch.where(F.pad(masked, (1, 0))[..., None], weights["decoder.mask_token"], x)
    x = stack("decoder.decoder_layers", x + weights["decoder.decoder_pos_embed"][:, : x.shape[1]], real, 2)
    predicted = linear("decoder.decoder_pred", norm("decoder.decoder_norm", x, 1e-5))[:, 1:]
    target = image.unflatten(3, (-1, 16)).permute(0, 3, 2, 4, 1).flatten(2)
    target = (target - target.mean(-1, keepdim=True)) / (target.var(-1, keepdim=True) + 1e-6).sqrt()
    return (predicted - target).square().mean(-1)[masked].mean()


@pytest.mark.parametrize("compiled", [False, True])
def test_packed_and_padded_batches_give_the_same_loss_and_gradients(compiled):
    torch.manual_seed(0)
    model = PixelModel(PixelConfig(**SIZES), Renderer())
    if compiled:
        compile_blocks(model, backend="eager")
    strips = model.encode(TEXTS)
    mask = np.concatenate([span_mask(length, np.random.default_rng(0)) for length in strips.lengths])
    batch = masked_batch(strips, mask)
    loss = pixel_loss(model(strips), batch.targets) / batch.weight
    loss.backward()

    real = torch.arange(strips.lengths.max() + 5) < torch.from_numpy(strips.lengths)[:, None]
    canvas, masked = torch.full((*real.shape, 16, 16), 255.0), torch.zeros_like(real)
    canvas[real], masked[real] = torch.from_numpy(strips.patches).float(), torch.from_numpy(mask)
    stored = to_stored(model.state_dict(), model.config)
    weights = {name: tensor.clone().requires_grad_() for name, tensor in stored.items()}
    expected = padded_loss(weights, canvas.transpose(1, 2).flatten(2), real, masked)
    expected.backward()

    torch.testing.assert_close(loss, expected)
    gradients = {name: p.grad for name, p in model.named_parameters() if p.requires_grad}
    for name, gradient in to_stored(gradients, model.config).items():
        torch.testing.assert_close(gradient, weights[name].grad, atol=1e-5, rtol=1e-3, msg=name)


@pytest.mark.parametrize("path", ["attend_in_groups", "attend_padded", "with dropout"])
@given(lengths=st.lists(st.integers(1, 130), min_size=1, max_size=6))
def test_each_attention_path_equals_one_sequence_at_a_time(path, lengths):
    torch.manual_seed(0)
    qkv = torch.randn(sum(lengths), 3, 2, 8, requires_grad=True)
    packing = Packing(np.array(lengths), torch.device("cpu"))
    # A probability too small to drop anything still takes the path with explicit weights.
    parts = qkv.unbind(1)
    mixed = packing.attend(*parts, 1e-9) if path == "with dropout" else getattr(packing, path)(*parts, 0.0)
    expected = []
    for sequence in qkv.split(lengths):
        query, key, value = sequence.permute(1, 2, 0, 3)
        expected.append(((query @ key.mT / 8**0.5).softmax(-1) @ value).transpose(0, 1))
    torch.testing.assert_close(mixed, torch.cat(expected))
    gradients = [torch.autograd.grad(each.square().sum(), qkv) for each in (mixed, torch.cat(expected))]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("probability", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(probability):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(1001, 401), probability)
    assert (dropped == 0).float().mean() == pytest.approx(probability, abs=0.003)
    assert dropped.max() == pytest.approx(1 / (1 - probability), rel=1e-3)
    # Each quarter of a random word must be as random as the others.
    assert (dropped.flatten()[3::4] == 0).float().mean() == pytest.approx(probability, abs=0.006)


def test_transformers_vit_mae_loads_with_every_learned_weight(tmp_path):
    from transformers import ViTMAEConfig, ViTMAEForPreTraining

    ViTMAEForPreTraining(ViTMAEConfig(**SIZES)).save_pretrained(tmp_path)
    model = load_checkpoint(tmp_path)
    ours, theirs = to_stored(model.state_dict(), model.config), load_file(tmp_path / "model.safetensors")
    theirs = {name.replace("decoder_encoder.layer", "decoder_layers"): t for name, t in theirs.items()}
    assert ours.keys() == theirs.keys()
    assert {name for name in ours if not torch.equal(ours[name], theirs[name])} == {
        "vit.embeddings.position_embeddings",
        "decoder.decoder_pos_embed",
    }


def test_the_position_table_is_the_published_one(shared, go_noto):
    model, *_ = golden(shared, go_noto, "pixel-pretraining")
    fresh = PixelModel(model.config, model.renderer)
    torch.testing.assert_close(fresh.encoder.positions, model.encoder.positions)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("lengths", [[5, 1, 12, 3], [4, 7, 120, 30]])
def test_attention_in_bfloat16_has_the_values_and_gradients_of_float32(lengths, causal):
    torch.manual_seed(0)
    start, found = torch.randn(sum(lengths), 3, 2, 8).bfloat16(), []
    for dtype in (torch.bfloat16, torch.float32):
        rows = start.to(dtype, copy=True).requires_grad_()
        mixed = Packing(np.array(lengths), torch.device("cpu"), causal).attend(*rows.unbind(1), 0.0)
        mixed.sum().backward()
        found.append((mixed.detach().float(), rows.grad.float()))
    torch.testing.assert_close(*found, atol=0.05, rtol=0.02)
