"""Which languages look like mine?"""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home, without_folders, write_json
from pixlm.report.summaries import similarity_summary
from pixlm.results import SimilarityResults, displayable
from pixlm.run_folder import REPORT_FILE, RESULTS_FILE, claim_folder, refuse_occupied, refuse_occupied_file
from pixlm.similarity import DEFAULT_CHARACTERS
from pixlm.similarity.atlas import load_atlas
from pixlm.similarity.candidates import declared_script, find_languages, name_of
from pixlm.similarity.groups import Groups, group_labels
from pixlm.similarity.paper import unicode_versions
from pixlm.similarity.profile import LanguageProfile, Unmeasurable, measure, profile_renderer
from pixlm.similarity.ranking import RESAMPLES, compare_ink, compare_paper, describe, ranked
from pixlm.similarity.sampling import MAX_CHARACTERS
from pixlm.text import paths
from pixlm.text.scripts import SCRIPTS, script_name
from pixlm.text.sources import Source, read_lines
from pixlm.workflows.arguments import listed

log = logging.getLogger(__name__)

_METRICS = {"ink": compare_ink, "paper": compare_paper}
MAX_LANGUAGES = 3000
# About 50 sentences. Counted in ink, because scripts differ several times over in ink to a character.
_ENOUGH_COLUMNS = 40_000
_NOTABLE_SHARE = 0.2
_REPORT_MARK = b"<title>Languages that look like"


