"""Finding, checking and hashing the models and data that a recipe names. Each file is read once."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pixlm.checkpoint import local_folder
from pixlm.errors import PixlmError
from pixlm.families import FAMILIES, get_family, preset_family, stored_family
from pixlm.families.base import Family
from pixlm.files import read_json
from pixlm.hub import is_hub_id, is_hub_path
from pixlm.nn.weight_files import CONFIG_FILE, with_settings
from pixlm.render import saved
from pixlm.render.fonts import open_fonts
from pixlm.studies.keys import Settings, hashed
from pixlm.studies.recipe import Recipe
from pixlm.tasks import get_task
from pixlm.tasks.base import LabelledTask
from pixlm.tasks.choosing import read_labelled
from pixlm.tasks.held_out import examples_digest, held_out_texts
from pixlm.tasks.reading import TaskOptions
from pixlm.tasks.sampling import fold_count
from pixlm.text.aksara import BUILT_IN, open_script
from pixlm.text.labelled import Shape, TaskData
from pixlm.text.pairs import read_pairs
from pixlm.text.paths import expand
from pixlm.text.questions import holds_questions, read_questions
from pixlm.text.seen import Barred, pieces_of
from pixlm.text.sources import read_lines
from pixlm.text.tokenizer import KINDS

# The arguments of `pixlm.analyze` that name files.
_ANALYSIS_FILES = ("structures", "text", "confusable")


@dataclass(frozen=True)
class InitialModel:
    """The preset, checkpoint or hub model that a condition starts from."""

    name: str
    key: Any
    # A hub model's family, preset and layout are unknown until it is downloaded.
    family: Family | None = None
    preset: str | None = None
    layout: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    # What to download from the hub, each as a `model` or a `tokenizer`.
    downloads: dict[str, str] = field(default_factory=dict)

    @property
    def families(self) -> list[Family]:
        """The families that it may belong to."""
        return [self.family] if self.family else list(map(get_family, FAMILIES))

    @property
    def only_task(self) -> str | None:
        return self.family.only_task if self.family else None


def _is_built_in(setting: str, value: str) -> bool:
    if setting == "tokenizer":
        return value in KINDS
    # Imported late, because it takes seconds and only a `decoder` setting needs it.
    from transformers import CONFIG_MAPPING

    return value in CONFIG_MAPPING


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Inputs:
    """A recipe's inputs under the folder `data`, each with a key that changes when its content does."""

    def __init__(self, recipe: Recipe, data: Path) -> None:
        self.recipe, self.data = recipe, data
        self._digest, self._files = cache(_file_digest), cache(lambda name: expand(self._located(name)))
        self.task_key, self.asks_questions = cache(self._task_key), cache(self._asks_questions)
        self.labelled, self.leaks = cache(self._labelled), cache(self._leaks)

    def initial_model(self, name: str, settings: dict[str, Any]) -> InitialModel:
        """A folder is identified by its content, and a preset or a hub id by its name."""
        if family := preset_family(name):
            config = with_settings(family.presets[name], settings, name)
            model = InitialModel(name, name, family, name, family.layout(config))
            return self._configured(model, config, settings, config.model_dump(mode="json"))
        stored: dict[str, Any] = {}
        if not (self.data / name).exists() and is_hub_id(name):
            model = InitialModel(name, name, downloads={name: "model"})
        else:
            folder = local_folder(self.data / name)
            stored = read_json(folder / CONFIG_FILE)
            layout = saved.recorded_layout(folder) if saved.settings_file(folder) else None
            key = self._folder_digests(folder)
            model = InitialModel(str(folder), key, stored_family(stored), stored.get("preset"), layout)
        if not settings:
            return replace(model, key=Settings(model.key, stored | {"start": model.key}))
        family = next((each for each in model.families if settings.keys() <= each.changeable), None)
        if not family:
            changeable = sorted({setting for each in model.families for setting in each.changeable})
            remedy = f"Only these may change: {', '.join(changeable)}" if changeable else "Leave out `model`"
            raise PixlmError(f"{name} keeps the settings that it was trained with. {remedy}.")
        config = with_settings(next(iter(family.presets.values())), settings, name)
        return self._configured(model, config, settings, stored)

    def _configured(
        self, model: InitialModel, config: BaseModel, settings: dict[str, Any], own: dict[str, Any]
    ) -> InitialModel:
        """Give the model the recipe's `settings`, over its `own`, and find the files that they name."""
        # As the configuration reads them, so that 1 and 1.0 are the same job.
        keys = config.model_dump(mode="json", include=set(settings))
        settings, downloads = dict(settings), dict(model.downloads)
        if (script := keys.get("script")) and script.lower() not in BUILT_IN:
            path = self.data / script
            settings["script"], keys["script"] = str(path), self._digests([path, *open_script(path).fonts])
        for setting, kind in (("tokenizer", "tokenizer"), ("decoder", "model")):
            value = getattr(config, setting, None)
            if value is None or _is_built_in(setting, value):
                continue
            path = self.data / value
            if path.is_dir():
                settings[setting], keys[setting] = str(path), self._folder_digests(path)
            elif is_hub_id(value) and not path.parent.exists():
                downloads[value] = kind
            else:
                built_in = ", ".join(KINDS) if setting == "tokenizer" else "a model type such as gpt2"
                raise PixlmError(
                    f"There is no {setting} {value!r}. Name {built_in}, a folder in {self.data} or a hub id."
                )
        key = Settings([model.key, keys] if keys else model.key, own | keys | {"start": model.key})
        return replace(model, key=key, settings=settings, downloads=downloads)

    def corpus(self, name: str) -> tuple[Path | list[Path], list[str]]:
        """The source for `adapt`, and its key. A task's folder is passed whole, so only train is read."""
        names = self.recipe.corpora[name]
        paths = [self._located(path) for path in names]
        return paths[0] if len(paths) == 1 else paths, self.digests_of(names)

    def fonts(self, names: list[str] | None) -> tuple[list[Path], list[str]]:
        paths = [self.data / name for name in names or ()]
        return paths, [font.sha256 for font in open_fonts(paths)] if paths else []

    def task_path(self, name: str) -> Path:
        return self._located(str(self.recipe.tasks[name].path))

    def _located(self, name: str) -> Path:
        return Path(name) if is_hub_path(name) else self.data / name

    def _asks_questions(self, name: str) -> bool:
        return holds_questions(self.task_path(name))

    def _task_key(self, name: str, kind: str | None, need_training: bool) -> str:
        """Hash a task's examples, which also checks them. `kind` applies unless the recipe names one."""
        spec = self.recipe.tasks[name]
        if self.asks_questions(name):
            return hashed(read_questions(self.task_path(name)))
        if kind and not isinstance(get_task(kind), LabelledTask):
            return hashed([self.digests_of([str(spec.path)]), spec.text_column])
        task, data = self.labelled((name,), kind, need_training)
        task.require_labels(data, spec.ignore_labels)
        return examples_digest(data.train, data.dev, data.test)

    def _labelled(
        self, names: tuple[str, ...], kind: str | None, need_training: bool
    ) -> tuple[LabelledTask, TaskData]:
        """Read one task, or several that are trained jointly."""
        spec, paths = self.recipe.tasks[names[0]], list(map(self.task_path, names))
        options = TaskOptions(self.recipe.data_seed, spec.text_column, spec.label_column)
        return read_labelled(paths, options, spec.kind or kind, need_training=need_training, quiet=True)

    def held_out(self, tasks: Iterable[tuple[str, bool]], kind: str | None) -> list[str]:
        """The dev and test texts of tasks, each given by its name and whether it is trained on."""
        texts = (
            held_out_texts(self.labelled((name,), kind, trained)[1], trained and self.folds(name, kind) > 1)
            for name, trained in tasks
        )
        return sorted(set(chain(*texts)))

    def folds(self, name: str, kind: str | None) -> int:
        """A task has one test set for all conditions, and only a model of its own can be cross-validated."""
        folds = self.recipe.tasks[name].folds or self.recipe.folds
        for title, condition in self.recipe.conditions.items():
            together = condition.finetune_on
            scored = condition.score_on or together or self.recipe.tasks
            if (condition.vlm or together is not None) and name in {*(together or ()), *scored}:
                if folds not in (None, 1):
                    raise PixlmError(
                        f"The task {name!r} has `folds`, but {title!r} scores it with `finetune_on` or "
                        "`vlm`, which need a fixed test set. Leave out one or the other."
                    )
                return 1
        return fold_count(*self.labelled((name,), kind, True), folds)

    def _leaks(self, corpus: str, tasks: tuple[tuple[str, bool], ...], kind: str | None) -> bool:
        """Whether a corpus holds any of these tasks' dev and test texts."""
        source, _ = self.corpus(corpus)
        trains_on_pairs = kind and getattr(get_task(kind), "shape", None) is Shape.TEXT_PAIRS
        if trains_on_pairs and (examples := read_pairs(source, self.recipe.data_seed)) is not None:
            texts: Iterable[str] = map(str, chain(*examples))
        else:
            texts = (piece for line in read_lines(source) for piece in pieces_of(line.text))
        return bool(Barred(self.held_out(tasks, kind)).found_in(texts).any())

    def analysis(self, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments of `pixlm.analyze`, and their key."""
        arguments: dict[str, Any] = dict(self.recipe.tasks[name].analyze or {})
        key = dict(arguments)
        for argument in arguments.keys() & _ANALYSIS_FILES:
            given = arguments[argument]
            names = [str(each) for each in (given if isinstance(given, list) else [given])]
            paths = [self.data / each for each in names]
            arguments[argument] = paths if isinstance(given, list) else paths[0]
            key[argument] = self.digests_of(names)
        return arguments, key

    def digests_of(self, names: Iterable[str]) -> list[str]:
        return self._digests(file for name in names for file in self._files(name))

    def _folder_digests(self, folder: Path) -> list[str]:
        return self._digests(sorted(path for path in folder.iterdir() if path.is_file()))

    def _digests(self, files: Iterable[Path]) -> list[str]:
        return [self._digest(file) for file in files]
