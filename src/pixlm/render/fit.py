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
from numpy.typing import NDArray

from pixlm.render.audit.pixels import (
    STANDARD_POINTS_PER_ROW,
    Identities,
    PixelSummary,
    colliding,
    draw_units,
    full_size,
    identities,
    reference_view,
    usual_baseline,
)
from pixlm.render.audit.tally import UnitTally, chunks
from pixlm.render.renderer import Renderer
from pixlm.text.scripts import NEUTRAL_SCRIPTS, SCRIPTS, script_table
from pixlm.text.sources import Line


class Loss(NamedTuple):
    """Shares of running units, and of ink. Near-collisions are collisions in black and white."""

    collisions: float
    near_collisions: float
    clipped_ink: float


LEGIBLE = Loss(collisions=0.001, near_collisions=0.02, clipped_ink=0.03)
# A search aims lower, to leave room for the deeper stacks of text that it has not seen.
TARGET = Loss(collisions=0.0005, near_collisions=0.01, clipped_ink=0.01)
MIN_SCRIPT_SHARE = 0.02  # A script with this share of running units has to be legible by itself.
MAX_UNITS = 30_000
# Rarer units are mostly slips, such as a doubled vowel sign. One of them may resemble a common unit.
_SLIP_SHARE = 1e-5
_SLIGHT, _FAR_OVER = 0.1, 10  # times a target
_SCREENED_UNITS = 1_000
_PROBED_UNITS = 200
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
        names = ("of units identical to another", "nearly so", "of the ink")
        after = [f"{share:.2%} {name}" for share, name in zip(self.after, names, strict=True)]
        if self.needed:
            after = [f"{loss} (from {share:.2%})" for loss, share in zip(after, self.before, strict=True)]
        verdict = "fits this text" if self.legible else "is the best found for this text"
        if self.needed and all(share <= limit for share, limit in zip(self.before, LEGIBLE, strict=True)):
            verdict += ", keeping marks that were hidden"
        return f"{geometry} {verdict}: it makes {after[0]} and {after[1]}, and cuts off {after[2]}."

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
    present = judge.best(renderer.font_size, [judge.baseline])
    chosen = present
    if present.excess(LEGIBLE) > 1:
        found = _search(_Judge(ranked, renderer, _SCREENED_UNITS), judge)
        # A new geometry costs a model some of what it has learnt, so a slight gain is not worth it.
        if found.excess(LEGIBLE) <= 1 or found.rank() < present.rank(discount=2):
            chosen = found
    legible = chosen.excess(LEGIBLE) <= 1
    return Fit(chosen is not present, chosen.size, chosen.baseline, legible, present.loss, chosen.loss)


class _Trial(NamedTuple):
    size: float
    baseline: float
    loss: Loss  # among the corpus's own units
    worst: Loss  # in the script that fares worst, probes included

    def excess(self, limits: Loss = TARGET) -> float:
        return max(share / limit for share, limit in zip(self.worst, limits, strict=True))

    def rank(self, discount: float = 1) -> tuple[bool, bool, float]:
        """Lower is better. Short of the target, identical units matter most, but not at any price."""
        poor = self.worst.collisions > LEGIBLE.collisions or self.excess() > _FAR_OVER
        harm = sum(max(share / limit, _SLIGHT) for share, limit in zip(self.worst, TARGET, strict=True))
        return self.excess() > 1, poor, harm / self.size**2 / discount


def _search(screen: "_Judge", judge: "_Judge") -> _Trial:
    """Go down the sizes. The commonest units alone rule most of them out."""
    rows = judge.renderer.patch_size
    baselines = [float(row) for row in range(ceil(rows * 0.4), rows + 1)]
    smaller = [round(rows * STANDARD_POINTS_PER_ROW * share, 2) for share in _SIZES]
    sizes = sorted({full_size(judge.renderer), rows * STANDARD_POINTS_PER_ROW, *smaller}, reverse=True)
    screened, judged = [], {}
    for size in sizes:
        screened.append(screen.best(size, baselines))
        if screened[-1].excess() <= 1:
            judged[size] = judge.best(size, baselines)
            if judged[size].excess() <= 1:
                return judged[size]
    for trial in sorted(screened, key=_Trial.rank)[:3]:
        if trial.size not in judged:
            judged[trial.size] = judge.best(trial.size, baselines)
    return min(judged.values(), key=_Trial.rank)


