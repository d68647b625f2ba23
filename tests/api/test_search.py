"""`search`, and `--documents` on `predict`, `embed` and `search`."""

import json
import random
import weakref

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import pixlm
from pixlm.tasks.inference import survey
from pixlm.tasks.long_texts import fitting_pieces
from pixlm.text import sources


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(sources, "_CHUNK_TEXTS", 7)


@pytest.mark.parametrize("top", [1, 5, 100])
def test_streaming_finds_what_comparing_everything_does(units, rows, small_chunks, top):
    texts, queries = list(dict.fromkeys(rows["train"][0])), ["old river", "smoke under a flame"]
    cosines = cosine_similarity(units.embed(queries), units.embed(texts))
    for query, row, result in zip(queries, cosines, pixlm.search(units, texts, queries, top), strict=True):
        assert result["query"] == query
        assert [hit["score"] for hit in result["hits"]] == pytest.approx(sorted(row)[::-1][:top], abs=1e-5)
        for hit in result["hits"]:
            assert (hit["file"], hit["text"]) == (None, texts[hit["line"] - 1])
            assert hit["score"] == pytest.approx(row[hit["line"] - 1], abs=1e-5)


def test_a_corpus_is_never_held_in_memory(units, small_chunks, monkeypatch):
    class Text(str):
        def rstrip(self, characters=None):
            return self

    monkeypatch.setattr(sources, "SAMPLE_ROWS", 5)
    alive, counts = weakref.WeakSet(), []

    def corpus():
        for number in range(200):
            alive.add(text := Text(f"river {number}"))
            counts.append(len(alive))
            yield text

    (result,) = pixlm.search(units, corpus(), "river 150", top=2)
    assert result["hits"][0]["line"] == 151
    assert 7 <= max(counts) < 30


