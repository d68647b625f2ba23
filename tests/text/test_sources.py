import csv
import gzip
import io
import json
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from pixlm.errors import PixlmError
from pixlm.text.decoding import MAX_LINE_CHARACTERS, text_lines
from pixlm.text.paths import stem
from pixlm.text.sources import list_files, read_lines

TEXTS = ["བོད་ཡིག", 'He said "no", twice; then left', "河水很清"]


def texts(source, **options):
    return [line.text for line in read_lines(source, **options)]


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


ROWS = [("id", "Text"), *enumerate(TEXTS)]
JSONL = "".join(json.dumps({"id": 1, "text": text}) + "\n" for text in TEXTS)
FORMS = {
    "a.txt": "\n".join(TEXTS),
    "windows.TXT": "\ufeff" + "\r\n\r\n".join(TEXTS) + "\r\n",
    "mac.txt": "\r".join(TEXTS) + "\r",
    "train.bo": "\n".join(TEXTS),
    "a.jsonl": JSONL,
    "wiki_00": JSONL,
    "array.json": json.dumps([{"content": text} for text in TEXTS], indent=1),
    "a.csv": table(ROWS),
    "semicolons.csv": table(ROWS, delimiter=";"),
    "declared.csv": "sep=|\n" + table(ROWS, delimiter="|"),
    "titled.csv": "Sentences,\n,\n" + table(ROWS),
    "one_column.csv": table([("text",), *zip(TEXTS)]),
    "quoted.tsv": table(ROWS, delimiter="\t"),
    "excel.txt": table(ROWS, delimiter="\t"),
    "bare.tsv": "".join(f"{number}\t{text}\n" for number, text in enumerate(TEXTS)),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("compression", ["", ".gz", ".xz", ".zst"])
def test_every_form_gives_the_same_text(tmp_path, name, compression):
    path = tmp_path / (name + compression)
    with xopen(path, "wb", threads=0) as file:
        file.write(FORMS[name].encode())
    assert texts(path) == TEXTS


def test_parquet(tmp_path):
    path = tmp_path / "a.parquet"
    pairs = [{"bo": text} for text in "abcd"]
    pyarrow.parquet.write_table(pyarrow.table({"text": [*TEXTS, None], "translation": pairs}), path)
    assert texts(path, keep_blank=True) == [*TEXTS, ""]
    assert texts(path, column="translation.bo") == list("abcd")


def test_standard_input_may_be_compressed(monkeypatch):
    piped = io.BufferedReader(io.BytesIO(gzip.compress(JSONL.encode())))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert texts("-") == TEXTS


def test_python_objects(tmp_path):
    class Dataset:
        def __iter__(self):
            return ({"id": 0, "text": text} for text in TEXTS)

    assert texts(Dataset()) == texts(iter(TEXTS)) == texts(pyarrow.table({"text": TEXTS})) == TEXTS
    assert texts(["a.txt", saved(tmp_path, "a.txt", "inside")]) == ["a.txt", "inside"]
    with pytest.raises(PixlmError, match=r"source\['train'\]"):
        texts({"train": Dataset()})
    with pytest.raises(PixlmError, match="item 2: 7 is not text"):
        texts(["a", 7])


def test_folders_and_globs(tmp_path, caplog):
    for name in ("b.txt", "a.txt", "deep/c.txt", "README.txt", "logo.png", ".hidden.txt"):
        saved(tmp_path, name, name)
    with caplog.at_level("INFO"):
        assert texts(tmp_path) == ["a.txt", "b.txt", "deep/c.txt"]
    assert "README.txt, logo.png" in caplog.text
    assert texts(f"{tmp_path}/**/[ac].txt") == ["a.txt", "deep/c.txt"]
    assert list_files([tmp_path / "deep", "a text"]) == [tmp_path / "deep/c.txt"]
    assert stem(Path("x/bod_Tibt.txt.xz")) == "bod_Tibt"


def test_rows_stay_aligned(tmp_path):
    lines = ["a\u2028b", "", "c\x0cd\x85ef", " ", "g"]
    found = list(read_lines(saved(tmp_path, "a.txt", "\n".join(lines) + "\n"), keep_blank=True))
    assert [(line.number, line.text) for line in found] == list(enumerate(lines, 1))
    path = saved(tmp_path, "a.csv", 'text,id\n"two\nlines",1\n,\nlast,3\n')
    assert texts(path, keep_blank=True) == ["two\nlines", "", "last"]
    assert [(line.number, line.text) for line in read_lines(path)] == [(2, "two"), (2, "lines"), (5, "last")]


@given(
    st.lists(st.text("aཀ𠮷 \t\u2028"), min_size=1),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]),
    st.sampled_from([bytes, gzip.compress]),
)
def test_line_ends_and_byte_order_marks_change_nothing(tmp_path_factory, lines, ending, encoding, pack):
    content = pack(("\ufeff" + ending.join(lines) + ending).encode(encoding))
    assert list(text_lines(saved(tmp_path_factory.getbasetemp(), "edges.txt", content))) == lines


