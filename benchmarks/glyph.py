"""A training step of glyph-base against the index model's: python benchmarks/glyph.py DATA_FOLDER."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from pixlm.checkpoint import open_model
from pixlm.families import get_family
from pixlm.families.glyph.network import SharedGlyphs
from pixlm.families.glyph.objective import NextCharacter, Windows
from pixlm.families.glyph.vocabulary import Vocabulary
from pixlm.text.scripts import code_points, from_code_points
from pixlm.text.sources import read_lines
from pixlm.train.loop import Trainer


def in_turns(*works):
    """The seconds of each generator. They advance in turns, so that the machine's noise falls on all."""
    seconds, going = [0.0] * len(works), list(range(len(works)))
    while going:
        going.reverse()
        for number in list(going):
            began = time.perf_counter()
            if next(works[number], "done") == "done":
                going.remove(number)
            if torch.accelerator.is_available():
                torch.accelerator.synchronize()
            seconds[number] += time.perf_counter() - began
    return seconds


def encoding(model, parts, once):
    shared = SharedGlyphs(parts) if once else None
    for codes in parts:
        vectors = (
            model.vectors(codes, shared)
            if once
            else model.encode_images(model.images(from_code_points(codes)))
        )
        vectors.backward(torch.ones_like(vectors))
        yield


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--batch-size", type=int, default=128)
    arguments = parser.parse_args()
    lines = read_lines(arguments.data / "mono/zho_Hans/xinwen_lianbo.txt.xz")
    codes = code_points("\n".join(line.text for line in lines))
    classes = Vocabulary.of(np.bincount(codes), 1 << 14)
    text = Windows(codes, np.arange(0, len(codes) - 128, 128), 128)
    settings = get_family("glyph").training("pretraining", "glyph-base", {"batch_size": arguments.batch_size})

    def trainer(folder, **changes):
        # GPT-2-small's sizes. Dropout is slow on a CPU, and would hide the encoder's cost.
        decoder = {"decoder": "gpt2", "num_hidden_layers": arguments.layers, "dropout": 0.0}
        model = open_model("glyph-base", settings=decoder | changes)
        model.set_classes(classes)
        # As in a run, every glyph is drawn beforehand.
        model.glyphs(classes.characters if model.config.input == "glyphs" else "")
        objective = NextCharacter(model, text, text)
        made = Trainer(objective, settings, 0, None, folder / "state.pt", folder)
        model.train()(objective.batch(np.arange(2), ()).inputs).sum().backward()
        model.zero_grad()
        return made

    with tempfile.TemporaryDirectory() as name:
        index, visual = (trainer(Path(name), input=arm) for arm in ("index", "glyphs"))
        step = text[visual.schedule.indices(0)][:, :-1]
        parts = np.array_split(step, -(-len(step) // visual.micro_batch_size))
        if torch.accelerator.is_available():
            # A GPU's first step loads kernels and claims memory.
            index.step(), visual.step()
        by_index, by_glyphs = in_turns(index.step_in_parts(), visual.step_in_parts())
        large = trainer(Path(name), resolution=40, num_hidden_layers=1).model
        every, once = in_turns(encoding(large, parts, False), encoding(large, parts, True))
    print(f"{step.size:,} positions, {len(np.unique(step)):,} distinct, in {len(parts)} micro-batches.\n")
    print("| Work | Seconds | Against the row above |\n|---|--:|--:|")
    print(f"| A step of the index model | {by_index:.2f} | |")
    print(f"| A step at 8 px | {by_glyphs:.2f} | {by_index / by_glyphs:.1%} of the throughput |")
    print(f"| The encoder at 40 px, every position | {every:.2f} | |")
    print(f"| The encoder at 40 px, each glyph once | {once:.2f} | {once / every:.1%} of the time |")


if __name__ == "__main__":
    main()
