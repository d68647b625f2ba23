"""`pixlm similar`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pixlm.cli.options import Column, Fonts, Json, Overwrite, Seed, print_json
from pixlm.similarity import DEFAULT_CHARACTERS, METRICS


def similar(
    target: Annotated[Path, Argument(help="Your language: a file, folder or glob, or - for standard input.")],
    candidates: Annotated[
        list[Path] | None,
        Argument(
            metavar="[CANDIDATE]...",
            help="A file or folder for each language, or a folder or glob of those.",
            show_default="the atlas of about 750 languages",
        ),
    ] = None,
    metric: Annotated[str, Option(help="ink, or paper for the standardised PD, GC, CP and CG.")] = "ink",
    out: Annotated[Path | None, Option(help="Write a report: an .html file, or a folder.")] = None,
    top: Annotated[int, Option(min=1, help="Rows to print. JSON and the report hold all.")] = 50,
    clusters: Annotated[bool, Option("--clusters", help="Test whether clusters recover groups.")] = False,
    groups: Annotated[
        str | None,
        Option(help="For --clusters: family, script, or a file of name and group.", show_default="family"),
    ] = None,
    max_characters: Annotated[int, Option(help="The sample drawn of each language.")] = DEFAULT_CHARACTERS,
    font: Fonts = None,
    column: Column = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Rank languages by how much their drawn text looks like yours."""
    from pixlm.workflows import similar as workflow

    result = workflow.similar(
        target,
        candidates or None,
        metric=metric,
        fonts=font,
        column=column,
        max_characters=max_characters,
        clusters=clusters,
        groups=groups,
        seed=seed,
        out=out,
        overwrite=overwrite,
    )
    if as_json:
        print_json(result)
        return
    _print_ranking(result, top)
    if "clustering" in result:
        _print_clustering(result["clustering"])


def _print_table(rows: list[list[str]], text_columns: tuple[int, ...]) -> None:
    """Plain columns, which a narrow terminal or a pipe cannot cut short."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{'<' if i in text_columns else '>'}{widths[i]}}" for i, cell in enumerate(row))
        print("  ".join(cells).rstrip())


def _print_ranking(result: dict[str, Any], top: int) -> None:
    def cells(row: dict[str, Any]) -> list[str]:
        known = row.get("interval") is not None
        return [
            str(row.get("rank", "")),
            row["name"].encode(errors="backslashreplace").decode(),
            f"{row['distance']:.3f}" if "distance" in row else "(target)",
            "{:.3f}-{:.3f}".format(*row["interval"]) if known else "",
            "{}-{}".format(*row["rank_interval"]) if known else "",
            *(f"{row[metric]:.{digits}f}" for metric, digits in METRICS.items()),
            "{} ({:,} characters)".format(row["language"] or row["script"], row["counts"]["sampled"]),
        ]

    others = [row for row in result["languages"] if row["rank"]]
    header = ["rank", "name", "distance", "95% interval", "ranks", *METRICS, ""]
    _print_table([header, *map(cells, [result["target"], *others[:top]])], (1, len(header) - 1))
    if len(others) > top:
        print(f"... and {len(others) - top} more; see them with --top, --json or --out.")


def _print_clustering(statistics: dict[str, Any]) -> None:
    print(f"\nWard clustering against {statistics['k']} groups")
    for score, value in statistics["scores"].items():
        print(
            f"  {score} {value:.3f}"
            + (f", p = {statistics['p'][score]:.4g}" if score in statistics["p"] else "")
        )
    print("\nANOVA, over the groups of two or more")
    for metric, test in statistics["anova"].items():
        print(
            f"  {metric} " + ("undefined" if test["F"] is None else "F = {F:.2f}, p = {p:.3g}".format(**test))
        )
    print("\nAblation of the paper's four numbers")
    rows = [[name, *(f"{x:.3f}" for x in scores.values())] for name, scores in statistics["ablation"].items()]
    _print_table([["", *statistics["scores"]], *rows], (0,))
