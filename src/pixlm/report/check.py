"""An audit's warnings, and its page with pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pixlm.files import PathLike, shareable, without_folders
from pixlm.render.audit.result import Audit, codes, place, visible
from pixlm.render.audit.tally import MAX_UNIT_CHARACTERS
from pixlm.render.fit import LEGIBLE
from pixlm.render.installed import font_advice
from pixlm.render.renderer import Renderer
from pixlm.sections import begins_at_right, order_note
from pixlm.text.paths import some
from pixlm.text.scripts import script_name

_MISSING_ROWS = 100


def warnings(audit: Audit) -> list[str]:
    """Problems that another font size or baseline cannot fix, each with its remedy."""
    found = [
        f"{file.file} is named as {script_name(file.claimed)} ({file.claimed}), but its content is "
        f"{script_name(file.found)} ({file.found}). Check the file or its name."
        for file in audit.misnamed
    ]
    found += map(str, audit.unshaped)
    if audit.zawgyi.count:
        found.append(
            f"Likely Zawgyi, not Unicode: {audit.zawgyi.count:,} of {audit.lines:,} lines, first in "
            f"{place(audit.zawgyi.examples[0])}. Convert them, with myanmar-tools for example."
        )
    if audit.missing:
        lacking = some([f"{each.code} {each.name}".strip() for each in audit.missing], 10)
        advice = font_advice(ord(each.char) for each in audit.missing)
        found.append(f"No font has a glyph for {lacking}. {advice} Or correct the text.")
    if audit.units_left_out:
        found.append(
            f"{audit.units_left_out:,} running units were not drawn, being over {MAX_UNIT_CHARACTERS} "
            "characters long or too rare to keep in memory. The figures on ink, collisions and broken "
            "clusters omit them."
        )
    return found


def write_report(path: PathLike, audit: Audit) -> None:
    from pixlm.report.page import write_page  # Jinja and Pillow would slow every check without a report

    fitted = audit.fit.apply(audit.renderer)
    aligned = fitted.replace(layout="aligned") if fitted.layout == "continuous" else None
    files = [each.file for each in audit.misnamed] + [each.file for each in audit.zawgyi.examples]
    folders = [Path(file).parent for file in (*files, *(each.font for each in audit.unshaped))]
    write_page(
        path,
        "check.html",
        audit=audit,
        warnings=[without_folders(warning, folders) for warning in warnings(audit)],
        fitted=fitted,
        aligned=aligned,
        order_note=order_note(aligned or fitted, [audit.sample]),
        begins_at_right=begins_at_right,
        tolerated=LEGIBLE,
        missing_rows=_MISSING_ROWS,
        draw=_draw,
        place=lambda item: place(replace(item, file=shareable(item.file))),
        visible=visible,
        codes=codes,
    )


def _draw(renderer: Renderer, text: str) -> NDArray[np.uint8]:
    """Render the text, without the black end-of-sequence patch."""
    return renderer(text).pixels[:, : -renderer.patch_size]
