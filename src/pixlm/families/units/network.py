"""The default model's network: a vector for each distinct unit, and convolutions over their sequence."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixlm.families.units.config import UnitConfig
from pixlm.families.units.cooccurrence import Vectors
from pixlm.families.units.fingerprints import Units
from pixlm.nn.devices import send
from pixlm.nn.dropout import dropout
from pixlm.nn.packing import Packing

# Adam moves all weights alike, so these set how fast each input is learned: a table row is seen seldom.
_TABLE_GAIN, _INK_GAIN = 8.0, 0.25
# A convolution is compiled for each length of its input, so lengths are rounded up to a multiple of this.
_CONVOLVED_ROWS = 1024


class UnitEncoder(nn.Module):
    """Three views of a unit: its counted vector, trained rows picked by its hashes, and the ink at its ends.

    The counted vector is frozen, so fine-tuning cannot wash it out. Ink serves letters never seen before.
    """

    def __init__(self, config: UnitConfig) -> None:
        super().__init__()
        # A row that training never reaches adds nothing.
        self.table = nn.Parameter(torch.zeros(config.table_rows, config.table_width))
        self.from_hashes = nn.Linear(3 * config.table_width, config.hidden_size)
        self.from_ink = nn.Linear(2 * config.patch_size**2, config.hidden_size, bias=False)
        if config.near_width:
            self.from_vectors = nn.Linear(config.near_width, config.hidden_size, bias=False)
        self.norm = nn.LayerNorm(config.hidden_size)

    def from_table(self, units: Units) -> Tensor:
        device, count = self.table.device, len(units.hashes)
        # Two rows for the whole unit, so that units that share one still differ, and a bag of window rows.
        keys = np.concatenate([units.hashes, units.hashes >> np.uint64(32), units.windows])
        rows = send((keys % np.uint64(len(self.table))).astype(np.int64), device)
        starts = send(np.concatenate([np.arange(2 * count), 2 * count + units.window_bounds[:-1]]), device)
        bags = F.embedding_bag(rows, self.table, starts, mode="sum")
        first, second, windows = bags.chunk(3)
        windows = windows / send(np.diff(units.window_bounds), device).clamp(min=1).sqrt()[:, None]
        return self.from_hashes(torch.cat([first, second, windows], 1) * _TABLE_GAIN)

    def forward(self, units: Units, counted: Vectors, probability: float, table_dropout: float) -> Tensor:
        """A vector for each distinct unit. With a `table_dropout` of 1, the table is not used."""
        device = self.table.device
        total = self.from_ink(send(units.ends, device).flatten(1) / 255) * _INK_GAIN
        if counted.size:
            scaled = send(counted, device) * counted.shape[1] ** 0.5
            total = total + self.from_vectors(dropout(scaled, probability))
        if table_dropout < 1:
            total = total + self.from_table(units) * dropout(total.new_ones(len(total), 1), table_dropout)
        return self.norm(total)


class Context(nn.Module):
    """Residual convolutions of width three, each reaching twice as far as the one before."""

    def __init__(self, config: UnitConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(config.num_hidden_layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.layers)
        self.top = nn.Linear(3 * width, config.feature_size)

    def forward(self, states: Tensor, packing: Packing, wanted: Tensor | None, probability: float) -> Tensor:
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            change = F.relu(_apply(layer, states, packing, 2**depth))
            states = norm(states + dropout(change, probability))
        return F.relu(_apply(self.top, states, packing, 1, wanted))


def _apply(layer: Any, states: Tensor, packing: Packing, reach: int, wanted: Tensor | None = None) -> Tensor:
    """A linear layer over each wanted row and its two neighbours at this reach."""
    if torch.is_grad_enabled() or not states.is_cpu or packing.rows < _CONVOLVED_ROWS:
        rows = _neighbours(packing, reach)
        return layer(_gather(states, rows if wanted is None else rows[wanted]))
    # On a CPU torch's convolution can be twice as fast as its matrix product. Zeros part the sequences.
    places = torch.from_numpy(np.arange(packing.rows) + reach * packing.owners)
    length, width = -(-(int(places[-1]) + 1) // _CONVOLVED_ROWS) * _CONVOLVED_ROWS, states.shape[1]
    spaced = states.new_zeros(length, width).index_copy_(0, places, states)
    image, kernel = (
        each.permute(0, 3, 1, 2) for each in (spaced[None, :, None], layer.weight.view(-1, 3, 1, width))
    )
    outputs = F.conv2d(image, kernel, layer.bias, padding=(reach, 0), dilation=(reach, 1))
    return outputs[0, :, :, 0].T.index_select(0, places if wanted is None else places[wanted])


def _neighbours(packing: Packing, reach: int) -> Tensor:
    """For each row: the one `reach` before, itself and the one after. Past its sequence is one row more."""
    steps = np.array([-reach, 0, reach])
    places = packing.positions[:, None] + steps
    inside = (places >= 0) & (places < packing.lengths[packing.owners, None])
    return send(np.where(inside, np.arange(packing.rows)[:, None] + steps, packing.rows), packing.device)


def _gather(states: Tensor, rows: Tensor) -> Tensor:
    return F.pad(states, (0, 0, 0, 1)).index_select(0, rows.flatten()).view(len(rows), 3 * states.shape[1])
