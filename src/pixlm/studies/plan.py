"""Turning a recipe into jobs.

A job's folder is named by a hash of its settings and data. So conditions share equal pre-trainings, finished
work is found again, and a changed job never overwrites the old one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pixlm.errors import PixlmError
from pixlm.families import DEFAULT_PRESET, is_preset
from pixlm.families.base import Family
from pixlm.render.renderer import Renderer
from pixlm.run_folder import ADAPTED_FOLDER, TASK_FOLDER
from pixlm.studies.inputs import Inputs
from pixlm.studies.keys import Settings, folder_from_0_2, hashed, job_folder
from pixlm.studies.recipe import PRETRAINING, Condition, Recipe, VlmSpec
from pixlm.tasks.base import LabelledTask
from pixlm.train.settings import TrainingConfig, layered
from pixlm.vlm_baseline.client import SCHEDULING, VLM_TASK

Command = Literal["adapt", "finetune", "evaluate", "analyze", "vlm"]
# Checks the arguments of a command, and returns them with the command's defaults filled in.
Resolve = Callable[[Command, dict[str, Any]], dict[str, Any]]
_COLUMNS = {"text_column", "label_column"}
_READING = {*_COLUMNS, "kind", "ignore_labels"}


@dataclass(frozen=True)
class Job:
    """One call of a public function, which writes to its own folder."""

    command: Command
    title: str
    folder: Path
    arguments: dict[str, Any]
    needs: "Job | None" = None
    # What to fetch from the hub, each as a `model` or a `tokenizer`.
    downloads: dict[str, str] = field(default_factory=dict)
    # Whether the folder is one that pixlm 0.2.0 made.
    from_0_2: bool = False

    def __str__(self) -> str:
        return f"{self.command} {self.title}"

    def lineage(self) -> list["Job"]:
        """The jobs that lead to this one, and then itself."""
        return [*self.needs.lineage(), self] if self.needs else [self]


@dataclass(frozen=True)
class Cell:
    """The job whose results give one condition's score on one task with one seed."""

    condition: str
    task: str
    seed: int
    job: Job


@dataclass(frozen=True)
class _Model:
    """A model as input to the next job: its part of that job's key, and the arguments that load it."""

    key: Any
    arguments: dict[str, Any]
    made_by: Job | None = None


def plan_study(recipe: Recipe, data: Path, out: Path, resolve: Resolve) -> tuple[list[Job], list[Cell]]:
    """Every distinct job, each after the one that it needs, and the job behind each cell of the table."""
    inputs = Inputs(recipe, data)
    jobs: dict[Path, Job] = {}
    cells = []
    for name in recipe.conditions:
        try:
            cells += _ConditionPlan(name, inputs, out, jobs, resolve).cells()
        except PixlmError as error:
            raise PixlmError(f"In the condition {name!r}: {error}") from None
    return list(jobs.values()), cells


