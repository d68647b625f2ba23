"""Pre-training by multiple choice: the model picks hidden patches out of a sample of the corpus's patches.

Squared error is lowest for a blur of the likely patches, so it says little about which one was hidden.
The candidates are known only by their pixels, which pass the model's own stem.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.nn.devices import send
from pixlm.nn.packing import Packing

# Most of the topic loss is chance that no model can predict, so its gradients are small.
_TOPIC_WEIGHT = 2.0
Indices = NDArray[np.int64]


@dataclass
class Candidates:
    """The distinct patches of some blocks of text, and of the distractors that are offered beside them."""

    patches: NDArray[np.uint8]
    is_distractor: NDArray[np.bool_]
    # For each patch of the text: its index in `patches`, and the number of its block.
    indices: Indices
    blocks: Indices

    @classmethod
    def of(
        cls, text: NDArray[np.uint8], block_lengths: Indices, distractors: NDArray[np.uint8]
    ) -> "Candidates":
        patches = np.concatenate([text, distractors])
        # Each patch as one value, which sorts far faster than rows of pixels do.
        whole = patches.reshape(len(patches), -1).view(f"V{patches[0].size}").ravel()
        _, firsts, indices = np.unique(whole, return_index=True, return_inverse=True)
        is_distractor = np.bincount(indices[len(text) :], minlength=len(firsts)) > 0
        blocks = np.repeat(np.arange(len(block_lengths)), block_lengths)
        return cls(patches[firsts], is_distractor, indices[: len(text)], blocks)

    def counts(self, groups: Indices) -> NDArray[np.float32]:
        """How often each candidate occurs in each group, given the group of each patch of the text."""
        counts = np.zeros((groups[-1] + 1, len(self.patches)), np.float32)
        np.add.at(counts, (groups, self.indices), np.float32(1))
        return counts


class Chooser(nn.Module):
    """Scores the candidates for each masked patch, and for the text around each piece of a block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.patch_query, self.topic_query = nn.Linear(width, width), nn.Linear(width, width)

    def patch_scores(self, states: Tensor, keys: Tensor, candidates: Candidates, masked: Indices) -> Tensor:
        """For each masked patch, the score of its answer and then those of the distractors.

        The batch's other patches are not offered, so that the loss does not depend on how a step is split.
        """
        queries, answers = self.patch_query(states) * keys.shape[1] ** -0.5, candidates.indices[masked]
        distractors = np.flatnonzero(candidates.is_distractor)
        answer_keys, distractor_keys = (
            keys.index_select(0, send(rows, keys.device)) for rows in (answers, distractors)
        )
        right = (queries * answer_keys).sum(1, keepdim=True)
        is_answer = send(answers[:, None] == distractors, keys.device)
        wrong = (queries @ distractor_keys.T).masked_fill(is_answer, -torch.inf)
        return torch.cat([right, wrong.float()], 1)

    def topic_scores(self, piece_states: Tensor, keys: Tensor) -> Tensor:
        return (self.topic_query(piece_states) * keys.shape[1] ** -0.5) @ keys.T


def patch_choice_loss(scores: Tensor) -> Tensor:
    """The summed cross-entropy of picking each masked patch over the distractors."""
    return -scores.log_softmax(1)[:, 0].sum()


def topic_loss(scores: Tensor, candidates: Candidates, masked: NDArray[np.bool_], pieces: Packing) -> Tensor:
    """The cross-entropy of picking the patches of the rest of a piece's block, which needs its subject.

    Each piece counts once for each of its masked patches, as the other losses do.
    """
    in_block = candidates.counts(candidates.blocks)[candidates.blocks[pieces.offsets[:-1]]]
    # The root gives more weight to rare patches, which say more about the subject.
    targets = np.sqrt(in_block - candidates.counts(pieces.owners))
    weights = np.bincount(pieces.owners, masked) / targets.sum(1).clip(min=1)
    targets *= _TOPIC_WEIGHT * weights[:, None]
    left_out = send((in_block == 0) & ~candidates.is_distractor, scores.device)
    log_chances = scores.float().masked_fill(left_out, torch.finfo().min / 2).log_softmax(1)
    return -(log_chances * send(targets, scores.device)).sum()
