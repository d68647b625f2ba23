"""Finding the lines or documents that are most like a query: `pixlm search`."""

import heapq
import logging
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.base import Fonts
from pixlm.results import Hit, SearchResults
from pixlm.tasks.inputs import as_strings
from pixlm.text.sources import Line, Source, file_of, in_chunks, read_documents, read_lines
from pixlm.workflows.arguments import listed
from pixlm.workflows.model import Model, as_loaded, normalised

log = logging.getLogger(__name__)

_NOTICE_EVERY = 200_000


class _Best:
    """The `size` best texts so far for one query. Of two with equal scores, the earlier one wins."""

    def __init__(self, size: int) -> None:
        self._size = size
        # A heap with the worst first, of each text's score, its negated position in the corpus, and itself.
        self._heap: list[tuple[float, int, Line]] = []

    def offer(self, lines: list[Line], scores: NDArray[np.float32], first_position: int) -> None:
        heap = self._heap
        better = np.flatnonzero(scores > (heap[0][0] if len(heap) == self._size else -np.inf))
        for index in better[np.argsort(-scores[better], kind="stable")[: self._size]].tolist():
            add = heapq.heappush if len(heap) < self._size else heapq.heappushpop
            add(heap, (float(scores[index]), -(first_position + index), lines[index]))

    def hits(self) -> list[Hit]:
        return [
            {"text": line.text, "file": file_of(line), "line": line.number, "score": score}
            for score, _, line in sorted(self._heap, reverse=True)
        ]


def search(
    model: PathLike | Model,
    corpus: Source,
    queries: str | Iterable[str],
    top: int = 10,
    *,
    documents: bool = False,
    column: str | None = None,
    fonts: Fonts = None,
    layout: str | None = None,
    device: str | None = None,
) -> list[SearchResults]:
    """For each query, the `top` lines or rows of a corpus whose vectors have the highest cosine with its own.

    With `documents`, each file is one text. The corpus is read once, in bounded memory, and texts of any
    length are read whole. The model is a name that `load` takes, or what it returned.
    """
    queries = as_strings(listed(queries))
    if not queries or not all(query.strip() for query in queries):
        raise PixlmError("A query is empty or missing. Give the text to look for.")
    if not isinstance(top, int | np.integer) or top < 1:
        raise PixlmError(f"--top must be a whole number of 1 or more, and not {top!r}.")
    loaded = as_loaded(model, fonts=fonts, layout=layout, device=device)
    with loaded.embedding("queries", whole=True) as embed:
        wanted = normalised(embed(queries))
    # Keeping blank lines also keeps a row with line breaks in one piece, under the number of its first line.
    lines = read_documents(corpus, column) if documents else read_lines(corpus, column, keep_blank=True)
    best, count = [_Best(top) for _ in queries], 0
    with loaded.embedding("texts", whole=True) as embed:
        for chunk in in_chunks(line for line in lines if line.text.strip()):
            scores = (wanted @ normalised(embed([line.text for line in chunk])).T).clip(-1, 1)
            for found, row in zip(best, scores, strict=True):
                found.offer(chunk, row, count)
            count += len(chunk)
            if count % _NOTICE_EVERY < len(chunk):
                log.info("Searched %s texts so far.", f"{count:,}")
    if not count:
        raise PixlmError("The corpus has only blank lines. Name one that has text.")
    return [{"query": query, "hits": found.hits()} for query, found in zip(queries, best, strict=True)]