class _ConditionPlan:
    """Plans the jobs of one condition, and adds them to `jobs` unless an equal one is there."""

    def __init__(self, name: str, inputs: Inputs, out: Path, jobs: dict[Path, Job], resolve: Resolve) -> None:
        self.name, self.inputs, self.out, self.jobs, self.resolve = name, inputs, out, jobs, resolve
        self.recipe = recipe = inputs.recipe
        self.condition: Condition = recipe.conditions[name]
        self.seeds = self._setting("seeds")
        named = self.condition.score_on
        self.scored = (self.condition.finetune_on or list(recipe.tasks)) if named is None else named
        start = (None if self.condition.vlm else self._setting("start")) or DEFAULT_PRESET
        # The recipe's top-level model settings are for presets. A checkpoint keeps its own.
        inherited = recipe.model if is_preset(start) and not self.condition.vlm else {}
        self.start = inputs.initial_model(start, inherited | self.condition.model)

    def cells(self) -> list[Cell]:
        if vlm := self.condition.vlm:
            cells = [cell for task in self.scored for cell in self._prompted(vlm, task)]
        elif groups := self._finetunings():
            model = self._pretrained(self.recipe.data_seed, self.name)
            cells = [cell for tasks, scored in groups for cell in self._finetuned(model, tasks, scored)]
        else:
            cells = self._not_finetuned()
        if not cells:
            raise PixlmError("It has nothing to do. Give it `corpora`, or a task to score.")
        return cells

    def _setting(self, name: str) -> Any:
        return self.recipe.setting(self.condition, name)

    def _training(
        self, family: Family, stage: str, *layers: TrainingConfig, task: LabelledTask | None = None
    ) -> tuple[dict[str, Any], Settings]:
        """Merge the layers of training settings, into arguments for the job and their part of its key."""
        arguments = layered(*(layer.model_dump(exclude_unset=True) for layer in layers))
        config = family.training(stage, self.start.preset, arguments, task)
        # Rebuilt with every field set, since `result_affecting` leaves out some that are not.
        resolved = TrainingConfig(**config.model_dump()).result_affecting()
        given = {name: value for name, value in resolved.items() if name in arguments}
        # A hub model may turn out to have other defaults, so what the recipe says stays in its key.
        return arguments, Settings(given, resolved if self.start.family else resolved | {"given": given})

    def _for_language_models(self, task: str) -> bool:
        return self.recipe.tasks[task].analyze is not None or self.inputs.asks_questions(task)

    def _finetunings(self) -> list[tuple[list[str], list[str]]]:
        """For each fine-tuning, the tasks that it trains on and those that it is scored on."""
        together = self.condition.finetune_on
        unlabelled = [task for task in [*(together or ()), *self.scored] if self._for_language_models(task)]
        family = self.start.family
        finetunes = family.finetunes if family else not unlabelled
        if not finetunes:
            if together:
                raise PixlmError("A language model is not fine-tuned. Leave out `finetune_on`.")
            return []
        if unlabelled:
            raise PixlmError(
                f"The task {unlabelled[0]!r} needs a language model. Name the others in `score_on`."
            )
        if together is None:
            return [([task], [task]) for task in self.scored]
        return [(together, self.scored)] if together else []

    def _pretrained(self, seed: int, title: str) -> _Model:
        """The starting model, after its pre-training if it has one."""
        recipe, condition, start = self.recipe, self.condition, self.start
        fonts, _ = self.inputs.fonts(self._setting("fonts"))
        rendering = {name: self._setting(name) for name in ("layout", "fit", "font_size", "baseline")}
        rendering["layout"] = rendering["layout"] or None
        # Building a renderer also checks these settings.
        given = {name: value for name, value in rendering.items() if name != "fit" and value is not None}
        renderer = Renderer(fonts or None, **given)
        fonts_key = Settings(renderer.signature, {"fonts": Renderer(fonts or None).signature})
        if not is_preset(start.name) and not condition.corpora:
            # Only pre-training changes a checkpoint's font size and baseline.
            rendering |= {"font_size": None, "baseline": None}
        rendering_key = Settings(rendering, rendering | {"layout": rendering["layout"] or start.layout})
        key: Any = [start.key, rendering_key, fonts_key if fonts or is_preset(start.name) else None]
        opening = {"fonts": fonts, "model_settings": start.settings, **rendering}
        if not condition.corpora:
            return _Model(key, {"model": start.name, **opening})

        sources, digests = zip(*map(self.inputs.corpus, condition.corpora), strict=True)
        blocks = [None if budget == "all" else budget for budget in condition.corpora.values()]
        layers = recipe.pretraining, condition.pretraining
        settings, training = self._training(start.families[0], "pretraining", *layers)
        key = [key, digests, blocks, training, recipe.data_seed]
        if seed != recipe.data_seed:
            key.append(seed)
        arguments = {
            "corpus": dict(zip(condition.corpora, sources, strict=True)),
            "start": start.name,
            "blocks": blocks,
            "seed": seed,
            "split_seed": recipe.data_seed,
        }
        if hold_out := self._hold_out():
            arguments["hold_out"] = hold_out
            key.append(hashed(hold_out))
        job = self._job("adapt", title, key, arguments | opening | settings, training=training)
        return _Model(key, {"model": job.folder / ADAPTED_FOLDER, "fit": rendering["fit"]}, job)

    def _hold_out(self) -> list[str]:
        """The dev and test texts to keep out of pre-training.

        Empty if the corpora contain none of them, so that conditions with different tasks share a job.
        """
        if self.start.family and not self.start.family.finetunes:
            return []
        together, kind = self.condition.finetune_on, self.start.only_task
        names = [name for name in {*(together or ()), *self.scored} if not self._for_language_models(name)]
        tasks = tuple((name, together is None or name in together) for name in sorted(names))
        if self.start.family and self.start.family.respells_corpora:
            return self.inputs.held_out(tasks, kind)
        leaks = tasks and any(self.inputs.leaks(corpus, tasks, kind) for corpus in self.condition.corpora)
        return self.inputs.held_out(tasks, kind) if leaks else []

    def _not_finetuned(self) -> list[Cell]:
        """With no fine-tuning, pre-training is repeated for each seed. A ready model is scored just once."""
        pretrains = bool(self.condition.corpora)
        if not pretrains and self.scored and is_preset(self.start.name):
            raise PixlmError(
                f"The preset {self.start.name} is untrained. Give it `corpora` or `finetune_on`."
            )
        if not pretrains and self.condition.model:
            raise PixlmError("It trains nothing, so its `model` settings have no effect. Leave them out.")
        if pretrains and PRETRAINING in self.recipe.tasks:
            raise PixlmError(f"The name {PRETRAINING!r} is reserved for held-out scores. Rename your task.")
        cells = []
        for seed in self.seeds if pretrains else self.seeds[:1]:
            model = self._pretrained(seed, f"{self.name}, seed {seed}")
            if model.made_by:
                cells.append(Cell(self.name, PRETRAINING, seed, model.made_by))
            cells += [self._scored(model, task, seed) for task in self.scored]
        return cells

    def _finetuned(self, model: _Model, names: list[str], scored: list[str]) -> list[Cell]:
        recipe, inputs = self.recipe, self.inputs
        tasks = [recipe.tasks[name] for name in names]
        readings = [task.model_dump(include={*_READING, "examples"}) for task in tasks]
        if any(reading != readings[0] for reading in readings):
            raise PixlmError(
                "Tasks that are trained together need the same kind, columns, `examples` and `ignore_labels`."
            )
        layers = recipe.finetuning, *(task.finetuning for task in tasks), self.condition.finetuning
        learned, data = inputs.labelled(tuple(names), self.start.only_task, True)
        family = next((each for each in self.start.families if each.performs(learned)), None)
        if not family:
            raise PixlmError(
                f"{self.start.name} cannot learn the {learned.name} task {names[0]!r}. Name another `start`."
            )
        settings, training = self._training(family, learned.stage(data), *layers, task=learned)
        # A model of `finetune_on` is always kept, so that scoring it on another task later needs no training.
        keep = recipe.keep_models or self.condition.finetune_on is not None
        paths = [inputs.task_path(name) for name in names]
        digests = [inputs.task_key(name, self.start.only_task, True) for name in names]
        joint = len(names) > 1
        key = [model.key, digests if joint else digests[0], tasks[0].ignore_labels, training, keep]
        if learned.name != data.kind:
            key.append(learned.name)
        given = {"task": paths if joint else paths[0], "split_seed": recipe.data_seed, "keep_model": keep}
        examples = recipe.examples_for(self.condition, names[0])
        folds = inputs.folds(names[0], self.start.only_task)
        if examples or folds > 1 or learned.metric != type(learned).metric:
            key.append([examples, folds, learned.metric])
        sampling = {"examples": examples, "folds": folds}
        arguments = model.arguments | readings[0] | given | sampling | settings
        cells = []
        for seed in self.seeds:
            title = f"{self.name}, {' + '.join(names)}, seed {seed}"
            job = self._job(
                "finetune", title, [key, seed], arguments | {"seed": seed}, model.made_by, training
            )
            tuned = _Model([key, seed], {"model": job.folder / TASK_FOLDER}, job)
            cells += [
                Cell(self.name, task, seed, job) if [task] == names else self._scored(tuned, task, seed)
                for task in scored
            ]
        return cells

    def _scored(self, model: _Model, name: str, seed: int) -> Cell:
        task, title = self.recipe.tasks[name], f"{self.name}, {name}, seed {seed}"
        if task.analyze is not None:
            arguments, given = self.inputs.analysis(name)
            arguments["model"] = model.arguments["model"]
            key = [model.key, Settings(given, self.resolve("analyze", arguments) | given | {"model": None})]
            return Cell(self.name, name, seed, self._job("analyze", title, key, arguments, model.made_by))
        fonts, font_keys = self.inputs.fonts(task.fonts)
        arguments = {
            "model": model.arguments["model"],
            "fonts": fonts or model.arguments.get("fonts"),
            "layout": model.arguments.get("layout"),
            # Fonts on a task are a deliberate test of the model with fonts that it was not trained on.
            "allow_redrawing": bool(fonts),
            **task.model_dump(include=_READING),
            "task": self.inputs.task_path(name),
            "seed": self.recipe.data_seed,
        }
        digest = self.inputs.task_key(name, self.start.only_task, False)
        key = [model.key, digest, task.ignore_labels, font_keys]
        return Cell(self.name, name, seed, self._job("evaluate", title, key, arguments, model.made_by))

    def _prompted(self, vlm: VlmSpec, name: str) -> list[Cell]:
        recipe, task = self.recipe, self.recipe.tasks[name]
        if self._for_language_models(name):
            raise PixlmError(f"A VLM transliterates, and {name!r} is no such task. Name those in `score_on`.")
        fonts, font_keys = self.inputs.fonts(task.fonts or self._setting("fonts"))
        # The top-level layout and font size are meant for trained models, so a VLM takes only its own.
        rendering = self.condition.model_dump(include={"layout", "font_size"}, exclude_none=True)
        settings = vlm.model_dump() | rendering
        given = {setting: value for setting, value in settings.items() if setting not in SCHEDULING}
        if vlm.shots_from:
            settings["shots_from"] = self.inputs.data / vlm.shots_from
            given["shots_from"] = self.inputs.digests_of([vlm.shots_from])
        arguments = {
            **settings,
            **task.model_dump(include=_COLUMNS),
            "task": self.inputs.task_path(name),
            "fonts": fonts,
            "split_seed": recipe.data_seed,
            "endpoint": vlm.endpoint or recipe.endpoint,
        }
        resolved = self.resolve("vlm", arguments)
        sampling = {setting: resolved[setting] for setting in ("prompt", "temperature", "max_tokens")}
        digest = self.inputs.task_key(name, VLM_TASK, vlm.shots > 0 and not vlm.shots_from)
        key = [Settings(given, given | sampling), font_keys, digest, recipe.data_seed]
        cells = []
        # The seed only samples the few-shot examples, so a zero-shot VLM runs once.
        for seed in self.seeds if vlm.shots else self.seeds[:1]:
            title = f"{self.name}, {name}, seed {seed}"
            job = self._job("vlm", title, [key, seed if vlm.shots else None], arguments | {"seed": seed})
            cells.append(Cell(self.name, name, seed, job))
        return cells

    def _job(
        self,
        command: Command,
        title: str,
        key: Any,
        arguments: dict[str, Any],
        needs: Job | None = None,
        training: Settings | None = None,
    ) -> Job:
        # If the job before this one runs again, what 0.2.0 made of its old model is out of date too.
        old = folder_from_0_2(self.out / command, key, training) if not needs or needs.from_0_2 else None
        folder = old or job_folder(self.out / command, key)
        downloads = {} if needs else self.start.downloads
        job = Job(command, title, folder, arguments, needs, downloads, from_0_2=bool(old))
        return self.jobs.setdefault(folder, job)
