"""Breaking a long text into lines, at spaces where it has any."""

from collections.abc import Iterator

from pixlm.render.renderer import Renderer


def line_spans(renderer: Renderer, text: str, max_patches: int) -> Iterator[tuple[int, int]]:
    """The (start, end) of each line. `Renderer.wrap` alone may cut inside a word, between its syllables."""
    reach = max_patches * renderer.patch_size  # a character per pixel is enough, and keeps the work linear
    start = 0
    while start < len(text):
        if text[start].isspace():
            start += 1
            continue
        ahead = text[start : start + reach]
        blocks = renderer.wrap(ahead, max_patches)
        length = int(blocks[0, 1]) if len(blocks) else len(ahead)
        if start + length < len(text) and (space := ahead.rfind(" ", length // 2, length + 1)) > 0:
            length = space
        yield start, start + length
        start += length
