import gzip
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

from pixlm.errors import PixlmError
from pixlm.text.formats import reading
from pixlm.text.hanzi import read_structures
from pixlm.text.labelled import read_task
from pixlm.text.pairs import read_pairs
from pixlm.text.questions import read_confusables, read_questions
from pixlm.text.sources import read_lines


def bomb(path, header=b""):
    """400 million short rows. A gzip file may be many members, so one is made and repeated."""
    path.write_bytes(gzip.compress(header) + gzip.compress(b"ab\tc\n" * 1_000_000) * 400)
    return path


def test_400_million_rows_are_refused(tmp_path):
    with pytest.raises(PixlmError, match=r"too large to hold in memory.*10,000,000 lines"):
        read_task(bomb(tmp_path / "a.tsv.gz"))


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.tsv.gz", read_task),
        ("a.tsv.gz", read_pairs),
        ("a.tsv.gz", read_questions),
        ("a.tsv.gz", read_confusables),
        ("a.tsv.gz", lambda path: read_structures([path])),
        ("a.bio.gz", lambda path: next(read_lines(path))),
    ],
)
def test_no_reader_holds_the_rows_that_it_refuses(tmp_path, monkeypatch, name, read):
    monkeypatch.setattr(reading, "MAX_HELD_LINES", 50_000)
    path = bomb(
        tmp_path / name, b"latin\tscript\n" + b"".join(b"a%dx y\tb%dx y\n" % (n, n) for n in range(300))
    )
    tracemalloc.start()
    try:
        with pytest.raises(PixlmError, match="too large to hold"):
            read(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50_000 * 50  # a string in a list takes more


def test_the_limits_count_all_files_uncompressed(tmp_path, monkeypatch):
    (tmp_path / "train.tsv.gz").write_bytes(gzip.compress(b"a" * 6000 + b"\tb\n"))
    (tmp_path / "test.tsv.gz").write_bytes(gzip.compress(b"c" * 6000 + b"\tb\n"))
    monkeypatch.setattr(reading, "MAX_HELD_BYTES", 10_000)
    with pytest.raises(PixlmError, match="too large to hold"):
        read_task(tmp_path)


def test_parquet_is_refused_by_its_row_count(tmp_path, monkeypatch):
    pyarrow.parquet.write_table(
        pyarrow.table({"text": ["a"] * 101, "label": [0] * 101}), tmp_path / "a.parquet"
    )
    monkeypatch.setattr(reading, "MAX_HELD_LINES", 100)
    with pytest.raises(PixlmError, match="too large to hold"):
        read_task(tmp_path / "a.parquet")
