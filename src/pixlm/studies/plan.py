"""A recipe as jobs. A job's folder is named by a hash of its settings and data.

So equal pre-trainings are shared, finished work is found again, and changed work never overwrites it.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pixlm.errors import PixlmError
from pixlm.families import DEFAULT_PRESET, is_preset
from pixlm.render.renderer import Renderer
from pixlm.run_folder import ADAPTED_FOLDER, TASK_FOLDER
from pixlm.studies.inputs import Inputs, hashed
from pixlm.studies.recipe import PRETRAINING, Condition, Recipe, VlmSpec
from pixlm.train.settings import TrainingConfig, layered, stage_settings

Command = Literal["adapt", "finetune", "evaluate", "analyze", "vlm"]
_KEY_LENGTH = 12
# Keys hold only what a recipe says, so this is the last release that changed a default which decides results.
_DEFAULTS_VERSION = "0.1.0"
_COLUMNS = {"text_column", "label_column"}
# How a VLM is called, which does not change its replies.
_CALLING = {"concurrency", "retries", "timeout"}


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
    """A model as the next job takes it."""

    key: Any
    arguments: dict[str, Any]
    made_by: Job | None = None


def plan_study(recipe: Recipe, data: Path, out: Path) -> tuple[list[Job], list[Cell]]:
    """Every distinct job, each after the one that it needs, and the job behind each cell of the table."""
    inputs = Inputs(recipe, data)
    jobs: dict[Path, Job] = {}
    cells = []
    for name in recipe.conditions:
        try:
            cells += _ConditionPlan(name, inputs, out, jobs).cells()
        except PixlmError as error:
            raise PixlmError(f"In the condition {name!r}: {error}") from None
    return list(jobs.values()), cells


def _settings(stage: str, *layers: TrainingConfig) -> tuple[dict[str, Any], dict[str, Any]]:
    """The checked settings that the layers give, and those of them that decide the result."""
    settings = layered(*(layer.model_dump(exclude_unset=True) for layer in layers))
    stage_settings(stage == "pretraining", settings)
    return settings, {
        name: value
        for name, value in TrainingConfig(**settings).result_affecting().items()
        if name in settings
    }


class _ConditionPlan:
    def __init__(self, name: str, inputs: Inputs, out: Path, jobs: dict[Path, Job]) -> None:
        self.name, self.inputs, self.out, self.jobs = name, inputs, out, jobs
        self.recipe = recipe = inputs.recipe
        self.condition: Condition = recipe.conditions[name]
        self.seeds = self._setting("seeds")
        named = self.condition.score_on
        self.scored = (self.condition.finetune_on or list(recipe.tasks)) if named is None else named
        start = (None if self.condition.vlm else self._setting("start")) or DEFAULT_PRESET
        # A checkpoint keeps its own settings, so it passes over those that the recipe gives to presets.
        inherited = recipe.model if is_preset(start) and not self.condition.vlm else {}
        self.start = inputs.start(start, inherited | self.condition.model)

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

    def _for_language_models(self, task: str) -> bool:
        return self.recipe.tasks[task].analyze is not None or self.inputs.asks_questions(task)

    def _finetunings(self) -> list[tuple[list[str], list[str]]]:
        """For each fine-tuning, the tasks that it trains on and those that it is scored on."""
        together = self.condition.finetune_on
        unlabelled = [task for task in [*(together or ()), *self.scored] if self._for_language_models(task)]
        if self.start.reading == "text" or (unlabelled and self.start.family is None):
            if together:
                raise PixlmError("A glyph model is not fine-tuned. Leave out `finetune_on`.")
            return []
        if unlabelled:
            raise PixlmError(
                f"The task {unlabelled[0]!r} needs a glyph model. Name the others in `score_on`."
            )
        if together is None:
            return [([task], [task]) for task in self.scored]
        return [(together, self.scored)] if together else []

    def _pretrained(self, seed: int, title: str) -> _Model:
        """The starting model, after its pre-training if it has one."""
        recipe, condition, start = self.recipe, self.condition, self.start
        fonts, _ = self.inputs.fonts(self._setting("fonts"))
        drawing = {name: self._setting(name) for name in ("layout", "fit", "font_size", "baseline")}
        drawing["layout"] = drawing["layout"] or None
        # Building a renderer also checks these settings.
        given = {name: value for name, value in drawing.items() if name != "fit" and value is not None}
        signature = Renderer(fonts or None, **given).signature
        if not is_preset(start.name) and not condition.corpora:
            # Only pre-training changes a checkpoint's geometry.
            drawing |= {"font_size": None, "baseline": None}
        key: Any = [start.key, drawing, signature if fonts or is_preset(start.name) else None]
        opening = {"fonts": fonts, "model_settings": start.settings, **drawing}
        if not condition.corpora:
            return _Model(key, {"model": start.name, **opening})

        sources, digests = zip(*map(self.inputs.corpus, condition.corpora), strict=True)
        blocks = [None if budget == "all" else budget for budget in condition.corpora.values()]
        settings, deciding = _settings("pretraining", recipe.pretraining, condition.pretraining)
        key = [key, digests, blocks, deciding, recipe.data_seed]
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
        job = self._job("adapt", title, key, arguments | opening | settings)
        return _Model(key, {"model": job.folder / ADAPTED_FOLDER, "fit": drawing["fit"]}, job)

    def _hold_out(self) -> list[str]:
        """The dev and test texts to keep out of pre-training.

        None if the corpora hold none, so that conditions with different tasks still share one pre-training.
        """
        if self.start.reading == "text":
            return []
        together, pairs = self.condition.finetune_on, self.start.reading == "pairs"
        names = [name for name in {*(together or ()), *self.scored} if not self._for_language_models(name)]
        tasks = tuple((name, together is None or name in together) for name in sorted(names))
        leaks = tasks and any(self.inputs.leaks(corpus, tasks, pairs) for corpus in self.condition.corpora)
        return self.inputs.held_out(tasks, pairs) if leaks else []

    def _not_finetuned(self) -> list[Cell]:
        """Pre-training is the experiment then, so it runs for each seed. A given model is scored once."""
        pretrains = bool(self.condition.corpora)
        if not pretrains and self.scored and is_preset(self.start.name):
            raise PixlmError(
                f"The preset {self.start.name} is untrained. Give it `corpora` or `finetune_on`."
            )
        if not pretrains and self.condition.model:
            raise PixlmError("`model` concerns training, and it trains nothing. Leave that out.")
        if pretrains and PRETRAINING in self.recipe.tasks:
            raise PixlmError(
                f"Its held-out scores are the task {PRETRAINING!r}. Rename your task of that name."
            )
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
        readings = [task.model_dump(include={*_COLUMNS, "ignore_labels"}) for task in tasks]
        if any(reading != readings[0] for reading in readings):
            raise PixlmError("Tasks that are trained together need the same columns and `ignore_labels`.")
        layers = recipe.finetuning, *(task.finetuning for task in tasks), self.condition.finetuning
        settings, deciding = _settings("classification", *layers)
        # Whether or not other tasks are scored, so that adding one later does not train again.
        keep = recipe.keep_models or self.condition.finetune_on is not None
        paths = [inputs.task_path(name) for name in names]
        digests = [inputs.task_key(name, self.start.reading, True) for name in names]
        joint = len(names) > 1
        key = [model.key, digests if joint else digests[0], tasks[0].ignore_labels, deciding, keep]
        given = {"task": paths if joint else paths[0], "split_seed": recipe.data_seed, "keep_model": keep}
        arguments = model.arguments | readings[0] | given | settings
        cells = []
        for seed in self.seeds:
            title = f"{self.name}, {' + '.join(names)}, seed {seed}"
            job = self._job("finetune", title, [key, seed], arguments | {"seed": seed}, model.made_by)
            tuned = _Model([key, seed], {"model": job.folder / TASK_FOLDER}, job)
            cells += [
                Cell(self.name, task, seed, job) if [task] == names else self._scored(tuned, task, seed)
                for task in scored
            ]
        return cells

    def _scored(self, model: _Model, name: str, seed: int) -> Cell:
        task, title = self.recipe.tasks[name], f"{self.name}, {name}, seed {seed}"
        if task.analyze is not None:
            arguments, key = self.inputs.analysis(name)
            arguments["model"] = model.arguments["model"]
            return Cell(
                self.name, name, seed, self._job("analyze", title, [model.key, key], arguments, model.made_by)
            )
        fonts, font_keys = self.inputs.fonts(task.fonts)
        arguments = {
            "model": model.arguments["model"],
            "fonts": fonts or model.arguments.get("fonts"),
            "layout": model.arguments.get("layout"),
            # A recipe that gives a task fonts of its own asks how the model fares with them.
            "allow_redrawing": bool(fonts),
            **task.model_dump(include={*_COLUMNS, "ignore_labels"}),
            "task": self.inputs.task_path(name),
            "seed": self.recipe.data_seed,
        }
        digest = self.inputs.task_key(name, self.start.reading, False)
        job = self._job(
            "evaluate", title, [model.key, digest, task.ignore_labels, font_keys], arguments, model.made_by
        )
        return Cell(self.name, name, seed, job)

    def _prompted(self, vlm: VlmSpec, name: str) -> list[Cell]:
        recipe, task = self.recipe, self.recipe.tasks[name]
        if self._for_language_models(name):
            raise PixlmError(f"A VLM transliterates, and {name!r} is no such task. Name those in `score_on`.")
        fonts, font_keys = self.inputs.fonts(task.fonts or self._setting("fonts"))
        # The top level's geometry is that of the trained models, and a VLM's pictures have their own.
        settings = vlm.model_dump() | self.condition.model_dump(
            include={"layout", "font_size"}, exclude_none=True
        )
        deciding = {setting: value for setting, value in settings.items() if setting not in _CALLING}
        if vlm.shots_from:
            settings["shots_from"] = self.inputs.data / vlm.shots_from
            deciding["shots_from"] = self.inputs.digests_of([vlm.shots_from])
        digest = self.inputs.task_key(name, "pairs", vlm.shots > 0 and not vlm.shots_from)
        key = [deciding, font_keys, digest, recipe.data_seed]
        arguments = {
            **settings,
            **task.model_dump(include=_COLUMNS),
            "task": self.inputs.task_path(name),
            "fonts": fonts,
            "split_seed": recipe.data_seed,
            "endpoint": vlm.endpoint or recipe.endpoint,
        }
        cells = []
        # A seed only draws the shots.
        for seed in self.seeds if vlm.shots else self.seeds[:1]:
            title = f"{self.name}, {name}, seed {seed}"
            job = self._job("vlm", title, [key, seed if vlm.shots else None], arguments | {"seed": seed})
            cells.append(Cell(self.name, name, seed, job))
        return cells

    def _job(
        self, command: Command, title: str, key: Any, arguments: dict[str, Any], needs: Job | None = None
    ) -> Job:
        folder = self.out / command / hashed([_DEFAULTS_VERSION, key])[:_KEY_LENGTH]
        downloads = {} if needs else self.start.downloads
        return self.jobs.setdefault(folder, Job(command, title, folder, arguments, needs, downloads))
