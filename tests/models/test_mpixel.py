import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from pixlm import PixlmError, Renderer
from pixlm.checkpoint import load_checkpoint, save_checkpoint
from pixlm.families.pixel.config import PixelConfig
from pixlm.families.pixel.model import PixelModel
from pixlm.nn.base import Rendering
from pixlm.nn.encoder import HeadSpec
from pixlm.nn.packing import Packing
from pixlm.nn.transformer import Block, compile_blocks, rotary_factors
from pixlm.tasks import get_task

CONFIG = PixelConfig(
    model_type="mpixel",
    rope_theta=160000,
    max_patches=512,
    hidden_size=16,
    num_hidden_layers=1,
    num_attention_heads=2,
    intermediate_size=16,
    decoder_hidden_size=8,
    decoder_num_hidden_layers=1,
    decoder_num_attention_heads=2,
    decoder_intermediate_size=8,
    initializer_range=0.2,
    layer_norm_eps=1e-3,
)
TOPICS = HeadSpec("classification", get_task("classification").head, ["a", "b", "c"])
TEXTS = ["a short line", "", "and another, which is a good deal longer"]


@pytest.mark.parametrize("name", ["pretraining", "classification", "tagging"])
def test_saving_gives_the_published_files_again(shared, go_noto, tmp_path, name):
    folders = tmp_path / "saved", shared / "golden" / "models" / f"mpixel-{name}"
    save_checkpoint(load_checkpoint(folders[1], Rendering(fonts=[go_noto])), folders[0])
    torch.testing.assert_close(*(load_file(each / "model.safetensors") for each in folders), atol=0, rtol=0)
    ours, theirs = (json.loads((each / "preprocessor_config.json").read_text()) for each in folders)
    assert ours == theirs
    ours, theirs = (json.loads((each / "config.json").read_text()) for each in folders)
    unused = {"dtype", "head_init", "patch_embedding_init", "reference_compile", "transformers_version"}
    assert {key for key in theirs.keys() - unused if ours.get(key) != theirs[key]} == set()


@pytest.mark.parametrize("compiled", [False, True])
def test_rotary_positions_are_llamas(compiled):
    from transformers import LlamaConfig
    from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding, apply_rotary_pos_emb

    torch.manual_seed(0)
    block, states = Block(24, 2, 8, 1e-6, (0, 0)), torch.randn(5, 24)
    positions = torch.tensor([0, 1, 7, 0, 511])
    query, key, value = block.before_attention(states, None).unbind(1)
    rope = {"rope_type": "default", "rope_theta": 160000.0}
    llama = LlamaRotaryEmbedding(LlamaConfig(hidden_size=24, num_attention_heads=2, rope_parameters=rope))
    turned = apply_rotary_pos_emb(query[None], key[None], *llama(states, positions[None]), unsqueeze_dim=2)
    if compiled:
        compile_blocks(block, backend="eager")
    found = block.before_attention(states, rotary_factors(positions, 12, 160000))
    torch.testing.assert_close(found, torch.stack([turned[0][0], turned[1][0], value], 1), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("pooling", "has_norm"), [("mean", False), ("max", True), ("cls", True)])
def test_each_pooling_is_saved_and_computes_what_the_published_head_does(toy, tmp_path, pooling, has_norm):
    torch.manual_seed(0)
    config = CONFIG.model_copy(update={"pooling": pooling, "pooler_add_layer_norm": has_norm})
    save_checkpoint(PixelModel(config, Renderer([toy.font]), TOPICS), tmp_path / "model")
    model = load_checkpoint(tmp_path / "model").eval()
    weights = load_file(tmp_path / "model/model.safetensors")
    assert ("pooler.ln.weight" in weights) == has_norm

    def layer(name):
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    for text, logits in zip(TEXTS, model(model.encode(TEXTS)), strict=True):
        strip = model.encode([text])
        states = model.encoder(
            strip.patches, Packing(strip.lengths, model.device), np.arange(strip.lengths[0])
        )
        patches = F.gelu(F.linear(states[1:], *layer("pooler.linear")))
        patches = F.layer_norm(patches, [16], *layer("pooler.ln"), 1e-3) if has_norm else patches
        pooled = {"mean": patches.mean(0), "max": patches.amax(0), "cls": states[0]}[pooling]
        torch.testing.assert_close(logits, F.linear(pooled, *layer("classifier")), atol=1e-4, rtol=0)


def test_attention_pooling_is_refused_by_name(toy, tmp_path):
    save_checkpoint(PixelModel(CONFIG, Renderer([toy.font]), TOPICS), tmp_path / "model")
    path = tmp_path / "model" / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"pooling_mode": "pma4"}))
    with pytest.raises(PixlmError, match="pooling_mode 'pma4'"):
        load_checkpoint(tmp_path / "model")
