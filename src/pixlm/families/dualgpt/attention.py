"""Attention for Llama over sequences that lie end to end, and the KV cache for generation."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.devices import send
from pixlm.nn.packing import Packing

# An attention function. It takes a layer, and queries, keys and values as (rows, heads, head width).
Mixer = Callable[[Any, Tensor, Tensor, Tensor], Tensor]


def causal(packing: Packing) -> Mixer:
    def mix(layer: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if (groups := layer.num_key_value_groups) > 1:
            key, value = key.repeat_interleave(groups, 1), value.repeat_interleave(groups, 1)
        return packing.attend(query, key, value, layer.attention_dropout * layer.training)

    return mix


class Cache:
    """The KV cache of a batch, written in place. Sequences that have reached EOS can be dropped."""

    _GROWTH = 32

    def __init__(self, packing: Packing) -> None:
        self._packing, self._device = packing, packing.device
        self.lengths = packing.lengths.copy()
        # For each layer: (keys and values, sequence, head, place, head width).
        self._stores: list[Tensor] = []

    def fill(self, layer: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """The mixer for the prompts."""
        packing, room = self._packing, int(self.lengths.max()) + self._GROWTH
        store = key.new_zeros(2, len(self.lengths), key.shape[1], room, key.shape[2])
        owners, places = send(packing.owners, self._device), send(packing.positions, self._device)
        store[0][owners, :, places], store[1][owners, :, places] = key, value
        self._stores.append(store)
        return causal(packing)(layer, query, key, value)

    def extend(self) -> Mixer:
        """The mixer for one more row of each sequence."""
        owners, places = (
            torch.arange(len(self.lengths), device=self._device),
            send(self.lengths, self._device),
        )
        self.lengths = self.lengths + 1
        longest = int(self.lengths.max())
        if longest > (room := self._stores[0].shape[3]):
            self._stores = [F.pad(store, (0, 0, 0, max(self._GROWTH, room // 2))) for store in self._stores]
        visible = (torch.arange(longest, device=self._device) <= places[:, None])[:, None, None]

        def mix(layer: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            keys, values = self._stores[layer.layer_idx]
            keys[owners, :, places], values[owners, :, places] = key, value
            # Grouped-query attention: the heads that share a key are treated as several queries of one head.
            grouped = query.unflatten(1, (key.shape[1], -1))
            seen = keys[:, :, :longest], values[:, :, :longest]
            return F.scaled_dot_product_attention(grouped, *seen, visible).flatten(1, 2)

        return mix

    def keep(self, sequences: NDArray[np.int64]) -> None:
        self.lengths = self.lengths[sequences]
        self._stores = [store[:, send(sequences, self._device)] for store in self._stores]
