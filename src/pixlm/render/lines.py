"""A long text as lines that end at spaces, where it has any."""

from collections.abc import Iterator

from pixlm.render.renderer import Renderer

# No line has more characters for each pixel, so looking this far ahead keeps the work linear.
_MOST_CHARACTERS_A_PIXEL = 1


def line_spans(renderer: Renderer, text: str, most_patches: int) -> Iterator[tuple[int, int]]:
    """`wrap` may cut between syllables, and among spaced words that would read as a space."""
    reach = most_patches * renderer.patch_size * _MOST_CHARACTERS_A_PIXEL
    start = 0
    while start < len(text):
        if text[start].isspace():
            start += 1
            continue
        ahead = text[start : start + reach]
        blocks = renderer.wrap(ahead, most_patches)
        length = int(blocks[0, 1]) if len(blocks) else len(ahead)
        if start + length < len(text) and (space := ahead.rfind(" ", length // 2, length + 1)) > 0:
            length = space
        yield start, start + length
        start += length
