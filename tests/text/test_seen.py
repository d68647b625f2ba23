import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixlm.text import seen as module
from pixlm.text.labelled import read_task
from pixlm.text.letters import RUN_LETTERS, Letters
from pixlm.text.seen import Barred, Seen, pieces_of, without
from pixlm.text.sources import read_lines


def sentences(count, seed, letters="abcdéfghijklmnop"):
    rng = np.random.default_rng(seed)
    return [" ".join("".join(rng.choice(list(letters), 5)) for _ in range(8)) for _ in range(count)]


@given(st.lists(st.text("ab. é\u0301", max_size=60), min_size=1, max_size=4))
def test_runs_hash_alike_exactly_when_their_letters_are_alike(texts):
    plain = "".join(unicodedata.normalize("NFC", text) for text in texts).replace(" ", "").replace(".", "")
    runs = [plain[at : at + RUN_LETTERS] for at in range(len(plain) - RUN_LETTERS + 1)]
    hashes = Letters(texts).runs.tolist()
    assert len(set(runs)) == len(set(hashes)) == len(set(zip(runs, hashes, strict=True)))


FORMS = {
    "as it is": lambda text: [text],
    "inside a line": lambda text: [f"so they said {text} and left"],
    "unspaced": lambda text: [text.replace(" ", "")],
    "punctuated": lambda text: [f"«{text.upper().replace(' ', ', ')}»!"],
    "decomposed": lambda text: [unicodedata.normalize("NFD", text)],
    "wrapped": lambda text: [text[:17], text[17:]],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_text_is_found_however_a_corpus_holds_it(form):
    held, others, new = sentences(50, 0), sentences(50, 1), sentences(50, 2)
    lines = [line for text, other in zip(held, others, strict=True) for line in (*FORMS[form](text), other)]
    seen = Seen().adding("corpus", lines, running=True)
    assert seen.pretrained_on(held + new).tolist() == [True] * 50 + [False] * 50
    assert Barred(held + new).found_in(lines).tolist() == [line not in others for line in lines]


def test_a_short_text_is_known_only_as_a_line_or_a_sentence():
    lines = ["Yes!", "It rained. The road was wet. We left.", "a cold day in the north", ":)"]
    asked = ["yes", "the road was wet", "cold day", ":)", ":("]
    seen = Seen().adding("corpus", lines, running=True)
    assert seen.pretrained_on(asked).tolist() == [True, True, False, True, False]
    assert Barred(asked).found_in(lines).tolist() == [True, True, False, True]


def test_only_a_part_of_a_very_long_line_is_left_out():
    parts = sentences(400, 0)
    line = " ".join(parts)
    (kept,) = without([line], Barred([parts[200]]).found_in(pieces_of(line)))
    assert parts[200] not in kept and len(kept) >= len(line) - 2000


def test_the_size_is_bounded_and_a_long_text_is_still_known(monkeypatch):
    monkeypatch.setattr(module, "MOST_BYTES", 4000)
    known, new = ([" ".join(sentences(10, seed + n)) for n in range(60)] for seed in (0, 100))
    seen = Seen().adding("corpus", [" ".join(known)], running=True)
    assert seen.sampled and max(hashes.nbytes for hashes in seen.groups.values()) == 4000
    assert seen.pretrained_on(known + new).tolist() == [True] * 60 + [False] * 60


def test_khmer_test_sentences_are_found_in_a_corpus_without_spaces(shared):
    lines = [line.text for line in read_lines(shared / "data/mono/khm_Khmr/khpos.txt.xz")]
    test = ["".join(each.input) for each in read_task(shared / "data/pos/khm_khpos").test]
    whole = "\n".join(lines)
    held = [text for text in test if len(text) > 2 * RUN_LETTERS and text in whole]
    assert len(held) > 100 and Seen().adding("corpus", lines, running=True).pretrained_on(held).all()
    rest = "\n".join(np.array(lines, object)[~Barred(test).found_in(lines)])
    assert len(rest) > len(whole) / 2 and not any(text in rest for text in held)
