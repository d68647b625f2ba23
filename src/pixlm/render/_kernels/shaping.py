"""Shaping part of a run with HarfBuzz, and rounding the positions as Pango or Pillow does."""

from pixlm.render._kernels import characters as c
from pixlm.render._kernels.adaptive import as_drawn
from pixlm.render._kernels.constants import (
    BIGRAM,
    BROKEN,
    CENTRED,
    FINE,
    LEVEL_SHIFT,
    LONGEST,
    MISSING,
    SUBPIXELS,
)
from pixlm.render._kernels.native import for_kernels, linked, read_int, step
from pixlm.render._kernels.normalisation import compose, decompose
from pixlm.render._kernels.runs import STARTS_CLUSTER, has_all
from pixlm.render._kernels.state import State

_clear = for_kernels("hb_buffer_clear_contents", "vp")
_add = for_kernels("hb_buffer_add", "vpii")
_set_content_type = for_kernels("hb_buffer_set_content_type", "vpi")
_set_direction = for_kernels("hb_buffer_set_direction", "vpi")
_set_script = for_kernels("hb_buffer_set_script", "vpi")
_set_flags = for_kernels("hb_buffer_set_flags", "vpi")
_shape = for_kernels("hb_shape", "vpppi")
_length = for_kernels("hb_buffer_get_length", "ip")
_infos = for_kernels("hb_buffer_get_glyph_infos", "ppp")
_positions = for_kernels("hb_buffer_get_glyph_positions", "ppp")
_script_direction = for_kernels("hb_script_get_horizontal_direction", "ii")

# From hb-buffer.h and hb-common.h.
_UNICODE, _LEFT_TO_RIGHT, _RIGHT_TO_LEFT = 1, 4, 5
_WHOLE_TEXT, _REPORT_CONCAT = 0x3, 0x40
UNSAFE_TO_BREAK, UNSAFE_TO_CONCAT = 1, 2
_RECORD_BYTES, _MASK_AT, _CLUSTER_AT, _X_OFFSET_AT, _Y_OFFSET_AT = 20, 4, 8, 8, 12

# A probe shapes the text between two noncharacters, which no font has a rule for. HarfBuzz flags them if
# a rule looked at them. The left one is cluster 0, and the text starts at cluster 2.
_SENTINEL, FIRST_CLUSTER = 0xFFFF, 2
# The bits of `probe`. The last two put another noncharacter, and then a space, in cluster 1.
PROBE, PADDED, AFTER_SPACE = 1, 2, 4
_DOTTED_CIRCLE = 0x25CC


@step
def is_spaced(state: State, style: int) -> bool:
    return state.scripts[style & 255] > 0


@step
def is_rtl(style: int) -> bool:
    return style >> LEVEL_SHIFT & 1 == 1


@step
def has_native_direction(state: State, style: int) -> bool:
    """False for digits amid Arabic, say. HarfBuzz then needs the whole run to decide its order."""
    return (_script_direction(abs(state.scripts[style & 255])) == _RIGHT_TO_LEFT) == is_rtl(style)


