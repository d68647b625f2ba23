import json

import pytest

from pixlm.errors import PixlmError
from pixlm.text.labelled import read_task
from pixlm.text.pairs import read_pairs

ROWS = [(f"A text with the number {n} in it", ("sport", "law")[n % 2]) for n in range(40)]
TRAIN, DEV, TEST = ROWS[:28], ROWS[28:32], ROWS[32:]


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def three(folder, names):
    for name, rows in zip(names.split(), (TRAIN, DEV, TEST), strict=False):
        write(folder / f"{name}.tsv", [("text", "label"), *rows])
    return folder


def splits(task):
    return task.train, task.dev, task.test, task.carved


@pytest.mark.parametrize(
    "names",
    [
        "trainset devset testset",
        "trainData valData testData",
        "TRAINDATA VALIDDATA TESTDATA",
        "newsTrainingSet newsValidationSet newsTestSet",
        "SemEval_train SemEval_dev SemEval_test",
        "DevNagari-train DevNagari-val DevNagari-test",
        "trn dev tst",
        "train eval test",
        "train dev eval",
        "train/T1 eval/T1 test/T1",
        "train dev test/part",
        "train/train val/a test/b",
    ],
)
def test_file_names_give_the_users_splits(tmp_path, names):
    assert splits(read_task(three(tmp_path, names))) == (TRAIN, DEV, TEST, ())


def test_a_glob_keeps_the_users_splits(tmp_path):
    assert splits(read_task(three(tmp_path, "train dev test") / "*.tsv")) == (TRAIN, DEV, TEST, ())


@pytest.mark.parametrize("need_training", [True, False])
@pytest.mark.parametrize("names", ["训练集 验证集 测试集", "latih uji", "latest contest interval"])
def test_two_or_three_unnamed_files_are_a_question(tmp_path, names, need_training):
    for path in (three(tmp_path, names), tmp_path / "*.tsv"):
        with pytest.raises(PixlmError, match=f"{names.split()[0]}.*Which is for training.*train.tsv"):
            read_task(path, need_training=need_training)


def test_two_or_three_unnamed_folders_are_a_question(tmp_path):
    three(three(tmp_path, "训练集/a 验证集/a 测试集/a"), "训练集/b 验证集/b 测试集/b")
    with pytest.raises(PixlmError, match="Which is for training"):
        read_task(tmp_path)


def test_no_test_set_is_drawn_beside_a_file_that_may_be_one(tmp_path):
    with pytest.raises(PixlmError, match=r"no test file, unless that is final\.tsv"):
        read_task(three(tmp_path, "train dev final"))
    (tmp_path / "final.tsv").rename(tmp_path / "labels.tsv")
    assert read_task(tmp_path).carved == ("test",)


def with_column(values):
    return [(*row, value) for rows, value in zip((TRAIN, DEV, TEST), values, strict=True) for row in rows]


@pytest.mark.parametrize("values", [("train", "dev", "test"), ("Training", "eval", " TEST")])
@pytest.mark.parametrize(
    "header", [("text", "label", "split"), ("text", "kelas", "Set"), ("kalimat", "kelas", "bagian"), None]
)
def test_a_split_column_gives_the_users_splits(tmp_path, header, values):
    path = write(tmp_path / "train.tsv", [header] * bool(header) + with_column(values))
    for task in (read_task(path), read_task(tmp_path, seed=5), read_task(path, need_training=False)):
        assert splits(task) == (TRAIN, DEV, TEST, ())


def test_a_split_column_in_records_and_pairs(tmp_path):
    records = [{"tokens": [text], "tags": ["O"], "split": split} for text, _, split in with_column("abc")]
    path = tmp_path / "a.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(PixlmError, match=r"cannot tell which split '[abc]' is"):
        read_task(path)
    path.write_text(
        path.read_text().replace('"a"', '"train"').replace('"b"', '"train"').replace('"c"', '"test"')
    )
    task = read_task(path)
    assert (task.carved, task.test) == (("dev",), [([text], ["O"]) for text, _ in TEST])

    rows = [("ꦲ" * n, "ha" * n, "train" if n < 9 else "dev" if n < 11 else "test") for n in range(1, 14)]
    assert read_pairs(write(tmp_path / "p.tsv", [("script", "latin", "split"), *rows])) == [
        r[:2] for r in rows[:8]
    ]


def test_a_row_without_a_split_is_named(tmp_path):
    rows = [("text", "label", "split"), *with_column(("train", "dev", "test")), ("More", "law", "")]
    with pytest.raises(PixlmError, match="line 42: cannot tell which split '' is"):
        read_task(write(tmp_path / "a.tsv", rows))


def test_split_files_overrule_a_leftover_column(tmp_path):
    for name, rows in (("train", TRAIN), ("dev", DEV), ("test", TEST)):
        marked = [(*row, ("train", "test")[n % 3 == 0]) for n, row in enumerate(rows)]
        write(tmp_path / f"{name}.tsv", [("text", "kelas", "split"), *marked])
    assert splits(read_task(tmp_path)) == (TRAIN, DEV, TEST, ())


def test_classes_may_be_called_train_and_test(tmp_path):
    rows = [(f"doc-{n}", text, ("train", "test")[n % 2]) for n, (text, _) in enumerate(ROWS)]
    for name, options in (("label", {}), ("vehicle", {"label_column": "vehicle"})):
        task = read_task(write(tmp_path / "a.tsv", [("id", "text", name), *rows]), **options)
        assert (len(task.train), task.carved) == (32, ("dev", "test"))
