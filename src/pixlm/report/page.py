"""One self-contained HTML page: pictures are embedded, and all text is escaped."""

import base64
import io
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from PIL import Image

from pixlm import __version__
from pixlm.files import PathLike, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _data_uri(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode("ascii")


def pixels_uri(pixels: NDArray[np.uint8]) -> str:
    """A grey or RGB array as an `img` source."""
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, format="png")
    return _data_uri(png)


def figure_uri(figure: "Figure") -> str:
    """A matplotlib figure as an `img` source."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130, bbox_inches="tight")
    return _data_uri(png)


def write_page(path: PathLike, template: str, **context: Any) -> None:
    """Fill a template of `templates/`, where the two functions above serve as filters."""
    environment = Environment(
        loader=PackageLoader("pixlm.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters.update(pixels_uri=pixels_uri, figure_uri=figure_uri)
    write_text(path, environment.get_template(template).render(version=__version__, **context))
