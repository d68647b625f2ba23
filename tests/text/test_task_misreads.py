"""Files that could be read as another task, or with other spans, than the one that was meant."""

import unicodedata

import pytest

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
