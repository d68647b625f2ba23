from collections import Counter
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pixlm.checkpoint import open_model
from pixlm.nn.crf import best_tags, crf_loss
from pixlm.tasks import get_task
from pixlm.tasks.tagging import TaggerHead
from pixlm.text.labelled import read_task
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
@pytest.mark.parametrize("by_entity", [False, True])
def test_a_tagger_gives_only_sequences_that_its_scheme_allows(scheme, labels, by_entity):
    emissions, _, _ = random_case([600], 0, len(labels))
    predictions = TaggerHead(4, labels, True, scheme.value, by_entity).decode(emissions, [["word"] * 6] * 100)
    assert {tag for each in predictions for tag in each["tags"]} == set(labels)
    assert all(scheme.allows(*pair) for each in predictions for pair in pairwise([None, *each["tags"], None]))


@pytest.mark.parametrize(
    ("scheme", "labels"),
    [(Scheme.BIO, ["B-A", "I-A", "B-B", "O"]), (Scheme.BIO, [*"BIEO"]), (Scheme.BIOES, [*"BIOES"])],
)
@pytest.mark.parametrize("seed", range(4))
def test_entities_are_those_that_a_sum_over_every_path_finds_likely(scheme, labels, seed):
    emissions, transitions, bounds = random_case([4, 0, 1, 3], seed, len(labels))
    emissions, head = emissions.detach() / 3, TaggerHead(4, labels, True, scheme.value, by_entity=True)
    head.transitions.data = transitions.detach() / 4
    predictions = head.decode(emissions, [["word"] * length for length in np.diff(bounds)])
    for (start, end), found in zip(pairwise(bounds), predictions, strict=True):
        paths, spans = every_path(emissions[start:end], head.transition_scores().detach()), Counter()
        for path, share in zip(paths, torch.stack([*paths.values()]).softmax(0).tolist(), strict=True):
            spans.update(dict.fromkeys(scheme.spans([labels[tag] for tag in path]), share))
        expected = {}
        for span, share in spans.most_common():
            if share > 1 / 3 and all(span.end <= each.start or each.end <= span.start for each in expected):
                expected[span] = pytest.approx(share, abs=1e-4)
        assert {span: found["certainty"][span.start] for span in scheme.spans(found["tags"])} == expected


@pytest.mark.parametrize("preset", ["tiny", "units"])
def test_a_tagger_from_before_entities_were_chosen_keeps_its_head_in_further_training(toy, preset):
    task, data, start = get_task("tagging"), read_task(toy.tags), open_model(preset)
    spec = task.head_for(start, data)
    assert spec.settings["by_entity"]
    old = start.with_head(replace(spec, settings={"crf": True, "scheme": "BIO"}))
    further = old.with_head(task.head_for(old, data))
    torch.testing.assert_close(further.head.state_dict(), old.head.state_dict())


def test_a_long_sentence_with_confident_scores_has_a_finite_loss():
    emissions, transitions, bounds = random_case([5000], 0)
    loss = crf_loss(emissions * 20, transitions * 5, np.zeros(5000, np.int64), bounds)
    assert loss.isfinite() and torch.autograd.grad(loss, emissions)[0].isfinite().all()
