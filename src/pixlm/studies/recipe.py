"""The schema of a study's TOML recipe, which is validated in full before any job starts."""

import difflib
import re
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from pixlm.errors import PixlmError, explain
from pixlm.files import PathLike
from pixlm.studies.grid import cell_name, expand_grids
from pixlm.text.paths import some
from pixlm.train.settings import TrainingConfig

# The name under which tables show a pre-training's scores on its own held-out text.
PRETRAINING = "pretraining"
Item = TypeVar("Item")


def _distinct(items: list[Any]) -> list[Any]:
    if len(set(items)) < len(items):
        raise ValueError("one is given twice")
    return items


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _score_name(name: str) -> str:
    score, at, samples = name.partition("@")
    if not score or (at and samples != "end" and not (samples.isascii() and samples.isdigit())):
        raise ValueError(f"{name!r} is not a score. Write accuracy, accuracy@8200 or accuracy@end")
    return name


# A list without repeats. A single item needs no brackets.
Several = Annotated[list[Item], BeforeValidator(_as_list), AfterValidator(_distinct)]
Seeds = Annotated[Several[NonNegativeInt], Field(min_length=1)]
ScoreName = Annotated[str, AfterValidator(_score_name)]
FileName = Annotated[str, Field(pattern=r"^[\w-]+$")]


class Section(BaseModel):
    """A TOML table, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class TaskSpec(Section):
    """An entry of `[tasks]`: a dataset and how to read it, or an analysis."""

    path: str | None = None
    # In place of a path: the arguments of `pixlm.analyze`, whose summary gives the scores.
    analyze: dict[str, JsonValue] | None = None
    kind: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    ignore_labels: list[str] = []
    examples: PositiveInt | None = None
    folds: PositiveInt | None = None
    # For a model that is scored on the task without being fine-tuned on it.
    fonts: Several[str] | None = None
    finetuning: TrainingConfig = TrainingConfig()

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.path is None) == (self.analyze is None):
            raise ValueError("it needs either `path` or `analyze`")
        return self


class ModelSpec(Section):
    """What a condition starts from and how it trains. The recipe's top level gives the defaults."""

    start: str | None = None
    model: dict[str, JsonValue] = {}
    seeds: Seeds = [1, 2, 3]
    fonts: Several[str] | None = None
    layout: str | None = None
    fit: bool = True
    font_size: float | None = None
    baseline: float | None = None
    examples: PositiveInt | None = None
    pretraining: TrainingConfig = TrainingConfig()
    finetuning: TrainingConfig = TrainingConfig()


class VlmSpec(Section):
    """A vision-language model to prompt in place of training. Further keys are arguments of `pixlm.vlm`."""

    model_config = ConfigDict(extra="allow")

    model: str
    shots: NonNegativeInt = 0
    shots_from: str | None = None
    # An address may hold a secret, so it stays out of the study's copy of the recipe.
    endpoint: str | None = Field(default=None, exclude=True)


class GridPosition(Section):
    """Where in a grid a condition lies."""

    name: str
    labels: dict[str, str]

    def without(self, axes: Collection[str]) -> str:
        """The condition's name without its labels on these axes."""
        return cell_name(self.name, (label for axis, label in self.labels.items() if axis not in axes))


class Condition(ModelSpec):
    """An entry of `[conditions]`: one system to compare, and a row of the tables."""

    # For each corpus, a budget in blocks, pairs or sequences. With none, there is no pre-training.
    corpora: dict[str, PositiveInt | Literal["all"]] = {}
    # Fine-tune one model on these tasks jointly. By default, each task gets a model of its own.
    finetune_on: Several[str] | None = None
    score_on: Several[str] | None = None
    vlm: VlmSpec | None = None
    # The condition that paired tests compare this one with; the first one, unless named.
    versus: str | None = None
    grid: GridPosition | None = None

    @model_validator(mode="after")
    def _check_vlm(self) -> Self:
        trained = {
            "start",
            "model",
            "corpora",
            "finetune_on",
            "pretraining",
            "finetuning",
            "fit",
            "baseline",
            "examples",
        }
        if self.vlm and (misplaced := self.model_fields_set & trained):
            raise ValueError(f"a VLM is only prompted, so leave out {some(sorted(misplaced))}")
        return self


class ViewSpec(Section):
    """A table or figure. It shows every condition and task, unless it names some."""

    title: str
    conditions: Annotated[Several[str], Field(min_length=1)] | None = None
    tasks: Annotated[Several[str], Field(min_length=1)] | None = None


class TableSpec(ViewSpec):
    """An entry of `[tables]`."""

    # The score under each column heading. By default, each task's main metric.
    scores: dict[str, ScoreName] = {}
    # What makes the columns: "task" or axes of a grid. Everything else makes the rows.
    across: Several[str] = ["task"]

    @field_validator("scores", mode="before")
    @classmethod
    def _head_by_name(cls, scores: Any) -> Any:
        scores = _as_list(scores)
        return {str(name): name for name in scores} if isinstance(scores, list) else scores


class FigureSpec(ViewSpec):
    """An entry of `[figures]`."""

    score: ScoreName | None = None
    # A value for each condition gives a line, "samples" gives training curves, and nothing gives bars.
    x: list[float] | Literal["samples"] | None = None
    x_label: str = ""
    x_max: PositiveFloat | None = None
    log_x: bool = False
    # A condition to draw as a dashed line.
    reference: str | None = None


