"""A task in memory trains and scores as its file does, and the workflows say what they read."""

import json

import pytest
from seqeval.metrics import f1_score

import pixlm
from pixlm.errors import PixlmError
from pixlm.tasks import TASKS
from pixlm.tasks.choosing import read_labelled
from pixlm.tasks.reading import TaskOptions
from pixlm.tasks.scoring import score

ROWS = [(f"{word} number {n}", label) for n in range(20) for label, word in enumerate(["awful", "lovely"])]
QUICK = {"steps": 1, "fit": False}


@pytest.fixture(scope="module")
def trained(toy, tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    (root / "rows.tsv").write_text("text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS))
    return root, pixlm.finetune(toy.units, root / "rows.tsv", root / "run", label_names="neg,pos", **QUICK)


@pytest.mark.parametrize("form", ["rows", "iterator", "frame", "dataset"])
def test_a_loaded_model_scores_rows_in_memory_as_it_scores_their_file(trained, form):
    root, results = trained
    columns = {"text": [text for text, _ in ROWS], "label": [label for _, label in ROWS]}
    source = {
        "rows": lambda: ROWS,
        "iterator": lambda: zip(*columns.values(), strict=True),
        "frame": lambda: pytest.importorskip("pandas").DataFrame(columns),
        "dataset": lambda: pytest.importorskip("datasets").Dataset.from_dict(columns),
    }[form]()
    scores = pixlm.evaluate(pixlm.load(root / "run"), source)
    assert scores["by_label"] == results["finetuned"]["test"]["by_label"]
    assert list(scores["by_label"]) == ["neg", "pos"]


def test_finetune_and_adapt_take_frames_and_dataset_dicts(trained, toy, tmp_path):
    pandas, datasets = pytest.importorskip("pandas"), pytest.importorskip("datasets")
    frame = pandas.DataFrame(ROWS, columns=["text", "label"])
    for _ in range(2):
        results = pixlm.finetune(
            toy.units, frame, tmp_path / "a", label_names=["neg", "pos"], overwrite=True, **QUICK
        )
    assert results["finetuned"]["test"] == trained[1]["finetuned"]["test"]
    assert results["task"]["name"] == "the given data"
    parts = {"train": frame[:20], "validation": frame[20:30], "test": frame[30:]}
    task = datasets.DatasetDict({name: datasets.Dataset.from_pandas(part) for name, part in parts.items()})
    corpus = [f"some other line {n} of plain text" for n in range(200)]
    results = pixlm.adapt(
        corpus, tmp_path / "b", start=toy.units, task=task, finetuning={"steps": 1}, **QUICK
    )
    assert results["task"]["sizes"] == {"train": 20, "dev": 10, "test": 10}


def test_a_list_of_frames_is_trained_jointly():
    pandas = pytest.importorskip("pandas")
    frames = [pandas.DataFrame(rows, columns=["text", "label"]) for rows in (ROWS[:20], ROWS[20:])]
    data = TaskOptions().read(frames)
    assert len(data.train + data.dev + data.test) == len(ROWS)


def test_the_command_says_what_it_read(trained, toy, cli, tmp_path):
    task = ["--task", trained[0] / "rows.tsv", "--label-names", "bad,good"]
    done = cli("finetune", toy.units, *task, "--out", tmp_path, "--steps", 1, "--no-fit", "--json")
    assert json.loads(done.out)["task"]["labels"] == ["bad", "good"]
    for line in ("Kind: classification", "Columns: ", "Splits: ", "'good' 20", "Example: "):
        assert line in done.err


def test_rows_that_no_task_takes_are_refused(monkeypatch):
    monkeypatch.delitem(TASKS, "classification")
    with pytest.raises(PixlmError, match="reads as a classification task, which pixlm cannot train"):
        read_labelled(ROWS, TaskOptions(), None)


@pytest.mark.parametrize(
    "spelling",
    [
        "B-P I-P E-P S-L",
        "B-P I-P L-P U-L",
        "B-P M-P E-P S-L",
        "B_P I_P I_P B_L",
        "I-P I-P I-P I-L",
        "P P P L",
    ],
)
def test_every_scheme_gives_the_entity_scores_of_bio(spelling):
    gold, predicted = ["012o3oooo", "3oo012ooo"], ["012oooo3o", "3ooo02ooo"]

    def spelled(sentences, tags):
        names = dict(zip("0123o", [*tags.split(), "O"], strict=True))
        return [[names[mark] for mark in sentence] for sentence in sentences]

    expected = f1_score(*(spelled(side, "B-P I-P I-P B-L") for side in (gold, predicted)))
    found = score(spelled(gold, spelling), spelled(predicted, spelling))
    assert found["entity_micro_f1"] == pytest.approx(100 * expected) == 50
