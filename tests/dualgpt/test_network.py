"""DualGPT against the published outputs, against transformers' own Llama, and fast paths against plain."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from transformers import LlamaConfig, LlamaModel

from pixlm.checkpoint import load_checkpoint, open_model, save_checkpoint
from pixlm.families.dualgpt.generation import generate
from pixlm.families.dualgpt.objectives import DualPretraining, ImageToText
from pixlm.families.dualgpt.preparation import choose_tokenizer, learn_lines
from pixlm.families.pixel.pretrain import pixel_loss
from pixlm.text.aksara import open_script
from pixlm.train.muon import Muon

LATIN = ["aku mangan sega ing pasar.", "wong", "prabu tindak menyang kutha, banjur sare.", "dina iki udan"]
PAIRS = [(open_script("javanese").to_script(text), text) for text in LATIN]
SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}


def small(preset, **settings):
    settings = SIZES | {"num_key_value_heads": 2, "initializer_range": 0.3, "max_patches": 40} | settings
    model = open_model(preset, settings=settings)
    choose_tokenizer(model, PAIRS)
    learn_lines(model, PAIRS)
    return model.eval()


def plain_logits(model, strip, tokens):
    """One sequence through stock Llama with eager attention, as the published code computes it."""
    config = model.config
    llama = LlamaModel(LlamaConfig(**config.for_transformers(), attn_implementation="eager")).eval()
    llama.load_state_dict({k: v for k, v in model.model.state_dict().items() if "patch" not in k})
    grey = torch.from_numpy(strip).float() / 255
    if config.pad_patches:
        grey = torch.cat([grey, torch.ones(config.max_patches - len(grey), 16, 16)])
    stem = model.model.embed_patches["patch_embeddings"]
    image = (1 - grey if config.invert_pixels else grey)[:, None].expand(-1, config.num_channels, -1, -1)
    strokes = stem.strokes(torch.from_numpy(strip)) if config.stroke_filters else 0
    patches = stem.norm(stem.projection(image).flatten(1) + strokes)
    rows = torch.cat([patches, llama.embed_tokens(torch.tensor(tokens))])
    positions = torch.arange(len(rows)).float()
    if config.token_positions == "beside":
        positions[len(grey) :] = torch.arange(len(tokens)) * config.token_step
    states = llama(
        inputs_embeds=rows[None], position_ids=positions[None], attention_mask=torch.ones(1, len(rows))
    )
    return model.lm_token_head(states.last_hidden_state[0, len(grey) :])


VARIANTS = [("dualgpt-base", {}), ("dualgpt-base", {"pad_patches": True}), ("dualgpt-tiny", {})]


@torch.no_grad()
def test_a_published_checkpoint_gives_the_published_outputs(shared):
    folder = shared / "golden" / "models" / "dualgpt"
    model, expected = load_checkpoint(folder).eval(), load_file(folder / "expected.safetensors")
    counts = (expected["num_text_patches"] + 1).tolist()
    strips = [
        pixels.view(16, -1, 16).transpose(0, 1)[:count].numpy()
        for pixels, count in zip(expected["pixels"], counts, strict=True)
    ]
    images = model.arrange(strips, [[]] * 3, predict_pixels=True)
    predicted = model(images)[1]
    wanted = torch.cat(
        [row[: count - 1] for row, count in zip(expected["pixel_logits"], counts, strict=True)]
    )
    torch.testing.assert_close(predicted, wanted, atol=1e-4, rtol=0)
    loss = pixel_loss(predicted, np.concatenate([strip[1:] for strip in strips])) / len(predicted)
    assert loss.item() == pytest.approx(expected["pixel_loss"].item(), abs=1e-4)

    ids = expected["input_ids"]
    logits = model(model.arrange([strips[0][:0]] * 2, ids.tolist()))[0].view(*ids.shape, -1)
    torch.testing.assert_close(logits, expected["token_logits"], atol=1e-4, rtol=0)
    loss = F.cross_entropy(logits[:, :-1].flatten(0, 1), ids[:, 1:].flatten())
    assert loss.item() == pytest.approx(expected["token_loss"].item(), abs=1e-4)


@pytest.mark.parametrize(("preset", "settings"), VARIANTS)
@torch.no_grad()
def test_packed_pairs_equal_stock_llama_one_at_a_time(preset, settings):
    model = small(preset, **settings)
    strips = model.renderer.batch([written for written, _ in PAIRS]).split()
    rows = [[model.tokenizer.bos, *row] for row in model.tokenizer.encode(LATIN)]
    plain = torch.cat([plain_logits(model, strip, row) for strip, row in zip(strips, rows, strict=True)])
    torch.testing.assert_close(model(model.arrange(strips, rows))[0], plain, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("preset", "settings"), VARIANTS)
@torch.no_grad()
def test_batched_cached_generation_takes_the_likeliest_token_at_each_step(preset, settings):
    model = small(preset, max_tokens=70, **settings)
    strips = model.renderer.batch([written for written, _ in PAIRS]).split()
    written = generate(model, strips)
    assert len({len(each.tokens) for each in written}) > 1
    for strip, each in zip(strips, written, strict=True):
        chances = plain_logits(model, strip, [model.tokenizer.bos, *each.tokens[:-1]]).log_softmax(1)
        assert chances.argmax(1).tolist() == each.tokens
        assert each.likelihood == pytest.approx(chances.amax(1).mean().item(), abs=1e-4)
        assert each.ended == (each.tokens[-1] == model.tokenizer.eos)


@pytest.mark.parametrize("kind", [DualPretraining, ImageToText])
def test_micro_batches_sum_to_the_whole_step(kind):
    model = small("dualgpt-tiny", pair_share=0.4, picture_share=0.5)
    objective = kind(model, PAIRS, [])

    def loss(indices, step):
        batch = objective.batch(np.array(indices), (0, step))
        return np.array([objective.loss(model(batch.inputs), batch).item(), batch.weight])

    for step in range(6):
        assert sum(loss([n], step) for n in range(4)) == pytest.approx(loss(range(4), step), rel=1e-4)


def test_pretraining_shows_text_images_and_pairs_and_targets_the_next_patch():
    model = small("dualgpt-base")
    objective, seen = DualPretraining(model, PAIRS[:1], []), set()
    strip = model.renderer.batch([PAIRS[0][0]]).split()[0]
    for step in range(30):
        batch = objective.batch(np.array([0]), (0, step))
        seen.add((len(batch.inputs.patches) > 0, len(batch.targets) > 0))
        if len(batch.inputs.patches):
            np.testing.assert_array_equal(batch.next_patches, strip[1:])
    assert seen == {(True, True), (True, False), (False, True)}


def test_the_papers_preset_is_saved_under_the_published_names(shared, tmp_path):
    save_checkpoint(small("dualgpt-base"), tmp_path / "model")
    published = load_file(shared / "golden" / "models" / "dualgpt" / "model.safetensors")
    assert load_file(tmp_path / "model" / "model.safetensors").keys() == published.keys()
    assert not load_checkpoint(tmp_path / "model").config.pad_patches


def test_muon_follows_torchs_and_leaves_other_groups_to_adamw():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in [(8, 12), (8, 12), (12, 8), (5,)]]
    ours, theirs = ([each.clone().requires_grad_() for each in start] for _ in range(2))
    settings = {"lr": 0.01, "weight_decay": 0.1}
    optimizers = [
        Muon([{"params": ours[:3], "orthogonal": True}, {"params": ours[3:]}], **settings),
        torch.optim.Muon(theirs[:3], adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.AdamW(theirs[3:], **settings),
    ]
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
        optimizers[0].load_state_dict(optimizers[0].state_dict())
    for first, one, other in zip(start, ours, theirs, strict=True):
        # torch's works in bfloat16.
        assert (one - other).norm() < 0.05 * (other - first).norm()
