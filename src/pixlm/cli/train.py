"""`pixlm demo`, `adapt` and `finetune`."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pixlm.cli.options import (
    TASK_HELP,
    Baseline,
    Column,
    Corpora,
    Device,
    Fonts,
    FontSize,
    IgnoreLabels,
    Json,
    Kind,
    LabelColumn,
    LabelNames,
    Layout,
    Overwrite,
    Seed,
    TextColumn,
    print_result,
)
from pixlm.errors import PixlmError
from pixlm.families import DEFAULT_PRESET

_PRESETS = "A preset (units, tiny, small, base, dualgpt-tiny, dualgpt-base, glyph-tiny, glyph-base, reader)"
_TRAINING_OPTIONS = ("steps", "epochs", "minutes", "batch_size", "learning_rate", "tracker")
_MODEL_OPTIONS = ("script", "tokenizer")

Out = Annotated[Path, Option(help="The run's folder. The same command resumes an unfinished run.")]


def demo(
    out: Out = Path("runs/demo"),
    fonts: Fonts = None,
    layout: Layout = None,
    seed: Seed = 0,
    device: Device = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run the main job at toy size, offline, on text that installed packages ship."""
    from pixlm.workflows.demo import demo

    results = demo(out, fonts=fonts, layout=layout, seed=seed, device=device, overwrite=overwrite)
    _print_run("demo", results, out, as_json)


def _shared(
    out: Out,
    steps: Annotated[int | None, Option(help="A budget in steps.")] = None,
    epochs: Annotated[float | None, Option(help="A budget in passes over the data.")] = None,
    minutes: Annotated[float | None, Option(help="A budget in minutes. Any budget ends training.")] = None,
    batch_size: Annotated[int | None, Option(help="Examples in a step, over all processes.")] = None,
    learning_rate: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    tracker: Annotated[str | None, Option(help="Also log to tensorboard or wandb.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other training setting, such as precision=float32."),
    ] = None,
    model_settings: Annotated[
        list[str] | None,
        Option("--model-set", metavar="NAME=VALUE", help="A setting of the preset, such as resolution=16."),
    ] = None,
    script: Annotated[
        str | None, Option(help="For DualGPT or a reader: javanese, balinese, sundanese or a key map.")
    ] = None,
    tokenizer: Annotated[
        str | None, Option(help="For DualGPT: grapheme, characters, bpe, a folder or a hub id.")
    ] = None,
    kind: Kind = None,
    examples: Annotated[
        int | None, Option(help="Train on this many examples, with a fifth as many for dev.")
    ] = None,
    folds: Annotated[
        int | None,
        Option(
            help="Score by cross-validation, and keep a model trained on everything.",
            show_default="5 for a small task with no test set, else 1",
        ),
    ] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    label_names: LabelNames = None,
    ignore_labels: IgnoreLabels = None,
    fonts: Fonts = None,
    layout: Layout = None,
    fit: Annotated[bool, Option(help="Fit size and baseline where the standard ones lose ink.")] = True,
    font_size: FontSize = None,
    baseline: Baseline = None,
    seed: Seed = 0,
    device: Device = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """The options of both commands that train."""


def _trains(command: Callable[..., Mapping[str, Any]]) -> Callable[..., None]:
    """Give a command the shared options, as its workflow's arguments, and print the run that it returns."""

    @wraps(command)
    def run(as_json: bool, **options: Any) -> None:
        named = {name: options.pop(name) for name in _TRAINING_OPTIONS}
        options |= _training(options.pop("settings"), **named)
        named = {name: options.pop(name) for name in _MODEL_OPTIONS}
        options["model_settings"] = _pairs(options["model_settings"], **named)
        _print_run(command.__name__, command(**options), options["out"], as_json)

    *own, _ = signature(command).parameters.values()
    parameters = [
        each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *signature(_shared).parameters.values())
    ]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


@_trains
def adapt(
    corpora: Corpora,
    start: Annotated[str, Option("--from", help=f"{_PRESETS}, a folder or a hub id.")] = DEFAULT_PRESET,
    task: Annotated[
        list[Path] | None, Option(help=f"Fine-tune before and after, and compare. {TASK_HELP}")
    ] = None,
    task_settings: Annotated[
        list[str] | None,
        Option("--task-set", metavar="NAME=VALUE", help="A setting of the two fine-tunings."),
    ] = None,
    blocks: Annotated[
        list[int] | None, Option(help="A corpus's budget in blocks; give one for each.")
    ] = None,
    column: Column = None,
    **options: Any,
) -> Mapping[str, Any]:
    """Pre-train a model on your text, or go on pre-training one. Budgets bound the pre-training alone."""
    from pixlm.workflows.adapt import adapt

    options |= {"blocks": blocks, "column": column, "task": task or None}
    finetuning = _training(task_settings, tracker=options.get("tracker"))
    return adapt(corpora, start=start, finetuning=finetuning, **options)


@_trains
def finetune(
    tasks: Annotated[list[Path], Option("--task", help=f"{TASK_HELP} Repeat it to train jointly.")],
    model: Annotated[
        str | None,
        Argument(
            metavar="[MODEL]",
            help=f"{_PRESETS}, a folder or a hub id, of pixels or tokens.",
            show_default="units, or dualgpt-tiny to transliterate",
        ),
    ] = None,
    **options: Any,
) -> Mapping[str, Any]:
    """Train a model to label or score texts, tag words or transliterate, and score it."""
    from pixlm.workflows.finetune import finetune

    return finetune(model, tasks, **options)


def _pairs(pairs: list[str] | None, **named: Any) -> dict[str, Any]:
    settings = {name: value for name, value in named.items() if value is not None}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise PixlmError(f"{pair!r} is not a setting. Write NAME=VALUE, such as weight_decay=0.1.")
        settings[name.replace("-", "_")] = value
    return settings


def _training(pairs: list[str] | None, **named: Any) -> dict[str, Any]:
    from pixlm.train.settings import check_settings

    return check_settings(_pairs(pairs, **named)).model_dump(exclude_unset=True)


def _print_run(command: str, results: Any, out: Path, as_json: bool) -> None:
    from pixlm.report.summaries import demo_summary, run_summary
    from pixlm.run_folder import REPORT_FILE
    from pixlm.train.processes import is_main_process

    if is_main_process():
        summary: Any = demo_summary if command == "demo" else run_summary
        print_result(as_json, results, summary, f"The run is in {out}. Open {out / REPORT_FILE}.")
