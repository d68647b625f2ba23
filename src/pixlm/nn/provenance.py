"""What a model card says of a model's data and scores. A checkpoint stores it for later cards."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel

from pixlm.hub import dataset_id
from pixlm.text.likely_language import likely_languages


class CorpusSize(BaseModel):
    """A corpus that a model was pre-trained on."""

    name: str
    lines: int | None = None
    characters: int | None = None


class ScoredTask(BaseModel):
    """The task that a model was last trained for."""

    name: str
    # The number of examples in each split.
    sizes: dict[str, int]
    # Test scores by the name of their metric, with their 95% intervals.
    scores: dict[str, float] = {}
    intervals: dict[str, list[float]] = {}
    folds: int = 1
    # The checksum of the weights that the scores are true of. Saving fills it in.
    weights: int | None = None


class Provenance(BaseModel):
    """Where a model came from, with its ancestors' data."""

    languages: list[str] = []
    # Ids on the Hugging Face hub.
    base_model: str | None = None
    datasets: list[str] = []
    corpora: list[CorpusSize] = []
    task: ScoredTask | None = None

    def with_sources(self, sources: Iterable[object]) -> Self:
        """Note those of the corpora and tasks that are data sets on the hub."""
        named = filter(None, map(dataset_id, sources))
        return self.model_copy(update={"datasets": list(dict.fromkeys([*self.datasets, *named]))})

    def with_corpora(self, corpora: Iterable[Mapping[str, Any]], sample: Sequence[str]) -> Self:
        added = [CorpusSize(**corpus) for corpus in corpora]
        changes = {"corpora": self.corpora + added, "languages": self._languages_with(sample), "task": None}
        return self.model_copy(update=changes)

    def with_task(
        self, name: str, sizes: dict[str, int], test: Mapping[str, Any], sample: Sequence[str] = ()
    ) -> Self:
        """`test` is the model's test scores, as in `results.json`, or empty if it has none."""
        numbers = {key: value for key, value in test.items() if isinstance(value, float)}
        folds = len(test.get("folds", ())) or 1
        task = ScoredTask(
            name=name, sizes=sizes, scores=numbers, intervals=test.get("intervals", {}), folds=folds
        )
        return self.model_copy(update={"task": task, "languages": self._languages_with(sample)})

    def for_weights(self, checksum: int) -> Self:
        """Leave out the scores if the weights have changed since, as in a user's own training loop."""
        if self.task is None:
            return self
        task = self.task.model_copy(update={"weights": checksum})
        if self.task.weights not in (None, checksum):
            task.scores, task.intervals = {}, {}
        return self.model_copy(update={"task": task})

    def _languages_with(self, sample: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*self.languages, *likely_languages(sample)]))
