"""The parts of the default model that are counted or solved, against plain references."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, eye_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from pixlm import Renderer
from pixlm.families.units import contrast, cooccurrence, features, linear_classifier, svm
from pixlm.families.units.counts import LEAST_COUNT, count_text
from pixlm.families.units.fingerprints import PREFIX, extend, read_units
from pixlm.families.units.gazetteer import Gazetteer
from pixlm.families.units.tables import KeyIndex, unit_length
from pixlm.families.units.vectors import Lexicon
from pixlm.text.tag_schemes import Span

RENDERER = Renderer(layout="aligned", font_size=6, baseline=10, max_patches=9000)
WORDS = [first + second for first in "bcdfg" for second in "aeiou"]


def units_of(texts):
    return read_units(RENDERER, texts, "strokes")


def hash_of(word):
    units = units_of([word])
    return units.hashes[units.which[0]]


def markov_words(size, seed=0):
    """Each word is likely to be followed by one of the next few."""
    steps = np.random.default_rng(seed).choice([1, 2, 3, 11], size, p=[0.5, 0.25, 0.15, 0.1])
    return [WORDS[number % len(WORDS)] for number in steps.cumsum()]


def counted(words, block=300):
    return count_text(units_of([" ".join(words[at : at + block])]) for at in range(0, len(words), block))


@given(st.sets(st.integers(0, 2**64 - 1)), st.lists(st.integers(0, 2**64 - 1)))
def test_the_index_finds_what_a_list_does(keys, others):
    keys = sorted(keys)
    found = KeyIndex(np.array(keys, np.uint64))(np.array([*keys, *others], np.uint64))
    assert found.tolist() == [keys.index(key) if key in keys else -1 for key in [*keys, *others]]


def test_terms_are_the_units_and_the_pairs_that_recur_more_than_by_chance():
    words = markov_words(900)
    text, alone, hashes = counted(words), Counter(words), {word: hash_of(word) for word in WORDS}
    expected = {hashes[word]: count for word, count in alone.items()} | {
        extend(hashes[a], hashes[b]): count
        for (a, b), count in Counter(pairwise(words)).items()
        if count >= LEAST_COUNT and count / len(words) > alone[a] * alone[b] / len(words) ** 2
    }
    assert len(expected) > len(alone)
    assert {key: count for key, count in zip(text.hashes, text.counts, strict=True) if count} == expected


def test_near_vectors_are_the_svd_of_a_ppmi_matrix():
    text = counted(markov_words(3000))
    sequence, terms = text.terms[0], np.unique(text.terms[0])
    counts = np.zeros((terms.max() + 1, 4, terms.max() + 1))
    for place, term in enumerate(sequence):
        for slot, near in enumerate(place + np.array([-2, -1, 1, 2])):
            if 0 <= near < len(sequence):
                counts[term, slot, sequence[near]] += 1
    counts, shares = counts[terms][:, :, terms], text.counts[terms] ** 0.75
    ratios = 4 * counts / counts.sum((1, 2), keepdims=True) / (shares / shares.sum())
    ppmi = np.log(np.where(ratios > 1.1, ratios, 1)).reshape(len(terms), -1)
    _, values, axes = np.linalg.svd(unit_length(ppmi), full_matrices=False)
    expected = ppmi @ axes[:9].T / np.sqrt(values[:9])

    members = eye_array(len(text.counts), dtype=np.float32, format="csr")[:, terms]
    ours = cooccurrence.context_vectors(text, members, cooccurrence.Reach(2, True, 100, 10_000), 9)
    np.testing.assert_allclose(ours @ ours.T, expected @ expected.T, atol=0.02)


def test_the_contrastive_gradient_is_torchs():
    sums = (30 * torch.randn(12, 5, generator=torch.Generator().manual_seed(0))).requires_grad_()
    first, second = F.normalize(sums).chunk(2)
    logits = first @ second.T / contrast._TEMPERATURE
    sum(F.cross_entropy(each, torch.arange(6), reduction="sum") for each in (logits, logits.T)).backward()
    ours = contrast.contrast_gradient(sums.detach().numpy())
    np.testing.assert_allclose(ours, sums.grad * contrast._TEMPERATURE, atol=1e-5)


def test_refining_brings_the_words_of_a_topic_together_from_random_vectors():
    rng = np.random.default_rng(0)
    text = counted([word for topic in rng.integers(5, size=400) for word in rng.choice(WORDS[topic::5], 80)])
    terms = [text.hashes.tolist().index(hash_of(word)) for word in WORDS]
    members = eye_array(len(text.counts), dtype=np.float32, format="csr")[:, terms]
    start, topics = rng.standard_normal((25, 32), np.float32), np.arange(25) % 5

    def lead(vectors):
        cosines, same = unit_length(vectors) @ unit_length(vectors).T, topics[:, None] == topics
        return cosines[same & ~np.eye(25, dtype=bool)].mean() - cosines[~same].mean()

    assert lead(contrast.refined(text, members, start)) > lead(start) + 0.15


def test_a_common_letter_counts_less_than_a_rare_one():
    lexicon = Lexicon(0, 0)
    lexicon.learn(counted([*markov_words(900), *["mo"] * 6]), 1)

    def rarity_of_first_letter(word):
        units = units_of([word])
        windows, bounds = units.some_windows((units.window_widths == 6) & (units.window_places == PREFIX))
        return lexicon.rarity(windows)[bounds[units.which[0]]]

    assert rarity_of_first_letter("ba") + 0.5 < rarity_of_first_letter("mo")


def test_an_unseen_word_gets_the_vector_of_words_that_end_like_it():
    rng = np.random.default_rng(0)
    stems = ["".join(rng.choice(WORDS, 3)) for _ in range(160)]
    phrases = [f"the {stem}ness is" for stem in stems[:60]] + [f"we {stem}ming it" for stem in stems[60:120]]
    lexicon = Lexicon(16, 8)
    lexicon.learn(counted(" ".join(rng.choice(phrases, 900)).split()), 1)

    def vectors(ending, chosen):
        units = units_of([stem + ending for stem in chosen])
        return unit_length(lexicon.near.of_units(units))[units.which[::2]]

    nouns, verbs = vectors("ness", stems[:60]).mean(0), vectors("ming", stems[60:120]).mean(0)
    assert (vectors("ness", stems[120:]) @ (nouns - verbs) > 0).mean() > 0.9
    assert (vectors("ming", stems[120:]) @ (verbs - nouns) > 0).mean() > 0.9


def test_a_second_corpus_keeps_the_meaning_of_the_first_ones_vectors():
    lexicon, units = Lexicon(24, 8), units_of([" ".join([*WORDS, "only"])])
    lexicon.learn(counted([*markov_words(3000), *["only"] * 5]), 1)
    before = unit_length(lexicon.near.of_units(units))
    lexicon.learn(counted(markov_words(3000, seed=1)), 1)
    agreement = (before * unit_length(lexicon.near.of_units(units))).sum(1)[units.which[:-1]]
    assert agreement[:-1].mean() > 0.8 and agreement[-1] == pytest.approx(1)


@pytest.mark.parametrize("knows_its_length", [True, False])
def test_a_small_second_corpus_hardly_moves_the_vectors_of_a_large_one(knows_its_length):
    lexicon, units = Lexicon(24, 8), units_of([" ".join(WORDS)])
    lexicon.learn(counted([*markov_words(6000), *["only"] * LEAST_COUNT]), 1)
    if not knows_its_length:  # as in a checkpoint from before 0.5.0
        lexicon.corpus_lengths = lexicon.corpus_lengths[:0]
    before = [unit_length(table.of_units(units)) for table in (lexicon.near, lexicon.topics)]
    known = len(lexicon.near)
    lexicon.learn(counted([*np.random.default_rng(0).choice(WORDS, 300), "rare", *["new"] * 10]), 1)
    for old, table in zip(before, (lexicon.near, lexicon.topics), strict=True):
        assert (old * unit_length(table.of_units(units))).sum(1)[units.which[:-1]].mean() > 0.97
    assert len(lexicon.near) > known
    assert lexicon.corpus_lengths.tolist() == [pytest.approx(6005, rel=0.01), 311]
    assert (lexicon.near.find(np.array([hash_of("rare"), hash_of("new")])) >= 0).tolist() == [False, True]


@pytest.mark.parametrize(("size", "first_length"), [(1, 10**6), (100, 9000), (9000, 9000)])
def test_each_corpus_keeps_its_share_of_the_passages(size, first_length):
    lexicon = Lexicon(0, 8)
    lexicon.learn(counted(markov_words(9000)), 1)
    before, lexicon.corpus_lengths = set(map(bytes, lexicon.passages)), np.array([first_length])
    lexicon.learn(counted(markov_words(size, seed=1)), 1)
    kept = sum(bytes(passage) in before for passage in lexicon.passages)
    assert 7900 < len(lexicon.passages) <= 8000
    assert kept == pytest.approx(8000 * first_length / (first_length + size), rel=0.02)


@pytest.mark.parametrize("words", [["ba"] * 40, WORDS, ["ba", "ce"]])
@pytest.mark.parametrize("widths", [(16, 8), (0, 8), (16, 0)])
def test_a_corpus_with_next_to_nothing_in_it_gives_finite_vectors(words, widths):
    lexicon, units = Lexicon(*widths), units_of(["ba ce new"])
    lexicon.learn(counted(words), 2)
    assert lexicon.near.of_units(units).shape == (4, widths[0])
    assert np.isfinite(features.topics_of(units, lexicon)).all()


def test_hashed_vectors_have_the_cosines_of_the_tf_idf_vectors():
    texts = [" ".join(markov_words(8, seed)) for seed in range(20)]
    bags, lexicon = features.bags_of(units_of(texts), 3), Lexicon(0, 0)
    exact, hashed = (features.hashed_tfidf(bags, lexicon, width) for width in (1 << 18, 864))
    assert (exact @ exact.T).std() > 0.15
    assert np.abs(hashed @ hashed.T - exact @ exact.T).mean() < 0.04


def test_the_svms_are_scikit_learns_on_the_rows_that_each_is_given(monkeypatch):
    monkeypatch.setattr(svm, "_EPOCHS", 300)
    rng = np.random.default_rng(0)
    rows = unit_length(rng.random((60, 30)) * (rng.random((60, 30)) < 0.3))
    signs = rng.choice([-1, 0, 1], (60, 3)).astype(np.float32)
    for ours, column in zip(svm.fit_svms(csr_array(rows), signs, 0.5).T, signs.T, strict=True):
        solver = LinearSVC(C=1, fit_intercept=False, tol=1e-6).fit(rows[column != 0], column[column != 0])
        np.testing.assert_allclose(ours, solver.coef_[0], atol=1e-3)


def test_the_linear_classifiers_features_are_scikit_learns_tf_idf(monkeypatch):
    monkeypatch.setattr(linear_classifier, "KIND_WEIGHTS", np.ones(4))
    texts, lexicon = [" ".join(markov_words(5, seed)) for seed in range(30)], Lexicon(0, 0)
    train, test = (
        linear_classifier.text_features(units_of(each), lexicon, 3) for each in (texts, ["ba new ba be"])
    )
    classifier = linear_classifier.LinearClassifier()
    classifier.fit(train, np.arange(30) % 2, 2, 0.5, lexicon.passages)
    filled = np.unique(train.counts.indices)
    reference = TfidfTransformer(sublinear_tf=True).fit(train.counts[:, filled].toarray())
    expected = reference.transform(test.counts[:, filled].toarray()).toarray()
    np.testing.assert_allclose(classifier.tfidf(test).toarray(), expected, atol=1e-6)


def test_the_gazetteer_describes_the_longest_known_entity_and_never_a_sentences_own():
    def words_of(*sentences):
        hashes = [hash_of(word) for sentence in sentences for word in sentence.split()]
        return np.array(hashes, np.uint64), np.cumsum([0, *(len(each.split()) for each in sentences)])

    gazetteer = Gazetteer()
    spans = [[Span(0, 2, "LOC")], [Span(1, 3, "LOC")], [Span(0, 1, "PER")], []]
    trained = gazetteer.fit(*words_of("ba be do", "du ba be", "be do", "du"), spans)
    first, last, nothing = trained[:3]
    assert np.array_equal(trained[4:6], [first, last]) and len({tuple(row) for row in trained[:3]}) == 3
    # Only its own sentence marks the lone "be", so there it is unknown.
    assert np.array_equal(trained[6], nothing)
    # A name does not reach across sentences, and the longer of two wins.
    new = gazetteer.features(*words_of("do ba", "be", "ba be"))
    assert np.array_equal(new[:2], [nothing, nothing])
    assert new[2, 0] not in (nothing[0], last[0]) and new[3:, 0].tolist() == [first[0], last[0]]


def test_a_dev_set_shows_that_length_told_the_training_labels_apart_by_accident():
    def examples(long_label, seed):
        rng, labels = np.random.default_rng(seed), np.arange(200) % 2
        texts = [
            " ".join([WORDS[label], *rng.choice(WORDS[2:], rng.integers(2, 5) + 5 * (label == long_label))])
            for label in labels
        ]
        return linear_classifier.text_features(units_of(texts), lexicon, 3), labels

    lexicon, classifier = Lexicon(0, 0), linear_classifier.LinearClassifier()
    train, dev, (test, labels) = examples(0, 0), examples(1, 1), examples(1, 2)
    accuracies = []
    for held_out in (None, dev):
        classifier.fit(*train, 2, 0, lexicon.passages, held_out)
        accuracies.append((classifier(test).argmax(1) == labels).mean())
    assert accuracies[1] > accuracies[0] + 0.1
