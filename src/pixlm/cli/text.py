"""The commands that work on text and need no model: `render`, `check`, `prepare`, `aksara`, `similar`."""

import csv
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pixlm.cli.options import (
    Baseline,
    Column,
    Corpora,
    Fonts,
    FontSize,
    Json,
    Layout,
    Overwrite,
    Seed,
    passed_on,
    print_json,
    print_result,
)
from pixlm.errors import PixlmError
from pixlm.similarity import DEFAULT_CHARACTERS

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
SCRIPT_HELP = "javanese, balinese, sundanese, or the path of a key map."


def render(
    text: Annotated[list[str], Argument(help="A text, two texts for a pair, or - for standard input.")],
    out: Annotated[Path, Option(help="The PNG file to write.")],
    fonts: Fonts = None,
    layout: Layout = None,
    model: Annotated[Path | None, Option(help="Draw as the model saved in this folder does.")] = None,
    words: Annotated[bool, Option("--words", help="Start each word on a patch, as for tagging.")] = False,
    font_size: FontSize = None,
    baseline: Baseline = None,
    patch_size: Annotated[int | None, Option(help="In pixels.", show_default="16")] = None,
    max_patches: Annotated[int | None, Option(help="The longest strip.", show_default="529")] = None,
    as_json: Json = False,
) -> None:
    """Show what the model sees: draw a text as a strip of patches."""
    from pixlm.workflows.render import render as draw

    geometry = {"font_size": font_size, "baseline": baseline, "patch_size": patch_size}
    result = draw(text, out, words, model, fonts=fonts, layout=layout, max_patches=max_patches, **geometry)
    if as_json:
        print_json(result)
    elif "glyphs" in result:
        print(f"Wrote {out}: {result['glyphs']} glyphs.")
    else:
        print(f"Wrote {out}: {result['num_text_patches']} text patches and a closing black one.")


def check(
    corpus: Corpora,
    fonts: Fonts = None,
    layout: Layout = None,
    font_size: FontSize = None,
    baseline: Baseline = None,
    model: Annotated[Path | None, Option(help="Check the renderer saved in this folder.")] = None,
    column: Column = None,
    out: Annotated[Path | None, Option(help="Write a report with pictures to this HTML file.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Can the model see this script? Finds missing glyphs, lost ink and look-alikes, and a size that fits."""
    arguments = passed_on(locals())
    from pixlm.workflows.check import check

    audit = check(**arguments)
    footer = "For pictures, pass --out check.html." if out is None else f"Wrote {out}."
    print_result(as_json, audit.to_json() if as_json else audit, str, footer)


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
    as_json: Json = False,
) -> None:
    """Clean, filter and pack text, and count all that is dropped."""
    arguments = passed_on(locals())
    from pixlm.report.summaries import preparation_summary
    from pixlm.workflows.prepare import prepare

    print_result(as_json, prepare(**arguments), preparation_summary, f"Wrote {out}.")


def aksara(
    script: Annotated[str, Option(help=SCRIPT_HELP)],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="FILE", help="Files, folders or globs.", show_default="standard input"),
    ] = None,
    to: Annotated[str, Option(help="script or latin.")] = "script",
    spaces: Annotated[bool, Option(help="Keep the spaces between Javanese or Balinese words.")] = True,
    pairs: Annotated[
        bool, Option("--pairs", help="Write a task for `pixlm finetune`: sentences in Latin and the script.")
    ] = False,
    words: Annotated[
        Path | None, Option(help="Latin text whose words restore the spaces that the script leaves out.")
    ] = None,
    column: Column = None,
) -> None:
    """Convert between Latin and an Indonesian script by rule, line for line."""
    from pixlm.workflows.aksara import convert_lines, task_rows

    if pairs and (to != "script" or words):
        raise PixlmError("--pairs starts from Latin text. Leave out --to and --words.")
    if pairs:
        writer = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
        writer.writerows(task_rows(files or None, script, spaces, column))
    else:
        for line in convert_lines(files or None, script, to, spaces, column, words):
            sys.stdout.write(line + "\n")


def similar(
    target: Annotated[Path, Argument(help="Your language: a file, folder or glob, or - for standard input.")],
    candidates: Annotated[
        list[Path] | None,
        Argument(
            metavar="CANDIDATE",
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
    fonts: Fonts = None,
    column: Column = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Rank languages by how much their drawn text looks like yours."""
    arguments = passed_on(locals() | {"candidates": candidates or None}, "top")
    from pixlm.report.summaries import similarity_summary
    from pixlm.workflows.similar import similar

    result = similar(**arguments)
    more = sum(bool(row["rank"]) for row in result["languages"]) > top
    footer = "See the other languages with --top, --json or --out." if more else ""
    print_result(as_json, result, partial(similarity_summary, top=top), footer)
