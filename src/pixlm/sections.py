"""The sections that a family or a task adds to the report of a run. They hold data, and no HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.render.renderer import Renderer
from pixlm.results import Scores
from pixlm.text.scripts import is_right_to_left

_SAMPLES, _SAMPLE_CHARACTERS = 4, 160
# The layouts that put right-to-left text in the order of print. The others go by the order of reading.
_AS_IN_PRINT = ("continuous", "centred", "bigram")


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
    # Whether the pictures' text begins at their right end, so that a narrow page should show that end.
    from_right: bool = False


def begins_at_right(renderer: Renderer, texts: Sequence[str]) -> bool:
    """Whether the strips of most of these texts are read from their right end."""
    return renderer.layout in _AS_IN_PRINT and 2 * sum(map(is_right_to_left, texts)) > len(texts)


def order_note(renderer: Renderer, texts: Sequence[str]) -> str:
    """Explain strips whose words would look reversed to a reader of a right-to-left script."""
    if renderer.layout in _AS_IN_PRINT or not any(map(is_right_to_left, texts)):
        return ""
    return (
        "This layout places words from left to right in every script, so that the model gets them in the "
        "order of reading. Each word keeps its own direction."
    )


def seen_section(renderer: Renderer, texts: Sequence[str], results: dict[str, Any]) -> ReportSection:
    fitted = (
        ", with size and baseline fitted to this text" if (results.get("fit") or {}).get("needed") else ""
    )
    shown = [_opening(text) for text in texts[:_SAMPLES]]
    sentences = [
        f"The {renderer.layout} layout at {renderer.font_size:g} pt{fitted}.",
        order_note(renderer, shown),
        f"Signature {renderer.signature}.",
    ]
    return ReportSection(
        "What the model sees",
        " ".join(filter(None, sentences)),
        pictures=[(renderer(text).pixels, text) for text in shown],
        from_right=begins_at_right(renderer, shown),
    )


def _opening(text: str) -> str:
    """Cut at a space if one is near, because a cut inside a word changes the shapes of joined letters."""
    space = text.rfind(" ", _SAMPLE_CHARACTERS // 2, _SAMPLE_CHARACTERS + 1)
    return text[: space if len(text) > _SAMPLE_CHARACTERS and space > 0 else _SAMPLE_CHARACTERS]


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
