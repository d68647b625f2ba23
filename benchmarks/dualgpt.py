"""DualGPT's training beside the same model padded to 1,024 patches, and generation beside one at a time.

Usage: python benchmarks/dualgpt.py DATA [TRAINED_MODEL] [--device cuda]
"""

import argparse
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn
from transformers import LlamaConfig, LlamaModel

import pixlm
from pixlm.checkpoint import open_model
from pixlm.families.dualgpt.objectives import ImageToText
from pixlm.families.dualgpt.preparation import choose_tokenizer, learn_lines
from pixlm.nn.devices import autocast, pick_device
from pixlm.text.aksara import make_pairs, open_script
from pixlm.text.sources import read_lines
from pixlm.train.loop import Trainer
from pixlm.train.settings import TrainingConfig

# Sentences in a step, and steps to time.
PRESETS = {"dualgpt-tiny": (32, 2), "dualgpt-base": (4, 1)}
PUBLISHED_MICRO_BATCH = 2
# A GPU would idle on so few sentences, and the baseline most of all.
GPU_SIZES, GPU_MICRO_BATCH = (128, 3), 16
GENERATED = 200


def seconds(work, device):
    began = time.perf_counter()
    work()
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - began


class Padded(nn.Module):
    """transformers' Llama with fused attention, fed as the published code feeds it."""

    def __init__(self, model):
        super().__init__()
        self.renderer, self.tokenizer, width = model.renderer, model.tokenizer, model.width
        self.llama = LlamaModel(LlamaConfig(**model.config.for_transformers(), attn_implementation="sdpa"))
        self.projection, self.norm = nn.Conv2d(model.config.num_channels, width, 16, 16), nn.LayerNorm(width)
        self.head = nn.Linear(width, self.tokenizer.size, bias=False)

    def loss(self, pairs):
        device, tokenizer = self.head.weight.device, self.tokenizer
        image = torch.ones(len(pairs), 1024, 16, 16)
        for row, strip in zip(image, self.renderer.batch([text for text, _ in pairs]).split(), strict=True):
            row[: len(strip)] = torch.from_numpy(strip) / 255
        image = image.transpose(1, 2).reshape(len(pairs), 1, 16, -1).to(device)
        patches = self.projection(image.expand(-1, self.projection.in_channels, -1, -1))
        ids = [[tokenizer.bos, *row, tokenizer.eos] for row in tokenizer.encode([text for _, text in pairs])]
        ids = nn.utils.rnn.pad_sequence(list(map(torch.tensor, ids)), True, -100).to(device)
        rows = torch.cat([self.norm(patches.flatten(2).mT), self.llama.embed_tokens(ids.clamp(min=0))], 1)
        logits = self.head(self.llama(inputs_embeds=rows).last_hidden_state[:, 1024:-1])
        return F.cross_entropy(logits.flatten(0, 1).float(), ids[:, 1:].flatten())


def training_row(preset, pairs, device):
    size, steps = PRESETS[preset] if device.type == "cpu" else GPU_SIZES
    at_once = PUBLISHED_MICRO_BATCH if device.type == "cpu" else GPU_MICRO_BATCH
    as_published = dict.fromkeys(("span_share", "picture_share", "spelling_share", "stroke_filters"), 0)
    model = open_model(preset, settings=as_published)
    choose_tokenizer(model, pairs)
    learn_lines(model, pairs)
    batch = pairs[:size]
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingConfig(steps=100, batch_size=size)
        trainer = Trainer(
            ImageToText(model, batch, []), settings, 0, str(device), Path(folder, "s"), Path(folder)
        )
    padded = Padded(model).to(device)
    optimizer = torch.optim.AdamW(padded.parameters(), fused=True)

    def padded_step(some=batch):
        for start in range(0, len(some), at_once):
            with autocast(device, "auto"):
                loss = padded.loss(some[start : start + at_once])
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    trainer.step()
    padded_step(batch[:1])
    ours, theirs = (min(seconds(step, device) for _ in range(steps)) for step in (trainer.step, padded_step))
    return f"| Training `{preset}` | {size / ours:.1f} | {size / theirs:.2f} | {theirs / ours:.1f}x |"


def generation_row(name, texts, device):
    model, together, alone = pixlm.load(name, device=str(device)), [], []
    model.predict(texts[:8])
    ours = seconds(lambda: together.extend(model.predict(texts)), device)
    theirs = seconds(lambda: alone.extend(model.predict(text)[0] for text in texts), device)
    same = sum(one == other for one, other in zip(together, alone, strict=True))
    rates = f"{len(texts) / ours:.0f} | {len(texts) / theirs:.1f} | {theirs / ours:.1f}x"
    return f"| Generation, {same} of {len(texts)} texts the same | {rates} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--device")
    options = parser.parse_args()
    device = pick_device(options.device)
    lines = (line.text for line in islice(read_lines(options.data / "mono" / "jav_Latn"), 400))
    pairs = list(make_pairs(lines, open_script("javanese")))
    print("| | Sentences/s | Baseline | Ratio |\n|---|--:|--:|--:|")
    for preset in PRESETS:
        print(training_row(preset, pairs, device), flush=True)
    if options.model:
        print(generation_row(options.model, [text for text, _ in pairs[:GENERATED]], device))


if __name__ == "__main__":
    main()
