"""Finding the font size and baseline at which a strip keeps a corpus's units apart.

Only harm that geometry does is counted. Units that look alike even uncut and at full size, as homoglyphs and
missing glyphs do, are left to the audit.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from pixlm.render.audit_pixels import View, colliding, draw_units, identities
from pixlm.render.audit_tally import UnitTally, chunks
from pixlm.render.renderer import Renderer
from pixlm.text.scripts import NEUTRAL_SCRIPTS, SCRIPTS, script_table
from pixlm.text.sources import Line


class Loss(NamedTuple):
    """Shares of running units, and of ink. Near-collisions are collisions in black and white."""

    collisions: float
    near_collisions: float
    clipped_ink: float


LIMITS = Loss(collisions=0.0005, near_collisions=0.01, clipped_ink=0.04)
# A new geometry costs a model some of what it has learnt, so the present one may pass the limits a little.
TOLERANCE = 1.25
MIN_SCRIPT_SHARE = 0.02  # A script with this share of running units has to be legible by itself.
MAX_UNITS = 30_000
_SCREENED_UNITS = 1_000
_PROBED_UNITS = 200
_STANDARD_POINTS_PER_ROW = 8 / 16
_SIZES = tuple(pixels / (40 / 3) for pixels in np.arange(13, 7.9, -0.5).tolist())  # shares of the standard


@dataclass(frozen=True)
class Fit:
    """The geometry to use. Where none is `needed`, it is the renderer's own."""

    needed: bool
    font_size: float
    baseline: float
    legible: bool  # False if even this geometry stays over the limits
    before: Loss
    after: Loss

    def apply(self, renderer: Renderer) -> Renderer:
        return renderer.replace(font_size=self.font_size, baseline=self.baseline) if self.needed else renderer

    def describe(self) -> str:
        geometry = f"Font size {self.font_size:g} with the baseline at row {self.baseline:g}"
        if not self.needed and self.legible:
            return f"{geometry} keeps this text legible, so no fit is needed."
        names = ("of units drawn identical to another", "nearly so", "of ink cut off")
        after = [f"{share:.2%} {name}" for share, name in zip(self.after, names, strict=True)]
        if self.needed:
            after = [f"{loss} (from {share:.2%})" for loss, share in zip(after, self.before, strict=True)]
        verdict = "fits this text" if self.legible else "is the best found for this text"
        return f"{geometry} {verdict}: it leaves {after[0]}, {after[1]} and {after[2]}."

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"before": self.before._asdict(), "after": self.after._asdict()}


def fit(lines: Iterable[str], renderer: Renderer) -> Fit:
    """Keep the renderer's geometry if it shows these lines well, or find the largest size that does."""
    tally = UnitTally()
    for chunk in chunks(Line(text, "", 0) for text in ([lines] if isinstance(lines, str) else lines)):
        tally.add(chunk)
    return fit_units(tally.counts, renderer)


def fit_units(counts: Mapping[str, int], renderer: Renderer) -> Fit:
    """The same, from how often each unit occurs."""
    ranked = dict(Counter(counts).most_common(MAX_UNITS))
    judge = _Judge(ranked, renderer, len(ranked))
    present = judge.best(renderer.font_size, [renderer.effective_baseline])
    chosen = present
    if present.excess > TOLERANCE:
        found = _search(_Judge(ranked, renderer, _SCREENED_UNITS), judge)
        if found.rank() < present.rank(TOLERANCE) or found.excess <= 1:
            chosen = found
    legible = chosen.excess <= TOLERANCE
    return Fit(chosen is not present, chosen.size, chosen.baseline, legible, present.loss, chosen.loss)


class _Trial(NamedTuple):
    size: float
    baseline: float
    loss: Loss  # among the corpus's own units
    worst: Loss  # in the script that fares worst, probes included

    @property
    def excess(self) -> float:
        return max(share / limit for share, limit in zip(self.worst, LIMITS, strict=True))

    def rank(self, tolerance: float = 1) -> tuple[bool, float]:
        """Where not every limit can be met, identical units matter most, and small print counts against."""
        return self.worst.collisions > LIMITS.collisions * tolerance, self.excess / tolerance / self.size**2


