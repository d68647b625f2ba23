"""The picture of a text that a vision-language model is shown."""

import logging
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.render.installed import font_advice
from pixlm.render.pictures import Grey, ink_box, png, side_by_side
from pixlm.render.renderer import Renderer, line_spans
from pixlm.render.saved import DPI
from pixlm.text.paths import some
from pixlm.text.scripts import code_points, script_counts
from pixlm.text.units import split_words

log = logging.getLogger(__name__)

MOST_CHARACTERS = 10_000
PAGE_FONT_SIZE = 18
_LARGEST_FONT_SIZE = 72
# In ems. A line has room for the deepest stacks, and is then cropped to its ink.
_LINE_HEIGHT, _BASELINE, _LINE_WIDTH, _MARGIN = 6, 2.5, 36, 0.5
_STRIP_PATCHES = 1024
_MOST_MISSING = 0.05


class Images:
    """Renders texts as large wrapped lines, or with a `layout` as the strip that a pixel model would read."""

    def __init__(
        self, fonts: Iterable[PathLike] | PathLike | None, layout: str | None, font_size: float | None
    ) -> None:
        if font_size is not None and not 1 <= font_size <= _LARGEST_FONT_SIZE:
            raise PixlmError(f"font_size is {font_size}. Give a number from 1 to {_LARGEST_FONT_SIZE}.")
        self._own_fonts, self._as_strip = bool(fonts), layout is not None
        if layout is None:
            size = font_size or PAGE_FONT_SIZE
            em = size * DPI / 72
            self.renderer = Renderer(
                fonts, "continuous", size, round(_BASELINE * em), math.ceil(_LINE_HEIGHT * em)
            )
        else:
            self.renderer = Renderer(fonts, layout, max_patches=_STRIP_PATCHES)
            if font_size is not None:
                # Published strips are 16 pixels high for type of up to 10 points.
                self.renderer = self.renderer.replace(
                    font_size=font_size, patch_size=max(16, round(1.6 * font_size))
                )

    def png(self, text: str) -> bytes:
        text = " ".join(split_words(text))
        if self._as_strip:
            return self.renderer(text).png()
        strips = self.renderer.batch(self.lines(text) or [""])
        lines = [_cropped(side_by_side(strip.patches[:-1])) for strip in strips]
        margin = math.ceil(_MARGIN * self.renderer.font_pixels)
        width = max(line.shape[1] for line in lines) + margin
        padded = [
            np.pad(line, ((0, margin), (0, width - line.shape[1])), constant_values=255) for line in lines
        ]
        return png(np.pad(np.concatenate(padded), ((margin, 0), (margin, 0)), constant_values=255))

    def lines(self, text: str) -> list[str]:
        spans = line_spans(self.renderer, text, _LINE_WIDTH // _LINE_HEIGHT)
        return [text[start:end] for start, end in spans]

    def check(self, texts: Sequence[str]) -> dict[str, Any]:
        """Count missing glyphs and truncated texts. Too many missing glyphs stop the run before any call."""
        if (longest := max(map(len, texts))) > MOST_CHARACTERS:
            raise PixlmError(
                f"A text has {longest:,} characters, and one image holds {MOST_CHARACTERS:,}. Split it."
            )
        whole = "".join("".join(texts).split())
        codes = code_points(whole)
        missing = codes[~self.renderer.drawable[codes]]
        if len(missing):
            names = some([f"U+{code:04X}" for code in np.unique(missing)])
            message = f"No font has a glyph for {len(missing):,} of the {len(codes):,} characters ({names})."
            if len(missing) > _MOST_MISSING * len(codes):
                raise PixlmError(f"{message} {font_advice(np.unique(missing).tolist())}")
            log.warning("%s They are drawn as boxes.", message)
        if not self._own_fonts and set(script_counts(whole)) == {"Latn"}:
            log.warning(
                "The texts are in Latin letters. If they are the keys of a font, name it with --font."
            )
        truncated = int((self.renderer.measure(texts) >= _STRIP_PATCHES).sum()) if self._as_strip else 0
        if truncated:
            log.warning(
                "%d texts are cut to a strip's %d patches. Without --layout, none is.",
                truncated,
                _STRIP_PATCHES,
            )
        return {"signature": self.renderer.signature, "missing": len(missing), "truncated": truncated}


def _cropped(line: Grey) -> Grey:
    rows, columns = ink_box(line < 255)
    return line[rows, : columns.stop]
