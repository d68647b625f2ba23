"""The main job at toy size, offline, on text that installed packages ship: `pixlm demo`."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, cast

import numpy as np
from babel import Locale

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home, read_object, write_text
from pixlm.report.summaries import demo_summary
from pixlm.results import DemoResults, displayable
from pixlm.run_folder import RESULTS_FILE, Output, read_record
from pixlm.text.samples import sample_texts
from pixlm.workflows.adapt import adapt
from pixlm.workflows.evaluate import evaluate
from pixlm.workflows.model import load

NOTE = (
    "This is a toy-sized run: a few pages of Dzongkha and Tibetan, and a few hundred names to sort into "
    "languages, places and currencies. It shows that each step works, not how well pixlm can do."
)
_STEPS = 100
_SPLIT_ENDS = {"train": 0.7, "dev": 0.8, "test": 1.0}
_EXAMPLES = 3


def demo(out: PathLike, *, seed: int = 0, overwrite: bool = False, **options: Any) -> DemoResults:
    """Adapt, fine-tune, evaluate, predict and embed. `options` go to `adapt`. Inputs go to `out/data`."""
    out = expand_home(out)
    if overwrite and _holds_other_run(Path(out)):
        raise PixlmError(f"{out} holds a run that is not a demo's. Choose another --out.")
    splits = _names_task(seed)
    # Dev and test names stay out of the corpus.
    lines = [*sample_texts("dz_Tibt"), *sample_texts("bo_Tibt"), *(name for _, name in splits["train"])]
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        write_text(data / "corpus.txt", "".join(f"{line}\n" for line in lines))
        for split, rows in splits.items():
            table = "".join(f"{label}\t{name}\n" for label, name in [("label", "text"), *rows])
            write_text(data / "names" / f"{split}.tsv", table)
        options = {"steps": _STEPS, "seed": seed, "overwrite": overwrite, "note": NOTE, **options}
        results = adapt(data / "corpus.txt", out, task=data / "names", **options)
        output = Output(out)
        shutil.copytree(data, output.new / "data")
        output.publish()
        shutil.rmtree(output.work)
    model = load(out, device=options.get("device"))
    labels, names = zip(*splits["test"][:_EXAMPLES], strict=True)
    shown = {
        **results,
        "evaluation": evaluate(out, Path(out) / "data" / "names", device=options.get("device")),
        "examples": [
            {"text": name, "gold": label, **prediction}
            for name, label, prediction in zip(names, labels, model.predict(names), strict=True)
        ],
        "embedding_width": model.embed(names).shape[1],
    }
    return displayable(cast(DemoResults, shown), demo_summary, out)


def _holds_other_run(folder: Path) -> bool:
    """A demo is stored as a run of `adapt`, so only its note tells it from a user's run, finished or not."""
    results = folder / RESULTS_FILE
    stored = read_object(results, "Choose another --out.") if results.exists() else read_record(folder)
    replacement = read_record(Output(folder).new)
    return any(run is not None and run.get("note") != NOTE for run in (stored, replacement))


def _names_task(seed: int) -> dict[str, list[tuple[str, str]]]:
    """The Unicode CLDR's Dzongkha names, labelled by the list that each is from."""
    locale = Locale("dz")
    lists = [("language", locale.languages), ("place", locale.territories), ("currency", locale.currencies)]
    rows = sorted({(label, name) for label, names in lists for name in names.values()})
    rows = [rows[index] for index in np.random.default_rng(seed).permutation(len(rows))]
    splits, start = {}, 0
    for split, share in _SPLIT_ENDS.items():
        end = round(share * len(rows))
        splits[split], start = rows[start:end], end
    return splits
