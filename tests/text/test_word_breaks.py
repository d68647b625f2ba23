import gzip
import math
import pickle
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pixlm
from pixlm import PixlmError
from pixlm.text.letter_model import LetterModel
from pixlm.text.word_breaks import WORDS_FILE, WordBreaker

TEXT = [
    "Saben wong duwe hak kang padha, lan wong iku ngomong ing omah.",
    "Bocah-bocah mangan sega ing panggenan sosial, banjur rampung.",
    "Aku tuku buku 25 kanggo keadilan.",
] * 20
BREAKER = WordBreaker.learn(TEXT)


@pytest.mark.parametrize(
    ("read", "restored"),
    [
        ("akutukubuku", "aku tuku buku"),
        ("sabenwongduwéak", "saben wong duwe hak"),
        ("hingomahiku", "ing omah iku"),
        ("ingpanggénnansosiyal", "ing panggenan sosial"),
        ("wongomong,banjurampung.", "wong ngomong, banjur rampung."),
        ("bocahbocahtuku25buku", "bocah-bocah tuku 25 buku"),
        ("akutukuzebrakanggowong", "aku tuku zebra kanggo wong"),
        ("aku tuku ingkang 2,5 kg", "aku tuku ingkang 2,5 kg"),
        ("akutukuingkang", "aku tuku ing kang"),
        ("akutuku\n河 UNESCO", "aku tuku\n河 UNESCO"),
    ],
)
def test_restoring(read, restored):
    assert BREAKER.restore(read) == restored


def test_accents_are_kept_where_the_training_text_has_them():
    breaker = WordBreaker.learn(["kéré kere kere akèh saté"] * 5)
    assert breaker.restore("kérékereakéh") == "kéré kere akèh"


@given(st.lists(st.sampled_from(sorted(BREAKER.counts)), min_size=1, max_size=8))
def test_known_words_come_back_from_the_unspaced_script(words):
    written = pixlm.aksara(" ".join(words), "javanese", spaces=False)
    assert BREAKER.restore(pixlm.aksara(written, "javanese", "latin")).split() == words


@given(st.text("aiuhngrky -,1é\n") | st.text())
def test_no_vowel_is_lost(text):
    assert [each for each in BREAKER.restore(text) if each in "aiu"] == [
        each for each in text if each in "aiu"
    ]


def test_the_letter_model_matches_witten_bell_by_counting():
    words = ["aku", "kaku", "tuku", "ka"]
    grams = [f"   {word} "[at : at + 4] for word in words for at in range(len(word) + 1)]

    def chance(context, letter):
        after = [gram[3] for gram in grams if gram[:3].endswith(context)]
        shorter, kinds = chance(context[1:], letter) if context else 1 / 32, max(1, len(set(after)))
        return (after.count(letter) + kinds * shorter) / (len(after) + kinds)

    text = "takutak"
    costs = LetterModel(words).costs(text, 4)
    for start, length in product(range(4), range(1, 5)):
        padded = f"   {text[start : start + length]} "
        plain = -sum(math.log(chance(padded[at : at + 3], padded[at + 3])) for at in range(length + 1))
        assert np.isclose(costs[start, length - 1], plain)


def test_storage(tmp_path):
    assert WordBreaker.load(tmp_path) is None
    BREAKER.save(tmp_path)
    assert pickle.loads(pickle.dumps(WordBreaker.load(tmp_path))).counts == BREAKER.counts
    for damaged in (b"aku\t1\n", gzip.compress(b"aku\t0\n"), (tmp_path / WORDS_FILE).read_bytes()[:-9]):
        (tmp_path / WORDS_FILE).write_bytes(damaged)
        with pytest.raises(PixlmError, match="is damaged"):
            WordBreaker.load(tmp_path)


def test_the_command_restores_spaces_from_a_file_of_words(cli, tmp_path):
    words, written = tmp_path / "words.txt", tmp_path / "in.txt"
    words.write_text("\n".join(TEXT))
    written.write_text("ꦱꦧꦼꦤ꧀ꦮꦺꦴꦁꦢꦸꦮꦺꦲꦏ꧀꧈", encoding="utf-8")
    command = ("aksara", written, "--script", "javanese", "--words")
    assert cli(*command, words, "--to", "latin").out == "saben wong duwe hak.\n"
    assert "Add --to latin" in cli(*command, words).err
    assert "holds no Latin word" in cli(*command, written, "--to", "latin").err
    assert pixlm.aksara("ꦲꦏꦸꦠꦸꦏꦸ", "javanese", "latin", words=words) == "aku tuku"


def test_an_unknown_word_keeps_ngg_and_loses_a_doubled_g():
    breaker = WordBreaker.learn(["aku tuku buku"])
    assert breaker.restore("aku manggon tuku sagga") == "aku manggon tuku saga"


def test_words_that_were_in_latin_already_are_not_respelled(tmp_path):
    (tmp_path / "words.txt").write_text("aku tuku buku\n" * 20)
    written, latin = pixlm.aksara("aku tuku", "javanese", spaces=False), "https://example.com/a1 café coffee"
    read = pixlm.aksara(f"{written} {latin} {written}", "javanese", "latin", words=tmp_path / "words.txt")
    assert read == f"aku tuku {latin} aku tuku"


def test_a_run_of_rare_words_is_not_taken_for_one_long_word():
    rare = ["badhe", "boten", "kaliyan", "nangkene", "dhahar", "tenan"]
    breaker = WordBreaker({"iku": 10**5} | dict.fromkeys(rare, 2))
    assert breaker.restore("".join(rare[:4])) == " ".join(rare[:4])
