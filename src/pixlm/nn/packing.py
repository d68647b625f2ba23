"""Self-attention over sequences that lie end to end, with no padding between them."""

from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.devices import is_ampere_or_later, send
from pixlm.nn.dropout import dropout

# On a CPU, sequences of up to this many rows share one masked attention call, which beats more calls.
_GROUP_ROWS = 96
# The head widths at which flash attention trains, with dropout, on every GPU that has it.
_FLASH_HEAD_WIDTHS = range(8, 129, 8)


def batches_by_size(sizes: NDArray[np.int64], most: int) -> list[NDArray[np.int64]]:
    """Indices in batches whose sizes sum to about `most`. Similar sizes go together, to save padding."""
    order = np.argsort(sizes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(np.cumsum(sizes[order]) // most)) + 1) if len(sizes) else []


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    allowed: Tensor | None,
    dropout_probability: float,
    causal: bool,
) -> Tensor:
    """Attention over (batch, heads, rows, head width)."""
    # The fused CPU kernel has no dropout, and its backward pass in bfloat16 is slower than plain products.
    fused_is_slow = dropout_probability or (value.requires_grad and value.dtype == torch.bfloat16)
    if value.device.type != "cpu" or not fused_is_slow:
        return F.scaled_dot_product_attention(query, key, value, allowed, dropout_probability, causal)
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    if causal:
        allowed = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    if allowed is not None:
        scores = scores + torch.where(allowed, 0, -torch.inf).to(scores.dtype)
    return dropout(scores.softmax(-1), dropout_probability) @ value


class Packing:
    """Where each sequence lies in a tensor of rows. Lengths stay on the CPU, to avoid waiting for the GPU."""

    def __init__(self, lengths: NDArray[np.int64], device: torch.device, causal: bool = False) -> None:
        self.lengths, self.device, self.causal = lengths, device, causal
        self.offsets = np.concatenate([[0], np.cumsum(lengths)])
        self.rows = int(self.offsets[-1])

    @cached_property
    def owners(self) -> NDArray[np.int64]:
        """For each row, the number of its sequence."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def positions(self) -> NDArray[np.int64]:
        """For each row, its place in its sequence."""
        return np.arange(self.rows) - self.offsets[self.owners]

    @cached_property
    def continues(self) -> Tensor:
        """A column with, for each row but the last, 1 if the next is of the same sequence, and else 0."""
        return send((self.positions[1:, None] > 0).astype(np.float32), self.device)

    def mean(self, values: Tensor) -> Tensor:
        """One row for each sequence."""
        sums = torch.zeros(len(self.lengths), values.shape[1], device=self.device)
        sums = sums.index_add(0, send(self.owners, self.device), values.float())
        return sums / send(self.lengths, self.device)[:, None]

    def maximum(self, values: Tensor) -> Tensor:
        """One row for each sequence."""
        owners = send(self.owners, self.device)[:, None].expand_as(values)
        lowest = torch.full((len(self.lengths), values.shape[1]), -torch.inf, device=self.device)
        return lowest.scatter_reduce(0, owners, values.float(), "amax")

    def attend(self, query: Tensor, key: Tensor, value: Tensor, dropout_probability: float) -> Tensor:
        """Self-attention within each sequence. Inputs and output are (rows, heads, head width)."""
        if self.device.type == "cpu":
            is_short = len(self.lengths) > 1 and self.lengths.max() <= _GROUP_ROWS
            return (self.attend_padded if is_short else self.attend_in_groups)(
                query, key, value, dropout_probability
            )
        suits_flash = value.dtype == torch.bfloat16 and value.shape[-1] in _FLASH_HEAD_WIDTHS
        attend = self.attend_flash if suits_flash and is_ampere_or_later(self.device) else self.attend_padded
        return attend(query, key, value, dropout_probability)

    def attend_padded(self, query: Tensor, key: Tensor, value: Tensor, dropout_probability: float) -> Tensor:
        """One call on a rectangular batch, which every device can serve."""
        sources, is_real, real_rows = self._padding
        query, key, value = (
            part.index_select(0, sources).unflatten(0, is_real.shape).transpose(1, 2)
            for part in (query, key, value)
        )
        # Padding comes last, so causal attention never reaches it.
        mask = None if self.causal else is_real[:, None, None]
        mixed = _attention(query, key, value, mask, dropout_probability, self.causal)
        return mixed.transpose(1, 2).flatten(0, 1).index_select(0, real_rows)

    def attend_flash(self, query: Tensor, key: Tensor, value: Tensor, dropout_probability: float) -> Tensor:
        """One call of flash attention on the packed rows.

        torch's public routes to this kernel lack dropout, or take more time in Python than the whole model.
        """
        offsets, longest = self._device_offsets, int(self.lengths.max())
        return torch.ops.aten._flash_attention_forward(
            query, key, value, offsets, offsets, longest, longest, dropout_probability, self.causal, False
        )[0]

    def attend_in_groups(
        self, query: Tensor, key: Tensor, value: Tensor, dropout_probability: float
    ) -> Tensor:
        sizes, masks = self._groups
        outputs = []
        for *group, mask in zip(query.split(sizes), key.split(sizes), value.split(sizes), masks, strict=True):
            query, key, value = (part.transpose(0, 1)[None] for part in group)
            mixed = _attention(query, key, value, mask, dropout_probability, self.causal)
            outputs.append(mixed[0].transpose(0, 1))
        return torch.cat(outputs)

    @cached_property
    def _device_offsets(self) -> Tensor:
        return send(self.offsets.astype(np.int32), self.device)

    @cached_property
    def _padding(self) -> list[Tensor]:
        """For each padded place, the row that fills it and whether it is real; and the real ones' numbers."""
        places = np.arange(self.lengths.max())
        is_real = places < self.lengths[:, None]
        sources = np.minimum(self.offsets[:-1, None] + places, self.rows - 1).ravel()
        return [send(array, self.device) for array in (sources, is_real, np.flatnonzero(is_real))]

    @cached_property
    def _groups(self) -> tuple[list[int], list[Tensor | None]]:
        """The rows in each group of neighbouring sequences, and the mask that keeps those apart."""
        if self.causal:
            return self.lengths.tolist(), [None] * len(self.lengths)
        cuts = [0]
        for start, end in pairwise(self.offsets.tolist()):
            if end - cuts[-1] > _GROUP_ROWS and start > cuts[-1]:
                cuts.append(start)
        cuts.append(self.rows)
        masks: list[Tensor | None] = []
        for start, end in pairwise(cuts):
            owners = self.owners[start:end]
            masks.append(None if owners[0] == owners[-1] else send(owners[:, None] == owners, self.device))
        return np.diff(cuts).tolist(), masks
