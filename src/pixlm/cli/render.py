"""`pixlm render`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pixlm.cli.options import Baseline, Fonts, FontSize, Json, Layout, print_json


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
