"""What `adapt` needs of a family of models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from pixlm.report.run import Exhibit
from pixlm.tasks.objective import Objective
from pixlm.text.labelled import TaskData
from pixlm.text.sources import Source
from pixlm.train.settings import Training
from pixlm.workflows.legibility import Geometry


@dataclass(frozen=True)
class Request:
    sources: dict[str, Source]
    # For each source, the most examples (blocks, pairs or sequences) to train on.
    budgets: list[int | None]
    column: str | None
    settings: Training
    geometry: Geometry
    seed: int
    # Whether the model is a preset, with nothing learned yet.
    fresh: bool
    task: TaskData | None


class Material(ABC):
    """Made from a model and a `Request`, which also gives the model its geometry and vocabulary."""

    # Goes into `results.json`; `corpora` is a list with the `name` and the counts of each corpus.
    results: dict[str, Any]
    # Differs whenever the examples do, so that a run does not resume on other data.
    identity: Any

    @abstractmethod
    def objective(self, model: Any) -> Objective: ...

    def conclude(self, trained: Any, results: dict[str, Any]) -> dict[str, Any]:
        """Further results, which need the trained model."""
        return {}

    @abstractmethod
    def exhibits(self, trained: Any, results: dict[str, Any]) -> list[Exhibit]:
        """The report's sections on the corpora and on what the model has learned."""
