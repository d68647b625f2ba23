"""Clean, filter and pack text into a corpus folder."""

import logging
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import cast

from pixlm import __version__
from pixlm.corpus.store import write_corpus
from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home, write_json
from pixlm.render.renderer import Renderer
from pixlm.report.summaries import preparation_summary
from pixlm.results import PrepareResults, displayable
from pixlm.run_folder import RESULTS_FILE, claim_folder, refuse_occupied
from pixlm.text.clean import Cleaner
from pixlm.text.formats.table import Column
from pixlm.text.paths import STDIN, label
from pixlm.text.sources import Source, list_files, read_lines
from pixlm.workflows.arguments import listed

log = logging.getLogger(__name__)


def prepare(
    corpus: Source,
    out: PathLike,
    *,
    column: Column | None = None,
    skip: Collection[str] = (),
    scripts: Sequence[str] = (),
    language: str | None = None,
    fonts: Sequence[PathLike] | None = None,
    layout: str | None = None,
    overwrite: bool = False,
) -> PrepareResults:
    """Write the cleaned text of `corpus` to the folder `out`, and return the counts of its results.json.

    `skip` names filters to leave out (see `pixlm.text.clean.FILTERS`), or "all". The filters are fitted to
    each Path of a list apart. `scripts` replaces the scripts that are found in the text. `language`, a code
    such as "ne", keeps only the lines that score 0.80 for it.
    """
    out = expand_home(out)
    refuse_occupied(out, "prepare", overwrite, [corpus, fonts])
    renderer = Renderer(fonts, layout or "continuous")
    cleaner = Cleaner(renderer.drawable, _split_at_commas(skip), _split_at_commas(scripts), language)
    corpora = [(name, _texts(source, column, Path(out))) for name, source in _named(corpus)]
    with claim_folder(out, "prepare", overwrite) as output:
        lines = cleaner.clean(corpora, output.new)
        first = next(lines, None)
        if first is None:
            raise _nothing_left(cleaner.counts["lines"]["dropped"])
        packed = write_corpus(chain([first], lines), renderer, output.new)
        results = {"command": "prepare", "version": __version__, **cleaner.counts, "corpus": packed}
        write_json(output.new / RESULTS_FILE, results)
    if not packed["blocks"]:
        log.warning("The text that is left is too short to fill a block, so it cannot be trained on.")
    return displayable(cast(PrepareResults, results), preparation_summary, out)


def _split_at_commas(names: Collection[str]) -> list[str]:
    return [part.strip() for name in listed(names) for part in name.split(",")]


def _named(corpus: Source) -> list[tuple[str, Source]]:
    """Each corpus with a name that can be stored, which an absolute path cannot."""
    if isinstance(corpus, str | os.PathLike):
        paths: Sequence[PathLike] = [corpus]
    elif isinstance(corpus, Sequence) and corpus and all(isinstance(item, os.PathLike) for item in corpus):
        paths = corpus
    else:
        return [("the given texts", corpus)]
    return [(label(STDIN) if Path(path) == STDIN else Path(path).resolve().name, path) for path in paths]


def _texts(source: Source, column: Column | None, folder: Path) -> Iterable[str]:
    """Finds a path's files at once, so that a typo fails before any work, and reads them when asked."""
    if isinstance(source, str | os.PathLike):
        source = list_files(source)

    def texts() -> Iterator[str]:
        for file, lines in groupby(read_lines(source, column, keep_blank=True), attrgetter("file")):
            if Path(file).is_file() and folder.resolve() in Path(file).resolve().parents:
                raise PixlmError(f"{folder} holds input, which would be replaced. Choose another --out.")
            yield from map(attrgetter("text"), lines)

    return texts()


def _nothing_left(dropped: dict[str, int]) -> PixlmError:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count)
    if sum(dropped.values()) == dropped["blank"]:
        return PixlmError("The corpus has only blank lines. Name one that has text.")
    return PixlmError(
        f"No line is left after cleaning (dropped: {reasons}). Switch a filter off with --skip."
    )
