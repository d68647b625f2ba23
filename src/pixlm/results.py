"""The types of what pixlm's calls return and store in `results.json`. At run time each is a plain dict."""

import sys
from collections.abc import Callable, Mapping
from textwrap import fill
from typing import Any, NotRequired, Required, TypedDict, TypeVar, cast

# The two ends of a 95% confidence interval.
Interval = list[float]


class Metrics(TypedDict, total=False):
    """Scores by the name of their metric. A task reports its own, as percentages except for perplexity."""

    micro_f1: float
    macro_f1: float
    accuracy: float
    spearman: float
    pearson: float
    entity_micro_f1: float
    entity_macro_f1: float
    word_f1: float
    las: float
    uas: float
    top5: float
    perplexity: float
    chrf: float
    bleu: float
    wer: float
    cer: float
    cer_with_punctuation: float


class Scores(Metrics, total=False):
    """One system's scores on a test set. `pixlm.evaluate` returns these."""

    # The name of the task's main metric.
    metric: str
    intervals: dict[str, Interval]
    # The size of the test set, and what it counts if that is not examples.
    items: int
    unit: str
    # How many test items the model was trained on (None if it keeps no record), and the scores without them.
    also_in_train: int | None
    not_in_train: "Scores"
    truncated: int
    with_unknowns: int
    signature: str | None
    # After cross-validation, the main score of each fold. The other scores pool all folds.
    folds: list[float]
    # Classification and tagging. Each label has a precision, recall, f1 and support.
    by_label: dict[str, dict[str, float]]
    by_entity: dict[str, dict[str, float]]
    ignored_labels: list[str]
    # Tagging, when the model cuts the text itself: word_f1, and entity_micro_f1 or tagged_word_f1.
    from_raw_text: dict[str, Any]
    # Segmentation: the word F1 of the encoder without the regression over the training words.
    encoder_alone: float
    # Parsing: the sentences that were longer than the model reads.
    parsed_in_pieces: int
    # Transliteration.
    signatures: dict[str, str]
    against_decoded_ids: "Scores"
    unfinished: int
    # Next-character prediction.
    design_effect: float
    skipped_as_seen: int
    # Multiple choice.
    by_subject: dict[str, dict[str, Any]]
    chance: float
    longest_option: float
    split: str | None
    tied: int
    options_with_unknown: int


class PairedTest(TypedDict):
    """The difference between two systems' scores on the same items."""

    difference: float
    interval: Interval
    p_value: float


class TrainingSummary(TypedDict):
    """How one training went. A point of a curve has its `step` and the scores measured there."""

    settings: dict[str, Any]
    hardware: dict[str, Any]
    examples: int
    steps: int
    epochs: float
    samples: int
    seconds: float
    step_seconds: float
    # The dev score that chose the `best` point, whose weights were kept.
    metric: str
    best: dict[str, float] | None
    train_curve: list[dict[str, float]]
    dev_curve: list[dict[str, float]]
    truncated: NotRequired[int]
    with_unknowns: NotRequired[int]
    stages: NotRequired[dict[str, Any]]
    too_long: NotRequired[int]
    with_unknown_tokens: NotRequired[int]


class FinetuningResults(TypedDict):
    """One fine-tuning and its test scores."""

    training: TrainingSummary
    test: Scores
    # The scores of the network and of the linear classifier, for a model that blends the two.
    paths: NotRequired[dict[str, Any]]
    note: NotRequired[str]
    tokenizer: NotRequired[dict[str, Any]]


class Header(TypedDict):
    """What made a results file."""

    format_version: int
    pixlm_version: str
    command: str
    start: str
    seed: int


class RunResults(Header, Metrics, total=False):
    """What `pixlm.adapt` and `pixlm.finetune` return. The final test score is under its metric's name."""

    note: str | None
    fit: dict[str, Any] | None
    signature: str
    # Pre-training.
    corpora: list[dict[str, Any]]
    pretraining: TrainingSummary
    # A run with a task. `adapt` fine-tunes before and after pre-training, and `finetune` once.
    task: dict[str, Any]
    metric: str
    baselines: dict[str, Scores]
    before: FinetuningResults
    after: FinetuningResults
    gain: PairedTest
    finetuned: FinetuningResults
    # A language model, which is scored on the held-out part of its corpora.
    test: Scores
    dev_baselines: dict[str, Scores]
    model: dict[str, Any]
    glyphs: dict[str, Any]
    cost: dict[str, float]


