"""The sections that a family or a task adds to the report of a run. They hold data, and no HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.render.renderer import Renderer
from pixlm.results import Scores

_SAMPLES, _SAMPLE_CHARACTERS = 4, 160


@dataclass(frozen=True)
class ReportSection:
    """A section that a family of models or a kind of task adds to the report."""

    title: str
    text: str = ""
    # The header first.
    table: list[list[str]] | None = None
    text_columns: int = 1
    # Grey pixels, each with a caption.
    pictures: Sequence[tuple[NDArray[np.uint8], str]] = ()


def seen_section(renderer: Renderer, texts: Sequence[str], results: dict[str, Any]) -> ReportSection:
    fitted = (
        ", with size and baseline fitted to this text" if (results.get("fit") or {}).get("needed") else ""
    )
    shown = [text[:_SAMPLE_CHARACTERS] for text in texts[:_SAMPLES]]
    return ReportSection(
        "What the model sees",
        f"The {renderer.layout} layout at {renderer.font_size:g} pt{fitted}. Signature {renderer.signature}.",
        pictures=[(renderer(text).pixels, text) for text in shown],
    )


def corpus_section(results: dict[str, Any], columns: dict[str, str], text: str = "") -> ReportSection:
    """`columns` titles the counts to show. A corpus's own held-out loss follows, if it has one."""
    curve, best = results["pretraining"]["dev_curve"], results["pretraining"]["best"] or {}
    rows = [["Corpus", *columns.values()]]
    for corpus in results["corpora"]:
        rows.append([corpus["name"], *(f"{corpus[name]:,}" for name in columns)])
        if (key := f"loss/{corpus['name']}") in best:
            rows[0] = ["Corpus", *columns.values(), "Held-out loss"]
            rows[-1].append(f"{curve[0][key]:.3f} → {best[key]:.3f}")
    return ReportSection("Corpora", text, table=rows)


def label_table(scores: Scores) -> list[list[str]]:
    rows = [
        [label, *(f"{row[name]:.1f}" for name in ("precision", "recall", "f1")), str(row["support"])]
        for label, row in scores["by_label"].items()
    ]
    return [["Label", "Precision", "Recall", "F1", "Support"], *rows]
