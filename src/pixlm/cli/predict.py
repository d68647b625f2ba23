"""`pixlm evaluate`, `predict` and `embed`."""

import gc
import logging
import os
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from pixlm.cli.options import (
    TASK_HELP,
    Column,
    Device,
    Documents,
    Fonts,
    IgnoreLabels,
    Json,
    Kind,
    LabelColumn,
    LabelNames,
    Layout,
    ModelName,
    Overwrite,
    TextColumn,
    passed_on,
    print_json,
    print_result,
)
from pixlm.errors import PixlmError

if TYPE_CHECKING:
    from pixlm.workflows.model import Model

log = logging.getLogger(__name__)

_FILE_HELP = "Texts, one to a line or row, or - for standard input. With --documents, a folder or glob."
_TEXTS_AT_ONCE = 50_000
# The header of a .npy file that holds a float32 matrix.
_VECTORS_MARK = rb"^\x93NUMPY.{,20}'<f4'.{,40}\(\d+, \d+\)"


def evaluate(
    model: ModelName,
    task: Annotated[Path, Option(help=TASK_HELP)],
    out: Annotated[Path | None, Option(help="A folder to keep the scores and predictions in.")] = None,
    kind: Kind = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    label_names: LabelNames = None,
    ignore_labels: IgnoreLabels = None,
    fonts: Fonts = None,
    layout: Layout = None,
    seed: Annotated[
        int | None, Option(min=0, help="Seed of the split.", show_default="fine-tuning's")
    ] = None,
    device: Device = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score a model on a task's test set, with intervals. A glyph model takes questions or running text."""
    arguments = passed_on(locals())
    from pixlm.report.summaries import evaluation_summary
    from pixlm.workflows.evaluate import evaluate

    print_result(as_json, evaluate(**arguments), evaluation_summary)


def predict(
    model: ModelName,
    texts: Annotated[
        list[str] | None,
        Argument(metavar="TEXT", help="Texts to label, or with --documents their files."),
    ] = None,
    file: Annotated[Path | None, Option(help=_FILE_HELP)] = None,
    images: Annotated[
        list[Path] | None,
        Option(
            "--image",
            help="For a reader: an image, PDF or folder. For DualGPT: one line. Repeat it for more.",
        ),
    ] = None,
    out: Annotated[Path | None, Option(help="With a reader: an HTML page of lines and readings.")] = None,
    documents: Documents = False,
    column: Column = None,
    pair: Annotated[bool, Option("--pair", help="Each text is two, with a tab between them.")] = False,
    continue_by: Annotated[
        int, Option("--continue", min=0, help="With a glyph model: go on for this many characters.")
    ] = 0,
    form: Annotated[
        Literal["conllu"] | None, Option("--format", help="Print words, tags and trees as CoNLL-U.")
    ] = None,
    fonts: Fonts = None,
    layout: Layout = None,
    device: Device = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Label, tag, transliterate or continue texts, or read pages. Prints a line for each."""
    if not texts and not images and file is None:
        raise PixlmError("There is nothing to read. Give a text, --file or --image.")
    if form and as_json:
        raise PixlmError("--format and --json both choose the output. Give one of them.")
    if documents and (images or pair):
        raise PixlmError("With --documents each file is one text. Leave out --image and --pair.")
    loaded = _load(model, fonts=fonts, layout=layout, device=device)
    from pixlm.tasks.conllu_output import as_conllu

    task = loaded.require_task()
    if images and not task.reads_pictures:
        raise PixlmError(
            f"Only a reader or DualGPT reads pictures, and {model} is a {loaded.kind} model. Give it text."
        )
    if pair and task.reads_pictures:
        raise PixlmError(f"{model} is a {loaded.kind} model, and reads no pairs. Leave out --pair.")
    if form and getattr(loaded.network, "level", None) != "word":
        raise PixlmError(f"CoNLL-U holds words, and {model} is a {loaded.kind} model. Leave out --format.")
    numbers = count(1)

    def show(text: Any, prediction: dict[str, Any], heading: str = "") -> None:
        if form:
            print(heading + as_conllu(prediction, text, next(numbers)), end="")
        elif as_json:
            print_json(prediction)
        else:
            remark = "\tunlike the training text" if "unlike_training" in prediction else ""
            print(heading + task.as_line(prediction) + remark)

    if out is not None or (task.reads_pages and not continue_by):
        # A shell expands `--image *.png` into one option and then arguments, so this keeps their order.
        sources = chain(images or (), texts or (), _listed_pages(loaded, file, column) if file else ())
        for number, lines in enumerate(loaded.predict_pages(sources, None, out, overwrite)):
            if number and not as_json:
                print()
            for line in lines:
                show(None, line)
        return
    if documents:
        files = [Path(name) for name in (*(texts or ()), file) if name]
        for document, prediction in loaded.predict_documents(files, column, continue_by):
            name = " ".join(document.file.splitlines())
            show(document.text, prediction, f"# newdoc id = {name}\n" if form else f"{name}\t")
        return
    inputs: Iterator[Any] = chain(_texts_or_pictures(loaded, texts or [], file, column, pair), images or ())
    while chunk := list(islice(inputs, _TEXTS_AT_ONCE)):
        for text, prediction in zip(chunk, loaded.predict(chunk, continue_by=continue_by), strict=True):
            show(text, prediction)


def embed(
    model: ModelName,
    file: Annotated[Path, Option(help=_FILE_HELP)],
    out: Annotated[Path, Option(help="The .npy file to write, with a row for each text.")],
    documents: Documents = False,
    column: Column = None,
    fonts: Fonts = None,
    layout: Layout = None,
    device: Device = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Turn each line, or each document, into a vector."""
    import numpy as np

    from pixlm.files import atomic, expand_home
    from pixlm.run_folder import refuse_occupied_file
    from pixlm.text.sources import require_room

    out = Path(expand_home(out))
    refuse_occupied_file(out, "embed", _VECTORS_MARK, overwrite, [file])
    if not documents:
        require_room(file)
    loaded = _load(model, fonts=fonts, layout=layout, device=device)
    if documents:
        vectors, files = loaded.embed_documents(file, column)
    else:
        vectors, files = loaded.embed(loaded.read_file(file, column)), []
    with atomic(out) as scratch, scratch.open("wb") as stream:
        np.save(stream, vectors)
    written = {"out": str(out), "rows": vectors.shape[0], "width": vectors.shape[1]}
    summary = "Wrote {rows:,} vectors of {width} numbers to {out}.".format_map
    rows = "\n".join(f"{row}\t{name}" for row, name in enumerate(files))
    print_result(as_json, written | ({"files": files} if documents else {}), summary, rows)


def _load(model: str, **options: Any) -> "Model":
    """Import torch and open the model. All that this makes lasts, so none of it is searched for cycles."""
    gc.disable()
    try:
        from pixlm.workflows.model import load

        return load(model, **options)
    finally:
        gc.freeze()
        gc.enable()


def _texts_or_pictures(
    loaded: "Model", texts: list[str], file: Path | None, column: str | None, pair: bool
) -> Iterator[Any]:
    """The inputs that the arguments give, and then those of --file."""
    from pixlm.tasks.inputs import as_picture

    named: list[Any] = texts
    rows = iter(()) if file is None else loaded.read_file(file, column, pair)
    if loaded.require_task().reads_pictures:
        # Such a model reads another script, so a word such as line.png can only mean the file.
        named = [as_picture(text) for text in texts]
        is_picture = file and isinstance(as_picture(str(file)), Path)
        rows = iter([file]) if is_picture else (as_picture(row, file or ".") for row in rows)
    for text in named:
        if isinstance(text, str) and os.path.isfile(text):  # noqa: PTH113 (Path's own raises on a long text)
            log.warning("%s is read as a text. To read the lines of that file, use --file.", text)
    inputs = chain(named, rows)
    return (_split_pair(text, number) for number, text in enumerate(inputs, 1)) if pair else inputs


def _listed_pages(loaded: "Model", file: Path, column: str | None) -> Iterator[Path]:
    """What --file means to a reader: pages, or a list of their paths from the list's own folder."""
    from pixlm.scans.pages import PAGE_ENDINGS

    if file.is_dir() or file.suffix.lower() in PAGE_ENDINGS:
        yield file
    else:
        yield from (file.parent / row for row in loaded.read_file(file, column) if row.strip())


def _split_pair(text: str, number: int) -> tuple[str, str]:
    first, tab, second = text.partition("\t")
    if not tab:
        raise PixlmError(f"Text {number} has no tab. With --pair, put one between the two texts.")
    return first, second