def similar(
    target: Source,
    candidates: PathLike | Iterable[PathLike] | Mapping[str, Source] | None = None,
    *,
    metric: str = "ink",
    fonts: Sequence[PathLike] | None = None,
    column: str | None = None,
    max_characters: int = DEFAULT_CHARACTERS,
    clusters: bool = False,
    groups: Groups | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> SimilarityResults:
    """Rank languages by how much their drawn text looks like `target`'s; return what `--json` prints.

    `candidates` are files, folders and globs, or a mapping from name to any source of text. Without them the
    atlas is ranked. `metric` is `ink` or `paper`. At most `max_characters` of each language are drawn.
    `clusters` adds the clustering statistics, scored against `groups`: `family` (the default), `script`, a
    file or a mapping. `out` is an .html file, or a folder for report.html and results.json.
    """
    out = expand_home(out)
    if metric not in _METRICS:
        raise PixlmError(f"There is no metric {metric!r}. Use {' or '.join(_METRICS)}.")
    if not 1 <= max_characters <= MAX_CHARACTERS:
        raise PixlmError(f"--max-characters must be from 1 to {MAX_CHARACTERS:,}, not {max_characters:,}.")
    page_alone = out is not None and Path(out).suffix.lower() in (".html", ".htm")
    if out is not None and page_alone:
        refuse_occupied_file(out, "similar", _REPORT_MARK, overwrite, [target, candidates, groups])
    elif out is not None:
        refuse_occupied(out, "similar", overwrite, [target, candidates, groups, fonts])
    sources, left_out = _candidate_sources(candidates)
    renderer = profile_renderer(fonts)

    def profile_of(name: str, source: Source) -> LanguageProfile:
        lines = (line.text for line in read_lines(source, column))
        return measure(name, lines, renderer, max_characters, seed)

    itself = next((name for name, source in sources.items() if _same_place(source, target)), None)
    try:
        profiles = [profile_of(itself or _target_name(target), target)]
    except Unmeasurable as reason:
        raise PixlmError(f"The target cannot be ranked: {reason}. {reason.remedy}") from None
    for name, source in sources.items():
        try:
            if name != itself:
                profiles.append(profile_of(name, source))
        except PixlmError as reason:
            folders = [Path(expand_home(source)).parent] if isinstance(source, str | os.PathLike) else []
            left_out[name] = without_folders(str(reason), folders).rstrip(".")
    warnings = _text_warnings(profiles)
    if candidates is None:
        atlas, left_out = load_atlas(renderer)
        profiles += atlas
    if left_out:
        first, why = next(iter(left_out.items()))
        rest = f", {paths.some(list(left_out)[1:], 3)}" if len(left_out) > 1 else ""
        named = f"{len(left_out)} left out: {first} ({why}){rest}."
        if len(profiles) == 1:
            raise PixlmError(f"No candidate can be ranked. {named} Name others, or add a --font.")
        if candidates is None:
            log.info(
                "%d of the atlas's languages are left out, since these fonts cannot draw them.", len(left_out)
            )
        else:
            warnings.append(named)

    comparison = _METRICS[metric](profiles, seed)
    result: SimilarityResults = {
        "metric": metric,
        "target": describe(profiles[0]),
        "languages": ranked(comparison, with_target=itself is not None),
        "atlas": candidates is None,
        "left_out": [{"name": name, "reason": reason} for name, reason in left_out.items()],
        "sampled": [p.name for p in profiles if p.counts["sampled"] < p.counts["characters"]],
        "warnings": warnings + comparison.warnings,
        "signature": renderer.signature,
        "unicode": unicode_versions(),
        "settings": {"max_characters": max_characters, "resamples": RESAMPLES, "seed": seed},
    }
    if clusters or groups is not None:
        from pixlm.similarity.clustering import cluster_statistics

        labels = group_labels(profiles, groups or "family")
        statistics = cluster_statistics([p.numbers for p in profiles], labels, comparison.distances, seed)
        result["clustering"] = {"names": [p.name for p in profiles], **statistics}
    if result["sampled"]:
        log.info(
            "Drew an even sample of about %s characters from %s; see --max-characters.",
            *(f"{max_characters:,}", paths.some(result["sampled"], 3)),
        )
    for warning in result["warnings"]:
        log.warning("%s", warning)
    if out is not None:
        from pixlm.report.similarity import write_similarity_page

        if page_alone:
            write_similarity_page(out, result, comparison)
        else:
            with claim_folder(out, "similar", overwrite) as output:
                write_similarity_page(output.new / REPORT_FILE, result, comparison)
                write_json(output.new / RESULTS_FILE, result)
        log.info("Wrote %s.", out if page_alone else Path(out, REPORT_FILE))
    return displayable(result, similarity_summary, out)


def _candidate_sources(
    candidates: PathLike | Iterable[PathLike] | Mapping[str, Source] | None,
) -> tuple[Mapping[str, Source], dict[str, str]]:
    if candidates is None:
        return {}, {}
    sources, left_out = (
        (candidates, {}) if isinstance(candidates, Mapping) else find_languages(listed(candidates))
    )
    if not 0 < len(sources) <= MAX_LANGUAGES:
        raise PixlmError(
            f"There are {len(sources):,} candidates, and a run takes 1 to {MAX_LANGUAGES:,}. "
            "Name each language as one file or one folder, or name none to rank the atlas."
        )
    return sources, left_out


def _same_place(one: Source, other: Source) -> bool:
    if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return os.path.realpath(one) == os.path.realpath(other)
    return one is other


def _target_name(target: Source) -> str:
    if not isinstance(target, str | os.PathLike) or Path(target) == paths.STDIN:
        return "target"
    paths.expand(target)  # A path that is not there gets the reader's message.
    return name_of(Path(target))


def _text_warnings(profiles: list[LanguageProfile]) -> list[str]:
    """One warning for each kind of trouble, naming the texts that have it."""
    troubles = {
        "Small sample in {}: under about 50 sentences, so expect wide intervals and unsteady ranks. "
        "Give more text if you can.": lambda counts: counts["ink_columns"] < _ENOUGH_COLUMNS,
        "Characters that no font draws were removed from {}. Add a --font to draw them.": lambda counts: (
            counts["undrawable_removed"] > counts["sampled"] / 200
        ),
        "Over a fifth of {} is Latin letters, which were removed.": lambda counts: (
            counts["latin_removed"] > _NOTABLE_SHARE * counts["sampled"]
        ),
        "Zawgyi in {}: Unicode fonts draw it wrongly. Convert it first.": lambda counts: (
            counts["zawgyi"] > _NOTABLE_SHARE * counts["sampled"]
        ),
    }
    warnings = [
        message.format(paths.some(names))
        for message, applies in troubles.items()
        if (names := [profile.name for profile in profiles if applies(profile.counts)])
    ]
    for profile in profiles:
        declared = declared_script(profile.name)
        if declared in SCRIPTS and declared != profile.script:
            warnings.append(
                f"{profile.name} is written in {script_name(profile.script)}, not as its name says."
            )
    return warnings
