import json
import pickle
import random
from unittest.mock import Mock

import huggingface_hub
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import decoders, models, normalizers, processors, trainers

from pixlm import PixlmError
from pixlm.text.aksara import open_script
from pixlm.text.tokenizer import KINDS, Tokenizer, make_tokenizer

JAVANESE = open_script("javanese")
_rng = random.Random(0)
_SYLLABLES = ["ka", "pra", "bu", "wong", "sé", "nyi", "tan", "dhe", "mar", "lu"]
LINES = [
    " ".join("".join(_rng.choices(_SYLLABLES, k=_rng.randint(1, 3))) for _ in range(6)) + "."
    for _ in range(200)
]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """A folder laid out as Llama 2's: one BPE over whole lines, byte fallback, and BOS from a template."""
    folder = tmp_path_factory.mktemp("llama")
    inner = tokenizers.Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    inner.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    inner.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    inner.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    special = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    inner.train_from_iterator(LINES, trainers.BpeTrainer(vocab_size=600, special_tokens=special))
    described = json.loads(inner.to_str())
    described["added_tokens"] = described["added_tokens"][:3]
    described["model"]["merges"] = [" ".join(pair) for pair in described["model"]["merges"]]
    (folder / "tokenizer.json").write_text(json.dumps(described))
    (folder / "tokenizer_config.json").write_text('{"bos_token": {"content": "<s>"}, "eos_token": "</s>"}')
    return folder


@pytest.fixture(scope="module", params=["bytes", "llama"])
def bpe(request, llama):
    whole = make_tokenizer("bpe" if request.param == "bytes" else llama, LINES)
    return whole, whole.trimmed(LINES[:5])


@pytest.mark.parametrize("kind", KINDS)
def test_lossless_on_seen_text_and_the_same_after_saving(tmp_path, kind):
    made = make_tokenizer(kind, LINES, JAVANESE)
    made.save(tmp_path)
    rows = made.encode([*LINES, ""])
    for tokenizer in (made, Tokenizer.load(tmp_path), pickle.loads(pickle.dumps(made))):
        assert (tokenizer.kind, tokenizer.digest) == (kind, made.digest)
        assert tokenizer.encode([*LINES, ""]) == rows
        assert tokenizer.decode([[made.bos, *row, made.eos] for row in rows]) == [*LINES, ""]
    assert made.digest == make_tokenizer(kind, LINES, JAVANESE).digest
    assert made.digest != make_tokenizer(kind, LINES[:1], JAVANESE).digest
    assert max(map(max, rows[:-1])) < made.size


@pytest.mark.parametrize("kind", ["grapheme", "characters"])
def test_the_quick_lookup_matches_the_library(tmp_path, kind):
    made = make_tokenizer(kind, LINES[:3], JAVANESE)
    made.save(tmp_path)
    library = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for line in [*LINES[:20], "zo  河"]:
        given = JAVANESE.graphemes(line) if kind == "grapheme" else line
        assert made.encode([line]) == [library.encode(given, is_pretokenized=kind == "grapheme").ids]
    assert made.trimmed(LINES[:1]) is made


def test_an_unseen_cluster_is_unknown_and_vanishes_when_decoded():
    tokenizer = make_tokenizer("grapheme", ["prabu wong"], JAVANESE)
    ids = tokenizer.vocabulary
    assert set(ids) == {"<unk>", "<s>", "</s>", "pra", "bu", " ", "wong"}
    assert tokenizer.encode(["Prabu ibu"]) == [
        [ids["pra"], ids["bu"], ids[" "], tokenizer.unknown, ids["bu"]]
    ]
    assert tokenizer.decode(tokenizer.encode(["prabu ibu"])) == ["prabu bu"]


def test_a_llama_tokenizer_keeps_its_ids(llama):
    tokenizer = make_tokenizer(llama, [])
    library = tokenizers.Tokenizer.from_file(str(llama / "tokenizer.json"))
    assert (tokenizer.kind, tokenizer.unknown, tokenizer.bos, tokenizer.eos) == ("bpe", 0, 1, 2)
    assert tokenizer.encode(LINES) == [library.encode(line).ids[1:] for line in LINES]


