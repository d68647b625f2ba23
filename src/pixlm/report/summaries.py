"""Each command's results in a few lines of text, for the terminal and for notebooks."""

import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from pixlm.errors import as_text
from pixlm.report.scores import label_table, run_scores, score_notes, score_table, subject_table
from pixlm.report.tables import Rows
from pixlm.similarity import METRICS
from pixlm.text.paths import some

Results = dict[str, Any]

_UNBOUNDED_WIDTH = 1000
_RANKING_KEY = """
distance: 0 is the same look.  95% interval, 95% ranks: how far chance could move the distance and the rank.
PD: share of pixels with ink.  GC, CP: grapheme clusters and code points in a block.  CG: CP / GC."""


def table_text(rows: Rows) -> str:
    """The header comes first."""
    from rich.console import Console
    from rich.markup import escape
    from rich.table import Table
    from rich.text import Text

    rows = [[as_text(cell) for cell in row] for row in rows]
    table = Table(*map(escape, rows[0]), box=None, pad_edge=False)
    for row in rows[1:]:
        # Text keeps a user's brackets from being read as markup.
        table.add_row(*map(Text, row))
    # A log file or a notebook has no edge to wrap at.
    width = None if sys.stdout.isatty() else _UNBOUNDED_WIDTH
    console = Console(width=width, force_terminal=False, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(table)
    return captured.get().removesuffix("\n")


def _scores(systems: dict[str, Results]) -> str:
    return "\n".join([table_text(score_table(systems)), *score_notes(list(systems.values())[-1])])


def run_summary(results: Results) -> str:
    lines = []
    training = results["pretraining"] if results["command"] == "adapt" else {}
    if "loss" in (best := training.get("best") or {}):
        lines.append(
            f"Held-out loss: {training['dev_curve'][0]['loss']:.3f} before, {best['loss']:.3f} after."
        )
    if systems := run_scores(results):
        lines.append(_scores(systems))
    return "\n".join(lines) or "Nothing was held out, so there are no scores."


def demo_summary(results: Results) -> str:
    examples = ["{text}: predicted {label}, truly {gold}".format(**each) for each in results["examples"]]
    return "\n".join([run_summary(results), *examples, results["note"]])


def evaluation_summary(scores: Results) -> str:
    parts = (("by_label", label_table), ("by_subject", subject_table))
    tables = [table_text(table(scores)) for key, table in parts if key in scores]
    things = "characters of running text" if "perplexity" in scores else "items"
    return "\n\n".join([*tables, _scores({f"{scores['items']:,} {things}": scores})])


def vlm_summary(results: Results) -> str:
    calls = "Calls: {answered:,} answered ({empty:,} empty), {failed:,} failed.".format(**results["calls"])
    return f"{_scores({results['settings']['model']: results['test']})}\n{calls}"


def analysis_summary(results: Results) -> str:
    from pixlm.report.analysis import main_tables

    return "\n\n".join(map(table_text, main_tables(results)))


def study_summary(results: Results) -> str:
    from pixlm.report.study_tables import main_table

    if "conditions" not in results:  # a dry run
        jobs = [
            [job["command"], job["title"], "finished" if job["finished"] else "to do"]
            for job in results["jobs"]
        ]
        return table_text([["Command", "Job", "State"], *jobs])
    failed = (
        [f"Failed: {some([each['job'] for each in results['failures']])}."] if results["failures"] else []
    )
    return "\n".join([table_text(main_table(results)), *failed])


def preparation_summary(results: Results) -> str:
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


def _filters(source: Results) -> str:
    # An unknown language gets the name of its nearest known one, so this is no claim about the text.
    language = f", filtered for language as {source['language']}" if source["language"] else ""
    idle = "".join(f"\n  no {name} filter: {why}" for name, why in source["idle_filters"].items())
    return f"script {'+'.join(source['scripts']) or 'none'}{language}{idle}"


def _counts(verb: str, counts: dict[str, int]) -> list[str]:
    return [f"{count:>12,} {verb}: {reason}" for reason, count in counts.items() if count]


def similarity_summary(result: Results, top: int = 10) -> str:
    def cells(row: Results) -> list[str]:
        known = row.get("interval") is not None
        return [
            str(row.get("rank", "")),
            as_text(row["name"]).encode(errors="backslashreplace").decode(),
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
    lines = _columns([header, *map(cells, [result["target"], *others[:top]])], (1, len(header) - 1))
    if len(others) > top:
        lines.append(f"... and {len(others) - top} more.")
    lines.append(_RANKING_KEY)
    return "\n".join(lines + (_clustering(result["clustering"]) if "clustering" in result else []))


def _clustering(statistics: Results) -> list[str]:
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
    return lines + _columns([["", *statistics["scores"]], *rows], (0,))


def _columns(rows: Rows, text_columns: tuple[int, ...]) -> list[str]:
    """Plain columns, which a narrow terminal or a pipe cannot cut short."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    forms = [f"{'<' if place in text_columns else '>'}{width}" for place, width in enumerate(widths)]
    return ["  ".join(map(format, row, forms)).rstrip() for row in rows]


# By the name of the call whose results they take.
SUMMARIES: dict[str, Callable[[Results], str]] = {
    "adapt": run_summary,
    "analyze": analysis_summary,
    "demo": demo_summary,
    "evaluate": evaluation_summary,
    "finetune": run_summary,
    "prepare": preparation_summary,
    "similar": similarity_summary,
    "study": study_summary,
    "vlm": vlm_summary,
}
