"""One self-contained HTML page: pictures are embedded, and all text is escaped."""

import io
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pixlm import __version__
from pixlm.files import PathLike, write_text
from pixlm.render._kernels.characters import NO_FONT
from pixlm.render.fonts import Font, first_fonts, open_font
from pixlm.render.installed import installed_noto
from pixlm.render.pictures import data_uri, png

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TEMPLATES = Path(__file__).with_name("templates")


def save_figure(figure: "Figure", file: PathLike | io.BytesIO, form: str) -> None:
    """Save a figure, with the installed Noto fonts as fallbacks for scripts that Matplotlib's font lacks."""
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        if not text.get_text().isascii() and not text.get_fontproperties().get_file():
            families = [*text.get_fontfamily(), *_fallback_families(text.get_text())]
            text.set_fontfamily(list(dict.fromkeys(families)))
    figure.savefig(file, format=form, dpi=130, bbox_inches="tight")


def _fallback_families(text: str) -> list[str]:
    from matplotlib.font_manager import findfont, get_font

    missing = {ord(character) for character in text} - get_font(findfont("DejaVu Sans")).get_charmap().keys()
    if not missing or not (fonts := _installed_fonts()):
        return []
    numbers = first_fonts(fonts, np.array(sorted(missing)))
    return [_family_of(fonts[number].path) for number in sorted(set(numbers) - {NO_FONT})]


@cache
def _installed_fonts() -> tuple[Font, ...]:
    return tuple(map(open_font, installed_noto()))


@cache
def _family_of(path: Path) -> str:
    """Register a font, which Matplotlib's cached font list may lack, and return its family name."""
    from matplotlib.font_manager import fontManager, get_font

    fontManager.addfont(path)
    return get_font(path).family_name


def figure_uri(figure: "Figure") -> str:
    """A matplotlib figure as an `img` source."""
    file = io.BytesIO()
    save_figure(figure, file, "png")
    return data_uri(file.getvalue())


def write_page(path: PathLike, template: str | Path, **context: Any) -> None:
    """Fill a Jinja template, given by its name in `templates/` or by its absolute path."""
    template = _TEMPLATES / template
    loader = FileSystemLoader([template.parent, _TEMPLATES])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters.update(pixels_uri=lambda pixels: data_uri(png(pixels)), figure_uri=figure_uri)
    write_text(path, environment.get_template(template.name).render(version=__version__, **context))
