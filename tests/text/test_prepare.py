import json

import pytest

import pixlm
from pixlm.corpus.store import open_corpus
from pixlm.text.samples import sample_texts
from pixlm.text.sources import read_lines

LINES = list(dict.fromkeys(" ".join(text.split()) for text in sample_texts("dz_Tibt")))


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in" / "a.txt"
    path.parent.mkdir()
    path.write_bytes(("\ufeff" + "\r\n".join([*LINES, "", "河水很清", LINES[0]])).encode())
    return path


def test_the_folder_holds_the_text_its_blocks_and_the_counts(cli, source, tmp_path):
    out = tmp_path / "out"
    results = cli("prepare", source, "--out", out, "--json").json
    assert [line.text for line in read_lines(out)] == LINES
    assert results == json.loads((out / "results.json").read_text("utf-8"))
    assert results["lines"]["dropped"] == {
        "blank": 1,
        "script": 1,
        "emptied": 0,
        "language": 0,
        "duplicates": 1,
    }
    assert results["corpus"]["blocks"] == len(open_corpus(out)) > 0
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in out.iterdir())


def test_the_summary_names_each_reason(cli, source, tmp_path):
    printed = cli("prepare", source, "--out", tmp_path / "out", "--skip", "duplicates,urls").out
    assert "1 dropped: script" in printed
    assert "duplicates" not in printed


def test_each_corpus_keeps_its_own_script(source, tmp_path):
    other = tmp_path / "zh.jsonl"
    other.write_text(json.dumps({"text": "山很高"}))
    results = pixlm.prepare([source, other], tmp_path / "out")
    assert [each["scripts"] for each in results["sources"]] == [["Tibt"], ["Hani"]]
    assert results["lines"]["kept"] == len(LINES) + 1


def test_an_iterator_is_read_once(tmp_path):
    assert pixlm.prepare(iter(LINES), tmp_path / "out")["lines"]["kept"] == len(LINES)


def test_overwrite_replaces_only_an_earlier_corpus(cli, source, tmp_path):
    out = tmp_path / "out"
    assert cli("prepare", source, "--out", out).code == 0
    assert "--overwrite" in cli("prepare", source, "--out", out).err
    assert cli("prepare", source, "--out", out, "--overwrite").code == 0
    assert "would delete the input" in cli("prepare", out, "--out", out, "--overwrite").err
    (out / "notes.md").write_text("mine")
    assert cli("prepare", source, "--out", out, "--overwrite").code == 0
    assert "a.txt" in cli("prepare", source, "--out", source.parent, "--overwrite").err
    assert "is a file" in cli("prepare", source, "--out", source, "--overwrite").err
    assert (out / "notes.md").exists()
    assert source.exists()


def test_a_failure_leaves_the_earlier_corpus(cli, source, tmp_path):
    out = tmp_path / "out"
    cli("prepare", source, "--out", out)
    outcome = cli("prepare", source, "--out", out, "--overwrite", "--script", "Cyrl")
    assert outcome.code == 1
    assert "No line is left" in outcome.err
    assert [line.text for line in read_lines(out)] == LINES
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_a_font_encoded_corpus_with_its_font(shared, tmp_path):
    folder = shared / "data/translit/lampung"
    words = [line.text for line in read_lines(folder / "dictionary.tsv", "lampung")]
    results = pixlm.prepare(words, tmp_path / "out", fonts=[folder / "aksara-Lampung-Unila-v2.ttf"])
    assert results["lines"]["dropped"]["script"] == results["lines"]["dropped"]["language"] == 0
    assert results["characters"]["removed"]["latin"] == 0
