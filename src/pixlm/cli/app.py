"""The `pixlm` command. Command modules import their work inside the function, so help starts fast."""

import atexit
import gc
import io
import logging
import sys

import typer

from pixlm import __version__
from pixlm.cli import aksara, analyze, check, predict, prepare, render, similar, study, tokenizer, train, vlm
from pixlm.errors import PixlmError, explain_os_error

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for command in (
    train.demo,
    render.render,
    check.check,
    prepare.prepare,
    aksara.aksara,
    similar.similar,
    train.adapt,
    train.finetune,
    predict.evaluate,
    predict.predict,
    predict.embed,
    analyze.analyze,
    vlm.vlm,
    study.study,
):
    app.command()(command)
app.add_typer(tokenizer.app, name="tokenizer")


@app.callback(invoke_without_command=True)
def pixlm(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Language models that read text as pixels: a text file in, an adapted and evaluated model out."""
    if version:
        print(__version__)
        raise typer.Exit


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        # Looked up each time, because a progress bar swaps the stream while it is on screen.
        print(prefix + record.getMessage(), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    # numba and torch import millions of lasting objects. Searching them for cycles is a third of the start.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("pixlm")
    log.handlers = [_Notices()]
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="pixlm")
    except PixlmError as error:
        message = str(error)
    except OSError as error:
        message = (f"{error.filename}: " if error.filename else "") + explain_os_error(error)
    else:
        return
    print(f"error: {message}", file=sys.stderr)
    sys.exit(1)
