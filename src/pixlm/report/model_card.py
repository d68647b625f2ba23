"""A checkpoint's README: its language, labels, data and scores, with the Hugging Face hub's metadata."""

import re
from collections.abc import Iterable, Sequence

from pixlm import __version__
from pixlm.nn.base import TextModel
from pixlm.nn.provenance import Provenance
from pixlm.tasks import TASKS, get_task
from pixlm.tasks.base import Task
from pixlm.text.paths import some
from pixlm.text.scripts import script_name

_MOST_LABELS = 200


def model_card(model: TextModel, origin: Provenance, has_fonts: bool) -> str:
    task = get_task(model.kind) if model.kind in TASKS else None
    title = f"{'An' if model.kind[0] in 'aeiou' else 'A'} {model.kind} model"
    if origin.languages:
        title += f" for {_language_names(origin)}"
    parameters = sum(parameter.numel() for parameter in model.parameters())
    example = '("a text", "another")' if model.history.input.pairs else '"some text"'
    example = '"page.png"' if task and task.reads_pages else example
    call = f'pixlm.load("FOLDER_OR_HUB_ID").{"predict" if task else "embed"}([{example}])'
    signature = "" if model.renderer is None else f" (signature `{model.renderer.signature}`)"
    fonts = f" It reads text drawn with the fonts in this folder{signature}. They keep their own licences."
    sections = {
        "Language": _language(model, origin),
        "Labels": some([_plain(label) for label in model.labels], _MOST_LABELS) * (len(model.labels) > 1),
        "Training data": _data(origin),
        "Scores": _scores(origin, task),
    }
    parts = [
        f"---\n{_metadata(title, origin, task)}\n---",
        f"# {title}",
        f"{parameters:,} parameters, saved by pixlm {__version__}.{fonts * has_fonts}",
        f"```python\nimport pixlm\n\n{call}\n```",
        *(f"## {heading}\n\n{text}" for heading, text in sections.items() if text),
    ]
    return "\n\n".join(parts) + "\n"


def _reported(origin: Provenance, task: Task | None) -> list[tuple[str, str, float]]:
    """The name, title and value of each of the task's metrics that the model has a score for."""
    scores = origin.task.scores if origin.task else {}
    return [
        (name, title, scores[name])
        for name, title in (task.metrics if task else {}).items()
        if name in scores
    ]


def _metadata(title: str, origin: Provenance, task: Task | None) -> str:
    from huggingface_hub import EvalResult, ModelCardData

    pipeline = task.pipeline_tag if task else "feature-extraction"
    data = origin.task.name if origin.task else ""
    # The hub takes only such characters in the id of a data set.
    data_id = re.sub(r"[^\w.-]+", "-", data, flags=re.ASCII).strip("-.") or "custom"
    results = [
        EvalResult(pipeline, data_id, data, name, round(value, 2), metric_name=metric)
        for name, metric, value in _reported(origin, task)
    ]
    return ModelCardData(
        language=origin.languages or None,
        library_name="pixlm",
        pipeline_tag=pipeline,
        base_model=origin.base_model,
        datasets=origin.datasets or None,
        metrics=[result.metric_type for result in results] or None,
        model_name=title if results else None,
        eval_results=results or None,
    ).to_yaml()


def _language_names(origin: Provenance) -> str:
    from babel import Locale

    return " and ".join(Locale("en").languages.get(code, code) for code in origin.languages)


def _language(model: TextModel, origin: Provenance) -> str:
    scripts = " and ".join(map(script_name, model.history.input.scripts))
    if not scripts:
        return ""
    text = f"The training text is in the {scripts} script."
    if origin.languages:
        text += (
            f" Its letters are most like those of {_language_names(origin)} ({', '.join(origin.languages)}). "
            "That was found automatically, and a close relative may be mistaken for it."
        )
    return text


def _data(origin: Provenance) -> str:
    parts = [f"It started from {_plain(origin.base_model)}."] if origin.base_model else []
    if origin.corpora:
        rows = [(_plain(each.name), _count(each.lines), _count(each.characters)) for each in origin.corpora]
        parts.append(_table(("Pre-training corpus", "Lines", "Characters"), rows))
    if origin.task and (sizes := origin.task.sizes):
        row = (_plain(origin.task.name), *map(_count, sizes.values()))
        parts.append(_table(("Task", *(f"{split.capitalize()} examples" for split in sizes)), [row]))
    return "\n\n".join(parts)


def _scores(origin: Provenance, task: Task | None) -> str:
    if not (origin.task and (reported := _reported(origin, task))):
        return ""
    scored, rows = origin.task, []
    for name, title, value in reported:
        rows.append(
            (title, f"{value:.1f}", " to ".join(f"{end:.1f}" for end in scored.intervals.get(name, ())))
        )
    how = f"By {scored.folds}-fold cross-validation on" if scored.folds > 1 else "On the test set of"
    return f"{how} {_plain(scored.name)}:\n\n" + _table(("Metric", "Score", "95% interval"), rows)


def _count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def _plain(text: str) -> str:
    """A user's label or file name, so that Markdown shows it and does not obey it."""
    return re.sub(r"[\\`*\[\]<>|#&~!$]|(?<![^\W_])[_+-]|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