def test_trimming_keeps_the_split_of_its_lines(bpe, tmp_path):
    whole, trimmed = bpe
    trimmed.save(tmp_path)

    def split(tokenizer):
        names = {number: token for token, number in tokenizer.vocabulary.items()}
        return [[names[number] for number in row] for row in tokenizer.encode(LINES[:5])]

    assert split(trimmed) == split(whole) == split(Tokenizer.load(tmp_path))
    assert trimmed.size == len(trimmed.vocabulary) < whole.size - 100


@given(text=st.text().filter(lambda text: "▁" not in text) | st.sampled_from([*LINES, "a </s> <unk>"]))
def test_a_trimmed_bpe_still_spells_any_text(bpe, text):
    _, trimmed = bpe
    assert trimmed.decode(trimmed.encode([text])) == [text]


def test_a_hub_id_fetches_no_weights_and_missing_marks_are_added(monkeypatch, tmp_path):
    tokenizers.Tokenizer(models.BPE({"a": 0}, [])).save(str(tmp_path / "tokenizer.json"))
    asked = {}
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda _, **how: asked.update(how) or tmp_path)
    tokenizer = make_tokenizer("someone/model", [])
    files = huggingface_hub.utils.filter_repo_objects(["model.safetensors", "tokenizer.json"], **asked)
    assert list(files) == ["tokenizer.json"]
    assert (tokenizer.bos, tokenizer.eos, tokenizer.size, tokenizer.unknown) == (1, 2, 3, None)


def test_a_gated_tokenizer_says_how_to_get_in(monkeypatch):
    def refuse(*_, **__):
        raise huggingface_hub.errors.GatedRepoError("gated", response=Mock(headers={}))

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(PixlmError, match="hf auth login"):
        make_tokenizer("someone/model", [])


def test_mistakes_get_a_message(tmp_path):
    for name, message in [("graphemes", "Choose grapheme"), ("grapheme", "script"), (tmp_path, "has no")]:
        with pytest.raises(PixlmError, match=message):
            make_tokenizer(name, LINES)
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(PixlmError, match="not a tokenizer"):
        Tokenizer.load(tmp_path)


def test_statistics_match_a_count_by_hand(cli, tmp_path):
    (tmp_path / "seen.txt").write_text("Kaki bu\n")
    (tmp_path / "new.txt").write_text("kaki bu\nbuka bi\n")
    names = []
    for kind in ("characters", "grapheme"):
        train = "tokenizer", "train", tmp_path / "seen.txt", "--out", tmp_path / kind, "--kind", kind
        assert cli(*train, "--script", "javanese").code == 0
        assert "--overwrite" in cli(*train).err
        names += ["--tokenizer", tmp_path / kind]
    results = cli("tokenizer", "stats", tmp_path / "new.txt", *names, "--json").json
    measures = "length", "inflation", "fertility", "unknown_rate", "exact"
    assert [[row[name] for name in measures] for row in results["tokenizers"]] == [
        [7, 0, 3.5, 0, 1],
        [4, pytest.approx(4 / 7 - 1), 2, 1 / 8, 0.5],
    ]
    assert (results["overlaps"][0]["shared"], results["overlaps"][0]["union"]) == (1, 9)


def test_learned_kinds_are_measured_on_held_out_pairs(cli, tmp_path):
    rows = "".join(f"{line}\t{JAVANESE.to_script(line)}\n" for line in ["zo zo", *LINES[:19]])
    (tmp_path / "pairs.tsv").write_text("latin\tscript\n" + rows, encoding="utf-8")
    command = "tokenizer", "stats", tmp_path / "pairs.tsv", "--tokenizer", "grapheme"
    assert cli(*command, "--json").json["tokenizers"][0]["unknown_rate"] > 0
    assert "Measured on 2 sentences, held out from 18" in cli(*command).out
