"""Pairs, word lists, truncation, wrapping and offsets, in every layout."""

from itertools import pairwise

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from pixlm.errors import PixlmError
from pixlm.render import renderer as renderer_module
from pixlm.render._kernels.constants import LAYOUTS
from pixlm.text.samples import sample_texts
from pixlm.text.units import units

LANGUAGES = ["en_Latn", "bo_Tibt", "km_Khmr", "zh_Hans", "ar_Arab", "hi_Deva"]
ODD_TEXT = st.text(
    st.sampled_from("ab אب(1 \t\n\0ཀ་ྲིក្ရ्क\u200d\u200b\u202e\u2067😀🇩\ud800\U0010ffff"), max_size=40
)


@pytest.fixture(scope="module", params=LAYOUTS)
def any_layout(request, renderer):
    return renderer.replace(layout=request.param)


@pytest.fixture(scope="module")
def short(any_layout):
    return any_layout.replace(max_patches=7)


def cluster_edges(text):
    return {0, *(match.end() for match in regex.finditer(r"\X", text))}


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("most", [1, 6, 40])
def test_wrap_loses_only_white_space_and_counts_exactly(any_layout, language, most):
    text = " ".join(sample_texts(language))[:1200]
    blocks = any_layout.wrap(text, most).tolist()
    pieces = [text[start:end] for start, end, _ in blocks]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(piece == piece.strip() for piece in pieces)
    assert {edge for block in blocks for edge in block[:2]} <= cluster_edges(text)
    assert (any_layout.batch(pieces).lengths - 1).tolist() == [count for *_, count in blocks]
    assert most == 1 or max(count for *_, count in blocks) <= most


@pytest.mark.parametrize(("language", "separator"), [("en_Latn", " "), ("bo_Tibt", "་")])
def test_wrap_is_greedy_and_cuts_between_units(any_layout, language, separator):
    text = separator.join(regex.findall(r"[\p{L}\p{M}]+", " ".join(sample_texts(language))))
    for (start, end, _), (following, _, _) in pairwise(any_layout.wrap(text, 30).tolist()):
        assert text[following - 1] == separator
        longer = text[start : (text + separator).index(separator, following) + 1]
        assert any_layout.measure([longer.strip()])[0] > 30, text[start:end]


@given(ODD_TEXT)
def test_odd_text_is_drawn_measured_and_wrapped(any_layout, short, text):
    strip = any_layout(text)
    assert strip.num_text_patches == any_layout.measure([text])[0]
    assert np.array_equal(strip.pixels, any_layout.batch(["x", text])[1].pixels)
    assert strip.offsets.shape == (strip.num_text_patches, 2)
    assert strip.offsets.max() <= len(text)
    blocks = any_layout.wrap(text, 2).tolist()
    assert any_layout.measure([text[start:end] for start, end, _ in blocks]).tolist() == [
        row[2] for row in blocks
    ]
    assert short.batch([text, (text, text), text.split(" ")]).lengths.max() <= 7


@pytest.mark.parametrize("language", LANGUAGES)
def test_truncation_keeps_whole_clusters_and_is_counted(any_layout, short, language):
    text = max(sample_texts(language), key=len)
    strip = short(text)
    kept = text[: -strip.truncated]
    assert 0 < len(kept) < len(text)
    assert len(kept) in cluster_edges(text)
    assert np.array_equal(strip.pixels, any_layout(kept).pixels)


def test_the_longer_text_of_a_pair_gives_way(any_layout):
    renderer, long = any_layout.replace(max_patches=21), "many words " * 50
    for pair in [("a", long), (long, "a"), (long, long)]:
        strip = renderer(pair)
        first, closing = np.flatnonzero(~strip.patches.any(axis=(1, 2)))
        assert 15 <= closing == strip.num_text_patches <= 20
        assert (first == 1) == (pair[0] == "a")
        assert (closing - first == 2) == (pair[1] == "a")
        assert strip.truncated > 400
        assert strip.offsets[first].tolist() == [0, 0]
        assert strip.offsets[first + 1, 0] == 0


def test_word_offsets_slice_the_joined_words(any_layout):
    words = ["a", "𑄌𑄋", "b"]
    strip = any_layout(words)
    assert strip.missing == 0
    for word, (first, last) in zip(words, pairwise(strip.word_starts), strict=True):
        spans = strip.offsets[first:last]
        assert " ".join(words)[spans[0, 0] : spans.max()].strip() == word