class Recipe(ModelSpec):
    """A whole study."""

    title: str = "Study"
    # The seed of generated splits, and of a pre-training that several fine-tunings share.
    data_seed: NonNegativeInt = 0
    keep_models: bool = False
    folds: PositiveInt | None = None
    endpoint: str | None = Field(default=None, exclude=True)
    corpora: dict[str, Annotated[Several[str], Field(min_length=1)]] = {}
    tasks: dict[str, TaskSpec] = {}
    conditions: Annotated[dict[str, Condition], Field(min_length=1)]
    tables: dict[FileName, TableSpec] = {}
    figures: dict[FileName, FigureSpec] = {}
    # Passed to submitit's `update_parameters`.
    cluster: dict[str, Any] = {}

    @field_validator("conditions", mode="before")
    @classmethod
    def _expand(cls, tables: Any) -> Any:
        return expand_grids(tables, Condition.model_fields) if isinstance(tables, dict) else tables

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        for name, condition in self.conditions.items():
            _require(f"conditions.{name}.corpora", condition.corpora, self.corpora)
            _require(f"conditions.{name}.versus", filter(None, [condition.versus]), self.conditions)
            _require(f"conditions.{name}.finetune_on", condition.finetune_on or (), self.tasks)
            _require(f"conditions.{name}.score_on", condition.score_on or (), self.tasks)
        return self

    @model_validator(mode="after")
    def _check_views(self) -> Self:
        for name, table in self.tables.items():
            places = (self.conditions[shown].grid for shown in self._check_view(f"tables.{name}", table))
            axes = dict.fromkeys(axis for place in places if place for axis in place.labels)
            _require(f"tables.{name}.across", table.across, ["task", *axes])
        for name, figure in self.figures.items():
            shown = self._check_view(f"figures.{name}", figure)
            _require(f"figures.{name}.reference", filter(None, [figure.reference]), self.conditions)
            if isinstance(figure.x, list) and len(figure.x) != len(shown):
                raise ValueError(f"figures.{name}.x: it needs one value for each condition")
            if figure.x == "samples" and "@" in (figure.score or ""):
                raise ValueError(f"figures.{name}.score: a curve shows all sample counts, so leave out the @")
            if (figure.x_max and figure.x != "samples") or (figure.log_x and not figure.x):
                raise ValueError(f'figures.{name}: x_max needs x = "samples", and log_x needs an x')
        return self

    def _check_view(self, place: str, view: ViewSpec) -> list[str]:
        _require(f"{place}.tasks", view.tasks or (), [*self.tasks, PRETRAINING])
        return self.select(view.conditions, f"{place}.conditions")

    def select(self, names: Collection[str] | None, place: str = "conditions") -> list[str]:
        """These conditions, or all. The name of a grid stands for its cells. Raises ValueError."""
        members = {name: [name] for name in self.conditions}
        for name, condition in self.conditions.items():
            if condition.grid:
                members.setdefault(condition.grid.name, []).append(name)
        _require(place, names or (), members)
        return list(dict.fromkeys(member for name in names or self.conditions for member in members[name]))

    def setting(self, condition: Condition, name: str) -> Any:
        """The condition's value if it gives one, and else the recipe's."""
        return getattr(condition if name in condition.model_fields_set else self, name)

    def examples_for(self, condition: Condition, task: str) -> int | None:
        """How many of a task's examples a condition trains on, if not all."""
        return condition.examples or getattr(self.tasks.get(task), "examples", None) or self.examples

    def sample_counts(self) -> set[int]:
        """The N of every `score@N` that a table or figure asks for."""
        names = [name for table in self.tables.values() for name in table.scores.values()]
        names += [figure.score or "" for figure in self.figures.values()]
        return {int(count) for name in names if (count := name.partition("@")[2]).isdigit()}


def suggestion(name: str, defined: Collection[str]) -> str:
    near = difflib.get_close_matches(name, defined, n=1)
    return f"did you mean {near[0]!r}" if near else f"there is {some(list(defined), 12) or 'none'}"


def _require(place: str, names: Iterable[str], defined: Collection[str]) -> None:
    for name in names:
        if name not in defined:
            raise ValueError(f"{place}: {name!r} is not defined ({suggestion(name, defined)})")


def _faulty_line(text: str, error: str) -> str:
    """Quote the line of a TOML error. Its repr reveals characters such as a no-break space."""
    if not (found := re.search(r"at line (\d+)", error)):
        return ""
    line = text.split("\n")[int(found[1]) - 1]
    if "\\" in line:
        return f" Write the paths of this line with /: {line[:200]}"
    return f" The line is {line[:200]!r}. Text, and names beyond A-Z, 0-9, _ and -, need straight quotes."


def read_recipe(path: PathLike) -> Recipe:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        return Recipe(**tomllib.loads(text))
    except FileNotFoundError:
        raise PixlmError(f"There is no recipe at {path}.") from None
    except UnicodeDecodeError:
        raise PixlmError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise PixlmError(f"{path} is not valid TOML: {error}.{_faulty_line(text, str(error))}") from None
    except ValidationError as error:
        raise PixlmError(f"{path}: {explain(error)}") from None
