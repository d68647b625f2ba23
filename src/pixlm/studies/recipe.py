"""A study as the user writes it, checked whole before any work starts."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from pixlm.errors import PixlmError, explain
from pixlm.files import PathLike
from pixlm.train.settings import Training


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Task(Section):
    path: str
    text_column: str | None = None
    label_column: str | None = None
    ignore_labels: list[str] = []
    finetuning: Training = Training()


class Model(Section):
    """What a condition starts from and how it trains. The recipe's top level gives the defaults."""

    start: str | None = None
    fonts: list[str] | None = None
    layout: str | None = None
    fit: bool = True
    font_size: float | None = None
    baseline: float | None = None
    pretraining: Training = Training()
    finetuning: Training = Training()


class Condition(Model):
    # For each corpus, a budget in blocks. With none, the starting model is fine-tuned as it is.
    corpora: dict[str, PositiveInt | Literal["all"]] = {}
    # The condition that paired tests compare this one with; the first one, unless named.
    versus: str | None = None


class Figure(Section):
    title: str
    conditions: Annotated[list[str], Field(min_length=1)]
    # With a value for each condition the figure has lines, and otherwise bars.
    x: list[float] | None = None
    x_label: str = ""
    # A condition to draw as a dashed line.
    reference: str | None = None


class Recipe(Model):
    title: str = "Study"
    seeds: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)] = [1, 2, 3]
    # Of each pre-training and of the splits that are drawn, which all fine-tunings share.
    data_seed: Annotated[int, Field(ge=0)] = 0
    keep_models: bool = False
    corpora: dict[str, str | list[str]] = {}
    tasks: Annotated[dict[str, Task], Field(min_length=1)]
    conditions: Annotated[dict[str, Condition], Field(min_length=1)]
    figures: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], Figure] = {}
    # Passed to submitit's `update_parameters`.
    cluster: dict[str, Any] = {}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds: one is given twice")
        for name, condition in self.conditions.items():
            _require(f"conditions.{name}.corpora", list(condition.corpora), self.corpora)
            _require(
                f"conditions.{name}.versus", [condition.versus] if condition.versus else [], self.conditions
            )
        for name, figure in self.figures.items():
            _require(f"figures.{name}.conditions", figure.conditions, self.conditions)
            _require(
                f"figures.{name}.reference", [figure.reference] if figure.reference else [], self.conditions
            )
            if figure.x is not None and len(figure.x) != len(figure.conditions):
                raise ValueError(f"figures.{name}.x: it needs one value for each condition")
        return self

    def setting(self, condition: Condition, name: str) -> Any:
        """The condition's value if it gives one, and else the recipe's."""
        return getattr(condition if name in condition.model_fields_set else self, name)


def _require(place: str, names: list[str], defined: dict[str, Any]) -> None:
    for name in names:
        if name not in defined:
            near = difflib.get_close_matches(name, defined, n=1)
            hint = f"did you mean {near[0]!r}" if near else f"the recipe has {', '.join(defined) or 'none'}"
            raise ValueError(f"{place}: {name!r} is not defined ({hint})")


def read_recipe(path: PathLike) -> Recipe:
    try:
        return Recipe(**tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise PixlmError(f"There is no recipe at {path}.") from None
    except UnicodeDecodeError:
        raise PixlmError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise PixlmError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise PixlmError(f"{path}: {explain(error)}") from None