class DemoResults(RunResults):
    """What `pixlm.demo` returns: its run, and what the trained model then gave."""

    evaluation: Scores
    examples: list[dict[str, Any]]
    embedding_width: int


class VlmResults(Header, Metrics):
    """What `pixlm.vlm` returns."""

    metric: str
    test: Scores
    calls: dict[str, Any]
    settings: dict[str, Any]
    solved_examples: list[list[Any]]
    images: dict[str, Any]
    task: dict[str, Any]


class AnalysisResults(Header):
    """What `pixlm.analyze` returns. `summary` has the main figures of the other sections."""

    summary: dict[str, float]
    structures: list[str]
    text: dict[str, Any] | None
    input: str
    resolution: int | None
    letters: int
    geometry: dict[str, Any]
    pca: dict[str, Any]
    confusables: dict[str, Any]
    attribution: dict[str, Any] | None


class PrepareResults(TypedDict):
    """What `pixlm.prepare` returns: counts of what was read, removed and packed."""

    command: str
    version: str
    lines: dict[str, Any]
    characters: dict[str, Any]
    filters: list[str]
    sources: list[dict[str, Any]]
    corpus: dict[str, Any]


class SimilarityResults(TypedDict):
    """What `pixlm.similar` returns. `languages` is the ranking, nearest first."""

    metric: str
    target: dict[str, Any]
    languages: list[dict[str, Any]]
    atlas: bool
    left_out: list[dict[str, str]]
    sampled: list[str]
    warnings: list[str]
    signature: str
    unicode: dict[str, str | None]
    settings: dict[str, int]
    clustering: NotRequired[dict[str, Any]]


class Hit(TypedDict):
    """A text that a search found. One that was given in Python has no `file`, and `line` is its position."""

    text: str
    file: str | None
    line: int
    score: float


class SearchResults(TypedDict):
    """What `pixlm.search` returns for each query. The best hit is first."""

    query: str
    hits: list[Hit]


class Spread(TypedDict):
    """A score's mean and sample standard deviation over seeds."""

    mean: float
    deviation: float | None


class StudyCell(TypedDict, total=False):
    """One condition or baseline on one task. `mean` and what follows it concern the main `metric`."""

    metric: Required[str | None]
    scores: Required[dict[str, Spread]]
    mean: float | None
    deviation: float | None
    interval: Interval | None
    not_in_train: float | None
    paired: dict[str, Any]
    runs: list[dict[str, Any]]
    planned_seeds: int
    baselines: dict[str, "StudyCell"]
    curve: dict[str, Any]


# Conditions or baselines by name, each with its cells by task.
Systems = dict[str, dict[str, StudyCell]]


class StudyResults(TypedDict, total=False):
    """What `pixlm.study` returns. A dry run has only `jobs`."""

    format_version: int
    pixlm_version: str
    title: str
    tasks: list[str]
    seeds: list[int]
    planned: dict[str, list[str]]
    conditions: Systems
    baselines: Systems
    pretrainings: dict[str, dict[str, Any]]
    failures: list[dict[str, str]]
    jobs: list[dict[str, Any]]


Results = TypeVar("Results", bound=Mapping[str, Any])


class _NotebookResults(dict[str, Any]):
    """A dict that IPython displays as a summary. It is pickled and copied as a plain dict."""

    summarise: Callable[[Any], str]
    footer: str

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        keys = fill(f"This is a dict with the keys {', '.join(self)}.", 100)
        try:
            printer.text(f"{self.summarise(self)}\n\n{keys}{self.footer}")
        except KeyError:  # The user has removed a key.
            printer.pretty(dict(self))


def displayable(results: Results, summarise: Callable[[Results], str], out: object = None) -> Results:
    """Make results display as their summary under IPython. Scripts get a plain dict, which YAML needs."""
    if "IPython" not in sys.modules:
        return results
    shown = _NotebookResults(results)
    shown.summarise, shown.footer = summarise, f"\nWrote {out}." if out else ""
    return cast(Results, shown)
