"""The parts of a reader, each against a plain reference."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pytest
import regex

from pixlm import PixlmError
from pixlm.families.reader import ngrams, straightening
from pixlm.families.reader.characters import choose_characters, main_script, open_typefaces
from pixlm.families.reader.config import Geometry
from pixlm.families.reader.invented import ClusterInventor
from pixlm.families.reader.symbols import clusters_of, from_symbols, symbols_of, to_symbols
from pixlm.families.reader.synthetic import Press
from pixlm.tasks.ocr import error_rate
from pixlm.text.aksara import open_script

JAVANESE = open_script("javanese").to_script("kowé mangan sega ing pawoné bapak, aku ngombé", spaces=False)


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("ꦤ꧀ꦠꦿꦺꦴꦁ", ["ꦺ", "ꦤ", "꧀ꦠ", "ꦿ", "ꦴ", "ꦁ"]),
        ("ꦏ꧀\u200cꦠꦺ", ["ꦏ", "꧀", "ꦺ", "ꦠ"]),
        ("ᬓᭀ", ["ᬾ", "ᬓ", "ᬵ"]),
        ("स्थिति", ["ि", "स", "्थ", "ि", "त"]),
        ("ကြေ", ["ေ", "က", "ြ"]),
        ("བསྒྲུབ་", list("བསྒྲུབ་")),
        ("é a", ["é", " ", "a"]),
    ],
)
def test_symbols_stand_in_printed_order_and_give_the_text_back(text, symbols):
    assert to_symbols(text) == symbols
    assert from_symbols(symbols) == text
    assert "".join(clusters_of(text)) == text


def test_invented_clusters_are_drawn_and_cover_the_script():
    counts = Counter(JAVANESE)
    typefaces = open_typefaces(None, main_script(counts), counts)
    characters = choose_characters(typefaces, "Java", counts)
    assert characters >= set(regex.findall(r"\p{Javanese}", "".join(map(chr, range(0xA980, 0xA9E0)))))
    inventor, rng = ClusterInventor(characters), np.random.default_rng(0)
    drawn = [*filter(typefaces[0].draws, (inventor.cluster(rng) for _ in range(2000)))]
    assert len(drawn) > 1800 and set("".join(drawn)) == characters
    assert set(to_symbols("".join(drawn))) <= symbols_of(characters)


def test_a_printed_line_has_the_text_that_fits_and_its_letters_where_it_says():
    counts = Counter("ꦤꦏ")
    press = Press(open_typefaces(None, "Java", counts), set(counts), Geometry())
    for seed in range(10):
        line = press.printed(np.random.default_rng(seed), ["ꦤ", "Я"] * 40)
        ink = line.distance < 0
        rows = np.flatnonzero(ink.mean(1) > 0.1)
        assert set(line.text) == {"ꦤ"} and 4 < len(line.text) < 40 and not ink[:, -1].any()
        assert (rows[0] + rows[-1]) / 2 == pytest.approx(line.middle, abs=3)
        assert rows[-1] - rows[0] == pytest.approx(line.letter_height, rel=0.25)


def test_a_correction_undoes_the_error_of_a_guess():
    ink = np.zeros((120, 600), np.float32)
    for row in range(30, 70):
        ink[row, np.arange(40, 560, 40)[:, None] + np.arange(8) + round(0.3 * (50 - row))] = 1
    guess = straightening.Placement(25, -0.1, np.full(600, 62, np.float32))
    steps = straightening.thumbnail(ink, guess).shape[1] // straightening.THUMBNAIL_STEP
    errors = np.tile(straightening.errors_of(guess, 40, 50, 0.3), (steps, 1))
    line = straightening.resampled(ink, straightening.corrected(guess, errors, np.ones(steps)), 48, 20, 24)
    assert np.flatnonzero(line.max(1) > 0.5).tolist() == list(range(14, 34))
    assert np.abs(line[15] - line[32]).max() < 0.5


def test_ink_is_found_under_uneven_light_and_not_on_blank_paper():
    paper = np.tile(np.linspace(120, 250, 400), (40, 1))
    marks = np.zeros(paper.shape, bool)
    marks[10:30, 2::5] = True
    assert np.array_equal(straightening.ink_in((paper * (1 - 0.7 * marks)).astype(np.uint8)) > 0.5, marks)
    assert straightening.ink_in(paper.astype(np.uint8)) is None
    assert straightening.ink_in(np.zeros((0, 5), np.uint8)) is None


def chance(model, before, symbol, symbols):
    hashes = [0]
    for each in before:
        hashes = [0, *((value + each) * int(ngrams._MULTIPLIER) % 2**64 for value in hashes)]
    return ngrams.next_probability(model, np.array([*hashes, *[0] * 6][:6], np.uint64), symbol, symbols)


def test_the_language_model_is_a_distribution_that_follows_its_text():
    rng = np.random.default_rng(0)
    words = [[2, 3, 4, 1], [4, 3, 2, 2, 1], [5, 3]]
    model = ngrams.count_ngrams(np.concatenate([words[each] for each in rng.integers(3, size=500)]))
    for before in ([], [2], [5, 3, 4, 3, 2], [5, 5, 5], [6, 3]):
        assert sum(chance(model, before, symbol, 7) for symbol in range(7)) == pytest.approx(1)
    assert chance(model, [5, 3, 4, 3], 2, 7) > 0.9 and chance(model, [5, 3, 2, 3], 4, 7) > 0.9


@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_the_search_finds_what_trying_every_path_finds(weight):
    model, rng = ngrams.count_ngrams(np.array([2, 3, 3] * 20)), np.random.default_rng(0)
    for _ in range(8):
        frames = rng.dirichlet(np.full(4, 0.4), 4)
        totals = defaultdict(float)
        for path in itertools.product(range(4), repeat=4):
            totals[tuple(each for each, _ in itertools.groupby(path) if each)] += frames[
                range(4), path
            ].prod()

        def score(text, totals=totals):
            letters = [each for each in text if each != ngrams.SPACE]
            language = sum(
                math.log(chance(model, letters[:i], each, 4)) + 1 for i, each in enumerate(letters)
            )
            return math.log(totals[text]) + weight * language

        found, likelihood = ngrams.beam_search(np.log(frames).astype(np.float32), model, weight, 1.0)
        assert tuple(found) == max(totals, key=score)
        # Paths that fall out of the beam are not counted.
        assert 0.7 < math.exp(likelihood) / totals[tuple(found)] < 1.001


def test_errors_are_counted_over_letters_marks_and_digits():
    assert error_rate(["ꦏꦶ꧈ ꦠ꧑", "ᬓᭀ"], ["ꦏꦠ꧑꧉", "ᬓ\u1b3e\u1b35"]) == pytest.approx(100 / 6)


def test_text_that_cannot_be_learned_is_refused(toy):
    with pytest.raises(PixlmError, match="right to left"):
        main_script(Counter("שלום עולם"))
    with pytest.raises(PixlmError, match="no letters"):
        main_script(Counter("12 34"))
    with pytest.raises(PixlmError, match=f"Javanese, which {toy.font.name} cannot print"):
        open_typefaces([toy.font], "Java", Counter(JAVANESE))
