"""`pixlm search`."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pixlm.cli.options import (
    Column,
    Device,
    Documents,
    Fonts,
    Json,
    Layout,
    ModelName,
    passed_on,
    print_result,
)
from pixlm.errors import PixlmError
from pixlm.results import SearchResults

_SHOWN_CHARACTERS, _CHARACTERS_BEFORE = 200, 60


def search(
    model: ModelName,
    corpus: Annotated[Path, Argument(help="A file, folder or quoted glob of text, or - for standard input.")],
    queries: Annotated[list[str], Argument(metavar="QUERY", help="Texts to look for.")],
    top: Annotated[int, Option(min=1, help="Hits for each query.")] = 10,
    documents: Documents = False,
    column: Column = None,
    fonts: Fonts = None,
    layout: Layout = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Find the lines or documents that are most like each query."""
    arguments = passed_on(locals())
    # A shell turns `news/*` into many arguments, and all but the first would be taken for queries.
    if file := next((text for text in queries if os.path.isfile(text) and Path(text).suffix), None):  # noqa: PTH113
        raise PixlmError(
            f"The query {file} is the name of a file. To search several files, name their folder, or put "
            "the pattern in quotes."
        )
    from pixlm.workflows.search import search

    for result in search(**arguments):
        print_result(as_json, result, _summary)


def _summary(result: SearchResults) -> str:
    rows = [
        f"  {hit['score']:.3f}\t{hit['file']}:{hit['line']}\t{_excerpt(hit['text'], result['query'])}"
        for hit in result["hits"]
    ]
    return "\n".join([_opening(result["query"]), *rows])


def _excerpt(text: str, query: str) -> str:
    """The opening of a hit, or a later passage if the query, or else its longest word, only comes there."""
    sought = [query.strip(), *sorted(query.split(), key=len, reverse=True)]
    found = next(filter(None, (re.search(re.escape(part), text, re.IGNORECASE) for part in sought)), None)
    if not found or found.end() <= _SHOWN_CHARACTERS or found.start() <= _CHARACTERS_BEFORE:
        return _opening(text)
    # From the start of a word, or in a script without spaces from the match, so that no cluster is cut.
    start = text.find(" ", found.start() - _CHARACTERS_BEFORE, found.start()) + 1 or found.start()
    return "…" + _opening(text[start:])


def _opening(text: str) -> str:
    return " ".join(text[:_SHOWN_CHARACTERS].split()) + ("…" if len(text) > _SHOWN_CHARACTERS else "")
