"""Text to strips of patches."""

import hashlib
import math
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home
from pixlm.render import saved
from pixlm.render._kernels import planning
from pixlm.render._kernels.constants import ADAPTIVE_LAYOUTS, LAYOUTS
from pixlm.render._kernels.state import Integers
from pixlm.render.engine import Engine, blank_patches
from pixlm.render.fonts import Font, FontList, drawable_with, open_fonts
from pixlm.render.strips import Input, Strip, StripBatch, check_length, flatten, join, patch_offsets
from pixlm.render.trimming import trim
from pixlm.text.scripts import code_points

# The ascent and descent of PIXEL's font, in ems.
_PIXEL_METRICS = (1.069, 0.293)
# A thread is worth starting for this many characters. A training batch is too small to need a second.
_CHARACTERS_PER_THREAD = 1 << 19
# `wrap` hands threads sections of about this many characters.
_WRAP_SECTION = 1 << 19


@dataclass(frozen=True, init=False)
class Renderer:
    """Renders text as PIXEL does. It is immutable, and safe to pickle, fork and share between threads.

    Args:
        fonts: Font files in order of preference. By default, the installed Noto fonts.
        layout: PIXEL's `continuous`, PIXEL-M4's `bigram`, `aligned`, which starts each unit on a patch,
            `centred`, which renders as Pillow does and centres each line's ink in the strip, MPIXEL's
            `adaptive`, or `adaptive-whole`, which is the same but keeps every mark with its letter.
        font_size: In points at 120 dpi, so 8 is 13.3 pixels.
        baseline: In pixel rows from the top, for all the fonts. By default, where PIXEL's font would have it.
            In `centred` and the adaptive layouts, giving one turns the centring off.
        patch_size: The height of a strip and the width of a patch.
        max_patches: The longest strip, including its final black patch.
        threads: The most threads for a large job. By default, one for each core.
    """

    _fonts: FontList = field(repr=False)
    layout: str
    font_size: float
    baseline: float | None
    patch_size: int
    max_patches: int
    threads: int | None = field(compare=False)
    _idle: list[Engine] = field(repr=False, compare=False)

    def __init__(
        self,
        fonts: Iterable[PathLike | Font] | PathLike | None = None,
        layout: str = "continuous",
        font_size: float = 8,
        baseline: float | None = None,
        patch_size: int = 16,
        max_patches: int = 529,
        threads: int | None = None,
    ) -> None:
        if layout not in LAYOUTS:
            raise PixlmError(f"There is no layout {layout!r}. Choose one of {', '.join(LAYOUTS)}.")
        self.__dict__.update(
            layout=layout,
            font_size=_checked("font_size", font_size, float, 1, 60 if layout == "centred" else 300),
            baseline=None if baseline is None else _checked("baseline", baseline, float, -1024, 2048),
            patch_size=_checked("patch_size", patch_size, int, 4, 1024),
            max_patches=_checked("max_patches", max_patches, int, 2, 32767),
            threads=None if threads is None else _checked("threads", threads, int, 1, 4096),
            _fonts=open_fonts(fonts),
            _idle=[],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderer, tuple(self._arguments().values())

    def __deepcopy__(self, memo: dict[int, Any]) -> "Renderer":
        return self

    def _arguments(self) -> dict[str, Any]:
        names = ("layout", "font_size", "baseline", "patch_size", "max_patches", "threads")
        return {"fonts": self._fonts, **{name: getattr(self, name) for name in names}}

    def replace(self, **changes: Any) -> "Renderer":
        """A renderer with these arguments changed."""
        return Renderer(**self._arguments() | changes)

    @property
    def fonts(self) -> tuple[Path, ...]:
        return tuple(font.path for font in self._fonts)

    @property
    def font_pixels(self) -> float:
        """The font size in pixels."""
        pixels = self.font_size * saved.DPI / 72
        return math.floor(pixels) if self.layout == "centred" else pixels

    @property
    def centres(self) -> bool:
        """Whether each line or unit has its own baseline, so that `effective_baseline` does not apply."""
        return self.layout in ("centred", *ADAPTIVE_LAYOUTS) and self.baseline is None

    @property
    def centres_by_font(self) -> bool:
        """Whether each unit's baseline follows from the metrics of its font, as in MPIXEL."""
        return self.centres and self.layout in ADAPTIVE_LAYOUTS

    @property
    def effective_baseline(self) -> float:
        """The baseline in use. The default follows PIXEL's font, as a tall font's own would clip ink."""
        return self._pixel_baseline(*_PIXEL_METRICS) if self.baseline is None else self.baseline

    def _pixel_baseline(self, ascent: float, descent: float) -> float:
        """PIXEL's rule: centre the font's line in the patch, and raise it two pixels."""
        above, below = math.ceil(ascent * self.font_pixels), math.ceil(descent * self.font_pixels)
        return (self.patch_size + above - below) / 2 - 2

    @cached_property
    def signature(self) -> str:
        """A string of everything that decides the pixels: settings, fonts and library versions."""
        hashes = [font.sha256 for font in self._fonts]
        fonts = hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
        engines = saved.ENGINES.replace(", ", "|").replace(" ", ":")
        baseline = "none" if self.centres else f"{self.effective_baseline:.10g}"
        return (
            f"{self.layout}|size:{self.font_size:.10g}|baseline:{baseline}"
            f"|patches:{self.patch_size}x{self.max_patches}|fonts:{fonts[:12]}"
            f"|{engines}|v{saved.FORMAT_VERSION}"
        )

    @cached_property
    def drawable(self) -> NDArray[np.bool_]:
        """For every code point, whether some font has a glyph for it or it needs no glyph."""
        return drawable_with(self._fonts)

    def save(self, folder: PathLike, characters: Mapping[int, float] | None = None) -> None:
        """Write the settings, the fonts and their hashes into a folder.

        Given each code point's share of a text, default fonts that the text does not need are left out.
        """
        fonts = trim(self._fonts, characters or {}, self.font_pixels, self.layout)
        saved.write(expand_home(folder), *fonts, self._arguments())

    @classmethod
    def load(cls, folder: PathLike, **overrides: Any) -> "Renderer":
        """Read a saved renderer, or a published checkpoint's. Overrides of None are ignored."""
        folder = expand_home(folder)
        overrides = {name: value for name, value in overrides.items() if value is not None and value != []}
        arguments = saved.read(folder, with_fonts="fonts" not in overrides) | overrides
        renderer = cls(**arguments)
        # A published config has no baseline: the model was trained with the one that its font's metrics give.
        published = renderer._pixel_baseline(renderer._fonts[0].ascent, renderer._fonts[0].descent)
        settled = "baseline" in arguments or "fonts" in overrides or renderer.centres
        if settled or published == renderer.effective_baseline:
            return renderer
        return renderer.replace(baseline=published)

    recorded_layout = staticmethod(saved.recorded_layout)

    def __call__(self, text: Input) -> Strip:
        """Render a text, a pair of texts (a tuple) or a list of words."""
        if type(text) is not str or len(text) > _CHARACTERS_PER_THREAD:
            return self.batch([text])[0]
        # For one sentence, setting up a batch would cost more than rendering.
        engine, codes = self._take_engine(), code_points(text)
        self._fonts.check(codes)
        patches, truncated, missing, broken = engine.render(codes, self.max_patches - 1)
        self._give_back(engine)
        return Strip(patches, len(patches) - 1, None, truncated, missing, broken, text, self._offsets)

    def batch(self, inputs: Iterable[Input]) -> StripBatch:
        """Render many inputs, which may mix texts, pairs and word lists, into one array."""
        inputs = _listed(inputs, "batch")
        codes, bounds, plan = flatten(inputs)
        self._fonts.check(codes)
        if self.max_patches < 4 and planning.PAIR in plan[:, planning.KIND]:
            raise PixlmError(f"A pair needs four patches, and max_patches is {self.max_patches}. Raise it.")
        starts, limit = np.empty(len(bounds), dtype=np.int64), self.max_patches - 1
        plans = [plan[part] for part in self._split_work(bounds[plan[:, planning.END_PART]])]
        engines = [self._take_engine() for _ in plans]
        _in_threads(lambda n: engines[n].plan(codes, bounds, plans[n], starts, limit), len(plans))
        # Only now is the size of the output known. Each engine pastes its glyphs into its own slice.
        ends = [0, *accumulate(int(part[:, planning.PATCHES].sum()) + len(part) for part in plans)]
        patches, unit_starts = blank_patches(ends[-1], self.patch_size), np.ones(ends[-1], dtype=bool)
        outputs = [(patches[start:end], unit_starts[start:end]) for start, end in pairwise(ends)]
        _in_threads(lambda n: engines[n].paste(codes, plans[n], *outputs[n]), len(plans))
        self._give_back(*engines)
        return StripBatch(patches, unit_starts, plan, starts, inputs, self._offsets, self.max_patches)

    def measure(self, texts: Iterable[str]) -> Integers:
        """The number of text patches that each text needs, before truncation."""
        return self._patches(self._widths(_listed(texts, "measure")) + 2 * self.margin)

    def word_patches(self, words: Iterable[str]) -> Integers:
        """The most patches that each word takes, wherever it stands in a word list."""
        words = _listed(words, "word_patches")
        last = self._widths(words) + self.margin
        widest = np.maximum(last, self._widths([f"{word} " for word in words]))
        return np.minimum(self._patches(widest + self.margin), self.max_patches - 1)

    def wrap(self, text: str, max_text_patches: int) -> Integers:
        """Cut a long text greedily into blocks, as rows of (start, end, text patches).

        Cuts fall between words, syllables or ideographs where they can, and never inside a cluster. Only
        white space at the ends of blocks is left out. The text is first split at a space after each half
        million characters, so that threads can share it and the result does not depend on their number.
        """
        limit = _checked("max_text_patches", max_text_patches, int, 1, 1 << 20)
        edges = [0]
        while (edge := text.find(" ", edges[-1] + _WRAP_SECTION, len(text) - _WRAP_SECTION // 2)) > 0:
            edges.append(edge)
        edges.append(len(text))
        check_length(max(end - start for start, end in pairwise(edges)))

        def wrap_sections(engine: Engine, part: slice) -> Integers:
            sections = pairwise(edges[part.start : part.stop + 1])
            blocks = [engine.wrap(code_points(text[a:b]), limit) + np.array([a, a, 0]) for a, b in sections]
            return np.concatenate(blocks)

        return self._map_work(wrap_sections, np.array(edges[1:]))

    @property
    def margin(self) -> int:
        """The blank pixels on each side of a text."""
        return planning.MARGINS[LAYOUTS.index(self.layout)]

    def _patches(self, widths: Integers) -> Integers:
        return np.maximum(1, -(-widths // self.patch_size))

    def _widths(self, texts: list[str]) -> Integers:
        codes, bounds = join(texts)
        return self._map_work(
            lambda engine, part: engine.measure(codes, bounds[part.start : part.stop + 1]), bounds[1:]
        )

    def _offsets(self, item: Input) -> Integers:
        codes, bounds, plan = flatten([item])
        engine = self._take_engine()
        engine.plan(codes, bounds, plan, np.empty_like(bounds), self.max_patches - 1)
        offsets = patch_offsets(engine.glyphs, bounds, plan[0], self.patch_size)
        self._give_back(engine)
        return offsets

    def _split_work(self, ends: Integers) -> list[slice]:
        """A slice of the items for each thread. `ends` is the running total of the items' characters."""
        if not len(ends) or ends[-1] < 2 * _CHARACTERS_PER_THREAD:
            return [slice(0, len(ends))] if len(ends) else []
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        count = min(self.threads or cores, int(ends[-1]) // _CHARACTERS_PER_THREAD)
        cuts = np.searchsorted(ends, ends[-1] * np.arange(1, count) // count, side="right").tolist()
        return [slice(start, end) for start, end in pairwise([0, *cuts, len(ends)]) if start < end]

    def _map_work(self, job: Callable[[Engine, slice], Integers], ends: Integers) -> Integers:
        """Run `job` on each thread's slice of the items, and concatenate the results."""
        parts = self._split_work(ends)
        engines = [self._take_engine() for _ in parts]
        results = _in_threads(lambda n: job(engines[n], parts[n]), len(parts))
        self._give_back(*engines)
        return np.concatenate(results) if results else np.empty(0, dtype=np.int64)

    def _take_engine(self) -> Engine:
        """An engine that no other thread is using. `list.pop` needs no lock, so forking is always safe."""
        try:
            return self._idle.pop()
        except IndexError:
            baseline = None if self.centres else self.effective_baseline
            return Engine(self._fonts, self.layout, self.font_pixels, baseline, self.patch_size)

    def _give_back(self, *engines: Engine) -> None:
        for engine in reversed(engines):
            engine.trim()
            self._idle.append(engine)


def _in_threads(job: Callable[[int], Any], count: int) -> list[Any]:
    if count < 2:
        return [job(0)] if count else []
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(job, range(count)))


def _listed(items: Iterable[Any], method: str) -> list[Any]:
    if isinstance(items, str):
        raise PixlmError(f"Renderer.{method} takes a list, and was given one str. Put it in a list.")
    return list(items)


def _checked(name: str, value: Any, kind: type, low: int, high: int) -> Any:
    is_number = isinstance(value, numbers.Integral if kind is int else numbers.Real)
    if not (is_number and low <= value <= high):
        noun = "a whole number" if kind is int else "a number"
        raise PixlmError(f"{name} is {value!r}. Give {noun} from {low} to {high}.")
    return kind(value)


def line_spans(renderer: Renderer, text: str, max_patches: int) -> Iterator[tuple[int, int]]:
    """The (start, end) of each line of a long text. Unlike `Renderer.wrap`, it breaks at spaces if it can."""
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
