"""The user's own splits and sentences are kept, in whichever form they are given."""

import openpyxl
import pyarrow.parquet
import pytest

from pixlm.errors import PixlmError
from pixlm.text import columns
from pixlm.text.labelled import read_task

SPLITS = ("train", "dev", "test")


def sentences(split, tags):
    return [([f"{split[:2]}{letter}{ending}" for ending in "xyz"], tags) for letter in "abcd"]


@pytest.mark.parametrize("header", [[], ["word", "pos"], ["word", "tag"]])
@pytest.mark.parametrize("tags", [["B-PER", "O", "O"], ["N", "V", "N"]])
def test_a_workbook_of_tagged_words_has_a_split_in_each_sheet(tmp_path, header, tags):
    book = openpyxl.Workbook()
    for split in SPLITS:
        sheet = book.create_sheet(split)
        rows = [row for each in sentences(split, tags) for row in (*zip(*each, strict=True), ())]
        for row in [header, *rows[:-1]] if header else rows[:-1]:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    task = read_task(tmp_path / "t.xlsx")
    assert [task.train, task.dev, task.test] == [sentences(split, tags) for split in SPLITS]


@pytest.mark.parametrize(("ending", "separator"), [("csv", ","), ("tsv", "\t")])
@pytest.mark.parametrize("tags", [["B-PER", "O", "O"], ["N", "V", "N"]])
def test_rows_of_words_follow_their_sentence_and_split_columns(tmp_path, ending, separator, tags):
    rows = [("sentence_id", "word", "pos", "split")]
    for split in SPLITS:
        for number, sentence in enumerate(sentences(split, tags)):
            rows += [(str(number), word, tag, split) for word, tag in zip(*sentence, strict=True)]
    (tmp_path / f"t.{ending}").write_text("".join(separator.join(row) + "\n" for row in rows))
    task = read_task(tmp_path / f"t.{ending}")
    assert [task.train, task.dev, task.test] == [sentences(split, tags) for split in SPLITS]


def test_texts_to_segment_follow_their_split_column():
    task = read_task([{"text": f"for {split}", "split": split} for split in SPLITS], kind="segmentation")
    assert (task.carved, task.test) == ((), [("for test", ["for", "test"])])


def test_a_class_may_be_named_like_its_split(tmp_path):
    for split in SPLITS:
        for vehicle in ("bus", "train"):
            (tmp_path / split / vehicle).mkdir(parents=True)
            (tmp_path / split / vehicle / "1.txt").write_text(f"a {vehicle} for {split}")
    assert read_task(tmp_path).train == [("a bus for train", "bus"), ("a train for train", "train")]


def test_many_files_are_not_each_compared_with_all_the_others(tmp_path, monkeypatch):
    compared, values_by_column = [], columns.values_by_column
    monkeypatch.setattr(
        columns,
        "values_by_column",
        lambda table, rows: compared.append(len(rows)) or values_by_column(table, rows),
    )
    for number in range(100):
        (tmp_path / f"{number}.tsv").write_text(f"yes\tgood {number}\nno\tbad {number}\n")
    assert len(read_task(tmp_path).train) == 160
    assert sum(compared) < 15 * 200


@pytest.mark.parametrize(
    ("name", "text", "kind", "message"),
    [
        ("t.conllu", "0\ta\t_\tN\t_\t_\t0\troot\t_\t_\n", None, "line 1: .*numbered from 1"),
        ("t.conllu", "_\ta\t_\tN\t_\t_\t0\troot\t_\t_\n", None, "line 1: .*numbered from 1"),
        ("t.jsonl", '{"tokens": ["a", null], "tags": ["O", "O"]}', None, "word 2 is missing"),
        ("t.jsonl", '{"text": "a", "label": "b"}\n"stray"', None, "'stray' is not an object"),
        ("t.csv", "image,text\n~nobody.png,abc\n", "ocr", "there is no picture"),
    ],
)
def test_a_row_that_makes_no_example_is_named(tmp_path, name, text, kind, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(PixlmError, match=message):
        read_task(tmp_path / name, kind=kind, need_training=False)


@pytest.mark.parametrize("text", ["word pos tag\nAna B-PER\n", "word tag\nAna NOUN B-PER\n"])
def test_a_header_may_have_more_or_fewer_cells_than_its_words(tmp_path, text):
    (tmp_path / "t.bio").write_text(text)
    assert read_task(tmp_path / "t.bio", need_training=False).test == [(["Ana"], ["B-PER"])]


def test_a_header_in_the_users_own_words_may_lack_its_last_name(tmp_path):
    rows = [(f"teks nomor {letter}", ("baik", "buruk")[n % 2]) for n, letter in enumerate("abcdefgh")]
    lines = [f"{text}\t{label}\t{10 + n}\n" for n, (text, label) in enumerate(rows)]
    (tmp_path / "t.tsv").write_text("".join(["kalimat\tkelas\n", *lines]))
    assert read_task(tmp_path / "t.tsv", need_training=False).test == rows


def test_a_span_may_quote_a_number():
    rows = [{"text": "in 2020", "spans": [{"start": 3, "end": 7, "label": "YEAR", "text": 2020}]}]
    assert read_task(rows, need_training=False).test == [(["in", "2020"], ["O", "B-YEAR"])]


def test_pictures_are_found_beside_a_table_in_the_hubs_cache(tmp_path):
    folder = tmp_path / "datasets--owner--lines" / "snapshots" / ("a" * 40)
    folder.mkdir(parents=True)
    (folder / "1.png").touch()
    (folder / "test.csv").write_text("image,text\n1.png,abc\n")
    task = read_task(folder, kind="ocr", need_training=False)
    assert task.test == [(str((folder / "1.png").resolve()), "abc")]


def test_parquet_in_the_hubs_cache_goes_by_its_hub_name(tmp_path):
    folder = tmp_path / "datasets--owner--news" / "snapshots" / ("a" * 40)
    folder.mkdir(parents=True)
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a"], "label": [""]}), folder / "test.parquet")
    with pytest.raises(PixlmError, match=r"^hf://datasets/owner/news@a+/test\.parquet has no labelled"):
        read_task(folder, need_training=False)
