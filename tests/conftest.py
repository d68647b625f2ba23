import json
import logging
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from pixlm.cli.app import main

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("pixlm", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("pixlm")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def go_noto(shared):
    return shared / "fonts" / "GoNotoCurrent.ttf"


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process. An exception that would be a traceback fails the test."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    yield run
    logging.getLogger("pixlm").handlers = []


@dataclass
class Toy:
    """Small inputs that a model can learn in seconds, and untrained checkpoints small enough to be quick."""

    corpus: Path
    topics: Path
    tags: Path
    font: Path
    units: Path
    pixel: Path


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    import numpy as np
    import torch

    from pixlm import Renderer
    from pixlm.checkpoint import save_checkpoint
    from pixlm.families.pixel.config import PixelConfig
    from pixlm.families.pixel.model import PixelModel
    from pixlm.families.units.config import UnitConfig
    from pixlm.families.units.model import UnitModel

    folder = tmp_path_factory.mktemp("toy")
    rng = np.random.default_rng(0)
    words = {"water": ["river", "lake", "rain", "wave"], "fire": ["flame", "ember", "smoke", "spark"]}
    filler = ["the", "a", "near", "under", "old", "quiet"]

    def sentence(topic):
        return [str(word) for word in rng.permutation([*rng.choice(words[topic], 2), *rng.choice(filler, 3)])]

    topics = ["water", "fire"]
    (folder / "corpus.txt").write_text("".join(" ".join(sentence(t)) + " .\n" for t in topics * 400))
    for split, size in {"train": 41, "dev": 8, "test": 12}.items():
        rows = [(topic, sentence(topic)) for topic in topics * size]
        tagged = [
            "".join(f"{word}\t{'O' if word in filler else 'B-' + topic}\n" for word in row)
            for topic, row in rows
        ]
        for name, text in {
            f"topics/{split}.tsv": "".join(f"{topic}\t{' '.join(row)}\n" for topic, row in rows),
            f"tags/{split}.bio": "\n".join(tagged),
        }.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)

    font = next(font for font in Renderer().fonts if font.name.startswith("NotoSans-"))
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "feature_size": 48, "table_rows": 512, "table_width": 16, "target_codes": 64}
    save_checkpoint(UnitModel(UnitConfig(**sizes), Renderer([font], "aligned")), folder / "units")
    sizes = {
        "hidden_size": 64,
        "num_hidden_layers": 1,
        "decoder_hidden_size": 32,
        "decoder_intermediate_size": 32,
        "num_attention_heads": 2,
        "intermediate_size": 384,
        "decoder_num_hidden_layers": 1,
        "decoder_num_attention_heads": 2,
        "num_channels": 1,
        "layer_norm_eps": 1e-6,
        "attention_probs_dropout_prob": 0.0,
    }
    save_checkpoint(PixelModel(PixelConfig(preset="tiny", **sizes), Renderer([font])), folder / "pixel")
    return Toy(
        folder / "corpus.txt", folder / "topics", folder / "tags", font, folder / "units", folder / "pixel"
    )


@pytest.fixture
def launcher():
    """Python's arguments that run a script in two processes, which meet on a free local port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    return [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