def _search(screen: "_Judge", judge: "_Judge") -> _Trial:
    """Go down the sizes. The commonest units alone rule most of them out."""
    rows = judge.renderer.patch_size
    baselines = [float(row) for row in range(ceil(rows * 0.4), rows + 1)]
    smaller = [round(rows * _STANDARD_POINTS_PER_ROW * share, 2) for share in _SIZES]
    sizes = sorted({judge.full_size, rows * _STANDARD_POINTS_PER_ROW, *smaller}, reverse=True)
    screened, judged = [], {}
    for size in sizes:
        screened.append(screen.best(size, baselines))
        if screened[-1].excess <= 1:
            judged[size] = judge.best(size, baselines)
            if judged[size].excess <= 1:
                return judged[size]
    for trial in sorted(screened, key=_Trial.rank)[:3]:
        if trial.size not in judged:
            judged[trial.size] = judge.best(trial.size, baselines)
    return min(judged.values(), key=_Trial.rank)


class _Judge:
    """Measures geometries on the commonest units of a corpus."""

    def __init__(self, ranked: Mapping[str, int], renderer: Renderer, most: int) -> None:
        own = list(islice(ranked, most))
        self.renderer = renderer
        self.full_size = max(renderer.font_size, renderer.patch_size * _STANDARD_POINTS_PER_ROW)
        self._units = list(dict.fromkeys([*own, *_probes(own[:_PROBED_UNITS])]))
        self._identities = identities(self._units)
        self._own_identities = np.where(np.arange(len(self._units)) < len(own), self._identities, -1)
        counts = np.zeros(len(self._units))
        counts[: len(own)] = [ranked[unit] for unit in own]
        scripts = script_table()[[ord(unit[0]) for unit in self._units]]
        running = np.bincount(scripts, counts * (self._identities >= 0))
        major = np.flatnonzero(running > MIN_SCRIPT_SHARE * running.sum())
        # The first row weighs the whole corpus, and each other row one script.
        parts = [counts * (scripts == script) for script in major if SCRIPTS[script] not in NEUTRAL_SCRIPTS]
        self._weights = np.array([counts, *parts])
        self._reference: View | None = None

    def best(self, size: float, baselines: Sequence[float]) -> _Trial:
        """The best of these baselines at this size; of equals, the nearest to the renderer's own."""
        drawing = draw_units(self._units, self.renderer.replace(font_size=size), baselines)
        if self._reference is None:
            full = self.renderer.replace(font_size=self.full_size)
            self._reference = (
                drawing if size == self.full_size else draw_units(self._units, full, baselines)
            ).uncut
        trials = []
        for baseline, strip in zip(baselines, drawing.strips, strict=True):
            worst = self._losses(strip, drawing.uncut, self._reference, self._identities).max(axis=1)
            own = self._losses(strip, drawing.uncut, self._reference, self._own_identities)[:, 0]
            trials.append(_Trial(size, baseline, Loss(*own.tolist()), Loss(*worst.tolist())))
        return min(
            trials, key=lambda trial: (trial.rank(), abs(trial.baseline - self.renderer.effective_baseline))
        )

    def _losses(self, strip: View, uncut: View, reference: View, identities: np.ndarray) -> np.ndarray:
        """A row for each field of Loss, and a column for each row of weights."""
        exact = colliding(strip.exact, identities, reference.exact)
        near = colliding(strip.coarse, identities, reference.coarse) | exact
        lost = np.array([exact, near, uncut.ink - strip.ink], dtype=np.float64)
        whole = np.array([identities >= 0, identities >= 0, uncut.ink], dtype=np.float64)
        return lost @ self._weights.T / np.maximum(whole @ self._weights.T, 1)


def _probes(units: Sequence[str]) -> Iterator[str]:
    """Each unit with one mark dropped, or swapped for its neighbour in Unicode, as a short u is for a long one.

    A few lines seldom hold two units that collide. These stand in for the text that the model will meet later.
    """
    spellings = [unicodedata.normalize("NFD", unit) for unit in units]
    marks = {char for char in "".join(spellings) if unicodedata.category(char) in ("Mn", "Mc")}
    for spelling in spellings:
        for index, char in enumerate(spelling):
            if index and char in marks:
                for other in ("", chr(ord(char) - 1), chr(ord(char) + 1)):
                    if not other or other in marks:
                        yield spelling[:index] + other + spelling[index + 1 :]
