"""The default model: a vector from the pixels of each distinct unit, and convolutions over their sequence."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.families.units.config import MODEL_TYPE, UnitConfig
from pixlm.families.units.fingerprints import Units, read_units
from pixlm.families.units.linear_path import LinearPath, count_features
from pixlm.nn.devices import send
from pixlm.nn.dropout import dropout
from pixlm.nn.encoder import HeadSpec, StripEncoder
from pixlm.nn.packing import Packing
from pixlm.nn.weight_files import write_config_and_weights
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input

# Adam moves all weights alike, so these set how fast each input is learned: a table row is seen seldom.
_TABLE_GAIN, _INK_GAIN = 8.0, 0.25


class UnitEncoder(nn.Module):
    """Hashes tell units apart at once, which layers over ink learn slowly. Raw ink serves unseen letters."""

    def __init__(self, config: UnitConfig) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(config.table_rows, config.table_width) * 0.02)
        self.from_hashes = nn.Linear(3 * config.table_width, config.hidden_size)
        self.from_ink = nn.Linear(2 * config.patch_size**2, config.hidden_size, bias=False)
        self.norm = nn.LayerNorm(config.hidden_size)

    def forward(self, units: Units) -> Tensor:
        device, count = self.table.device, len(units.hashes)
        # Two rows for the whole unit, so that units that share one still differ, and a bag of window rows.
        keys = np.concatenate([units.hashes, units.hashes >> np.uint64(32), units.windows])
        rows = send((keys % np.uint64(len(self.table))).astype(np.int64), device)
        starts = send(np.concatenate([np.arange(2 * count), 2 * count + units.window_bounds[:-1]]), device)
        bags = F.embedding_bag(rows, self.table, starts, mode="sum")
        first, second, windows = bags.chunk(3)
        windows = windows / send(np.diff(units.window_bounds), device).clamp(min=1).sqrt()[:, None]
        hashed = self.from_hashes(torch.cat([first, second, windows], 1) * _TABLE_GAIN)
        ink = send(units.ends, device).flatten(1) / 255
        return self.norm(hashed + self.from_ink(ink) * _INK_GAIN)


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
            change = F.relu(layer(_gather(states, _neighbours(packing, 2**depth))))
            states = norm(states + dropout(change, probability))
        rows = _neighbours(packing, 1)
        return F.relu(self.top(_gather(states, rows if wanted is None else rows[wanted])))


def _neighbours(packing: Packing, reach: int) -> Tensor:
    """For each row: the one `reach` before, itself and the one after. Past its sequence is one row more."""
    steps = np.array([-reach, 0, reach])
    places = packing.positions[:, None] + steps
    inside = (places >= 0) & (places < packing.lengths[packing.owners, None])
    return send(np.where(inside, np.arange(packing.rows)[:, None] + steps, packing.rows), packing.device)


def _gather(states: Tensor, rows: Tensor) -> Tensor:
    return F.pad(states, (0, 0, 0, 1)).index_select(0, rows.flatten()).view(len(rows), 3 * states.shape[1])


class UnitModel(StripEncoder):
    """The unit encoder and the convolutions, with a layer for pre-training or a task's head."""

    family, memorises_pixels = "units", True
    config: UnitConfig
    # The weights of the network's logits and of the linear path's in their sum.
    blend: Tensor

    def __init__(self, config: UnitConfig, renderer: Renderer, spec: HeadSpec | None = None) -> None:
        super().__init__(spec)
        self.config, self.renderer = config, renderer
        self.width, self.preset = config.feature_size, config.preset
        self.units = UnitEncoder(config)
        self.mask_token = nn.Parameter(torch.zeros(1, config.hidden_size))
        self.context = Context(config)
        # A text's features are the maximum and the mean over its units.
        width = self.width * (2 if self.level == "text" else 1)
        self.head = spec.build(width) if spec else nn.Linear(width, config.target_codes)
        self.blends = self.kind == "classification"
        if self.blends:
            self.linear = LinearPath(config.linear_buckets, len(self.labels))
            self.register_buffer("blend", torch.tensor([1.0, 0.0]))

    def encode(self, inputs: Sequence[Input]) -> Units:
        return read_units(self.renderer, inputs)

    def forward(self, units: Units) -> Any:
        if not self.spec:
            assert units.masked is not None
            return self.head(self._features(units, np.flatnonzero(units.masked)))
        if self.training or not self.blends or not len(self.linear.buckets):
            return super().forward(units)
        return (self.both_paths(units).unflatten(1, (2, -1)) * self.blend[:, None]).sum(1)

    def features(self, units: Units) -> Tensor:
        if self.level == "word":
            return self._dropout(self._features(units, units.word_starts))
        features = self._features(units).float()
        packing = Packing(units.counts, self.device)
        rows, starts = torch.arange(packing.rows, device=self.device), send(packing.offsets[:-1], self.device)
        pooled = [F.embedding_bag(rows, features, starts, mode=mode) for mode in ("max", "mean")]
        return self._dropout(torch.cat(pooled, 1))

    def both_paths(self, units: Units) -> Tensor:
        """The network's logits, and beside them the linear path's."""
        return torch.cat([super().forward(units).float(), self.linear(count_features(units))], 1)

    def embed(self, encoded: Units) -> Tensor:
        return Packing(encoded.counts, self.device).mean(self._features(encoded))

    def _features(self, units: Units, wanted: NDArray[np.int64] | None = None) -> Tensor:
        device = self.device
        vectors = torch.cat([self.units(units).float(), self.mask_token])
        which = units.which if units.masked is None else np.where(units.masked, len(vectors) - 1, units.which)
        rows = send(which, device)
        if self.training and self.spec:
            rows = rows.masked_fill(
                torch.rand(len(rows), device=device) < self.config.unit_dropout, len(vectors) - 1
            )
        states = self._dropout(vectors.index_select(0, rows))
        chosen = None if wanted is None else send(wanted, device)
        return self.context(states, Packing(units.counts, device), chosen, self._dropout_probability)

    @property
    def _dropout_probability(self) -> float:
        return self.config.dropout if self.training and self.spec else 0.0

    def _dropout(self, values: Tensor) -> Tensor:
        return dropout(values, self._dropout_probability)

    def set_linear_path(self, path: LinearPath) -> None:
        self.linear = path.to(self.device)
        self.config = self.config.model_copy(update={"linear_buckets": len(path.buckets)})

    def with_head(self, spec: HeadSpec, max_length: int | None = None) -> "UnitModel":
        renderer = self.renderer.replace(max_patches=max_length or self.max_length)
        same = spec == self.spec
        config = self.config if same else self.config.model_copy(update={"linear_buckets": 0})
        model, fresh = UnitModel(config, renderer, spec), () if same else ("head.", "linear.", "blend")
        model.load_state_dict({k: v for k, v in self.state_dict().items() if not k.startswith(fresh)}, same)
        return model

    def write_files(self, folder: Path) -> None:
        settings = {
            "architectures": self.architecture("Units"),
            "model_type": MODEL_TYPE,
            **self.config.model_dump(),
        }
        write_config_and_weights(folder, settings, self.labels, self.state_dict())
        self.renderer.save(folder)
