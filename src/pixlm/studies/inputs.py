"""What a recipe's paths and names refer to under the data folder: each is found, checked and hashed once."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import BaseModel

from pixlm.checkpoint import local_folder
from pixlm.errors import PixlmError
from pixlm.families import preset_family
from pixlm.families.dualgpt import config as dualgpt
from pixlm.files import read_json
from pixlm.hub import is_hub_id
from pixlm.nn.weight_files import CONFIG_FILE, with_settings
from pixlm.render.fonts import open_fonts
from pixlm.studies.recipe import Recipe
from pixlm.tasks import get_task
from pixlm.tasks.base import LabelledTask
from pixlm.tasks.held_out import examples_digest, held_out_texts
from pixlm.tasks.reading import TaskOptions
from pixlm.text.aksara import BUILT_IN, open_script
from pixlm.text.labelled import TaskData
from pixlm.text.pairs import read_pairs
from pixlm.text.paths import expand
from pixlm.text.questions import holds_questions, read_questions
from pixlm.text.seen import Barred, pieces_of
from pixlm.text.sources import read_lines
from pixlm.text.tokenizer import KINDS

Reading = Literal["labels", "pairs", "text"]
# The arguments of `pixlm.analyze` that name files.
_ANALYSIS_FILES = ("structures", "text", "confusable")


@dataclass(frozen=True)
class Start:
    name: str
    key: Any
    # The first word of the preset that it is or was made from. A hub model's is not known yet.
    family: str | None
    settings: dict[str, Any] = field(default_factory=dict)
    # What to fetch from the hub, each as a `model` or a `tokenizer`.
    downloads: dict[str, str] = field(default_factory=dict)

    @property
    def reading(self) -> Reading:
        return "text" if self.family == "glyph" else "pairs" if self.family == "dualgpt" else "labels"


def hashed(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _is_built_in(setting: str, value: str) -> bool:
    if setting == "tokenizer":
        return value in KINDS
    # transformers takes seconds to import, and only glyph models need it here.
    from transformers import CONFIG_MAPPING

    return value in CONFIG_MAPPING


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Inputs:
    def __init__(self, recipe: Recipe, data: Path) -> None:
        self.recipe, self.data = recipe, data
        self._digest, self._files = cache(_file_digest), cache(lambda name: expand(data / name))
        self.task_key, self.asks_questions = cache(self._task_key), cache(self._asks_questions)
        self._task, self.leaks = cache(self._read_task), cache(self._leaks)

    def start(self, name: str, settings: dict[str, Any]) -> Start:
        """A folder is known by its content, and a preset or a hub id by its name."""
        if own := preset_family(name):
            config = with_settings(own.presets[name], settings, name)
            return self._with_settings(Start(name, name, name.partition("-")[0]), config, settings)
        if not (self.data / name).exists() and is_hub_id(name):
            start = Start(name, name, None, downloads={name: "model"})
        else:
            folder = local_folder(self.data / name)
            stored = read_json(folder / CONFIG_FILE)
            is_dual = stored.get("model_type") in dualgpt.MODEL_TYPES
            family = "dualgpt" if is_dual else (stored.get("preset") or "").partition("-")[0]
            start = Start(str(folder), self._folder_digests(folder), family)
        if not settings:
            return start
        if start.family not in ("dualgpt", None) or settings.keys() - dualgpt.CHANGEABLE:
            raise PixlmError(
                f"{name} keeps the settings that it was trained with, so leave out `model`. Only a DualGPT "
                f"may change some: {', '.join(sorted(dualgpt.CHANGEABLE))}."
            )
        return self._with_settings(start, with_settings(dualgpt.DualGPTConfig(), settings, name), settings)

    def _with_settings(self, start: Start, config: BaseModel, settings: dict[str, Any]) -> Start:
        # As the configuration reads them, so that 1 and 1.0 are the same job.
        keys = config.model_dump(mode="json", include=set(settings))
        settings, downloads = dict(settings), dict(start.downloads)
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
        return Start(start.name, [start.key, keys] if keys else start.key, start.family, settings, downloads)

    def corpus(self, name: str) -> tuple[Path | list[Path], list[str]]:
        """What `adapt` is given, and its key. A folder stays one, so a task gives only its train split."""
        names = self.recipe.corpora[name]
        paths = [self.data / path for path in names]
        return paths[0] if len(paths) == 1 else paths, self.digests_of(names)

    def fonts(self, names: list[str] | None) -> tuple[list[Path], list[str]]:
        paths = [self.data / name for name in names or ()]
        return paths, [font.sha256 for font in open_fonts(paths)] if paths else []

    def task_path(self, name: str) -> Path:
        return self.data / str(self.recipe.tasks[name].path)

    def _asks_questions(self, name: str) -> bool:
        return holds_questions(self.task_path(name))

    def _task_key(self, name: str, reading: Reading, need_training: bool) -> str:
        """Reading a task also checks it."""
        task, path = self.recipe.tasks[name], self.task_path(name)
        if self.asks_questions(name):
            return hashed(read_questions(path))
        if reading == "text":
            return hashed([self.digests_of([str(task.path)]), task.text_column])
        data = self._task(name, reading == "pairs", need_training)
        cast(LabelledTask, get_task(data.kind)).require_labels(data, task.ignore_labels)
        return examples_digest(data.train, data.dev, data.test)

    def _read_task(self, name: str, pairs: bool, need_training: bool) -> TaskData:
        task = self.recipe.tasks[name]
        reading = TaskOptions(self.recipe.data_seed, task.text_column, task.label_column)
        return reading.read(self.task_path(name), need_training, kind="transliteration" if pairs else None)

    def held_out(self, tasks: Iterable[tuple[str, bool]], pairs: bool) -> list[str]:
        """The dev and test texts of tasks, each given by its name and whether it is trained on."""
        return sorted(
            {text for name, trained in tasks for text in held_out_texts(self._task(name, pairs, trained))}
        )

    def _leaks(self, corpus: str, tasks: tuple[tuple[str, bool], ...], pairs: bool) -> bool:
        """Whether a corpus holds any of these tasks' dev and test texts."""
        source, _ = self.corpus(corpus)
        if pairs and (examples := read_pairs(source, self.recipe.data_seed)) is not None:
            texts: Iterable[str] = map(str, chain(*examples))
        else:
            texts = (piece for line in read_lines(source) for piece in pieces_of(line.text))
        return bool(Barred(self.held_out(tasks, pairs)).found_in(texts).any())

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
