"""An audit in words for the terminal, and as a page with pictures."""

import numpy as np
from numpy.typing import NDArray

from pixlm.files import PathLike
from pixlm.render.audit import Audit, Collision, Example, Found, Legibility, Missing
from pixlm.render.audit_tally import MAX_UNIT_CHARACTERS
from pixlm.render.renderer import Renderer
from pixlm.text.paths import some
from pixlm.text.scripts import script_name

_SHOWN = 3
_MISSING_ROWS = 100


def warnings(audit: Audit) -> list[str]:
    """Troubles that no fit mends, each with its remedy."""
    found = [
        f"{file.file} is named as {script_name(file.claimed)} ({file.claimed}), but its content is "
        f"{script_name(file.found)} ({file.found}). Check the file or its name."
        for file in audit.misnamed
    ]
    if audit.zawgyi.count:
        found.append(
            f"Likely Zawgyi, not Unicode: {audit.zawgyi.count:,} of {audit.lines:,} lines, first in "
            f"{_place(audit.zawgyi.examples[0])}. Convert them, with myanmar-tools for example."
        )
    if audit.missing:
        codes = some([f"{each.code} {each.name}".strip() for each in audit.missing], 10)
        found.append(f"No font has a glyph for {codes}. Add one that does with --font, or mend the text.")
    if audit.units_left_out:
        found.append(
            f"{audit.units_left_out:,} running units were not drawn, being over {MAX_UNIT_CHARACTERS} "
            "characters long or too rare to keep in memory. The figures on ink, collisions and broken "
            "clusters omit them."
        )
    return found


def summary(audit: Audit) -> str:
    """Every figure, with its first examples."""
    missing = [f"{each.code} × {each.count:,}, first in {_place(each)}" for each in audit.missing]
    rows = [
        ("Read", f"{audit.lines:,} lines, {audit.characters:,} characters, {audit.units:,} running units"),
        ("Scripts", some([f"{each.name} {each.share:.1%}" for each in audit.scripts], 6) or "none"),
        ("Missing glyphs", f"{sum(each.count for each in audit.missing):,}", *missing[:_SHOWN]),
        ("Broken clusters", f"{audit.broken.count:,}", *_examples(audit.broken)),
        ("Zawgyi lines", f"{audit.zawgyi.count:,}", *map(_place, audit.zawgyi.examples[:_SHOWN])),
        ("Ink cut off", f"{audit.clipped_ink:.2%}"),
        ("Collisions", _rates(audit), *map(_collision, audit.collisions[:_SHOWN])),
        ("Fit", audit.fit.describe()),
    ]
    if after := audit.after_fit:
        lasting = [collision for collision in after.collisions if not collision.curable]
        rows.append(("After the fit", _rates(after), *map(_collision, lasting[:_SHOWN])))
    rows.append(("Renderer", audit.renderer.signature))
    return "\n".join(f"{name:<17}" + f"\n{'':<19}".join(values) for name, *values in rows)


def write_report(path: PathLike, audit: Audit) -> None:
    from pixlm.report.page import write_page  # Jinja and Pillow would slow every check without a report

    write_page(
        path,
        "check.html",
        audit=audit,
        warnings=warnings(audit),
        fitted=audit.fit.apply(audit.renderer),
        missing_rows=_MISSING_ROWS,
        draw=_draw,
        place=_place,
        visible=_visible,
        codes=_codes,
    )


def _draw(renderer: Renderer, text: str) -> NDArray[np.uint8]:
    """The strip without its closing black patch."""
    return renderer(text).pixels[:, : -renderer.patch_size]


def _rates(seen: Legibility) -> str:
    return (
        f"{seen.collision_rate:.2%} of running units are drawn like another "
        f"({seen.curable_collision_rate:.2%} through geometry, {seen.misread_rate:.2%} like a commoner one)"
    )


def _collision(collision: Collision) -> str:
    units = " = ".join(f"{_visible(unit.text)} × {unit.count:,}" for unit in collision.units)
    return f"{units} (the rarest is in {_place(collision.units[-1])})"


def _examples(found: Found) -> list[str]:
    return [
        f"{_codes(each.text)} × {each.count:,}, first in {_place(each)}" for each in found.examples[:_SHOWN]
    ]


def _place(item: Example | Missing) -> str:
    return f"{item.file}, line {item.line}"


def _codes(text: str) -> str:
    return " ".join(f"U+{ord(char):04X}" for char in text)


def _visible(text: str) -> str:
    """Control and invisible characters are spelled out, so that a terminal never obeys them."""
    return "".join(char if char.isprintable() else f"<{_codes(char)}>" for char in text)
