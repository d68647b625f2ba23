"""Raw text is cut as the training data was."""

import random

import pytest

from pixlm.errors import PixlmError
from pixlm.nn.splitter import SPLITTER_FILE, Splitter
from pixlm.text.examples import locate


def sentences(text):
    return [line.split("|") for line in text.split("\n")]


@pytest.mark.parametrize(
    ("training", "text", "words"),
    [
        ("it|rains|,|so|stay|.", "Yes, (really) so.", "Yes|,|(|really|)|so|."),
        ("it|rains,|so|stay.", "Yes, really\tso.", "Yes,|really|so."),
        ("don't|go|.\nit's|late|!", "She can't go!", "She|can't|go|!"),
        ("it|rains", "one\u200btwo\r\nthree", "one|two|three"),
        ("ሰው|ነው|።", "ማንም፡ሰው፡ ቢሆን።፡ነው", "ማንም|ሰው|ቢሆን|።|ነው"),
        ("ሰው|12፡30|ነው|፡፡", "ሰው፡10፡15፡ነው፡፡", "ሰው|10፡15|ነው|፡፡"),
        ("ሰው፡|ቢሆን፡|ነው።", "ማንም፡ሰው።", "ማንም፡|ሰው።"),
        ("ཟླ་|2|ཚེས་|གསལ|།", "པེ་ཅིང་18ཉིན། ནས་", "པེ་|ཅིང་|18|ཉིན|།|ནས་"),
        ("ཟླ|ཚེས|གསལ|།", "པེ་ཅིང་ཉིན།", "པེ|ཅིང|ཉིན|།"),
        ("ཟླ|་|ཚེས|་|གསལ", "པེ་ཅིང", "པེ|་|ཅིང"),
        ("པེ་ཅིང|ནས\nནས|པེ་ཅིང|ཉིན", "ཉིན་པེ་ཅིང་ནས་", "ཉིན|པེ་ཅིང|ནས"),
        ("ང|འི་|ཁང་\nཁོ|འི་|ཁང་|ང་", "ཁོའི་ཁང་ངའི་", "ཁོ|འི་|ཁང་|ང|འི་"),
        ("北|京|大|学", "上海 大学", "上|海|大|学"),
        ("chiến tranh|đi|qua\nđi|qua|chiến tranh", "qua chiến tranh đi", "qua|chiến tranh|đi"),
        ("chiến tranh|đi|qua\nđi|qua|chiến tranh", "chiến\ntranh", "chiến|tranh"),
        ("ᠮᠣᠩᠭᠣᠯ|ᠤᠯᠤᠰ", "ᠮᠣᠩᠭᠣᠯ\u202fᠤᠨ ᠤᠯᠤᠰ", "ᠮᠣᠩᠭᠣᠯ\u202fᠤᠨ|ᠤᠯᠤᠰ"),
    ],
)
def test_text_is_cut_like_the_training_words(training, text, words):
    [found] = Splitter.learn(sentences(training) * 2, None).split([text], None)
    assert found == words.split("|")
    assert [text[start:end] for start, end in found.offsets] == found


@pytest.fixture(scope="module")
def thai():
    rng = random.Random(0)
    words = ["มะลิ", "ภูผา", "ใบบัว", "ไป", "ถึง", "ชอบ", "น่าน", "ตรัง", "ระยอง"]
    rows = [rng.choices(words, k=5) for _ in range(80)]
    return Splitter.learn(rows[:60], None), rows[60:]


def test_a_learned_splitter_cuts_new_sentences_and_survives_saving(thai, tmp_path):
    splitter, rows = thai
    splitter.write(tmp_path)
    for each in (splitter, Splitter.read(tmp_path)):
        assert each.split(["".join(row) for row in rows], None) == rows
    (tmp_path / SPLITTER_FILE).write_bytes(b"PK")
    with pytest.raises(PixlmError, match="damaged"):
        Splitter.read(tmp_path)


def test_any_text_keeps_its_visible_characters_whatever_is_cut_with_it(thai):
    rng = random.Random(1)
    alphabet = [*"มะลิไปน่าน ab1.\n\t\u0301😀\ud800\0", "ชอบ"]
    texts = ["", " ", *("".join(rng.choices(alphabet, k=rng.randrange(25))) for _ in range(100))]
    for text, words in zip(texts, thai[0].split(texts, None), strict=True):
        assert words.offsets == locate(list(words), text).offsets
        assert words == thai[0].split([text], None)[0]
    assert thai[0].split([], None) == []


def test_a_stray_space_inside_a_training_word_does_not_join_all_spaces(thai):
    splitter = Splitter.learn([*thai[1] * 4, ["มะ ลิ", "ไป"]], None)
    assert splitter.split(["มะลิ ไป น่าน"], None) == [["มะลิ", "ไป", "น่าน"]]
