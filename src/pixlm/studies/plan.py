"""A recipe as jobs. A job's folder is named by a hash of its settings and data.

So equal pre-trainings are shared, finished work is found again, and changed work never overwrites it.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pixlm import __version__
from pixlm.errors import PixlmError
from pixlm.hub import is_hub_id
from pixlm.models.checkpoint import local_folder
from pixlm.models.config import DEFAULT_PRESET, is_preset
from pixlm.render.renderer import Renderer
from pixlm.runs import ADAPTED_FOLDER
from pixlm.studies.recipe import Condition, Recipe
from pixlm.tasks.supervised import require_labels
from pixlm.text.labelled import read_task
from pixlm.text.paths import expand
from pixlm.train.defaults import training_for
from pixlm.train.settings import Training, layered

_KEY_LENGTH = 12


@dataclass(frozen=True)
class Job:
    command: Literal["adapt", "finetune"]
    title: str
    folder: Path
    arguments: dict[str, Any]
    needs: "Job | None" = None


@dataclass(frozen=True)
class Cell:
    condition: str
    task: str
    seed: int
    job: Job


def plan_study(recipe: Recipe, data: Path, out: Path) -> tuple[list[Job], list[Cell]]:
    """Every distinct job, each after the one that it needs, and the job behind each cell of the table."""
    planner = _Planner(recipe, data, out)
    cells = []
    for name, condition in recipe.conditions.items():
        try:
            cells += planner.cells(name, condition)
        except PixlmError as error:
            raise PixlmError(f"In the condition {name!r}: {error}") from None
    return list(planner.jobs.values()), cells


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _settings(*layers: Training) -> dict[str, Any]:
    return layered(*(layer.model_dump(exclude_unset=True) for layer in layers))


def _deciding(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in Training(**settings).deciding().items() if name in settings}


class _Planner:
    def __init__(self, recipe: Recipe, data: Path, out: Path) -> None:
        self.recipe, self.data, self.out = recipe, data, out
        self.jobs: dict[Path, Job] = {}
        self._digest = cache(self._file_digest)
        self._tasks = {
            name: read_task(data / task.path, recipe.data_seed, task.text_column, task.label_column)
            for name, task in recipe.tasks.items()
        }
        for name, task in recipe.tasks.items():
            require_labels(self._tasks[name], task.ignore_labels)
        self._task_keys = {
            name: _hash([task.train, task.dev, task.test]) for name, task in self._tasks.items()
        }

    def cells(self, name: str, condition: Condition) -> list[Cell]:
        recipe = self.recipe
        start, start_key = self._start(recipe.setting(condition, "start") or DEFAULT_PRESET)
        fonts = [self.data / font for font in recipe.setting(condition, "fonts") or ()]
        drawing = {
            name: recipe.setting(condition, name) for name in ("layout", "fit", "font_size", "baseline")
        }
        drawing["layout"] = drawing["layout"] or None
        # Building a renderer also checks the fonts and these settings.
        given = {name: value for name, value in drawing.items() if name != "fit" and value is not None}
        signature = Renderer(fonts or None, **given).signature
        if not is_preset(start) and not condition.corpora:
            # Only pre-training changes a checkpoint's geometry.
            drawing |= {"font_size": None, "baseline": None}
        model_key: Any = [start_key, drawing, signature if fonts or is_preset(start) else None]
        model: dict[str, Any] = {"model": start, "fonts": fonts, **drawing}
        pretraining = None
        if condition.corpora:
            sources = {corpus: self._corpus_files(corpus) for corpus in condition.corpora}
            blocks = [None if budget == "all" else budget for budget in condition.corpora.values()]
            settings = _settings(recipe.pretraining, condition.pretraining)
            training_for("pretraining", None, settings)
            digests = [self._digests(files) for files in sources.values()]
            model_key = [model_key, digests, blocks, _deciding(settings), recipe.data_seed]
            arguments = {
                "corpus": sources,
                "start": start,
                "fonts": fonts,
                "blocks": blocks,
                **drawing,
                **settings,
            }
            pretraining = self._job("adapt", name, model_key, arguments | {"seed": recipe.data_seed})
            model = {"model": pretraining.folder / ADAPTED_FOLDER, "fit": drawing["fit"]}

        cells = []
        for task_name, task in recipe.tasks.items():
            settings = _settings(recipe.finetuning, task.finetuning, condition.finetuning)
            training_for("classification", None, settings)
            arguments = {
                **model,
                **task.model_dump(exclude={"path", "finetuning"}),
                "task": self.data / task.path,
                "split_seed": recipe.data_seed,
                "keep_model": recipe.keep_models,
                **settings,
            }
            key = [
                model_key,
                self._task_keys[task_name],
                task.ignore_labels,
                _deciding(settings),
                recipe.keep_models,
            ]
            for seed in recipe.seeds:
                title = f"{name}, {task_name}, seed {seed}"
                job = self._job("finetune", title, [key, seed], arguments | {"seed": seed}, pretraining)
                cells.append(Cell(name, task_name, seed, job))
        return cells

    def _job(
        self,
        command: Literal["adapt", "finetune"],
        title: str,
        key: Any,
        arguments: dict[str, Any],
        needs: Job | None = None,
    ) -> Job:
        # The version stands for the defaults, which a release may change.
        folder = self.out / command / _hash([__version__, key])[:_KEY_LENGTH]
        return self.jobs.setdefault(folder, Job(command, title, folder, arguments, needs))

    def _start(self, name: str) -> tuple[str, Any]:
        """A folder is known by its content, and a preset or a hub id by its name."""
        if is_preset(name) or (not (self.data / name).exists() and is_hub_id(name)):
            return name, name
        folder = local_folder(self.data / name)
        return str(folder), self._digests(sorted(path for path in folder.iterdir() if path.is_file()))

    def _corpus_files(self, name: str) -> list[Path]:
        paths = self.recipe.corpora[name]
        return [
            file
            for path in ([paths] if isinstance(paths, str) else paths)
            for file in expand(self.data / path)
        ]

    def _digests(self, files: Iterable[Path]) -> list[str]:
        return [self._digest(file) for file in files]

    @staticmethod
    def _file_digest(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