class _Judge:
    """Measures geometries on the commonest units of a corpus."""

    def __init__(self, ranked: Mapping[str, int], renderer: Renderer, most: int) -> None:
        own = list(islice(ranked, most))
        self.renderer, self.baseline = renderer, usual_baseline(own, renderer)
        self._units = list(dict.fromkeys([*own, *_probes(own[:_PROBED_UNITS])]))
        counts = np.array([ranked.get(unit, 0) for unit in self._units], dtype=np.float64)
        self._all = identities(self._units)
        self._own = np.where(counts > 0, self._all, -1)
        self._usual = np.where((counts == 0) | (counts > _SLIP_SHARE * sum(ranked.values())), self._all, -1)
        scripts = script_table()[[ord(unit[0]) for unit in self._units]]
        running = np.bincount(scripts, counts * (self._all >= 0))
        major = np.flatnonzero(running > MIN_SCRIPT_SHARE * running.sum())
        # The first row weighs the whole corpus, and each other row one script.
        parts = [counts * (scripts == script) for script in major if SCRIPTS[script] not in NEUTRAL_SCRIPTS]
        self._weights = np.array([counts, *parts])
        self._reference: PixelSummary | None = None

    def best(self, size: float, baselines: Sequence[float]) -> _Trial:
        """The best of these baselines at this size; of equals, the nearest to the renderer's own."""
        drawing = draw_units(self._units, self.renderer.replace(font_size=size), baselines)
        if self._reference is None:
            self._reference = reference_view(self._units, self.renderer, size, drawing)
        reference = self._reference

        def losses(
            strip: PixelSummary, exact_among: Identities, near_among: Identities
        ) -> NDArray[np.float64]:
            """A row for each field of Loss, and a column for each row of weights."""
            exact = colliding(strip.exact, exact_among, reference.exact)
            near = colliding(strip.coarse, near_among, reference.coarse) | exact
            lost = np.array([exact, near, drawing.uncut.ink - strip.ink], dtype=np.float64)
            whole = np.array([self._all >= 0, self._all >= 0, drawing.uncut.ink], dtype=np.float64)
            return lost @ self._weights.T / np.maximum(whole @ self._weights.T, 1)

        strips = dict(zip(baselines, drawing.strips, strict=True))
        worst = {
            row: Loss(*losses(strips[row], self._all, self._usual).max(axis=1).tolist()) for row in strips
        }
        trials = (_Trial(size, row, loss, loss) for row, loss in worst.items())
        best = min(trials, key=lambda trial: (trial.rank(), abs(trial.baseline - self.baseline)))
        return best._replace(loss=Loss(*losses(strips[best.baseline], self._own, self._own)[:, 0].tolist()))


def _probes(units: Sequence[str]) -> Iterator[str]:
    """Each unit with one mark dropped, or swapped for its neighbour in Unicode, such as long u for short.

    A few lines seldom hold two units that collide. These stand in for text that the model will meet later.
    """
    spellings = [unicodedata.normalize("NFD", unit) for unit in units]
    marks = {char for char in "".join(spellings) if unicodedata.category(char) in ("Mn", "Mc")}
    for spelling in spellings:
        composed = len(unicodedata.normalize("NFC", spelling))
        for index in (index for index, char in enumerate(spelling) if index and char in marks):
            neighbours = {chr(ord(spelling[index]) + step) for step in (-1, 1)}
            for other in ["", *sorted(neighbours & marks)]:
                probe = spelling[:index] + other + spelling[index + 1 :]
                # Accents that compose to no letter are a pile that no language writes.
                if len(unicodedata.normalize("NFC", probe)) <= composed:
                    yield probe
