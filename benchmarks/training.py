"""Training speed of `base` beside transformers' ViTMAE and ViT, run as the published code runs them.

    python benchmarks/training.py DATA_FOLDER [--device cuda] [--base]

Both sides take whole AdamW steps at one precision, with dropout 0.1. Ours goes through the real loop, drawing
included. The baseline is given its pixels ready-made.
"""

import argparse
import statistics
import tempfile
import time
from itertools import islice
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers

from pixlm import Renderer
from pixlm.checkpoint import open_model
from pixlm.corpus.mix import Mix, take_share
from pixlm.corpus.store import Corpus, StoredText
from pixlm.families.pixel.pretrain import Reconstruction
from pixlm.nn.devices import accelerator_memory, autocast, pick_device, uses_bfloat16
from pixlm.tasks import get_task
from pixlm.tasks.labels import label_set
from pixlm.tasks.supervised import Supervised
from pixlm.text.labelled import read_task
from pixlm.text.sources import read_lines
from pixlm.train.loop import Trainer
from pixlm.train.settings import TrainingConfig

PUBLISHED = {
    "hidden_dropout_prob": 0.1,
    "attention_probs_dropout_prob": 0.1,
    "attn_implementation": "eager",
}


def seconds_of(call, device):
    began = time.perf_counter()
    call()
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - began


def seconds_per_call(call, device, repeats):
    seconds_of(call, device)
    return statistics.median(seconds_of(call, device) for _ in range(repeats))


def matrix_rate(device):
    side = 2048 if device.type == "cpu" else 8192
    dtype = torch.bfloat16 if uses_bfloat16(device, "auto") else torch.float32
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    return 2 * side**3 / seconds_per_call(lambda: matrix @ matrix, device, 7)


