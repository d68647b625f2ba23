"""`pixlm tokenizer train` and `pixlm tokenizer stats`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from pixlm.cli.options import Column, Corpora, Json, Overwrite, passed_on, print_json, print_result
from pixlm.cli.text import SCRIPT_HELP

app = Typer(no_args_is_help=True, help="Learn and compare the tokenizers that DualGPT writes Latin with.")

_NAMES = "grapheme, characters, bpe, a folder or a hub id"
Script = Annotated[str | None, Option(help=SCRIPT_HELP, show_default="that of the pairs")]
Size = Annotated[int | None, Option(max=1 << 20, help="The most tokens of a new BPE.", show_default="2048")]


@app.command()
def train(
    corpus: Corpora,
    out: Annotated[Path, Option(help="The folder to write the tokenizer to.")],
    kind: Annotated[str, Option(help=f"{_NAMES}; an existing BPE is trimmed to the text.")] = "grapheme",
    script: Script = None,
    size: Size = None,
    column: Column = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn a tokenizer from Latin text or from pairs."""
    arguments = passed_on(locals())
    from pixlm.workflows.tokenizer import train_tokenizer

    line = "Wrote {size:,} {kind} tokens from {sentences:,} sentences to {out}."
    print_result(as_json, train_tokenizer(**arguments), lambda made: line.format(out=out, **made))


@app.command()
def stats(
    corpus: Corpora,
    tokenizers: Annotated[
        list[str], Option("--tokenizer", help=f"{_NAMES}; repeat it. Inflation is over the first.")
    ],
    script: Script = None,
    size: Size = None,
    column: Column = None,
    as_json: Json = False,
) -> None:
    """Measure length, inflation, fertility, unknown rate and vocabulary overlap."""
    from pixlm.workflows.tokenizer import tokenizer_stats

    results = tokenizer_stats(corpus, tokenizers, script=script, size=size, column=column)
    if as_json:
        print_json(results)
        return
    from pixlm.report.tables import as_terminal_text

    columns = {
        "Tokenizer": "{name}",
        "Size": "{size:,}",
        "Length": "{length:.2f}",
        "Inflation": "{inflation:+.1%}",
        "Fertility": "{fertility:.2f}",
        "Unknown": "{unknown_rate:.2%}",
        "Exact": "{exact:.1%}",
    }
    rows = [[form.format(**row) for form in columns.values()] for row in results["tokenizers"]]
    print(as_terminal_text([list(columns), *rows]))
    learned = f", held out from {results['learned_from']:,} to learn from" if results["learned_from"] else ""
    print(f"Measured on {results['sentences']:,} sentences{learned}.")
    for pair in results["overlaps"]:
        names = " and ".join(pair["between"])
        print(f"{names} share {pair['shared']:,} of {pair['union']:,} tokens ({pair['overlap']:.1%}).")
