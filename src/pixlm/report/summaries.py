"""Each command's results in a few lines of text, for the terminal and for notebooks."""

from collections import defaultdict
from typing import Any

from pixlm.report.scores import run_scores, score_notes, score_table, subject_table, task_notes
from pixlm.report.tables import as_terminal_text
from pixlm.results import (
    DemoResults,
    PrepareResults,
    RunResults,
    Scores,
    SimilarityResults,
    VlmResults,
)
from pixlm.sections import label_table
from pixlm.similarity import METRICS
from pixlm.text.paths import some

_RANKING_KEY = """
distance: 0 is the same look.  95% interval, 95% ranks: how far chance could move the distance and the rank.
PD: share of pixels with ink.  GC, CP: grapheme clusters and code points in a block.  CG: CP / GC."""


def _scores(systems: dict[str, Scores]) -> str:
    return "\n".join([as_terminal_text(score_table(systems)), *score_notes(list(systems.values())[-1])])


def run_summary(results: RunResults) -> str:
    lines = []
    training = results.get("pretraining")
    if training and (best := training["best"]) and "loss" in best:
        first = training["dev_curve"][0]
        lines.append(f"Held-out loss: {first['loss']:.3f} before, {best['loss']:.3f} after.")
    if systems := run_scores(results):
        lines += [_scores(systems), *task_notes(results)]
    return "\n".join(lines) or "Nothing was held out, so there are no scores."


def demo_summary(results: DemoResults) -> str:
    examples = ["{text}: predicted {label}, truly {gold}".format(**each) for each in results["examples"]]
    return "\n".join([run_summary(results), *examples, results["note"] or ""])


def evaluation_summary(scores: Scores) -> str:
    parts = {"by_label": label_table, "by_subject": subject_table}
    tables = [as_terminal_text(table(scores)) for key, table in parts.items() if key in scores]
    return "\n\n".join([*tables, _scores({f"{scores['items']:,} {scores.get('unit', 'items')}": scores})])


def vlm_summary(results: VlmResults) -> str:
    calls = "Calls: {answered:,} answered ({empty:,} empty), {failed:,} failed.".format(**results["calls"])
    return f"{_scores({results['settings']['model']: results['test']})}\n{calls}"


def preparation_summary(results: PrepareResults) -> str:
    lines, characters, packed = results["lines"], results["characters"], results["corpus"]
    alike = defaultdict(list)
    for source in results["sources"]:
        alike[_filters(source)].append(source["name"])
    removed = characters["removed"] | {"in dropped lines": sum(characters["in_dropped_lines"].values())}
    return "\n".join(
        [
            *(f"{some(names)}: {filters}" for filters, names in alike.items()),
            f"Kept {lines['kept']:,} of {lines['read']:,} lines.",
            *_counts("dropped", lines["dropped"]),
            f"Kept {characters['kept']:,} of {characters['read']:,} characters.",
            *_counts("removed", removed),
            f"Packed {packed['blocks']:,} blocks of {packed['patches']:,} patches in all. "
            "A model with another layout or size packs the text anew.",
            *_counts("blocks dropped", {"too short": packed["short_blocks_dropped"]}),
        ]
    )


def _filters(source: dict[str, Any]) -> str:
    # Not "is in": the filter treats a language that it does not know as the nearest one that it does.
    language = f", filtered for language as {source['language']}" if source["language"] else ""
    idle = "".join(f"\n  no {name} filter: {why}" for name, why in source["idle_filters"].items())
    return f"script {'+'.join(source['scripts']) or 'none'}{language}{idle}"


def _counts(verb: str, counts: dict[str, int]) -> list[str]:
    return [f"{count:>12,} {verb}: {reason}" for reason, count in counts.items() if count]


def similarity_summary(result: SimilarityResults, top: int = 10) -> str:
    def cells(row: dict[str, Any]) -> list[str]:
        known = row.get("interval") is not None
        return [
            str(row.get("rank", "")),
            row["name"].encode(errors="backslashreplace").decode(),
            f"{row['distance']:.3f}" if "distance" in row else "(target)",
            "{:.3f}-{:.3f}".format(*row["interval"]) if known else "",
            "{}-{}".format(*row["rank_interval"]) if known else "",
            *(f"{row[metric]:.{digits}f}" for metric, digits in METRICS.items()),
            f"{row['counts']['sampled']:,}",
            row["language"] or row["script"],
        ]

    others = [row for row in result["languages"] if row["rank"]]
    last = "language" if result["atlas"] else "script"
    header = ["rank", "name", "distance", "95% interval", "95% ranks", *METRICS, "characters", last]
    rows = [header, *map(cells, [result["target"], *others[:top]])]
    lines = [as_terminal_text(rows, numbers={0, *range(2, len(header) - 1)}, wrap=False)]
    if len(others) > top:
        lines.append(f"... and {len(others) - top} more.")
    lines.append(_RANKING_KEY)
    return "\n".join(lines + (_clustering(result["clustering"]) if "clustering" in result else []))


def _clustering(statistics: dict[str, Any]) -> list[str]:
    lines = [f"\nWard clustering against {statistics['k']} groups"]
    for score, value in statistics["scores"].items():
        chance = f", p = {statistics['p'][score]:.4g}" if score in statistics["p"] else ""
        lines.append(f"  {score} {value:.3f}{chance}")
    lines.append("\nANOVA, over the groups of two or more")
    for metric, test in statistics["anova"].items():
        found = "undefined" if test["F"] is None else "F = {F:.2f}, p = {p:.3g}".format(**test)
        lines.append(f"  {metric} {found}")
    lines.append("\nAblation of the paper's four numbers")
    rows = [[name, *(f"{x:.3f}" for x in scores.values())] for name, scores in statistics["ablation"].items()]
    header = ["", *statistics["scores"]]
    return [*lines, as_terminal_text([header, *rows], numbers=range(1, len(header)), wrap=False)]
