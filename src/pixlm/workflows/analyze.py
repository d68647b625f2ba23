"""What has a glyph model made of its characters? `pixlm analyze`."""

import logging
from collections.abc import Sequence
from typing import Any, cast

from pixlm.errors import PixlmError
from pixlm.families.glyph.analysis.findings import examine
from pixlm.families.glyph.analysis.geometry import largest_groups
from pixlm.families.glyph.analysis.letters import as_running_text, closest_sample
from pixlm.families.glyph.analysis.report import analysis_summary, write_analysis
from pixlm.families.glyph.model import GlyphModel, require_glyph_model
from pixlm.files import PathLike, expand_home, shareable, write_json
from pixlm.results import AnalysisResults, displayable
from pixlm.run_folder import RESULTS_FILE, claim_folder, refuse_occupied, results_header
from pixlm.similarity.sampling import even_sample
from pixlm.text.hanzi import radicals_by_code_point, read_structures
from pixlm.text.questions import read_confusables
from pixlm.text.sources import Source, read_lines
from pixlm.workflows.arguments import listed
from pixlm.workflows.model import load

log = logging.getLogger(__name__)

CASES, MOST_CASES = 1000, 100_000
_SAMPLED_CHARACTERS = 1_000_000


def analyze(
    model: PathLike,
    out: PathLike | None = None,
    *,
    structures: PathLike | Sequence[PathLike] | None = None,
    text: Source | None = None,
    confusable: PathLike | None = None,
    column: str | None = None,
    cases: int = CASES,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
) -> AnalysisResults:
    """The geometry of a glyph model's input vectors, its choices between look-alikes, and pixel attribution.

    Args:
        model: A glyph model's folder, its run's folder or a hub id. It may read glyphs or indices.
        out: A folder for report.html, results.json and the figures.
        structures: Unihan or IDS files. Without Unihan's, radicals follow from the order of code points.
        text: Held-out text to draw cases from. The default is the installed sample that fits the vocabulary.
        confusable: A table of `context` and `candidates`, with the right candidate first.
        column: The column or key that holds the text.
        cases: The size of each set of confusable cases. A quarter as many get attribution maps.
    """
    out = expand_home(out)
    if not 2 <= cases <= MOST_CASES:
        raise PixlmError(f"--cases must be from 2 to {MOST_CASES:,}, not {cases:,}.")
    files = listed(structures)
    if out is not None:
        refuse_occupied(out, "analyze", overwrite, [model, files, text, confusable])
    groupings = read_structures(files)
    given = read_confusables(confusable) if confusable is not None else []
    network = require_glyph_model(load(model, device=device).network, model)
    for name, grouping in groupings.items():
        if not largest_groups(network.vocabulary, grouping):
            log.warning("Too few of the model's characters have a %s in --structures to compare them.", name)
    groupings = {"radical": radicals_by_code_point(network.vocabulary[1:])} | groupings
    lines, about_text = _text(network, text, column, seed)

    findings = examine(network, groupings, as_running_text(lines), given, cases, seed)
    if lines and "running" not in findings.results["confusables"]:
        log.warning("The text has none of the model's letters, so it gave no cases. Name another --text.")
    sources = {"structures": [shareable(file) for file in files], "text": about_text}
    results = cast(AnalysisResults, {**results_header("analyze", model, seed), **sources, **findings.results})
    if out is not None:
        with claim_folder(out, "analyze", overwrite) as output:
            write_analysis(output.new, results, findings)
            write_json(output.new / RESULTS_FILE, results)
    return displayable(results, analysis_summary, out)


def _text(model: GlyphModel, source: Source | None, column: str | None, seed: int) -> tuple[list[str], Any]:
    """Lines to draw cases from, and where they came from."""
    if source is not None:
        lines, read = even_sample(
            (line.text for line in read_lines(source, column)), _SAMPLED_CHARACTERS, seed
        )
        return lines, {"sample": None, "characters": read, "sampled": sum(map(len, lines))}
    sample = closest_sample(model)
    if sample is None:
        log.info(
            "No installed sample text fits this vocabulary. For confusables and attribution, pass --text."
        )
        return [], None
    size = sum(map(len, sample.texts))
    log.info("Cases come from %d characters of sample text in %s. For more, pass --text.", size, sample.name)
    return sample.texts, {"sample": sample.name, "characters": size, "sampled": size}
