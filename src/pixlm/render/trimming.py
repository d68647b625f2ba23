"""Choosing the fonts that a checkpoint carries: enough to render its own text, and Latin, exactly."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import uharfbuzz
from numpy.typing import NDArray

from pixlm.render._kernels import characters as c
from pixlm.render._kernels.adaptive import CONTROL_PICTURES
from pixlm.render._kernels.constants import ADAPTIVE_LAYOUTS
from pixlm.render.fonts import Font, open_font
from pixlm.render.left_out import LeftOut, installed_copies
from pixlm.render.raster import draw_glyph, hinting, in_64ths
from pixlm.text.scripts import SCRIPTS, code_points, from_code_points, script_table

# A large font is cut down to a subset if its letters make up less of the text than this.
_LEAST_SHARE, _LARGE_BYTES = 0.01, 300_000
_ASCII = np.arange(32, 127)
# HarfBuzz puts in a dotted circle under a stray mark, and a plain hyphen for one that cannot break.
_INSERTED = np.array([0x25CC, 0x2010])
# The characters of these do not change each other's glyphs. Of any other script, a subset has all or none.
_SEPARABLE = [SCRIPTS.index(script) for script in ("Zyyy", "Zzzz", "Hani", "Hang", "Tang")]


def trim(
    fonts: tuple[Font, ...], shares: Mapping[int, float], pixels: float, layout: str
) -> tuple[list[Font], list[LeftOut]]:
    """The fonts to carry, some of them subsets, and a record of those that are not carried whole.

    `shares` gives each code point's share of the text; with none, all fonts are carried.
    `pixels` is the font size. Only default fonts are left out, since no other could be found again.
    """
    if not shares:
        return list(fonts), []
    pictures = [CONTROL_PICTURES.get(code, code) for code in shares] if layout in ADAPTIVE_LAYOUTS else []
    codes = _with_equivalents(np.union1d([*shares, *pictures], _ASCII))
    has = np.array([np.isin(codes, font.code_points()) for font in fonts])
    needed = _needed(fonts, codes, has)
    weights = np.array([shares.get(code, 0) for code in codes.tolist()]) * has.any(axis=0)
    weights[c.properties()[codes] & 255 == 0] = 0  # punctuation and symbols, which belong to no script
    drawn = np.bincount(has.argmax(axis=0), weights, len(fonts))
    copies = installed_copies((font.path.name, len(font.data)) for font in fonts)
    carried, left_out = [], []
    for position, (font, copy) in enumerate(zip(fonts, copies, strict=True)):
        kept: Font | None = font
        if copy and open_font(copy).sha256 == font.sha256:
            # Noto Sans stays whole, as any text may bring accented letters and punctuation.
            is_large = len(font.data) > _LARGE_BYTES and font.face.get_name(1) != "Noto Sans"
            if position not in needed:
                kept = None
            elif is_large and drawn[position] < _LEAST_SHARE:
                kept = _subset(font, codes, in_64ths(pixels), layout) or font
        if kept:
            carried.append(kept)
        if kept is not font:
            left_out.append(LeftOut.of(fonts, position, has_subset=kept is not None))
    return carried, left_out


def _with_equivalents(codes: NDArray[np.int64]) -> NDArray[np.int64]:
    """With the characters that normalisation can make of these: their parts, and letters with their marks."""
    given = set(from_code_points(codes[(codes < 0xD800) | (codes > 0xDFFF)]))
    parts = {part for character in given for part in unicodedata.normalize("NFD", character)}
    composed = set()
    for span in c.ranges(r"\p{dt=Canonical}"):
        for character in map(chr, range(span.start, span.stop)):
            spelling = unicodedata.normalize("NFD", character)
            if parts.issuperset(spelling) and not given.isdisjoint(spelling[1:]):
                composed.add(character)
    return np.union1d(codes, code_points("".join(parts | composed)))


def _needed(fonts: tuple[Font, ...], codes: NDArray[np.int64], has: NDArray[np.bool_]) -> set[int]:
    """The positions of the fonts that these characters can be drawn with. `has` is by font and character."""
    # The first font draws the boxes.
    needed = {0, *has.argmax(axis=0).tolist()}
    # A cluster takes the first font that has all of it, which may be the first choice for none of its parts.
    joins = c.properties()[codes] >> c.CLASS_SHIFT & 7 >= c.PREFIX
    for mark in np.flatnonzero(joins & (c.properties()[codes] & c.BLANK == 0)):
        needed.update((has & has[:, [mark]]).argmax(axis=0).tolist())
    # Whether every font has a space decides which font spaces are taken from.
    needed.add(next((position for position, font in enumerate(fonts) if not font.has_space), 0))
    return needed


def _subset(font: Font, codes: NDArray[np.int64], size: int, layout: str) -> Font | None:
    """The part of a font that these characters need, unless FreeType would then hint a glyph otherwise."""
    scripts, own = script_table(), font.code_points()
    whole_scripts = np.setdiff1d([*scripts[codes], SCRIPTS.index("Zinh")], _SEPARABLE)
    wanted = uharfbuzz.SubsetInput()
    wanted.unicode_set.update(
        {*codes.tolist(), *_INSERTED.tolist(), *own[np.isin(scripts[own], whole_scripts)].tolist()}
    )
    wanted.flags = uharfbuzz.SubsetFlags.NOTDEF_OUTLINE
    for kind in (uharfbuzz.SubsetInputSets.LAYOUT_FEATURE_TAG, uharfbuzz.SubsetInputSets.NAME_ID):
        wanted.sets(kind).clear()
        wanted.sets(kind).invert()  # all of them; the licence is among the names
    plan = uharfbuzz.SubsetPlan(font.face, wanted)
    data = plan.execute().blob.data
    name = f"{font.path.stem}-subset{'.otf' if data.startswith(b'OTTO') else '.ttf'}"
    subset = Font(Path(name), data)
    for new, old in plan.new_to_old_glyph_mapping.items():
        *offsets, ink = draw_glyph.__wrapped__(subset, size, new, *hinting(layout))
        *own_offsets, own_ink = draw_glyph.__wrapped__(font, size, old, *hinting(layout))
        if offsets != own_offsets or not np.array_equal(ink, own_ink):
            return None
    return subset
