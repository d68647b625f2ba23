"""Sampling, the four numbers and the ink distance, against plain versions and known values."""

import tracemalloc

import numpy as np
import pytest
import regex
from hypothesis import assume, given
from hypothesis import strategies as st

from pixlm import Renderer
from pixlm.similarity import DEFAULT_CHARACTERS, ink, paper
from pixlm.similarity.profile import Undrawable, measure, profile_renderer
from pixlm.similarity.sampling import LONGEST_SENTENCE, even_sample
from pixlm.text.samples import sample_texts


@pytest.fixture(scope="module")
def renderer():
    return profile_renderer()


@pytest.fixture(scope="module")
def profile(renderer):
    return lambda lines: measure("text", lines, renderer, DEFAULT_CHARACTERS)


def test_sample_is_even_and_bounded():
    tracemalloc.start()
    sample, read = even_sample((f"{number:010}" for number in range(100_000)), 5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    numbers = np.array([int(line) for line in sample])
    assert (len(sample), read) == (500, 1_000_000)
    assert np.diff([0, *numbers, 100_000]).max() < 3 * 200
    assert np.bincount(numbers % 2).min() > 200
    assert peak < 500_000


@given(st.lists(st.text("ab \u0f40\u0f72\u0f0b\r", min_size=1), max_size=5), st.integers(1, 300))
def test_a_small_text_is_kept_whole(lines, repeats):
    lines = [line * repeats for line in lines]
    sample, read = even_sample(lines, 10**9)
    assert "".join(sample) == "".join(lines)
    assert read == sum(map(len, lines))
    assert all(len(sentence) <= LONGEST_SENTENCE for sentence in sample)


@pytest.mark.parametrize(
    ("text", "clusters"),
    [("སྒྲོན་མེ", 4), ("क्षि", 1), ("ស្ករ", 3), ("မ္မ", 2), ("ಕ್ಷ", 2), ("e\u0301 a", 3), ("한글", 2), ("ab c", 4)],
)
def test_clusters_follow_unicode_15_1(text, clusters):
    assert paper.count_clusters(text) == clusters


@given(st.text(st.characters(max_codepoint=0xFFF) | st.sampled_from("가각\u1100\u1161\u11a8\u200d🇮🇳👩")))
def test_clusters_match_the_regex_library(text):
    assume(not regex.search(r"\p{InCB=Linker}", text))
    assert paper.count_clusters(text) == len(regex.findall(r"\X", text))


def test_packing_counts_pairs_and_spaces():
    # Each counts 2 + 1 + 1, and 1 more to join: 102 of them make 509.
    assert [block.count("abc") for block in paper.pack(["abc de"] * 205)] == [102, 102, 1]
    assert [len(paper.pack(["a" * 510, "b" * length])) for length in (510, 511)] == [1, 2]


@pytest.mark.parametrize("language", ["dz_Tibt", "en_Latn", "ta_Taml"])
def test_four_numbers_follow_the_formulas(profile, language):
    lines = [" ".join(line.split()) for line in sample_texts(language)] * 3
    blocks = paper.pack(even_sample(lines, 10**9)[0])[:-1]
    standard = Renderer()
    density = sum((standard(block).pixels < 250).sum() for block in blocks) / (len(blocks) * 529 * 256)
    clusters, points = np.mean([paper.count_clusters(x) for x in blocks]), np.mean([len(x) for x in blocks])
    assert profile(lines).numbers == pytest.approx([density, clusters, points, points / clusters], rel=1e-3)


def test_window_counts_match_a_plain_count():
    pixels = np.random.default_rng(0).choice(
        np.uint8([0, 190, 191, 255]), (16, 160), p=[0.05, 0.05, 0.1, 0.8]
    )
    dark = (pixels < 191)[:, (pixels < 191).any(0)]
    expected = np.zeros((7, 64), int)
    for row in range(14):
        for column in range(dark.shape[1] - 1):
            pattern = (dark[row : row + 3, column : column + 2] * [[8, 1], [16, 2], [32, 4]]).sum()
            expected[row // 2, pattern] += pattern > 0
    columns = ink.ink_columns(np.stack(np.hsplit(pixels, 10)))
    assert ink.window_counts(columns).sum(0).tolist() == expected.ravel().tolist()


def test_distance_is_hellingers_without_the_small_sample_bias():
    generator = np.random.default_rng(0)
    p = generator.dirichlet(np.full(448, 2))
    q = 0.7 * p + 0.3 * generator.dirichlet(np.full(448, 0.5))
    truth = np.sqrt(1 - np.sqrt(p * q).sum())
    large = generator.multinomial(10**6, p, ink.PARTS)
    small = [generator.multinomial(200, q, ink.PARTS) for _ in range(60)]
    uncorrected = np.mean([np.sqrt(1 - np.sqrt(p * x.sum(0) / x.sum()).sum()) for x in small])
    assert uncorrected - truth > 0.03
    texts = [ink.jackknife(counts) for counts in (large, *small)]
    assert ink.ink_distances(texts)[0, 1:].mean() == pytest.approx(truth, abs=0.01)
    low, high = np.percentile(ink.resampled_ink_distances(texts, 500, generator), [2.5, 97.5], axis=0)
    assert ((low < truth) & (truth < high)).mean() > 0.85


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda lines: [line.replace("་", "་ ") for line in lines],
        lambda lines: [line.replace(" ", "") for line in lines],
        lambda lines: [" ".join(lines)],
        lambda lines: " ".join(lines).split(),
    ],
)
def test_ink_ignores_spaces_and_packing(profile, rewrite):
    lines = sample_texts("bo_Tibt")
    texts = [lines, rewrite(lines), *map(sample_texts, ["dz_Tibt", "hi_Deva", "en_Latn"])]
    distances = ink.ink_distances([ink.jackknife(profile(text).windows) for text in texts])
    assert distances[0, 1] < 0.01
    assert distances[1, 2:] == pytest.approx(distances[0, 2:], abs=0.01)


def test_removed_characters_are_counted_and_leave_no_ink(profile):
    lines = sample_texts("bo_Tibt")
    mixed = profile([lines[0] + "BBC\U0010fffd", *lines[1:]])
    assert (mixed.counts["latin_removed"], mixed.counts["undrawable_removed"]) == (3, 1)
    assert (mixed.windows == profile(lines).windows).all()
    with pytest.raises(Undrawable, match=r"U\+10FFFD"):
        profile([line + "\U0010fffd" * 20 for line in lines])
