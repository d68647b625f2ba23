"""Checking that a model can see a corpus."""

import logging
from collections.abc import Iterable
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home
from pixlm.render.audit.result import Audit
from pixlm.render.audit.run import audit
from pixlm.report.check import warnings, write_report
from pixlm.run_folder import refuse_occupied_file
from pixlm.text.sources import Source, read_lines
from pixlm.workflows.render import choose_renderer

log = logging.getLogger(__name__)

_REPORT_MARK = rb"<title>Can the model see this text\?"


def check(
    corpus: Source,
    *,
    fonts: Iterable[PathLike] | None = None,
    layout: str | None = None,
    font_size: float | None = None,
    baseline: float | None = None,
    model: PathLike | None = None,
    column: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Audit:
    """Audit how a corpus is drawn, and find the font size and baseline that keep it legible.

    Args:
        corpus: A file, folder or glob, or an iterable of Paths or of texts. It is read once.
        fonts, layout, font_size, baseline: As for `Renderer`.
        model: A model's folder or a run's. Its renderer is checked, with any of the settings above changed.
        column: The column or key that holds the text.
        out: Where to write an HTML report with pictures.
        overwrite: Replace an earlier report.
    """
    out = expand_home(out)
    if out is not None:
        if Path(out).suffix.lower() not in (".html", ".htm") or Path(out).is_dir():
            raise PixlmError(f"{out} is not the name of an HTML file. Give --out a name that ends in .html.")
        refuse_occupied_file(out, "check", _REPORT_MARK, overwrite, [corpus])
    renderer = choose_renderer(model, fonts=fonts, layout=layout, font_size=font_size, baseline=baseline)
    result = audit(read_lines(corpus, column), renderer)
    for warning in warnings(result):
        log.warning("%s", warning)
    if out is not None:
        write_report(out, result)
    return result