@linked
def shape(state: State, line: int, start: int, end: int, style: int, probe: int) -> int:
    """Shape from `start` to `end` of the line that begins at `line`. Return the number of glyphs."""
    buffer = state.buffer
    _clear(buffer)
    _set_content_type(buffer, _UNICODE)
    _set_direction(buffer, _RIGHT_TO_LEFT if is_rtl(style) else _LEFT_TO_RIGHT)
    _set_script(buffer, abs(state.scripts[style & 255]))
    _set_flags(buffer, _WHOLE_TEXT | _REPORT_CONCAT if probe else _WHOLE_TEXT)
    if probe:
        _add(buffer, _SENTINEL, 0)
        if probe & PADDED:
            _add(buffer, _SENTINEL, 1)
        if probe & AFTER_SPACE:
            _add(buffer, 32, 1)
    index = start
    while index < end:
        after, some = index + 1, state.properties[state.codes[line + index]]
        while after < end and not state.styles[after] & STARTS_CLUSTER:
            some |= state.properties[state.codes[line + after]]
            after += 1
        length = after - index
        normalise = some & c.UNSTABLE != 0 and length <= LONGEST and state.layout != BIGRAM
        if normalise:
            length = decompose(state, line + index, line + after)
            # Prefer NFD: HarfBuzz recomposes it the same way whatever text surrounds it.
            if not has_all(state, style >> c.FONT_SHIFT & 255, length):
                length = compose(state, length)
        for offset in range(length):
            code = state.scratch[offset] if normalise else state.codes[line + index + offset]
            is_space = state.properties[code] >> c.CLASS_SHIFT & 7 == c.SPACE
            _add(buffer, 32 if is_space else as_drawn(state, code), FIRST_CLUSTER + index - start)
        index = after
    if probe:
        _add(buffer, _SENTINEL, FIRST_CLUSTER + end - start)
    _shape(state.fonts[style >> c.FONT_SHIFT & 255]["handle"], buffer, 0, 0)
    return _length(buffer)


@step
def cluster_flags(state: State, cluster: int) -> int:
    """HarfBuzz's flags on a cluster of the last shaping; both flags if it merged into its neighbour."""
    buffer = state.buffer
    infos = _infos(buffer, 0)
    for info in range(infos, infos + _RECORD_BYTES * _length(buffer), _RECORD_BYTES):
        if read_int(info + _CLUSTER_AT) == cluster:
            return read_int(info + _MASK_AT) & (UNSAFE_TO_BREAK | UNSAFE_TO_CONCAT)
    return UNSAFE_TO_BREAK | UNSAFE_TO_CONCAT


@linked
def take_glyphs(state: State, start: int, end: int, style: int, to_store: int, skip: int) -> int:
    """Append the glyphs of `codes[start:end]` to the cache or the output, and return their number.

    They come from the text last shaped, which had `skip` characters before `start`.
    """
    out, first = (state.stored, state.stored_count) if to_store else (state.glyphs, state.placed)
    font = state.fonts[style >> c.FONT_SHIFT & 255]
    infos, positions = _infos(state.buffer, 0), _positions(state.buffer, 0)
    typed_circles = pen = count = 0
    for index in range(start, end):
        typed_circles += state.codes[index] == _DOTTED_CIRCLE
    for at in range(0, _RECORD_BYTES * _length(state.buffer), _RECORD_BYTES):
        number, char = read_int(infos + at), read_int(infos + at + _CLUSTER_AT) - FIRST_CLUSTER - skip
        if not 0 <= char < end - start:
            continue
        fault = MISSING if number == 0 else 0
        if number >= font["glyph_count"]:  # only a damaged font names a glyph that it lacks
            number, fault = 0, MISSING
        elif number and number == font["dotted_circle"]:
            typed_circles -= 1
            fault = BROKEN if typed_circles < 0 else 0
        glyph = out[first + count]
        glyph["sprite"], glyph["char"] = font["first_sprite"] + number | fault, char
        advance = read_int(positions + at)
        right, up = read_int(positions + at + _X_OFFSET_AT), read_int(positions + at + _Y_OFFSET_AT)
        if state.layout == CENTRED:
            row = -round_fine(up)
        else:
            advance, right, row = _round(advance), _round(right), _round(state.baseline - up)
        glyph["x"], glyph["row"], glyph["advance"] = pen + right, _short(row), _short(advance)
        pen += glyph["advance"]
        count += 1
    return count


@step
def _round(subpixels: int) -> int:
    return (subpixels + SUBPIXELS // 2) // SUBPIXELS


@step
def round_fine(length: int) -> int:
    return (length + FINE // 2) // FINE


@step
def _short(value: int) -> int:
    return max(-32768, min(value, 32767))
