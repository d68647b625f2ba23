import shutil

import numpy as np
import pytest
import torch
import transformers

from pixlm.checkpoint import load_checkpoint, save_checkpoint
from pixlm.errors import PixlmError
from pixlm.families.glyph.config import PRESETS
from pixlm.families.glyph.cost import count_cost
from pixlm.families.glyph.encoders import GlyphEncoder
from pixlm.families.glyph.objective import NextCharacter, Windows
from pixlm.text.scripts import code_points, from_code_points

DESIGNS = [
    {},
    {"encoder": "optimised", "resolution": 4, "decoder": "qwen2"},
    {"encoder": "original", "adapter": False},
    {"encoder": "vit", "resolution": 10},
    {"resolution": 40, "frozen": True},
]
TEXT = code_points("a bad cab on a long pink hill\nzebra and a dog")


@pytest.mark.parametrize("settings", [*DESIGNS, {"input": "index"}])
@pytest.mark.parametrize("training", [True, False])
def test_no_later_character_or_other_text_leaks_into_a_prediction(make, settings, training):
    model = make(**settings).train(training)
    first = model(model.encode(["abcdefgh", "aaaaaaaa"]))[0]
    second = model(model.encode(["abcdWZ\n.", "ponmlkji"]))[0]
    torch.testing.assert_close(first[:4], second[:4], atol=1e-4, rtol=0)
    assert (first[4] - second[4]).abs().max() > 1e-2


@pytest.mark.parametrize("settings", DESIGNS)
def test_encoding_each_glyph_once_a_step_gives_the_gradients_of_every_position(make, settings):
    model = make(**settings).train()
    windows = Windows(TEXT, np.arange(0, 33, 8), 8)
    objective = NextCharacter(model, windows, windows)
    whole = objective.batch(np.arange(5), ())
    vectors = model.encode_images(model.images(from_code_points(whole.inputs.codes))).unflatten(0, (5, 8))
    objective.loss(model.logits_from_vectors(vectors), whole).backward()
    expected = {name: p.grad for name, p in model.named_parameters() if p.requires_grad}
    model.zero_grad()

    encoded = []
    model.input.register_forward_pre_hook(lambda _, inputs: encoded.append(len(inputs[0])))
    batches = [objective.batch(np.array(part), ()) for part in ([0, 1], [2], [3, 4])]
    objective.link(batches)
    for batch in batches:
        objective.loss(model(batch.inputs), batch).backward()
    assert encoded == [len(set(TEXT[:40]))]
    # Centring cancels the ViT's last bias, whose gradient is rounding alone.
    for name, gradient in expected.items():
        assert (model.get_parameter(name).grad - gradient).norm() <= 1e-3 * gradient.norm() + 2e-4, name
    assert any(name.startswith("decoder") for name in expected) != model.config.frozen


def test_inference_reads_a_table_that_follows_the_weights(make, tmp_path):
    model = make()
    direct = model.encode_images(model.images("abЖ"))
    torch.testing.assert_close(model.input_vectors("abЖ"), direct, atol=1e-4, rtol=0)
    save_checkpoint(model, tmp_path / "model")
    opened, encoded = load_checkpoint(tmp_path / "model"), []
    opened.input.register_forward_pre_hook(lambda _, inputs: encoded.append(len(inputs[0])))
    torch.testing.assert_close(opened.input_vectors("abЖЖ")[:3], direct, atol=1e-4, rtol=0)
    assert encoded == [1]
    other = make(seed=1)
    opened.load_state_dict(other.state_dict())
    torch.testing.assert_close(opened.input_vectors("ab"), other.input_vectors("ab"))


def test_the_arms_of_one_seed_differ_only_in_their_input(make):
    visual, index = (make(seed=4, input=arm, embedding_scale=0.1) for arm in ("glyphs", "index"))
    for part in ("decoder", "head"):
        torch.testing.assert_close(getattr(visual, part).state_dict(), getattr(index, part).state_dict())
    for model in (visual, index):
        assert model.input_vectors("abcdefgh").square().mean().sqrt().item() == pytest.approx(0.1, rel=0.15)
        torch.testing.assert_close(model.untrained().state_dict(), model.state_dict())
    assert not torch.equal(*visual.input_vectors("ЖЩ")) and torch.equal(*index.input_vectors("ЖЩ"))


def test_glyphs_do_not_all_start_at_one_vector(make):
    vectors = torch.nn.functional.normalize(make(adapter_size=64).input_vectors("abcdefghijklmnop"))
    assert (vectors @ vectors.T).mean() < 0.6


@pytest.mark.parametrize(
    ("encoder", "millions"), [("simplified", 1.28), ("optimised", 11.1), ("original", 15.23)]
)
def test_the_encoders_have_the_papers_sizes(encoder, millions):
    with torch.device("meta"):
        built = GlyphEncoder(
            PRESETS["glyph-base"].model_copy(update={"encoder": encoder}), 768, torch.ones(1)
        )
    assert sum(p.numel() for p in built.body.parameters()) == pytest.approx(millions * 1e6, rel=0.05)


@pytest.mark.parametrize("kind", ["gpt2", "qwen2"])
def test_a_pretrained_decoder_keeps_its_outputs_and_its_checkpoint_stands_alone(make, tmp_path, kind):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 9}
    sizes |= {"num_key_value_heads": 1, "intermediate_size": 8} if kind == "qwen2" else {}
    source = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    source.eval().save_pretrained(tmp_path / "source")
    vectors = torch.randn(2, 5, 16)
    expected = source.base_model(inputs_embeds=vectors).last_hidden_state
    assert not torch.allclose(
        make(decoder=str(tmp_path / "source"), pretrained=False).states(vectors), expected
    )
    save_checkpoint(make(decoder=str(tmp_path / "source")), tmp_path / "model")
    shutil.rmtree(tmp_path / "source")
    torch.testing.assert_close(load_checkpoint(tmp_path / "model").states(vectors), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"decoder": "bert"}, "later positions"),
        ({"decoder": "vit"}, "not a causal language model"),
        ({"decoder": "./nowhere"}, "no decoder at"),
        ({"num_attention_heads": 5}, "no multiple"),
        ({"resolution": 3}, "resolution"),
    ],
)
def test_a_bad_setting_is_explained(make, settings, message):
    with pytest.raises(PixlmError, match=message):
        make(**settings)


def test_the_cost_is_that_of_the_arithmetic(make):
    index, visual = count_cost(make(input="index"), 4, 10), count_cost(make(), 4, 10)
    width, length, classes = 32, 8, 19
    assert index["parameters"] == 2 * classes * width + classes
    assert index["gflops"] * 1e9 == pytest.approx(2 * length * width * (12 * width + 2 * length + classes))
    assert index["gflops"] < visual["gflops"] < visual["gflops_encoding_every_position"]
    assert index["memory_megabytes"] < visual["memory_megabytes"]