@given(st.lists(st.text('ab ",;\n', min_size=1).filter(str.strip), min_size=1), st.sampled_from(",;\t"))
def test_reads_what_the_csv_module_writes(tmp_path_factory, cells, separator):
    content = table([("id", "text"), *enumerate(cells)], delimiter=separator)
    found = texts(saved(tmp_path_factory.getbasetemp(), "written.csv", content), keep_blank=True)
    assert [text.strip() for text in found] == [cell.strip() for cell in cells]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "one\ntwo\nsaté\n".encode("cp1252"), r"a.txt, line 3: .* not UTF-8. Save it"),
        ("a.txt", "བོད".encode("utf-16")[:-1], "line 1: .* not UTF-16"),
        ("a.txt", "བོད".encode("utf-32"), "NUL byte"),
        ("a.txt", b"one line\n" * 5000 + b"\xe9\n", "line 5001: byte 0xE9"),
        ("a.txt", "བོད\nཡིག".encode("utf-16-le"), "UTF-16"),
        ("a.txt", "བོད ཡིག".encode("utf-16-be"), "UTF-16"),
        ("a.txt", "བོད".encode()[:-1], "not UTF-8"),
        ("a.txt.gz", gzip.compress(b"text\n" * 999, mtime=0)[:-12], "damaged"),
        ("a.txt.xz", b"\xfd7zXZ\x00 and then nothing", "damaged"),
        ("a.txt.zst", b"\x28\xb5\x2f\xfd\x00\x58", "damaged"),
        ("a.parquet", b"PAR1", "not Parquet"),
        ("a.xlsx", b"PK", "export it"),
        ("a.txt", "", "no text in .*a.txt"),
        ("a.txt", " \n\n", "no text"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": \n', "line 3: not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n{"body": "b"}\n', "line 2: has no 'text'"),
        ("a.jsonl", '{"bo": "a", "en": "b"}\n', "'bo', 'en'. Use --column"),
        ("a.csv", "title,content\na,b\n", "'title' .* or 'content' .* --column"),
        ("a.csv", "label\npos\nneg\n", "--column"),
        ("a.csv", "id,text\n1,a\n2,b, c\n", "line 3: 3 columns"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2: a quoted cell"),
        ("a.tsv", "id\ttext\n1\ta\nb\n", "line 3: 1 of 2 columns"),
    ],
)
def test_refusals(tmp_path, name, content, message):
    with pytest.raises(PixlmError, match=message):
        texts(saved(tmp_path, name, content))


def test_a_missing_path_fails_before_any_is_read(tmp_path):
    with pytest.raises(PixlmError, match=r"no file or folder .*b\.txt"):
        next(read_lines([saved(tmp_path, "a.txt", "a"), tmp_path / "b.txt"]))


def test_long_lines(tmp_path):
    assert len(texts(saved(tmp_path, "a.csv", "text\n" + "ཀ" * 2_000_000))[0]) == 2_000_000
    with pytest.raises(PixlmError, match="line 2: longer than the limit"):
        texts(saved(tmp_path, "a.txt", "a\n" + "a" * (MAX_LINE_CHARACTERS + 1)))


NEWS = [(f"Title {n}", f"The whole story of item {n}, told at length") for n in "abcdefgh"]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet", "objects"])
@pytest.mark.parametrize("other", ["description", "dzongkha"])
def test_a_title_beside_a_longer_text_is_a_question(tmp_path, name, other):
    records = [{"title": title, other: text} for title, text in NEWS]
    saved(tmp_path, "a.csv", table([("title", other), *NEWS]))
    saved(tmp_path, "a.jsonl", "\n".join(map(json.dumps, records)))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "a.parquet")
    source = records if name == "objects" else tmp_path / name
    with pytest.raises(PixlmError, match=f"'title' .* or '{other}' .* --column"):
        texts(source)
    assert texts(source, column=other) == [text for _, text in NEWS]


def test_the_chosen_column_is_said_once(tmp_path, caplog):
    rows = [
        (title, f"https://example.org/a/long/address/{title[-1]}", "a long category") for title, _ in NEWS
    ]
    for name in ("a.csv", "b.csv"):
        saved(tmp_path, name, table([("title", "link", "section"), *rows]))
    with caplog.at_level("INFO"):
        assert texts(tmp_path) == [title for title, _ in NEWS] * 2
    assert caplog.text.count("Reading the column 'title'") == 1


def test_a_header_in_unknown_words_is_not_a_text(tmp_path):
    path = saved(tmp_path, "a.csv", table([("nomor", "kalimat"), *enumerate(TEXTS)]))
    assert texts(path, keep_blank=True) == TEXTS
