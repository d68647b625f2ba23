"""Finding a geometry (font size and baseline) at which a corpus's units look different from one another.

Only losses that a geometry causes are counted. Units that look alike even unclipped and at full size, such
as homoglyphs and missing glyphs, are reported by the audit.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.render._kernels.adaptive import LOOSE_MARK
from pixlm.render.audit import pixels
from pixlm.render.audit.pixels import STANDARD_POINTS_PER_ROW, PixelSummary, UnitIds, colliding, full_size
from pixlm.render.audit.tally import UnitTally, chunks
from pixlm.render.renderer import Renderer
from pixlm.text.scripts import NEUTRAL_SCRIPTS, SCRIPTS, script_table
from pixlm.text.sources import Line


class Loss(NamedTuple):
    """What a geometry loses, as shares of unit occurrences and of ink."""

    collisions: float  # units with the same pixels as a different unit
    near_collisions: float  # the same, once grey is rounded to black and white
    clipped_ink: float


LEGIBLE = Loss(collisions=0.001, near_collisions=0.02, clipped_ink=0.03)
# The search aims lower, to leave a margin for taller clusters in text that it has not seen.
TARGET = Loss(collisions=0.0005, near_collisions=0.01, clipped_ink=0.01)
MIN_SCRIPT_SHARE = 0.02  # A script with this share of running units has to be legible by itself.
MAX_UNITS = 30_000
# Rarer units are mostly typos, such as a doubled vowel sign, so their near-collisions are ignored.
_TYPO_SHARE = 1e-5
_NEGLIGIBLE, _FAR_OVER = 0.1, 10  # multiples of TARGET
_SCREENED_UNITS = 1_000
_PROBED_UNITS = 200
_LOOSE_MARK = regex.compile(LOOSE_MARK, regex.V1)
_SIZES = (np.arange(13, 7.9, -0.5) / (40 / 3)).tolist()  # 13 to 8 px, as shares of the standard 13.3 px


@dataclass(frozen=True)
class Fit:
    """The font size and baseline to use. If no change is `needed`, they are the renderer's own."""

    needed: bool
    font_size: float
    baseline: float
    legible: bool  # False if even this geometry stays over the limits
    before: Loss
    after: Loss
    layout: str | None = None  # set if the renderer's own would part marks from their letters

    def apply(self, renderer: Renderer) -> Renderer:
        renderer = renderer.replace(layout=self.layout) if self.layout else renderer
        return renderer.replace(font_size=self.font_size, baseline=self.baseline) if self.needed else renderer

    def describe(self) -> str:
        if not self.layout:
            return self._describe_geometry()
        marks = f"This text needs the layout {self.layout}, which keeps its marks with their letters."
        return marks if self.legible and not self.needed else f"{marks} {self._describe_geometry()}"

    def _describe_geometry(self) -> str:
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
    """`fit`, given the count of each unit."""
    ranked = dict(Counter(counts).most_common(MAX_UNITS))
    layout = "adaptive-whole" if renderer.layout == "adaptive" and _has_loose_marks(ranked) else None
    renderer = renderer.replace(layout=layout) if layout else renderer
    evaluator = _Evaluator(ranked, renderer, len(ranked))
    present = evaluator.best(renderer.font_size)
    chosen = present
    if present.excess(LEGIBLE) > 1:
        found = _search(_Evaluator(ranked, renderer, _SCREENED_UNITS), evaluator)
        # A pre-trained model has to adapt to a new geometry, so a slight gain is not worth the change.
        if found.excess(LEGIBLE) <= 1 or found.rank() < present.rank(discount=2):
            chosen = found
    legible = chosen.excess(LEGIBLE) <= 1
    return Fit(
        chosen is not present, chosen.size, chosen.baseline, legible, present.loss, chosen.loss, layout
    )


def _has_loose_marks(counts: Mapping[str, int]) -> bool:
    """Whether more than a stray unit has a mark that MPIXEL's layout may draw alone, on a dotted circle."""
    loose = sum(count for unit, count in counts.items() if _LOOSE_MARK.search(unit))
    return loose > LEGIBLE.collisions * sum(counts.values())


class _Trial(NamedTuple):
    """One geometry and its losses."""

    size: float
    baseline: float
    loss: Loss  # among the corpus's own units
    worst: Loss  # in the script that fares worst, probes included

    def excess(self, limits: Loss = TARGET) -> float:
        return max(share / limit for share, limit in zip(self.worst, limits, strict=True))

    def rank(self, discount: float = 1) -> tuple[bool, bool, float]:
        """A sort key; lower is better. If the target is missed, exact collisions matter most."""
        poor = self.worst.collisions > LEGIBLE.collisions or self.excess() > _FAR_OVER
        harm = sum(max(share / limit, _NEGLIGIBLE) for share, limit in zip(self.worst, TARGET, strict=True))
        return self.excess() > 1, poor, harm / self.size**2 / discount


