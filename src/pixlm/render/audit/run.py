"""Auditing a corpus for missing glyphs, broken clusters, scripts, Zawgyi, clipped ink and collisions."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pixlm.render.audit import pixels, result
from pixlm.render.audit.shaping import unshaped_scripts
from pixlm.render.audit.tally import UnitTally, chunks
from pixlm.render.audit.text import EXCERPT_CHARACTERS, MAX_EXAMPLES, TextTally
from pixlm.render.fit import fit_units
from pixlm.render.renderer import Renderer
from pixlm.text.scripts import SCRIPTS, by_script, script_name, script_table
from pixlm.text.sources import Line

_EXAMPLES_PER_GROUP = 4


def audit(lines: Iterable[Line], renderer: Renderer) -> result.Audit:
    """Read the lines once, then render each distinct unit."""
    text, tally = TextTally(), UnitTally()
    for chunk in chunks(lines):
        text.add(chunk)
        tally.add(chunk)
    units = _Units(tally, renderer)
    fit = fit_units(tally.counts, renderer)
    zawgyi = [
        result.Occurrence(start[:EXCERPT_CHARACTERS], 1, file, line)
        for start, file, line in text.zawgyi_examples
    ]
    return result.Audit(
        **vars(units.legibility(units.rendered)),
        sample=text.sample,
        lines=text.lines,
        characters=int(text.characters.sum()),
        units=units.total,
        units_left_out=tally.left_out,
        missing=_missing(text, renderer),
        broken=units.broken(),
        scripts=_scripts(text),
        unshaped=unshaped_scripts("".join(map(chr, sorted(text.locations))), renderer),
        misnamed=text.misnamed_files(),
        zawgyi=result.Finding(text.zawgyi_lines, zawgyi),
        fit=fit,
        after_fit=units.legibility(units.render(fit.apply(renderer))) if fit.needed else None,
        renderer=renderer,
    )


def _missing(text: TextTally, renderer: Renderer) -> list[result.MissingGlyph]:
    codes = np.flatnonzero((text.characters > 0) & ~renderer.drawable)
    codes = codes[np.argsort(-text.characters[codes], kind="stable")]
    return [
        result.MissingGlyph(
            chr(code), count, f"U+{code:04X}", unicodedata.name(chr(code), ""), *text.locations[code]
        )
        for code, count in zip(codes.tolist(), text.characters[codes].tolist(), strict=True)
    ]


def _scripts(text: TextTally) -> list[result.ScriptShare]:
    counts = by_script(text.characters)
    first = {SCRIPTS[script_table()[code]]: location for code, location in reversed(text.locations.items())}
    return [
        result.ScriptShare(script, script_name(script), count, count / counts.total(), *first[script])
        for script, count in counts.most_common()
    ]


class _Units:
    """A corpus's distinct units, commonest first, and how they look with a renderer."""

    def __init__(self, tally: UnitTally, renderer: Renderer) -> None:
        tally.keep_commonest()
        self._units, self._counts = list(tally.counts), np.fromiter(tally.counts.values(), dtype=np.int64)
        self._ids, self._locations = pixels.unit_ids(self._units), tally.locations
        self.total = int(self._counts[self._ids >= 0].sum())
        self.rendered = self.render(renderer)
        self._reference = pixels.reference_summary(self._units, renderer, renderer.font_size, self.rendered)

    def render(self, renderer: Renderer) -> pixels.RenderedUnits:
        return pixels.render_units(self._units, renderer)

    def broken(self) -> result.Finding:
        examples = [self._example(index) for index in np.flatnonzero(self.rendered.broken)[:MAX_EXAMPLES]]
        return result.Finding(int(self.rendered.broken @ self._counts), examples)

    def legibility(self, rendered: pixels.RenderedUnits) -> result.Legibility:
        strip, uncut = rendered.strips[0], rendered.uncut
        collides = pixels.colliding(strip.exact, self._ids)
        curable = pixels.colliding(strip.exact, self._ids, self._reference.exact)
        groups: dict[int, list[int]] = defaultdict(list)
        for index in np.flatnonzero(collides).tolist():
            groups[int(strip.exact[index])].append(index)
        ranked = sorted(groups.values(), key=self._misread, reverse=True)
        # The largest group explains most of the collision rate, even if it comes from a single typo.
        largest = max(ranked, key=lambda group: self._counts[group].sum(), default=None)
        ranked.sort(key=lambda group: group is not largest)
        kinds = ([group for group in ranked if curable[group[0]] == kind] for kind in (True, False))
        weights, total = self._counts.astype(np.float64), max(self.total, 1)
        return result.Legibility(
            clipped_ink=float((uncut.ink - strip.ink) @ weights / max(uncut.ink @ weights, 1)),
            collision_rate=int(self._counts[collides].sum()) / total,
            curable_collision_rate=int(self._counts[curable].sum()) / total,
            misread_rate=sum(map(self._misread, ranked)) / total,
            collisions=[self._collision(group, curable) for kind in kinds for group in kind[:MAX_EXAMPLES]],
        )

    def _misread(self, group: list[int]) -> int:
        """The errors of a reader who takes every unit of a colliding group for its commonest one."""
        totals: Counter[int] = Counter()
        for index in group:
            totals[int(self._ids[index])] += int(self._counts[index])
        return totals.total() - max(totals.values())

    def _collision(self, group: list[int], curable: NDArray[np.bool_]) -> result.Collision:
        _, firsts = np.unique(self._ids[group], return_index=True)  # one spelling of each
        examples = [self._example(group[first]) for first in sorted(firsts)[:_EXAMPLES_PER_GROUP]]
        return result.Collision(int(self._counts[group].sum()), bool(curable[group[0]]), examples)

    def _example(self, index: int) -> result.Occurrence:
        return result.Occurrence(
            self._units[index], int(self._counts[index]), *self._locations[self._units[index]]
        )
