"""Can a renderer show a corpus? Missing glyphs, broken clusters, scripts, Zawgyi, lost ink and collisions."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pixlm.render.audit.pixels import colliding, draw_units, identities, reference_view, usual_baseline
from pixlm.render.audit.result import Audit, Collision, Found, Legibility, Missing, Occurrence, ScriptShare
from pixlm.render.audit.shaping import unshaped_scripts
from pixlm.render.audit.tally import UnitTally, chunks
from pixlm.render.audit.text import MAX_EXAMPLES, TextTally
from pixlm.render.fit import fit_units
from pixlm.render.renderer import Renderer
from pixlm.text.scripts import SCRIPTS, by_script, script_name, script_table
from pixlm.text.sources import Line

_GROUP_MEMBERS = 4


def audit(lines: Iterable[Line], renderer: Renderer) -> Audit:
    """Read the lines once, then draw each distinct unit."""
    text, tally = TextTally(), UnitTally()
    for chunk in chunks(lines):
        text.add(chunk)
        tally.add(chunk)
    units = _Units(tally, renderer)
    fit = fit_units(tally.counts, renderer)
    return Audit(
        **vars(units.legibility(renderer)),
        sample=text.sample,
        lines=text.lines,
        characters=int(text.characters.sum()),
        units=units.running,
        units_left_out=tally.left_out,
        missing=_missing(text, renderer),
        broken=units.broken(),
        scripts=_scripts(text),
        unshaped=unshaped_scripts("".join(map(chr, np.flatnonzero(text.characters))), renderer),
        misnamed=text.misnamed_files(),
        zawgyi=Found(
            text.zawgyi_lines, [Occurrence(start, 1, *place) for start, place in text.zawgyi_examples]
        ),
        fit=fit,
        after_fit=units.legibility(fit.apply(renderer)) if fit.needed else None,
        renderer=renderer,
    )


def _missing(text: TextTally, renderer: Renderer) -> list[Missing]:
    codes = np.flatnonzero((text.characters > 0) & ~renderer.drawable)
    codes = codes[np.argsort(-text.characters[codes], kind="stable")]
    return [
        Missing(chr(code), count, f"U+{code:04X}", unicodedata.name(chr(code), ""), *text.first_place([code]))
        for code, count in zip(codes.tolist(), text.characters[codes].tolist(), strict=True)
    ]


def _scripts(text: TextTally) -> list[ScriptShare]:
    counts, seen = by_script(text.characters), np.flatnonzero(text.characters)
    found = []
    for script, count in counts.most_common():
        place = text.first_place(seen[script_table()[seen] == SCRIPTS.index(script)].tolist())
        found.append(ScriptShare(script, script_name(script), count, count / counts.total(), *place))
    return found


class _Units:
    """A corpus's distinct units, commonest first."""

    def __init__(self, tally: UnitTally, renderer: Renderer) -> None:
        self._tally, self._renderer = tally, renderer
        tally.keep_commonest()
        self._units, self._counts = list(tally.counts), np.fromiter(tally.counts.values(), dtype=np.int64)
        self._identities = identities(self._units)
        self.running = int(self._counts[self._identities >= 0].sum())
        self._drawing = draw_units(self._units, renderer, [usual_baseline(self._units, renderer)])
        self._reference = reference_view(self._units, renderer, renderer.font_size, self._drawing)

    def broken(self) -> Found:
        examples = [self._example(index) for index in np.flatnonzero(self._drawing.broken)[:MAX_EXAMPLES]]
        return Found(int(self._drawing.broken @ self._counts), examples)

    def legibility(self, renderer: Renderer) -> Legibility:
        drawing = self._drawing
        if renderer is not self._renderer:
            drawing = draw_units(self._units, renderer, [usual_baseline(self._units, renderer)])
        strip, uncut = drawing.strips[0], drawing.uncut
        collides = colliding(strip.exact, self._identities)
        curable = colliding(strip.exact, self._identities, self._reference.exact)
        groups: dict[int, list[int]] = defaultdict(list)
        for index in np.flatnonzero(collides).tolist():
            groups[int(strip.exact[index])].append(index)
        ranked = sorted(groups.values(), key=self._misread, reverse=True)
        kinds = ([group for group in ranked if curable[group[0]] == kind] for kind in (True, False))
        ink, running = self._counts.astype(np.float64), max(self.running, 1)
        return Legibility(
            clipped_ink=float((uncut.ink - strip.ink) @ ink / max(uncut.ink @ ink, 1)),
            collision_rate=int(self._counts[collides].sum()) / running,
            curable_collision_rate=int(self._counts[curable].sum()) / running,
            misread_rate=sum(map(self._misread, ranked)) / running,
            collisions=[self._collision(group, curable) for kind in kinds for group in kind[:MAX_EXAMPLES]],
        )

    def _misread(self, group: list[int]) -> int:
        totals: Counter[int] = Counter()
        for index in group:
            totals[int(self._identities[index])] += int(self._counts[index])
        return totals.total() - max(totals.values())

    def _collision(self, group: list[int], curable: NDArray[np.bool_]) -> Collision:
        _, firsts = np.unique(self._identities[group], return_index=True)  # one spelling of each
        examples = [self._example(group[first]) for first in sorted(firsts)[:_GROUP_MEMBERS]]
        return Collision(int(self._counts[group].sum()), bool(curable[group[0]]), examples)

    def _example(self, index: int) -> Occurrence:
        return Occurrence(self._units[index], int(self._counts[index]), *self._tally.places[index])
