"""Files that could be read as another task, or with other spans, than the one that was meant."""

import csv
import unicodedata
from itertools import permutations

import pytest

import pixlm
from pixlm.errors import PixlmError
from pixlm.text.labelled import read_task

SENTENCES = ["Ở Hà Nội trời đẹp", "Tôi đến từ Hà Nội hôm qua", "Hà Nội", "Người ấy rời Hà Nội rồi"]


def annotated(counted_in, saved_in):
    rows = []
    for sentence in SENTENCES:
        text, place = (unicodedata.normalize(counted_in, each) for each in (sentence, "Hà Nội"))
        span = [text.index(place), text.index(place) + len(place), "LOC"]
        rows.append({"text": unicodedata.normalize(saved_in, sentence), "label": [span]})
    return read_task(rows, need_training=False).test


@pytest.mark.parametrize("counted_in", ["NFC", "NFD"])
def test_decomposed_text_keeps_its_spans_whichever_form_they_were_counted_in(counted_in):
    clean, found = annotated("NFC", "NFC"), annotated(counted_in, "NFD")
    assert [example.target for example in found] == [example.target for example in clean]
    assert found[0].input[1:3] == unicodedata.normalize(counted_in, "Hà Nội").split()


def test_a_nearly_empty_column_is_neither_a_spelling_nor_a_second_text(tmp_path):
    def table(*columns):
        (tmp_path / "t.tsv").write_text("".join("\t".join(row) + "\n" for row in zip(*columns, strict=True)))
        return read_task(tmp_path / "t.tsv")

    texts = [f"ཀ{chr(0xF49 + n % 20)}{chr(0xF40 + n // 20)}" for n in range(40)]
    notes = [f"please check {'this ' * (n // 8)}row" if n % 8 == 3 else "" for n in range(40)]
    with pytest.raises(PixlmError):
        table(texts, notes)
    task = table(["yes", "no"] * 20, texts, notes)
    assert task.kind == "classification" and task.train[0].input in texts


def test_an_empty_list_among_separated_labels_is_a_text_with_none(tmp_path):
    cells = ["a,b", "a", "b", "[]", ""]
    (tmp_path / "t.tsv").write_text(
        "text\tlabels\n" + "".join(f"row {n}\t{cells[n % 5]}\n" for n in range(40))
    )
    task = read_task(tmp_path / "t.tsv", need_training=False)
    assert [example.target for example in task.test[:4]] == [["a", "b"], ["a"], ["b"], []]
    assert task.skipped == {"rows_without_label": 8}
    with pytest.raises(PixlmError, match="no labelled example"):
        read_task([{"text": f"row {n}", "labels": []} for n in range(40)])


@pytest.mark.parametrize("saved", [False, True])
def test_lists_of_latin_tags_are_no_spelling_of_their_words(tmp_path, saved):
    words = {"มะลิ": "NOUN", "ไป": "VERB", "ดี": "ADJ", "และ": "CONJ"}
    rows = [(list(order), [words[word] for word in order]) for order in permutations(words)]
    with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("tokens", "target"), *rows])
    task = read_task(tmp_path / "t.csv" if saved else rows, need_training=False)
    assert (task.kind, task.test) == ("tagging", rows)


@pytest.mark.parametrize(
    ("column", "tags"), [("pos", "NOUN VERB ADJ CONJ"), ("target", "B-PER O B-LOC I-LOC")]
)
def test_latin_tags_between_spaces_are_no_spelling_of_their_words(column, tags):
    tag_of = dict(zip(("มะลิ", "ไป", "ดี", "และ"), tags.split(), strict=True))
    orders = [*permutations(tag_of), *permutations(tag_of, 3)]
    rows = [(list(order), [tag_of[word] for word in order]) for order in orders]
    cells = [{"sentence": " ".join(words), column: " ".join(each)} for words, each in rows]
    task = read_task(cells, need_training=False)
    assert (task.kind, task.test) == ("tagging", rows)


def test_lists_of_latin_labels_are_no_spelling_of_their_text():
    rows = [("ดีจริง", ["food", "pos"]), ("แพงมาก", ["food"])]
    task = read_task(rows, need_training=False)
    assert (task.kind, task.test) == ("multilabel", rows)


def test_words_in_two_scripts_are_pairs_until_the_kind_says_otherwise(toy, tmp_path):
    rows = [("ཁྱི་", "dog"), ("རྟ་", "horse")]
    splits = dict.fromkeys(("train", "dev", "test"), rows)
    with pytest.raises(PixlmError, match=r"reads as a transliteration task.* --kind"):
        pixlm.finetune(toy.units, splits, tmp_path)
    task = read_task(splits, kind="classification")
    assert (task.kind, task.test) == ("classification", rows)