def baseline_seconds(patches, labels, batch, micro_batch, device, repeats):
    """One step on canvases of `patches`. Its time does not depend on how much of them is text."""
    side = 16 * round(patches**0.5)  # 529 and 256 are squares, so a square image has the same patches
    extra = {}
    if labels:
        model = transformers.ViTForImageClassification(
            transformers.ViTConfig(image_size=side, num_labels=labels, **PUBLISHED)
        )
        extra["labels"] = torch.zeros(micro_batch, dtype=torch.int64, device=device)
    else:
        config = transformers.ViTMAEConfig(image_size=side, mask_ratio=0.25, norm_pix_loss=True, **PUBLISHED)
        model = transformers.ViTMAEForPreTraining(config)
    optimizer = torch.optim.AdamW(model.to(device).train().parameters(), 1e-5)
    pixels = torch.rand(micro_batch, 3, side, side)

    def step():
        for _ in range(batch // micro_batch):
            with autocast(device, "auto"):
                loss = model(pixels.to(device), **extra).loss
            loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return seconds_per_call(step, device, repeats)


def new_trainer(objective, batch, device):
    settings = TrainingConfig(steps=10_000, batch_size=batch, learning_rate=1e-5)
    with tempfile.TemporaryDirectory() as folder:
        return Trainer(objective, settings, 0, str(device), Path(folder) / "state", Path(folder))


def our_step(objective, batch, device, repeats):
    """Seconds for a step, the share of them spent drawing, and the lengths of one batch's inputs."""
    trainer = new_trainer(objective, batch, device)
    draw, drawing, lengths = Renderer.batch, [], []

    def timed_draw(renderer, inputs):
        began = time.perf_counter()
        drawn = draw(renderer, inputs)
        drawing[-1] += time.perf_counter() - began
        lengths.extend(drawn.lengths)
        return drawn

    with mock.patch.object(Renderer, "batch", timed_draw):
        seconds = seconds_per_call(lambda: (drawing.append(0.0), trainer.step()), device, repeats)
    return seconds, statistics.median(drawing[1:]) / seconds, np.array(lengths)


def training_flops(model, lengths):
    """Of the matrix products in the blocks, for the mean input: a backward pass costs two forward ones."""

    def stack(rows, width, layers):
        return 3 * layers * np.mean(24 * rows * width**2 + 4 * rows**2 * width)

    config = model.config
    if model.kind != "pretraining":
        return stack(lengths + 1, config.hidden_size, config.num_hidden_layers)
    encoder = stack(lengths * 3 // 4 + 1, config.hidden_size, config.num_hidden_layers)
    return encoder + stack(lengths + 1, config.decoder_hidden_size, config.decoder_num_hidden_layers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device")
    parser.add_argument("--base", action="store_true", help="leave out the smaller presets")
    arguments = parser.parse_args()
    device = pick_device(arguments.device)
    # A CPU would take minutes over the paper's batch of 32 blocks.
    blocks, titles, repeats = (4, 16, 2) if device.type == "cpu" else (32, 32, 6)
    # A padded block takes up to 2 GiB.
    micro_batch = (
        2 if device.type == "cpu" else min(blocks, 1 << int(np.log2(accelerator_memory(device) >> 31)))
    )
    lines = islice(read_lines(arguments.data / "mono/bod_Tibt/tibettimes_news.txt.xz"), 1500)
    text = StoredText.spool(line.text for line in lines)
    task = read_task(arguments.data / "classification/bod_tncc_title")
    labels = label_set(task.train)

    def pretraining(preset, patches):
        model = open_model(preset)
        corpus = Corpus.packed(text, model.renderer.replace(max_patches=patches + 1))
        return Reconstruction(model, Mix([take_share("news", corpus, None, 0, 0)]))

    def finetuning(preset):
        return Supervised(
            get_task("classification"),
            open_model(preset).with_head(get_task("classification").new_head(labels), 256),
            task.train,
            [],
        )

    peak = matrix_rate(device)
    precision = "bfloat16" if uses_bfloat16(device, "auto") else "float32"
    print(f"{device}, {precision}, matrix rate {peak / 1e9:,.0f} GFLOP/s\n")
    print(
        "| `base` | Text patches/s | Baseline | Ratio | Of matrix rate | Drawing |\n|---|--:|--:|--:|--:|--:|"
    )
    padded_blocks = baseline_seconds(529, 0, blocks, micro_batch, device, repeats)
    padded_titles = baseline_seconds(256, len(labels), titles, min(titles, 2 * micro_batch), device, repeats)
    rows = [
        ("Blocks of 290 patches", lambda: pretraining("base", 290), blocks, padded_blocks),
        ("Full blocks", lambda: pretraining("base", 510), blocks, padded_blocks),
        ("Fine-tuning on TNCC", lambda: finetuning("base"), titles, padded_titles),
    ]
    if device.type != "cpu":
        # PIXEL's own pre-training batch, which keeps a GPU busy and so is compiled.
        padded = baseline_seconds(529, 0, 256, micro_batch, device, 2)
        rows.insert(2, ("Full blocks, 256 in a step", lambda: pretraining("base", 510), 256, padded))
    for name, make, batch, theirs in rows:
        objective = make()
        ours, drawing, lengths = our_step(objective, batch, device, 2 * repeats)
        patches, share = (
            batch * (lengths.mean() - 1),
            batch * training_flops(objective.model, lengths) / ours / peak,
        )
        print(
            f"| {name} | {patches / ours:,.0f} | {patches / theirs:,.0f} | {theirs / ours:.1f}x "
            f"| {share:.0%} | {drawing:.2%} |",
            flush=True,
        )

    trainer = new_trainer(pretraining("base", 290), blocks, device)
    small = seconds_per_call(trainer.step, device, 3)
    growth = sum(seconds_of(trainer.step, device) for _ in range(10)) / small
    print(f"\nPre-training `base` on {10 * blocks} blocks takes {growth:.1f} times as long as on {blocks}.")
    if arguments.base:
        return

    print(
        "\n| Preset | Pre-training, patches/s | Drawing | TNCC, titles/s | Drawing |\n|---|--:|--:|--:|--:|"
    )
    for preset in ("tiny", "small"):
        block_step, block_drawing, lengths = our_step(pretraining(preset, 510), 8, device, 8)
        title_step, title_drawing, _ = our_step(finetuning(preset), 64, device, 8)
        print(
            f"| `{preset}` | {8 * (lengths.mean() - 1) / block_step:,.0f} | {block_drawing:.1%} "
            f"| {64 / title_step:,.0f} | {title_drawing:.1%} |"
        )


if __name__ == "__main__":
    main()
