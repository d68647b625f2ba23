"""`pixlm prepare`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pixlm.cli.options import Column, Corpora, Fonts, Json, Layout, Overwrite, print_json
from pixlm.text.paths import some

Skip = Annotated[
    list[str] | None,
    Option(
        metavar="FILTER",
        help="Switch a filter off; repeatable: surrogates, private-use, undrawable, urls, emoji, latin, "
        "script, language, duplicates, or all.",
    ),
]
Scripts = Annotated[
    list[str] | None,
    Option("--script", help="A script to keep, such as Tibt; repeatable.", show_default="found in the text"),
]
Language = Annotated[
    str | None, Option(help="Keep only lines that score 0.80 for this language, such as ne.")
]


def prepare(
    corpus: Corpora,
    out: Annotated[Path, Option(help="The folder to write the corpus to.")],
    column: Column = None,
    skip: Skip = None,
    scripts: Scripts = None,
    language: Language = None,
    fonts: Fonts = None,
    layout: Layout = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Clean, filter and pack text, and count all that is dropped."""
    from pixlm.workflows.prepare import prepare

    results = prepare(
        corpus,
        out,
        column=column,
        skip=skip or (),
        scripts=scripts or (),
        language=language,
        fonts=fonts,
        layout=layout,
        overwrite=overwrite,
    )
    if json:
        print_json(results)
    else:
        _print_summary(results, out)


def _print_summary(results: dict[str, Any], out: Path) -> None:
    lines, characters, packed = results["lines"], results["characters"], results["corpus"]
    alike = defaultdict(list)
    for source in results["sources"]:
        alike[_describe(source)].append(source["name"])
    for description, names in alike.items():
        print(f"{some(names)}: {description}")
    print(f"Kept {lines['kept']:,} of {lines['read']:,} lines.")
    _print_counts("dropped", lines["dropped"])
    print(f"Kept {characters['kept']:,} of {characters['read']:,} characters.")
    _print_counts(
        "removed", characters["removed"] | {"in dropped lines": sum(characters["in_dropped_lines"].values())}
    )
    print(f"Packed {packed['blocks']:,} blocks of {packed['patches']:,} patches in all into {out}.")
    _print_counts("blocks dropped", {"too short": packed["short_blocks_dropped"]})


def _describe(source: dict[str, Any]) -> str:
    # An unknown language gets the name of its nearest known one, so this is no claim about the text.
    language = f", filtered for language as {source['language']}" if source["language"] else ""
    idle = "".join(f"\n  no {name} filter: {why}" for name, why in source["idle_filters"].items())
    return f"script {'+'.join(source['scripts']) or 'none'}{language}{idle}"


def _print_counts(verb: str, counts: dict[str, int]) -> None:
    for reason, count in counts.items():
        if count:
            print(f"{count:>12,} {verb}: {reason}")
