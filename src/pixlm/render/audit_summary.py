"""An audit in words."""

from typing import TYPE_CHECKING

from pixlm.render.fit import LEGIBLE
from pixlm.text.paths import some

if TYPE_CHECKING:
    from pixlm.render.audit import Audit, Collision, Example, Legibility, Missing

_SHOWN = 3
# A stray mark with no word around it is hard to make out, so its code points follow.
_MOST_SPELLED_OUT = 3


def summary(audit: "Audit") -> str:
    """Every figure, with its first examples."""
    missing = [f"{each.code} × {each.count:,}, first in {place(each)}" for each in audit.missing]
    broken = f"{audit.broken.count:,}" + (" (marks with no letter to sit on)" if audit.broken.count else "")
    units = f"{audit.units:,} running units (words, syllables or clusters)"
    rows = [
        ("Read", f"{audit.lines:,} lines, {audit.characters:,} characters, {units}"),
        ("Scripts", some([f"{each.name} {each.share:.1%}" for each in audit.scripts], 6) or "none"),
        ("Missing glyphs", f"{sum(each.count for each in audit.missing):,}", *missing[:_SHOWN]),
        ("Broken clusters", broken, *map(_broken, audit.broken.examples[:_SHOWN])),
        ("Zawgyi lines", f"{audit.zawgyi.count:,}", *map(place, audit.zawgyi.examples[:_SHOWN])),
        ("Ink cut off", f"{audit.clipped_ink:.2%} (up to {LEGIBLE.clipped_ink:.0%} is tolerated)"),
        ("Collisions", _rates(audit), *map(_collision, audit.collisions[:_SHOWN])),
        ("Fit", audit.fit.describe()),
    ]
    if after := audit.after_fit:
        lasting = [collision for collision in after.collisions if not collision.curable]
        rows.append(("After the fit", _rates(after), *map(_collision, lasting[:_SHOWN])))
    rows.append(("Renderer", audit.renderer.signature))
    return "\n".join(f"{name:<17}" + f"\n{'':<19}".join(values) for name, *values in rows)


def _rates(seen: "Legibility") -> str:
    return (
        f"{seen.collision_rate:.2%} of running units are drawn like another "
        f"({seen.curable_collision_rate:.2%} through geometry, {seen.misread_rate:.2%} like a commoner one)"
    )


def _collision(collision: "Collision") -> str:
    units = " = ".join(f"{visible(unit.text)} × {unit.count:,}" for unit in collision.units)
    return f"{units} (the rarest is in {place(collision.units[-1])})"


def _broken(unit: "Example") -> str:
    spelled = f" {codes(unit.text)}" if len(unit.text) <= _MOST_SPELLED_OUT else ""
    return f"{visible(unit.text)}{spelled} × {unit.count:,}, first in {place(unit)}"


def place(item: "Example | Missing") -> str:
    return f"{item.file}, line {item.line}"


def codes(text: str) -> str:
    return " ".join(f"U+{ord(char):04X}" for char in text)


def visible(text: str) -> str:
    """Control and invisible characters are spelled out, so that a terminal never obeys them."""
    return "".join(char if char.isprintable() else f"<{codes(char)}>" for char in text)
