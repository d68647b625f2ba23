import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from pixlm.errors import PixlmError
from pixlm.text import clean as cleaning
from pixlm.text.clean import Cleaner
from pixlm.text.language import identifier
from pixlm.text.samples import sample_texts
from pixlm.text.scripts import CODE_POINTS

UNDRAWN = "\u0fda"
DRAWABLE = np.arange(CODE_POINTS) != ord(UNDRAWN)
DRAWABLE[0xE000:0xF900] = False
WORD = "བོད་ཡིག་"
TIBETAN = [WORD * count for count in range(20, 30)]


def clean(lines, **options):
    cleaner = Cleaner(DRAWABLE, **options)
    return list(cleaner.clean([("corpus", lines)])), cleaner.counts


def sentences(language):
    return list(dict.fromkeys(" ".join(text.split()) for text in sample_texts(language)))


@pytest.mark.parametrize(
    ("name", "noise"),
    [
        ("surrogates", "\ud800"),
        ("private-use", "\ue000"),
        ("undrawable", UNDRAWN),
        ("urls", "https://example.org/a?b=1"),
        ("emoji", "👨🏽\u200d🔧1\ufe0f\u20e3🇧🇹❤\ufe0f"),
        ("latin", "cafe\u0301"),
    ],
)
def test_each_removal_is_counted_and_has_a_switch(name, noise):
    lines = [*TIBETAN, WORD + noise + WORD]
    kept, counts = clean(lines)
    assert kept[-1] == WORD * 2
    assert {reason: n for reason, n in counts["characters"]["removed"].items() if n} == {name: len(noise)}
    also = {"urls": ["latin"], "private-use": ["undrawable"]}.get(name, [])
    assert clean(lines, skip=[name, *also])[0][-1] == lines[-1].replace("\ud800", "\ufffd")


def test_dropped_lines_are_counted():
    lines = [*TIBETAN, "河水很清", "An English line", " ", "😀", f"{TIBETAN[0]} 😀", f"{WORD} BBC {WORD}"]
    kept, counts = clean(lines)
    assert kept == [*TIBETAN, f"{WORD} {WORD}"]
    assert counts["lines"]["dropped"] == {
        "blank": 1,
        "script": 2,
        "emptied": 1,
        "language": 0,
        "duplicates": 1,
    }
    assert clean(lines, skip=["all"])[0] == [line for line in lines if line.strip()]
    assert "河水很清" in clean(lines, scripts=["tibetan", "Hani"])[0]


def test_the_whole_corpus_decides_its_script():
    preface = [f"Page {number}" for number in range(9000)]
    book = [f"{WORD * 9}{number}" for number in range(3000)]
    assert clean(preface + book)[0] == book


@pytest.mark.parametrize(
    "lines",
    [
        ["क्\u200dष और क्\u200cष", "ខ្ញុំ\u200bទៅ"],
        ["ང\u0f0c།"],
        ["Saté ©2020 ™ #1, awww.that is nice"],
        ["彼はTシャツを買った。", "東京都", "コーヒー"],
        ["나는 TV를 본다 그리고 잔다", "大韓民國"],
        ["Адæймаджы бартæ"],
        ["\ue001\ue002 \ue003", "\ue004\ue005\ue006"],
        [WORD * 5 + "".join(map(chr, range(0xF300, 0xF310)))],
        ["k[mE pU;} wA`", "sIk]m lmEp[G", "aPi kb~r"],
    ],
)
def test_defaults_do_no_harm(lines):
    assert clean(lines)[0] == lines


def test_letters_that_no_font_has_are_kept_with_a_warning(caplog):
    cleaner = Cleaner(np.arange(CODE_POINTS) < 128)
    assert list(cleaner.clean([("corpus", TIBETAN)])) == TIBETAN
    assert "--font" in caplog.text


@pytest.mark.parametrize("language", ["ban_Latn", "su_Latn", "bo_Tibt", "id_Latn", "ne_Deva", "ja_Jpan"])
def test_clean_text_is_kept_whether_or_not_its_language_is_known(language):
    assert clean(sentences(language))[0] == sentences(language)


def test_language_filter():
    french, english = sentences("fr_Latn"), max(sentences("en_Latn"), key=len)
    kept, counts = clean([*french, english])
    assert (kept, counts["lines"]["dropped"]["language"]) == (french, 1)
    assert clean([*french, english], skip=["language"])[0][-1] == english
    assert clean([*french, english], language="en")[0] == [english]


def test_probabilities_match_py3langid():
    reference = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    lines = ["", "1", "HELLO THERE", *sentences("sr_Cyrl"), *sentences("ne_Deva"), *sentences("id_Latn")]
    expected = [
        [dict(ranks)[name] for name in identifier().languages] for ranks in map(reference.rank, lines)
    ]
    np.testing.assert_allclose(identifier().probabilities(lines), expected, atol=1e-3)


@pytest.mark.parametrize("memory", [0, cleaning.MAX_MEMORY_BYTES])
def test_duplicates_match_a_set(monkeypatch, memory):
    monkeypatch.setattr(cleaning, "MAX_MEMORY_BYTES", memory)
    lines = [str(number) for number in random.Random(0).choices(range(2000), k=3000)]
    seen = cleaning.SeenLines(len(set(lines)))
    new = np.concatenate([seen.add(lines[:1000]), seen.add(lines[1000:])])
    assert np.array(lines)[new].tolist() == list(dict.fromkeys(lines))


PIECES = [
    "ཀ",
    "a",
    "я",
    " ",
    "\t",
    "\n",
    "\u2028",
    "😀",
    "\u200d",
    "\ufe0f",
    "1",
    "\ue000",
    "\ud800",
    "www.a",
]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), min_size=1))
def test_the_counts_add_up(lines):
    kept, counts = clean(lines, skip=["language"])
    assert counts["lines"]["read"] == len(lines) + "".join(lines).count("\n")
    assert counts["lines"]["kept"] == len(kept)
    assert counts["characters"]["kept"] == sum(map(len, kept))
    assert all(line and line == line.strip() for line in kept)


@pytest.mark.parametrize("options", [{"skip": ["emojis"]}, {"scripts": ["Tibet"]}, {"language": "bo"}])
def test_unknown_names_are_refused(options):
    with pytest.raises(PixlmError, match=f"--{next(iter(options)).rstrip('s')}"):
        Cleaner(DRAWABLE, **options)