@given(st.lists(st.sampled_from(["", " ", "་", "a", "word", "བོད་ཡིག", "سلام", "w" * 30]), max_size=8))
def test_every_word_has_a_start_within_its_bound(any_layout, short, words):
    strip = any_layout(words)
    widths = np.diff(strip.word_starts)
    assert len(widths) == len(words)
    assert (widths >= 1).all()
    assert (widths <= any_layout.word_patches(words)).all()
    cut = short(words)
    assert len(cut.word_starts) == len(words) + 1
    assert cut.truncated or (np.diff(cut.word_starts) >= 1).all()


def test_a_word_longer_than_the_strip_is_cut(short):
    strip = short(["w" * 500, "next"])
    assert strip.word_starts[0] == 0 < strip.word_starts[1] == strip.word_starts[2] == strip.num_text_patches
    assert strip.truncated > 480
    assert short.word_patches(["w" * 500]).tolist() == [6]


def test_a_batch_lays_its_strips_end_to_end(any_layout):
    inputs = ["one", ["two", "words"], ("a", "pair"), "", [], ["three"]]
    batch, strips = any_layout.batch(inputs), [any_layout(item) for item in inputs]
    assert np.array_equal(batch.patches, np.concatenate([strip.patches for strip in strips]))
    firsts = np.cumsum(batch.lengths) - batch.lengths
    assert batch.first_patches.tolist() == [firsts[1], firsts[1] + strips[1].word_starts[1], firsts[5]]
    assert batch.unit_starts.all() == (any_layout.layout in ("continuous", "bigram", "centred"))
    assert batch[-1].input == batch[5:][0].input == ["three"]
    assert any_layout.batch([]).patches.shape == (0, 16, 16)


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_aligned_unit_looks_the_same_everywhere(renderer, language):
    aligned, text = renderer.replace(layout="aligned"), max(sample_texts(language), key=len)[:200]
    alone = [
        strip.patches[:-1] for strip in aligned.batch([unit for unit in units(text) if unit not in "་༌"])
    ]
    opens = [index == 0 for patches in alone for index in range(len(patches))]
    for item in (text, text.split(), text.replace("་", " ")):
        batch = aligned.batch([item])
        assert np.array_equal(batch.patches[:-1], np.concatenate(alone))
        assert batch.unit_starts.tolist() == [*opens, True]


def test_an_aligned_unit_is_the_continuous_one_moved_left(renderer):
    aligned, continuous = renderer.replace(layout="aligned")("བསྒྲུབས").pixels, renderer("བསྒྲུབས").pixels
    assert np.array_equal(aligned[:, :31], continuous[:, 1:32])


def test_threads_change_nothing(any_layout, monkeypatch):
    monkeypatch.setattr(renderer_module, "_CHARACTERS_PER_THREAD", 200)
    monkeypatch.setattr(renderer_module, "_WRAP_SECTION", 500)
    one, many = any_layout.replace(threads=1), any_layout.replace(threads=3)
    texts = sample_texts("bo_Tibt") + sample_texts("en_Latn")
    inputs = [*texts, *(text.split() for text in texts)]
    first, second = one.batch(inputs), many.batch(inputs)
    assert len(many._idle) == 3
    for name in ("patches", "lengths", "unit_starts", "first_patches"):
        assert np.array_equal(getattr(first, name), getattr(second, name))
    assert np.array_equal(one.measure(texts), many.measure(texts))
    assert np.array_equal(one.wrap(" ".join(texts), 20), many.wrap(" ".join(texts), 20))


@pytest.mark.parametrize(
    "text", ["a" + "\u0301" * 10_000, "ཀ" + "ྲ" * 10_000, "क्" * 5000, "\u2068(א" * 3000, " " * 9999]
)
def test_monstrous_clusters_and_nesting(any_layout, text):
    strip = any_layout(text)
    assert strip.pixels.shape == (16, 16 * (strip.num_text_patches + 1))
    assert (strip.truncated > 0) == (any_layout.measure([text])[0] > 528)


@pytest.mark.parametrize("inputs", [[None], [b"bytes"], [("a", "b", "c")], [["a", 1]], "one text"])
def test_other_inputs_are_refused(renderer, inputs):
    with pytest.raises(PixlmError):
        renderer.batch(inputs)


def test_more_pixels_than_memory_are_refused(renderer, monkeypatch):
    monkeypatch.setattr("pixlm.render.engine._MEMORY_BYTES", 1000)
    for draw, texts in ((renderer, "a line of several patches"), (renderer.batch, ["a", "b"])):
        with pytest.raises(PixlmError, match="Render fewer"):
            draw(texts)
