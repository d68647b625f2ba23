"""Choosing a CRF's entities one by one, each by its probability over all sequences of tags.

The likeliest sequence leaves out an entity whose probability is spread over several lengths or types.
Keeping every entity that is likely enough scores a higher F1.
"""

import numpy as np
from numpy.typing import NDArray

from pixlm.nn.crf import Indices, Scores
from pixlm.text.compiled import compiled

# An entity raises the expected F1 if its probability is above half of that F1 (Lipton et al. 2014).
_LEAST_PROBABILITY = 1 / 3
Doubles = NDArray[np.float64]


@compiled(fastmath={"contract", "reassoc"}, error_model="numpy")
def likely_spans(
    emissions: Scores, transitions: Scores, bounds: Indices, openers: Indices, outside: int
) -> tuple[Indices, Doubles]:
    """Each word's tag, and the probability of its entity. Of two that overlap, the likelier one is kept.

    A row of `openers` has a tag that opens an entity, the tag that goes on with it and the tag that closes
    it. The last two are -1 where there is none.
    """
    tags, probabilities = np.full(len(emissions), outside), np.zeros(len(emissions))
    odds = np.exp(transitions.astype(np.float64))
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        if start == end:
            continue
        marginals, ahead, totals = _posterior(emissions[start:end], odds)
        found = []
        for first in range(end - start):
            for opener, inside, closer in openers:
                # The probabilities that an entity opens here and has `tag` at `last`, or its closing tag.
                last, tag, reaching, closed = first, opener, marginals[first, opener], 0.0
                while reaching + closed > _LEAST_PROBABILITY:
                    scale = reaching / totals[last, tag]
                    going_on = scale * odds[tag, inside] * ahead[last + 1, inside] if inside >= 0 else 0.0
                    closing = scale * odds[tag, closer] * ahead[last + 1, closer] if closer >= 0 else 0.0
                    ending = reaching - going_on - closing
                    found.append(
                        (ending + closed, first, last, opener, inside, closer if closed > ending else tag)
                    )
                    last, tag, reaching, closed = last + 1, inside, going_on, closing
        found.sort(reverse=True)
        for probability, first, last, opener, inside, closer in found:
            words = slice(start + first, start + last + 1)
            if probability > _LEAST_PROBABILITY and not probabilities[words].any():
                tags[words], probabilities[words] = inside, min(probability, 1.0)
                tags[start + first], tags[start + last] = opener, closer
    return tags, probabilities


@compiled(fastmath={"contract", "reassoc"}, error_model="numpy")
def _posterior(emissions: Scores, odds: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """The probability of each tag at each word of a sentence, and the parts of that of the next tag.

    After tag a at a word, tag b has the probability `odds[a, b] * ahead[word + 1, b] / totals[word, a]`.
    """
    length, size = emissions.shape
    ahead, totals = np.zeros((length + 1, size)), np.zeros((length, size))
    totals[-1] = odds[:size, size]
    for word in range(length - 1, -1, -1):
        top = emissions[word].max()
        for tag in range(size):
            for after in range(size):
                totals[word, tag] += odds[tag, after] * ahead[word + 1, after]
            ahead[word, tag] = np.exp(np.float64(emissions[word, tag] - top)) * totals[word, tag]
        ahead[word] /= ahead[word].sum()
    marginals = np.zeros((length, size))
    marginals[0] = odds[size, :size] * ahead[0]
    marginals[0] /= marginals[0].sum()
    for word in range(1, length):
        for before in range(size):
            share = marginals[word - 1, before] / totals[word - 1, before]
            for tag in range(size):
                marginals[word, tag] += share * odds[before, tag] * ahead[word, tag]
    return marginals, ahead, totals
