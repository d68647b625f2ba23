"""A linear-chain conditional random field: its loss, its gradients and its best path.

`transitions[a, b]` scores tag b after tag a. Its last row is for a sentence's start, and its last column for
its end. The recursions are many small steps, so they run on the host in compiled code, for any device.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixlm.text.compiled import compiled

Scores = NDArray[np.float32]
Indices = NDArray[np.int64]


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, emissions: Tensor, transitions: Tensor, tags: Indices, bounds: Indices
    ) -> Tensor:
        loss, *gradients = crf_gradients(on_host(emissions), on_host(transitions), tags, bounds)
        context.gradients = [torch.from_numpy(each).to(emissions.device) for each in gradients]
        return emissions.new_tensor(loss)

    @staticmethod
    def backward(context: Any, *scales: Tensor) -> tuple[Tensor | None, ...]:
        return *(scales[0] * each for each in context.gradients), None, None


def crf_loss(emissions: Tensor, transitions: Tensor, tags: Indices, bounds: Indices) -> Tensor:
    """The summed negative log-likelihood of the sentences, which start at `bounds`."""
    return _Loss.apply(emissions.float(), transitions, tags, bounds)


def on_host(scores: Tensor) -> Scores:
    return scores.detach().float().cpu().numpy()


def tag_probabilities(emissions: Scores, transitions: Scores, tags: Indices, bounds: Indices) -> Scores:
    """For each word, the probability of its given tag, over all sequences."""
    return 1 + crf_gradients(emissions, transitions, tags, bounds)[1][np.arange(len(tags)), tags]


# If training diverges, the loss must come out as NaN, which the loop reports, and not as an exception.
@compiled(fastmath={"contract", "reassoc"}, error_model="numpy")
def crf_gradients(
    emissions: Scores, transitions: Scores, tags: Indices, bounds: Indices
) -> tuple[float, Scores, Scores]:
    """The loss and its gradients for the emissions and the transitions, by the forward-backward algorithm."""
    size = emissions.shape[1]
    odds = np.exp(transitions.astype(np.float64))
    expected = np.zeros_like(odds)
    observed, by_emission = np.zeros_like(odds), np.empty_like(emissions)
    likely, forward = np.empty(emissions.shape), np.empty(emissions.shape)
    totals, backward, ahead = np.empty(len(emissions)), np.empty(size), np.empty(size)
    loss = 0.0
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        previous = size
        for word in range(start, end):
            # Each step is scaled to sum to one, which is faster than working with logarithms.
            top, now = emissions[word].max(), forward[word]
            for tag in range(size):
                likely[word, tag] = np.exp(np.float64(emissions[word, tag] - top))
                now[tag] = odds[size, tag] if word == start else 0.0
            for before in range(size if word > start else 0):
                for tag in range(size):
                    now[tag] += forward[word - 1, before] * odds[before, tag]
            now *= likely[word]
            totals[word] = now.sum()
            now /= totals[word]
            loss += (
                np.log(totals[word]) + top - emissions[word, tags[word]] - transitions[previous, tags[word]]
            )
            observed[previous, tags[word]] += 1
            previous = tags[word]
        if start == end:
            continue
        closing = (forward[end - 1] * odds[:size, size]).sum()
        loss += np.log(closing) - transitions[previous, size]
        observed[previous, size] += 1
        expected[:size, size] += forward[end - 1] / closing
        backward[:] = odds[:size, size] / closing
        for word in range(end - 1, start - 1, -1):
            for tag in range(size):
                by_emission[word, tag] = forward[word, tag] * backward[tag] - (tag == tags[word])
                ahead[tag] = likely[word, tag] * backward[tag] / totals[word]
            if word == start:
                expected[size, :size] += ahead
            for before in range(size if word > start else 0):
                total = 0.0
                for tag in range(size):
                    total += odds[before, tag] * ahead[tag]
                    expected[before, tag] += forward[word - 1, before] * ahead[tag]
                backward[before] = total
    return loss, by_emission, (expected * odds - observed).astype(np.float32)


@compiled()
def best_tags(emissions: Scores, transitions: Scores, bounds: Indices) -> Indices:
    """The likeliest sequence of tags for each sentence, by the Viterbi algorithm."""
    size = emissions.shape[1]
    tags, came_from = np.empty(len(emissions), np.int64), np.zeros(emissions.shape, np.int32)
    best = np.empty(size)
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        if start == end:
            continue
        scores = (transitions[size, :size] + emissions[start]).astype(np.float64)
        for word in range(start + 1, end):
            best[:] = -np.inf
            for before in range(size):
                for tag in range(size):
                    if scores[before] + transitions[before, tag] > best[tag]:
                        best[tag], came_from[word, tag] = scores[before] + transitions[before, tag], before
            for tag in range(size):
                scores[tag] = best[tag] + emissions[word, tag]
        last = (scores + transitions[:size, size]).argmax()
        for word in range(end - 1, start - 1, -1):
            tags[word], last = last, came_from[word, last]
    return tags
