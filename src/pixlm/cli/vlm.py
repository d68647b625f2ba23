"""`pixlm vlm`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pixlm.cli.options import Fonts, Json, LabelColumn, Overwrite, Seed, TextColumn, print_json


def vlm(
    model: Annotated[str, Argument(metavar="MODEL", help="The name under which the endpoint serves it.")],
    endpoint: Annotated[
        str, Option(help="An OpenAI-compatible base URL. Its key is read from PIXLM_API_KEY.")
    ],
    task: Annotated[Path, Option(help="Pairs of Latin and script: a file, or a folder of splits.")],
    out: Annotated[Path, Option(help="The run's folder. The same command resumes it.")],
    shots: Annotated[int, Option(min=0, help="Solved examples from train before each question.")] = 0,
    shots_from: Annotated[Path | None, Option(help="Take the shots from this task instead.")] = None,
    prompt: Annotated[str | None, Option(help="The instruction beside each image.")] = None,
    temperature: Annotated[float | None, Option(show_default="0.4")] = None,
    max_tokens: Annotated[int | None, Option(help="The longest reply.", show_default="2048")] = None,
    fonts: Fonts = None,
    layout: Annotated[
        str | None, Option(help="Send a strip in this layout, such as centred.", show_default="wrapped lines")
    ] = None,
    font_size: Annotated[
        float | None, Option(help="In points at 120 dpi.", show_default="18; 8 in a strip")
    ] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    seed: Seed = 0,
    concurrency: Annotated[int | None, Option(help="Calls at once.", show_default="8")] = None,
    retries: Annotated[int | None, Option(help="Further tries of each call.", show_default="5")] = None,
    timeout: Annotated[float | None, Option(help="Seconds for each try.", show_default="300")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score a served vision-language model on transliterating images of text."""
    given: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    del given["as_json"]
    from pixlm.report.summaries import vlm_summary
    from pixlm.workflows.vlm import vlm

    results = vlm(**given)
    if as_json:
        print_json(results)
        return
    print(vlm_summary(results))
    print(f"The replies and scores are in {out}.")
