import numpy as np
import pandas
import pytest

from pixlm.errors import PixlmError
from pixlm.text.labelled import read_task
from pixlm.text.sources import read_lines

ROWS = [(f"A text about item {n}", ("sport", "law")[n % 2]) for n in range(30)]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))


def whole(source, **options):
    return read_task(source, need_training=False, **options)


@pytest.fixture
def datasets():
    return pytest.importorskip("datasets")


@pytest.mark.parametrize(
    "source",
    [
        ROWS,
        [list(row) for row in ROWS],
        [{"label": label, "text": text} for text, label in ROWS],
        {"text": TEXTS, "label": np.array(LABELS)},
        pandas.DataFrame(ROWS),
        pandas.DataFrame({"id": range(30), "kalimat": TEXTS, "kelas": pandas.Categorical(LABELS)}),
    ],
)
def test_every_form_gives_the_same_examples(source):
    assert whole(source).test == ROWS


def test_rows_in_memory_are_split_as_a_file_is(tmp_path):
    pandas.DataFrame(ROWS, columns=["text", "label"]).to_csv(tmp_path / "a.csv")
    from_file, given = read_task(tmp_path / "a.csv", seed=3), read_task(iter(ROWS), seed=3)
    assert (given.train, given.dev, given.test) == (from_file.train, from_file.dev, from_file.test)
    task = read_task({"train": {"text": TEXTS, "label": LABELS}, "validation": str(tmp_path / "a.csv")})
    assert (task.dev, task.carved) == (ROWS, ("test",))


def test_other_shapes():
    assert whole([("a", "b", 0.5), (("c", "d"), 0.25)]).test == [(("a", "b"), 0.5), (("c", "d"), 0.25)]
    assert whole([("a", ("x", "y")), ("b", set())]).test == [("a", ["x", "y"]), ("b", [])]
    assert whole([(("in", "Lhasa"), ("O", "B-LOC"))]).test == [(["in", "Lhasa"], ["O", "B-LOC"])]
    assert whole([(";a", "nga"), ("k;", "kang")], kind="transliteration").test[0] == (";a", "nga")
    assert whole(["我 爱 你"], kind="segmentation").test == [("我爱你", ["我", "爱", "你"])]


def test_a_frames_missing_values_are_counted():
    frame = pandas.DataFrame({"text": ["a", None, "c", "d"], "label": pandas.array([1, 0, None, 0], "Int64")})
    task = whole(frame)
    assert (task.test, task.skipped) == (
        [("a", "1"), ("d", "0")],
        {"rows_without_text": 1, "rows_without_label": 1},
    )


def test_a_dataset_dict_in_memory_and_on_disk(datasets, tmp_path):
    data = datasets.Dataset.from_dict({"text": TEXTS, "label": LABELS}).class_encode_column("label")
    assert data[0]["label"] == 1
    parts = {"train": range(20), "validation": range(20, 25), "test": range(25, 30)}
    given = datasets.DatasetDict({name: data.select(rows) for name, rows in parts.items()})
    given.save_to_disk(tmp_path / "splits")
    for source in (given, given.with_format("numpy"), tmp_path / "splits"):
        task = read_task(source)
        assert (task.train, task.dev, task.test) == (ROWS[:20], ROWS[20:25], ROWS[25:])
    data.save_to_disk(tmp_path / "one", num_shards=2)
    datasets.load_from_disk(tmp_path / "one").map(lambda row: {"label": 0})  # leaves a cache in the folder
    assert whole(tmp_path / "one").test == whole(data.to_iterable_dataset()).test == ROWS
    assert (
        [line.text for line in read_lines(data)]
        == [line.text for line in read_lines(tmp_path / "one")]
        == TEXTS
    )


def test_a_datasets_tag_names(datasets):
    tags = datasets.Sequence(datasets.ClassLabel(names=["O", "B-LOC"]))
    data = datasets.Dataset.from_dict({"tokens": [["in", "Lhasa"]], "ner_tags": [[0, 1]]})
    assert whole(data.cast_column("ner_tags", tags)).test == [(["in", "Lhasa"], ["O", "B-LOC"])]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (7, "Cannot read a task from int"),
        ([], "no labelled example"),
        ([(1, 2, 3, 4)], r"Give \(text, label\)"),
        ({"train": ROWS, "unsupervised": ROWS}, "Keep only train, dev and test"),
        ({"text": TEXTS, "label": LABELS[1:]}, "columns of one length"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(PixlmError, match=message):
        read_task(source)
