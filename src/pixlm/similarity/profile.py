"""Measuring one language: everything that the two distances need, from one rendering of its text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.render.pictures import side_by_side
from pixlm.render.renderer import Renderer
from pixlm.similarity import ink, paper
from pixlm.similarity.sampling import even_sample
from pixlm.text.scripts import code_points, from_code_points, script_counts
from pixlm.text.units import split_words
from pixlm.text.zawgyi import is_zawgyi

MAX_UNDRAWABLE = 0.05
PICTURE_PATCHES = 11
# Far wider than any block, so that the ink distance loses nothing to truncation.
_WIDE_ENOUGH = 1 << 14
_LATIN = regex.compile(r"\p{Latin}[\p{Latin}\p{M}]*")


class Unmeasurable(PixlmError):
    """A text that cannot be ranked with these fonts. The message is the reason."""

    remedy = "Give at least a sentence."


class Undrawable(Unmeasurable):
    """A text with too many characters that the fonts lack."""

    remedy = "Name a font for its script with --font."


@dataclass
class LanguageProfile:
    """The measurements of one language's text."""

    name: str
    script: str
    counts: dict[str, int]  # what was read, sampled, removed and measured
    blocks: NDArray[np.float64]  # PD, GC and CP of each block
    windows: NDArray[np.uint32]  # from `ink.window_counts`
    picture: NDArray[np.uint8]  # the first few patches, for the report
    language: str = ""  # the English name, where it is known

    @property
    def numbers(self) -> NDArray[np.float64]:
        return paper.four_numbers(self.blocks.mean(0))


def profile_renderer(fonts: Sequence[PathLike] | None = None) -> Renderer:
    """A renderer with the default size and baseline, which both distances assume."""
    return Renderer(fonts=fonts, max_patches=_WIDE_ENOUGH)


def _keep_drawable(text: str, renderer: Renderer) -> str:
    """Remove characters that the fonts lack, or refuse if there are many: their boxes all look alike."""
    points = code_points(text)
    drawable = renderer.drawable[points]
    if drawable.all():
        return text
    share = np.count_nonzero(~drawable) / len("".join(text.split()))
    if share > MAX_UNDRAWABLE:
        commonest = np.bincount(points[~drawable]).argmax()
        raise Undrawable(f"the fonts lack {share:.0%} of its characters, such as U+{commonest:04X}")
    return from_code_points(points[drawable])


def measure(
    name: str, lines: Iterable[str], renderer: Renderer, max_characters: int, seed: int = 0
) -> LanguageProfile:
    """Sample, clean as the paper does, pack and render. `renderer` comes from `profile_renderer`."""
    sample, read = even_sample(lines, max_characters, seed)
    sample_text = "\n".join(sample)
    scripts = script_counts(sample_text)
    script = max(scripts, key=scripts.__getitem__, default="Zyyy")
    own_text = _LATIN.sub("", sample_text) if script != "Latn" and scripts["Latn"] else sample_text
    text = _keep_drawable(own_text, renderer)
    sentences = [" ".join(words) for line in text.split("\n") if (words := split_words(line))]
    blocks = paper.pack(sentences)
    if not blocks:
        raise Unmeasurable("it holds no text")

    batch = renderer.batch(blocks)
    strips = [patches[:-1] for patches in batch.split()]
    columns = np.concatenate([ink.ink_columns(strip) for strip in strips])
    if len(columns) < ink.FEWEST_COLUMNS:
        raise Unmeasurable("it is too short to measure")
    # The last block is only part full, which matters in a small sample.
    rows = [
        paper.block_row(block, strip) for block, strip in zip(blocks[:-1] or blocks, strips, strict=False)
    ]
    counts = {
        "characters": read,
        "sampled": sum(map(len, sample)),
        "latin_removed": len(sample_text) - len(own_text),
        "undrawable_removed": len(own_text) - len(text),
        "zawgyi": sum(len(line) for line in sample if is_zawgyi(line)) if script == "Mymr" else 0,
        "full_blocks": len(blocks) - 1,
        "ink_columns": len(columns),
    }
    picture = side_by_side(strips[0][:PICTURE_PATCHES]).copy()
    return LanguageProfile(name, script, counts, np.array(rows), ink.window_counts(columns), picture)
