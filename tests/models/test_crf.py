from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pixlm.nn.crf import best_tags, crf_loss
from pixlm.tasks.tagging import TaggerHead
from pixlm.text.tag_schemes import Scheme

LENGTHS, SEEDS = st.lists(st.integers(0, 4), min_size=1, max_size=3).filter(any), st.integers(0, 999)


def random_case(lengths, seed, tags=3):
    generator = torch.Generator().manual_seed(seed)
    emissions = (3 * torch.randn(sum(lengths), tags, generator=generator)).requires_grad_()
    transitions = torch.randn(tags + 1, tags + 1, generator=generator, requires_grad=True)
    return emissions, transitions, np.cumsum([0, *lengths])


def every_path(emissions, transitions):
    edge = emissions.shape[1]
    return {
        path: emissions[range(len(path)), path].sum()
        + sum(transitions[a, b] for a, b in pairwise([edge, *path, edge]))
        for path in product(range(edge), repeat=len(emissions))
    }


@given(LENGTHS, SEEDS)
def test_the_loss_and_its_gradients_are_those_of_a_sum_over_every_path(lengths, seed):
    emissions, transitions, bounds = random_case(lengths, seed)
    tags, expected = np.random.default_rng(seed).integers(3, size=bounds[-1]), 0
    for start, end in pairwise(np.unique(bounds)):
        paths = every_path(emissions[start:end], transitions)
        expected += torch.stack(list(paths.values())).logsumexp(0) - paths[tuple(tags[start:end])]
    losses = crf_loss(emissions, transitions, tags, bounds), expected
    torch.testing.assert_close(*losses, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(2 * loss, [emissions, transitions]) for loss in losses]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@given(LENGTHS, SEEDS)
def test_viterbi_finds_the_best_of_every_path(lengths, seed):
    emissions, transitions, bounds = random_case(lengths, seed)
    found = best_tags(emissions.detach().numpy(), transitions.detach().numpy(), bounds)
    for start, end in pairwise(np.unique(bounds)):
        paths = every_path(emissions[start:end], transitions)
        assert tuple(found[start:end]) == max(paths, key=paths.get)


@pytest.mark.parametrize(
    ("scheme", "labels"), [(Scheme.BIO, ["B-A", "I-A", "I-B", "B-B", "O"]), (Scheme.BIOES, [*"BIOES"])]
)
def test_a_tagger_gives_only_sequences_that_its_scheme_allows(scheme, labels):
    emissions, _, _ = random_case([600], 0, len(labels))
    predictions = TaggerHead(4, labels, True, scheme.value).decode(emissions, [["word"] * 6] * 100)
    assert {tag for each in predictions for tag in each["tags"]} == set(labels)
    assert all(scheme.allows(*pair) for each in predictions for pair in pairwise([None, *each["tags"], None]))


def test_a_long_sentence_with_confident_scores_has_a_finite_loss():
    emissions, transitions, bounds = random_case([5000], 0)
    loss = crf_loss(emissions * 20, transitions * 5, np.zeros(5000, np.int64), bounds)
    assert loss.isfinite() and torch.autograd.grad(loss, emissions)[0].isfinite().all()
