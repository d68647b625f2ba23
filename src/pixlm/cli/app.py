"""The `pixlm` command. Command modules import their work inside the function, so help starts fast."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

import typer

from pixlm import __version__
from pixlm.cli import experiments, predict, search, text, tokenizer, train
from pixlm.errors import PixlmError, as_text, explain_os_error


class _TextOnly:
    """A stream that escapes control codes, so that a label or a file name cannot control the terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, output: str) -> int:
        return self._stream.write(as_text(output))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _printing_text(converts_files: bool) -> Iterator[None]:
    """Escape standard output, except where a converter writes the user's data to a file or a pipe."""
    with redirect_stdout(sys.stdout if converts_files and not sys.stdout.isatty() else _TextOnly(sys.stdout)):
        yield


app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for command in (
    train.demo,
    text.render,
    text.check,
    text.prepare,
    text.aksara,
    text.similar,
    train.adapt,
    train.finetune,
    predict.evaluate,
    predict.predict,
    predict.embed,
    search.search,
    experiments.analyze,
    experiments.vlm,
    experiments.study,
):
    app.command()(command)
app.add_typer(tokenizer.app, name="tokenizer")
# Around each command and not the whole program, because help is printed in colour.
for info in (*app.registered_commands, *tokenizer.app.registered_commands):
    assert info.callback
    info.callback = _printing_text(converts_files=info.callback is text.aksara)(info.callback)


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
        print(prefix + as_text(record.getMessage()), file=sys.stderr)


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
        # On Windows, Click would otherwise expand wildcards and variables in every argument, texts included.
        app(arguments, prog_name="pixlm", windows_expand_args=False)
    except PixlmError as error:
        message = str(error)
    except OSError as error:
        message = (f"{error.filename}: " if error.filename else "") + explain_os_error(error)
    else:
        return
    print(f"error: {as_text(message)}", file=sys.stderr)
    sys.exit(1)