def test_hits_have_the_file_and_line_that_an_editor_shows(cli, toy, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbfquiet lake\r\n\r\n  \r\nold flame\r\n")
    (tmp_path / "b.csv").write_text('id,text\n1,"ember\nand smoke"\n2,\n3,river wave\n')
    queries = ["old flame", "ember and smoke", "river wave"]
    printed = cli("search", toy.units, tmp_path, *queries, "--top", 9, "--json").out
    results = [json.loads(line) for line in printed.splitlines()]
    assert [len(result["hits"]) for result in results] == [4] * 3
    best = [result["hits"][0] for result in results]
    assert [(hit["file"], hit["line"], hit["text"]) for hit in best] == [
        (str(tmp_path / "a.txt"), 4, "old flame"),
        (str(tmp_path / "b.csv"), 2, "ember\nand smoke"),
        (str(tmp_path / "b.csv"), 5, "river wave"),
    ]
    assert [hit["score"] for hit in best] == pytest.approx([1] * 3, abs=1e-5)
    assert f"1.000\t{tmp_path / 'a.txt'}:4\told flame" in cli("search", toy.units, tmp_path, "old flame").out


def test_mistakes_in_a_search_are_named(cli, toy, units, tmp_path):
    assert "in quotes" in cli("search", toy.units, toy.corpus, toy.corpus, "river").err
    for arguments, message in {
        (("river",), " "): "query is empty",
        (("", " "), "river"): "only blank lines",
        (("river",), "river", 0): "--top",
        (tmp_path / "absent.txt", "river"): "no file or folder",
    }.items():
        with pytest.raises(pixlm.PixlmError, match=message):
            pixlm.search(units, *arguments)


def test_a_search_warns_once_for_all_its_chunks(units, small_chunks, caplog):
    pixlm.search(units, ["river", "ཀ"] * 10, "river")
    assert [record.getMessage()[:21] for record in caplog.records] == ["10 of 20 texts hold c"]


@pytest.mark.parametrize("alphabet", ["abc de", "ab,", "W", "e\u0301"])
def test_pieces_fit_and_hold_every_character(short, alphabet):
    text = "".join(random.Random(0).choices(alphabet, k=1500))
    pieces = fitting_pieces(short.network, text)
    assert sorted("".join(pieces)) == sorted(text)
    lengths, truncated, _ = survey(short.network, pieces)
    assert not truncated.any() and lengths.mean() > short.network.max_length / 3


@pytest.fixture
def letters(tmp_path):
    """Two files that differ only past what the model reads at once, a short one and an empty one."""
    opening = "the quiet old river\n" * 20
    texts = {
        "a": opening + "lake rain\n" * 20,
        "b": opening + "FLAME 123\n" * 20,
        "c": "old\n\nlake\n",
        "d": "",
    }
    (tmp_path / "letters").mkdir()
    for name, text in texts.items():
        (tmp_path / "letters" / f"{name}.txt").write_text(text)
    return [tmp_path / "letters" / f"{name}.txt" for name in texts]


def test_a_document_is_read_to_its_end(short, letters, caplog):
    folder, texts = letters[0].parent, [file.read_text() for file in letters]
    vectors, found = short.embed(folder, documents=True), short.predict(folder, documents=True)
    assert [each["file"] for each in found] == list(map(str, letters))
    assert "were cut" not in caplog.text and "no text in" in caplog.text
    assert not any("truncated" in each for each in found) and found[0]["scores"] != found[1]["scores"]
    assert not np.allclose(vectors[0], vectors[1], atol=1e-3)
    assert np.allclose(*short.embed(texts[:2]), atol=1e-5)

    pieces = fitting_pieces(short.network, " ".join(texts[0].split()))
    mean = np.average(short.embed(pieces), axis=0, weights=list(map(len, pieces)))
    assert vectors[0] == pytest.approx(mean, abs=1e-5)
    assert vectors[2] == pytest.approx(short.embed("old lake")[0], abs=1e-5)
    assert found[2]["scores"] == pytest.approx(short.predict("old lake")[0]["scores"], abs=1e-5)
    assert short.embed(texts, documents=True) == pytest.approx(vectors, abs=1e-5)


def test_the_commands_name_each_documents_file(cli, short, letters, tmp_path):
    short.save(model := tmp_path / "model")
    folder, names = letters[0].parent, list(map(str, letters))
    printed = cli("predict", model, "--documents", "--file", folder, "--json").out
    assert [json.loads(line)["file"] for line in printed.splitlines()] == names
    printed = cli("predict", model, "--documents", letters[1], letters[0]).out
    assert [line.split("\t")[0] for line in printed.splitlines()] == [names[1], names[0]]
    written = cli("embed", model, "--documents", "--file", folder, "--out", tmp_path / "v.npy", "--json").json
    assert written["files"] == names
    assert np.load(tmp_path / "v.npy") == pytest.approx(short.embed(letters, documents=True), abs=1e-5)
    hits = cli("search", model, folder, letters[1].read_text(), "--documents", "--json").json["hits"]
    assert (len(hits), hits[0]["file"], hits[0]["line"]) == (3, names[1], 1)


def test_a_taggers_offsets_lead_into_the_document(cli, toy, letters, tmp_path):
    pixlm.finetune(toy.units, toy.tags, tmp_path / "run", steps=0)
    text = letters[0].read_text()
    found = cli("predict", tmp_path / "run", "--documents", letters[0], "--json").json
    assert [text[start:end] for start, end in found["offsets"]] == found["words"] == text.split()
    printed = cli("predict", tmp_path / "run", "--documents", letters[2], "--format", "conllu").out
    assert printed.startswith(f"# newdoc id = {letters[2]}\n# sent_id = 1\n")


def test_a_document_past_the_limit_is_refused(units, letters, monkeypatch):
    monkeypatch.setattr(sources, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(pixlm.PixlmError, match=r"a\.txt has over 100 characters"):
        units.embed(letters[0], documents=True)
