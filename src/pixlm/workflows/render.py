"""Showing what a model sees."""

import logging
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike, atomic, expand_home, read_json
from pixlm.render import saved
from pixlm.render.glyphs import Glyphs, glyph_fonts
from pixlm.render.installed import font_advice
from pixlm.render.pictures import png
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input
from pixlm.run_folder import ADAPTED_FOLDER, TASK_FOLDER, refuse_occupied_file
from pixlm.text.paths import some
from pixlm.text.units import split_words

log = logging.getLogger(__name__)

_MOST_NAMED = 20
_MOST_GLYPHS = 10_000
# An 8-bit grey PNG file with no metadata, unlike a scan, a photograph or a screenshot.
_PICTURE_MARK = rb"^\x89PNG.{8}IHDR.{8}\x08\x00.{11}IDAT"


def render(
    texts: Sequence[str], out: PathLike, words: bool = False, model: PathLike | None = None, **settings: Any
) -> dict[str, Any]:
    """Draw one text or a pair to a PNG file, warn of all that was lost, and return the counts.

    Args:
        texts: One text or two; `-` stands for standard input.
        words: Draw the texts' words as a word list.
        model: A model's folder or a run's, whose renderer `settings` then override. A glyph model
            gives a sheet of its images.
        settings: Arguments of `Renderer`. Those that are None keep their default.
    """
    out = expand_home(out)
    if Path(out).suffix.lower() != ".png" or Path(out).is_dir():
        raise PixlmError(f"{out} is not the name of a PNG file. Give --out a name that ends in .png.")
    refuse_occupied_file(out, "render", _PICTURE_MARK, overwrite=True)
    if len(texts) > 2 and not words:
        raise PixlmError(
            f"{len(texts)} texts were given, and a strip holds two at most. Put the text in quotes."
        )
    texts = [_standard_input() if text == "-" else text for text in texts]
    whole = " ".join(texts)
    item: Input = split_words(whole) if words else (texts[0], texts[1]) if len(texts) == 2 else whole
    if model is not None and saved.recorded_layout(folder := _model_folder(model)) == saved.GLYPH_LAYOUT:
        return _render_glyphs(whole, out, folder, settings | {"words": words or None})
    renderer = choose_renderer(model, **settings)
    strip = renderer(item)
    with atomic(out) as scratch:
        scratch.write_bytes(strip.png())

    missing = (
        [char for char in dict.fromkeys(whole) if not renderer.drawable[ord(char)]] if strip.missing else []
    )
    missing_codes = _report_missing(missing)
    if strip.broken:
        log.warning("%d marks lack a base, and are drawn on dotted circles.", strip.broken)
    if strip.truncated:
        log.warning(
            "%d characters did not fit in %d patches. Raise --max-patches.",
            strip.truncated,
            renderer.max_patches,
        )
    clipped = _clipped_ink(renderer, item)
    if clipped >= 0.01:
        log.warning(
            "%.0f%% of the ink falls outside the strip. `pixlm check` finds a size that fits.", 100 * clipped
        )
    return {
        "out": str(out),
        "num_text_patches": strip.num_text_patches,
        "word_starts": strip.word_starts,
        "truncated": strip.truncated,
        "missing": missing_codes,
        "broken": strip.broken,
        "clipped_ink": clipped,
        "signature": renderer.signature,
    }


def choose_renderer(model: PathLike | None, **settings: Any) -> Renderer:
    """The renderer of a model or a run, or the default one, with those settings changed that are not None."""
    given = {name: value for name, value in settings.items() if value is not None}
    if model is None:
        return Renderer(**given)
    if saved.recorded_layout(folder := _model_folder(model)) == saved.GLYPH_LAYOUT:
        raise PixlmError(
            f"{model} reads a glyph at a time, and no strips. See them with `pixlm render --model`."
        )
    return Renderer.load(folder, **given)


def _model_folder(model: PathLike) -> Path:
    model = expand_home(model)
    for part in (ADAPTED_FOLDER, TASK_FOLDER, ""):
        if saved.settings_file(Path(model, part)):
            return Path(model, part)
    raise PixlmError(
        f"{Path(model, saved.CONFIG_NAME)} is missing. Give --model the folder of a model or a run."
    )


def _render_glyphs(text: str, out: PathLike, folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """A sheet of the images that a glyph model gets, one for each character."""
    config, fonts = read_json(folder / "config.json"), settings.pop("fonts", None)
    if config.get("input") == "index":
        raise PixlmError(f"{folder} reads the numbers of characters, and no images. Name a model that does.")
    if given := [name for name, value in settings.items() if value is not None]:
        raise PixlmError(
            f"--{given[0].replace('_', '-')} is a setting of strips. Leave it out for a glyph model."
        )
    if not 0 < len(text) <= _MOST_GLYPHS:
        raise PixlmError(f"The text has {len(text):,} characters. Give a glyph model 1 to {_MOST_GLYPHS:,}.")
    fonts = glyph_fonts(fonts or saved.read(folder, with_fonts=True)["fonts"])
    glyphs, distinct = Glyphs(fonts, config["resolution"], config["crop"]), list(dict.fromkeys(text))
    with atomic(out) as scratch:
        scratch.write_bytes(png(glyphs.sheet(text)))
    if identical := glyphs.identical(distinct):
        log.warning(
            "These groups are drawn alike: %s.", some([repr(group) for group in identical], _MOST_NAMED)
        )
    missing = _report_missing(glyphs.missing(distinct))
    return {"out": str(out), "glyphs": len(text), "missing": missing, "identical": identical}


def _report_missing(characters: list[str]) -> list[str]:
    """Warn of characters with no glyph, and return their codes."""
    codes = [f"U+{ord(char):04X}" for char in characters]
    if codes:
        names = [
            f"{code} {unicodedata.name(char, '')}".strip()
            for code, char in zip(codes, characters, strict=True)
        ]
        advice = font_advice(map(ord, characters))
        log.warning("No font has a glyph for %s. %s", some(names, _MOST_NAMED), advice)
    return codes


def _standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError as error:
        raise PixlmError(
            f"Standard input is not UTF-8 ({error}). Convert it, with iconv for example."
        ) from None


def _clipped_ink(renderer: Renderer, item: Input) -> float:
    """The share of the ink that lies above or below the strip."""
    size = renderer.patch_size
    tall = min(3 * size, 1024)
    above = tall // 2 - size // 2
    patches = max(4, renderer.max_patches * size // tall)
    baseline = None if renderer.centres else renderer.effective_baseline + above
    roomy = renderer.replace(patch_size=tall, baseline=baseline, max_patches=patches)
    drawn = roomy(item).patches
    rows = (255 - drawn[drawn.any(axis=(1, 2))]).sum(axis=(0, 2))  # black patches aside
    return 1 - float(rows[above : above + size].sum() / rows.sum()) if rows.any() else 0.0