def _search(screen: "_Evaluator", evaluator: "_Evaluator") -> _Trial:
    """Try sizes from the largest down. `screen` has only the commonest units, and rules most out cheaply."""
    rows = evaluator.renderer.patch_size
    baselines = [float(row) for row in range(ceil(rows * 0.4), rows + 1)]
    smaller = [round(rows * STANDARD_POINTS_PER_ROW * share, 2) for share in _SIZES]
    standard = pixels.standard_size(evaluator.renderer)
    sizes = sorted(
        {full_size(evaluator.renderer), *(min(size, standard) for size in (standard, *smaller))}, reverse=True
    )
    screened, evaluated = [], {}
    for size in sizes:
        screened.append(screen.best(size, baselines))
        if screened[-1].excess() <= 1:
            evaluated[size] = evaluator.best(size, baselines)
            if evaluated[size].excess() <= 1:
                return evaluated[size]
    for trial in sorted(screened, key=_Trial.rank)[:3]:
        if trial.size not in evaluated:
            evaluated[trial.size] = evaluator.best(trial.size, baselines)
    return min(evaluated.values(), key=_Trial.rank)


class _Evaluator:
    """Measures geometries on the commonest units of a corpus."""

    def __init__(self, ranked: Mapping[str, int], renderer: Renderer, limit: int) -> None:
        own = list(islice(ranked, limit))
        self.renderer, self.baseline = renderer, pixels.usual_baseline(own, renderer)
        self._units = list(dict.fromkeys([*own, *_probes(own[:_PROBED_UNITS])]))
        counts = np.array([ranked.get(unit, 0) for unit in self._units], dtype=np.float64)
        self._all = pixels.unit_ids(self._units)
        self._own = np.where(counts > 0, self._all, -1)
        self._usual = np.where((counts == 0) | (counts > _TYPO_SHARE * sum(ranked.values())), self._all, -1)
        scripts = script_table()[[ord(unit[0]) for unit in self._units]]
        running = np.bincount(scripts, counts * (self._all >= 0))
        major = np.flatnonzero(running > MIN_SCRIPT_SHARE * running.sum())
        # The first row weighs the whole corpus, and each other row one script.
        parts = [counts * (scripts == script) for script in major if SCRIPTS[script] not in NEUTRAL_SCRIPTS]
        self._weights = np.array([counts, *parts])
        self._reference: PixelSummary | None = None

    def best(self, size: float, baselines: Sequence[float] = ()) -> _Trial:
        """The best of these baselines at this size, or else the renderer's own. Ties go to the nearest."""
        rendered = pixels.render_units(self._units, self.renderer.replace(font_size=size), baselines)
        if self._reference is None:
            self._reference = pixels.reference_summary(self._units, self.renderer, size, rendered)
        reference = self._reference

        def losses(strip: PixelSummary, exact_among: UnitIds, near_among: UnitIds) -> NDArray[np.float64]:
            """A row for each field of Loss, and a column for each row of weights."""
            exact = colliding(strip.exact, exact_among, reference.exact)
            near = colliding(strip.coarse, near_among, reference.coarse) | exact
            lost = np.array([exact, near, rendered.uncut.ink - strip.ink], dtype=np.float64)
            whole = np.array([self._all >= 0, self._all >= 0, rendered.uncut.ink], dtype=np.float64)
            return lost @ self._weights.T / np.maximum(whole @ self._weights.T, 1)

        strips = dict(zip(baselines or [self.baseline], rendered.strips, strict=True))
        worst = {y: Loss(*losses(strips[y], self._all, self._usual).max(axis=1).tolist()) for y in strips}
        trials = (_Trial(size, row, loss, loss) for row, loss in worst.items())
        best = min(trials, key=lambda trial: (trial.rank(), abs(trial.baseline - self.baseline)))
        return best._replace(loss=Loss(*losses(strips[best.baseline], self._own, self._own)[:, 0].tolist()))


def _probes(units: Sequence[str]) -> Iterator[str]:
    """Each unit with one mark dropped, or swapped for its neighbour in Unicode, such as long u for short.

    A few lines seldom hold two units that collide. These variants stand in for text not yet seen.
    """
    spellings = [unicodedata.normalize("NFD", unit) for unit in units]
    marks = {char for char in "".join(spellings) if unicodedata.category(char) in ("Mn", "Mc")}
    for spelling in spellings:
        composed = len(unicodedata.normalize("NFC", spelling))
        for index in (index for index, char in enumerate(spelling) if index and char in marks):
            neighbours = {chr(ord(spelling[index]) + step) for step in (-1, 1)}
            for other in ["", *sorted(neighbours & marks)]:
                probe = spelling[:index] + other + spelling[index + 1 :]
                # Skip combinations of accents that form no precomposed letter, as no language writes them.
                if len(unicodedata.normalize("NFC", probe)) <= composed:
                    yield probe
