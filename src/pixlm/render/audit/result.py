"""What an audit found, and its summary for a terminal."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from pixlm.render.audit.shaping import UnshapedScript
from pixlm.render.audit.text import Misnamed
from pixlm.render.fit import LEGIBLE, Fit
from pixlm.render.renderer import Renderer
from pixlm.text.paths import some

_SHOWN = 3
# A stray mark with no word around it is hard to make out, so its code points follow.
_MOST_SPELLED_OUT = 3


@dataclass(frozen=True)
class Occurrence:
    """Some text, how often it occurs, and where first."""

    text: str
    count: int
    file: str
    line: int


@dataclass(frozen=True)
class Finding:
    """How often a problem occurs, with its commonest or first examples."""

    count: int
    examples: list[Occurrence]


@dataclass(frozen=True)
class MissingGlyph:
    """A character that no font has, how often it occurs, and where first."""

    char: str
    count: int
    code: str
    name: str
    file: str
    line: int


@dataclass(frozen=True)
class ScriptShare:
    """How many of the corpus's characters are in one script, and where it first occurs."""

    script: str
    name: str
    count: int
    share: float
    file: str
    line: int


@dataclass(frozen=True)
class Collision:
    """Different units with the same pixels. It is `curable` if they differ unclipped and at full size."""

    count: int
    curable: bool
    units: list[Occurrence]  # the commonest few


@dataclass(frozen=True)
class Legibility:
    """How legible a corpus is at one size and baseline. Rates are over unit occurrences, less punctuation."""

    clipped_ink: float
    collision_rate: float  # rendered like a different unit of the corpus
    curable_collision_rate: float
    misread_rate: float  # rendered like a commoner unit, so that even an ideal reader gets it wrong
    # The curable groups and then the others. The largest leads its kind, and the most misread follow.
    collisions: list[Collision]


@dataclass(frozen=True)
class Audit(Legibility):
    """The result of `pixlm.check`. The `Legibility` fields are for the given renderer, before any fit."""

    sample: str  # the start of one line, for the report's pictures
    lines: int
    characters: int
    units: int  # occurrences of the units that were rendered, less punctuation
    units_left_out: int
    missing: list[MissingGlyph]
    broken: Finding  # dotted circles
    scripts: list[ScriptShare]
    unshaped: list[UnshapedScript]
    misnamed: list[Misnamed]
    zawgyi: Finding  # lines
    fit: Fit
    after_fit: Legibility | None
    renderer: Renderer

    def __repr__(self) -> str:
        return summary(self)

    def to_json(self) -> dict[str, Any]:
        plain = asdict(replace(self, renderer=None))  # type: ignore[arg-type]
        del plain["renderer"]
        return plain | {"fit": self.fit.to_json(), "signature": self.renderer.signature}


def summary(audit: Audit) -> str:
    """The audit as a text table, with the first examples of each problem."""
    missing = [f"{each.code} × {each.count:,}, first in {place(each)}" for each in audit.missing]
    broken = f"{audit.broken.count:,}" + (" (marks with no base letter)" if audit.broken.count else "")
    units = f"{audit.units:,} running units (words, syllables or clusters)"
    rows = [
        ("Read", f"{audit.lines:,} lines, {audit.characters:,} characters, {units}"),
        ("Scripts", some([f"{each.name} {each.share:.1%}" for each in audit.scripts], 6) or "none"),
        ("Missing glyphs", f"{sum(each.count for each in audit.missing):,}", *missing[:_SHOWN]),
        ("Broken clusters", broken, *map(_broken, audit.broken.examples[:_SHOWN])),
        ("Zawgyi lines", f"{audit.zawgyi.count:,}", *map(place, audit.zawgyi.examples[:_SHOWN])),
        ("Ink cut off", f"{audit.clipped_ink:.2%} (up to {LEGIBLE.clipped_ink:.0%} is tolerated)"),
        ("Collisions", _rates(audit), *_groups(audit.collisions)),
        ("Fit", audit.fit.describe()),
    ]
    if after := audit.after_fit:
        lasting = [collision for collision in after.collisions if not collision.curable]
        rows.append(("After the fit", _rates(after), *_groups(lasting)))
    rows.append(("Renderer", audit.renderer.signature))
    return "\n".join(f"{name:<17}" + f"\n{'':<19}".join(values) for name, *values in rows)


def _rates(seen: Legibility) -> str:
    return (
        f"{seen.collision_rate:.2%} of running units look like another "
        f"({seen.curable_collision_rate:.2%} curable, {seen.misread_rate:.2%} like a commoner one)"
    )


def _groups(collisions: list[Collision]) -> list[str]:
    """The largest group, whether or not it is curable, and the first of the others."""
    largest = max(collisions, key=lambda group: group.count, default=None)
    return [_collision(group) for group in sorted(collisions, key=lambda each: each is not largest)[:_SHOWN]]


def _collision(collision: Collision) -> str:
    units = " = ".join(f"{visible(unit.text)} × {unit.count:,}" for unit in collision.units)
    return f"{units} (the rarest is in {place(collision.units[-1])})"


def _broken(unit: Occurrence) -> str:
    spelled = f" {codes(unit.text)}" if len(unit.text) <= _MOST_SPELLED_OUT else ""
    return f"{visible(unit.text)}{spelled} × {unit.count:,}, first in {place(unit)}"


def place(item: Occurrence | MissingGlyph) -> str:
    return f"{item.file}, line {item.line}"


def codes(text: str) -> str:
    return " ".join(f"U+{ord(char):04X}" for char in text)


def visible(text: str) -> str:
    """Spell out control and invisible characters as code points, so that a terminal shows them as text."""
    return "".join(char if char.isprintable() else f"<{codes(char)}>" for char in text)
