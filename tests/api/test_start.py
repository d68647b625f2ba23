"""What keeps `predict` quick to start: its own decoders, no random weights, and no heavy library."""

import subprocess
import sys

import pytest
import torch
from transformers import LlamaConfig, LlamaModel

import pixlm
from pixlm.checkpoint import open_model, save_checkpoint
from pixlm.families.dualgpt.config import LlamaSettings
from pixlm.families.dualgpt.llama import Llama
from pixlm.families.dualgpt.preparation import choose_tokenizer
from pixlm.families.glyph.gpt2 import Gpt2
from pixlm.families.glyph.network import decoder_settings
from pixlm.families.glyph.vocabulary import Vocabulary
from pixlm.nn.base import Rendering
from pixlm.nn.weight_files import without_random_weights
from pixlm.train.muon import inner_matrices


def glyph_model(toy, **settings):
    model = open_model("glyph-tiny", Rendering([toy.font]), settings={"hidden_size": 16, **settings})
    model.set_classes(Vocabulary(characters="abc"))
    return model


@pytest.mark.parametrize("settings", [{}, {"num_key_value_heads": 2, "attention_bias": True}])
def test_a_seed_gives_llama_the_weights_that_it_gives_transformers(settings):
    """Otherwise an unfinished run of an earlier release would not resume."""
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4}
    settings = LlamaSettings(**sizes, **settings)
    torch.manual_seed(0)
    theirs, after = LlamaModel(LlamaConfig(**settings.for_transformers())).state_dict(), torch.get_rng_state()
    torch.manual_seed(0)
    ours = Llama(settings).state_dict()
    assert list(ours) == list(theirs) and torch.equal(after, torch.get_rng_state())
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_saved_gpt2_computes_and_trains_as_transformers_does(toy, tmp_path):
    model = glyph_model(toy, dropout=0.2)
    with torch.no_grad():
        for weight in model.decoder.parameters():
            weight += weight.requires_grad * 0.3 * torch.randn_like(weight)
    save_checkpoint(model, tmp_path / "model")
    theirs, ours = model.decoder, pixlm.load(tmp_path / "model", device="cpu").network.decoder
    assert isinstance(ours, Gpt2) and list(ours.state_dict()) == list(theirs.state_dict())
    assert decoder_settings(ours).keys() == decoder_settings(theirs).keys()
    assert len(inner_matrices(ours)) == len(inner_matrices(theirs))
    vectors, found = torch.randn(3, 7, 16), []
    for decoder in (ours, theirs):
        states = [decoder.eval()(inputs_embeds=vectors, use_cache=False).last_hidden_state]
        torch.manual_seed(0)
        states.append(decoder.train()(inputs_embeds=vectors, use_cache=False).last_hidden_state)
        (states[1] * vectors).sum().backward()
        found.append([*states, *(weight.grad for weight in decoder.parameters() if weight.requires_grad)])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


def test_another_decoder_still_opens_through_transformers(toy, tmp_path):
    save_checkpoint(model := glyph_model(toy, decoder="qwen2"), tmp_path / "model")
    batch = model.encode(["abca"])
    torch.testing.assert_close(pixlm.load(tmp_path / "model", device="cpu").network(batch), model(batch))


def test_layers_that_will_be_loaded_draw_no_random_numbers():
    state = torch.get_rng_state()
    with without_random_weights():
        layers = torch.nn.Sequential(
            torch.nn.Linear(3, 3), torch.nn.Embedding(3, 3), torch.nn.Conv2d(1, 1, 3)
        )
    assert torch.equal(state, torch.get_rng_state()) and not any(each.any() for each in layers.parameters())
    assert torch.nn.Linear(3, 3).weight.any()


def test_predicting_imports_no_library_that_only_training_needs(toy, units, tmp_path):
    dualgpt = open_model("dualgpt-tiny", Rendering([toy.font]), settings={"num_hidden_layers": 1})
    choose_tokenizer(dualgpt, [("a", "a")])
    networks = {"units": units.with_labels("ab").network, "glyph": glyph_model(toy), "dualgpt": dualgpt}
    for name, network in networks.items():
        save_checkpoint(network, tmp_path / name)
    heavy = ["transformers", "accelerate", "sklearn", "matplotlib", "huggingface_hub", "sacrebleu", "sympy"]
    code = (
        f"import sys; from pixlm.cli.app import app\nfor name in {list(networks)}:\n"
        "    app(['predict', name, 'a', '--device', 'cpu'], standalone_mode=False)\n"
        f"sys.exit(' '.join(sys.modules.keys() & {heavy}) or None)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 3), done.stderr
