"""The default model: vectors counted from a corpus, a small network, and a linear path beside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.families.units.config import MODEL_TYPE, UnitConfig
from pixlm.families.units.features import bags_of, hashed_tfidf, topics_of
from pixlm.families.units.fingerprints import Units
from pixlm.families.units.linear_classifier import LinearClassifier, TextFeatures, text_features
from pixlm.families.units.linear_multilabel import LinearMultilabel
from pixlm.families.units.linear_regressor import LinearRegressor
from pixlm.families.units.linear_tagger import LinearTagger
from pixlm.families.units.network import Context, UnitEncoder
from pixlm.families.units.storage import compressed
from pixlm.families.units.tables import unit_length
from pixlm.families.units.unit_cache import UnitCache
from pixlm.families.units.vectors import Lexicon
from pixlm.nn.devices import send
from pixlm.nn.dropout import dropout
from pixlm.nn.encoder import HeadSpec, StripEncoder
from pixlm.nn.packing import Packing
from pixlm.nn.weight_files import write_config_and_weights
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input

# The part of the cosine of two embeddings that comes from their topics. The rest is from shared hashes.
_TOPIC_SHARE = 0.3
# The characters in a batch of prediction on a CPU. The network's activations have to fit its cache.
_NETWORK_BATCH, _LINEAR_BATCH = 30_000, 150_000
_TEXT_PATHS = {
    "classification": LinearClassifier,
    "multilabel": LinearMultilabel,
    "regression": LinearRegressor,
}


class UnitModel(StripEncoder):
    """An encoder whose input is hashes of the pixels of each unit."""

    family, memorises_pixels = "units", True
    has_published_heads = False
    config: UnitConfig
    # The linear path of a classifier or a CRF tagger, and the weights of the network and of it in their sum.
    linear: Any
    blend: Tensor

    def __init__(self, config: UnitConfig, renderer: Renderer, spec: HeadSpec | None = None) -> None:
        super().__init__(spec)
        self.config, self.renderer = config, renderer
        self._cache = UnitCache(config.windows)
        self._network_logits: dict[bytes, Tensor] | None = None
        self.width, self.preset = config.feature_size, config.preset
        # Pre-training may leave the table out.
        self.uses_every_weight = spec is not None
        self.lexicon = Lexicon(config.near_width, config.topic_width)
        self.units = UnitEncoder(config)
        self.mask_token = nn.Parameter(torch.zeros(1, config.hidden_size))
        self.context = Context(config)
        # A text's features are the maximum and the mean over its units.
        width = self.width * (2 if self.level == "text" else 1)
        self.head = spec.build(width) if spec else nn.Linear(width, config.target_codes)
        self.blends = self.kind in _TEXT_PATHS or getattr(self.head, "crf", False)
        if self.blends:
            self.register_buffer("blend", torch.empty(2))
            self.clear_linear_path()

    def clear_linear_path(self) -> None:
        self.linear = LinearTagger(len(self.labels)) if self.level == "word" else _TEXT_PATHS[self.kind]()
        self.blend[:] = torch.tensor([1.0, 0.0])

    def encode(self, inputs: Sequence[Input]) -> Units:
        return self._cache.read(self.renderer, inputs)

    def forward(self, units: Units) -> Any:
        if not self.spec:
            assert units.masked is not None
            return self.head(self._unit_features(units, np.flatnonzero(units.masked)))
        if self.training or not self.blends or not len(self.linear):
            return super().forward(units)
        if not self._runs_network:
            return self._linear_path(units) * self.blend[1]
        return (self.both_paths(units) * self.blend).sum(-1)

    @property
    def _runs_network(self) -> bool:
        return not self.blends or not len(self.linear) or bool(self.blend[0])

    @property
    def cpu_batch_characters(self) -> int:  # type: ignore[override]
        """Each distinct unit of a batch is looked up once, so a larger batch costs less for each unit."""
        uses_network = self._runs_network if self.spec else False
        return _NETWORK_BATCH if uses_network or not self.config.hashed_width else _LINEAR_BATCH

    def both_paths(self, units: Units) -> Tensor:
        """The logits of the network and of the linear path, stacked on the last axis."""
        return torch.stack([self._network_path(units), self._linear_path(units)], -1)

    @contextmanager
    def network_unchanged(self) -> Iterator[None]:
        """While the paths are weighed against each other, the network runs only once on each batch."""
        outer = self._network_logits
        self._network_logits = {} if outer is None else outer
        try:
            yield
        finally:
            self._network_logits = outer

    def _network_path(self, units: Units) -> Tensor:
        if self._network_logits is None:
            return super().forward(units).float()
        # The hashes include the black patch after each input, so they tell batches apart.
        key = units.hashes[units.which].tobytes()
        if key not in self._network_logits:
            self._network_logits[key] = super().forward(units).float()
        return self._network_logits[key]

    def _linear_path(self, units: Units) -> Tensor:
        if self.level == "word":
            logits = self.linear(units)
        else:
            logits = self.linear.logits(units, self.lexicon, self.config.longest_phrase)
        return send(logits, self.device)

    def text_features(self, units: Units) -> TextFeatures:
        return text_features(units, self.lexicon, self.config.longest_phrase)

    def features(self, units: Units) -> Tensor:
        if self.level == "word":
            return dropout(self._unit_features(units, units.word_starts), self._dropout)
        features = self._unit_features(units).float()
        packing = Packing(units.counts, self.device)
        rows, starts = torch.arange(packing.rows, device=self.device), send(packing.offsets[:-1], self.device)
        pooled = [F.embedding_bag(rows, features, starts, mode=mode) for mode in ("max", "mean")]
        return dropout(torch.cat(pooled, 1), self._dropout)

    @property
    def embedding_width(self) -> int:
        config = self.config
        return config.topic_width + config.hashed_width if config.hashed_width else self.width

    def embed(self, units: Units) -> Tensor:
        if not self.config.hashed_width:
            return Packing(units.counts, self.device).mean(self._unit_features(units))
        config, bags = self.config, bags_of(units, self.config.longest_phrase)
        topics = topics_of(units, self.lexicon, config.topic_focus)
        parts = topics, hashed_tfidf(bags, self.lexicon, config.hashed_width, config.whole_unit_weight)
        for part, share in zip(parts, (_TOPIC_SHARE, 1 - _TOPIC_SHARE), strict=True):
            part *= share**0.5
        joined = torch.from_numpy(np.hstack(parts))
        return F.normalize(joined, out=joined)

    def _unit_features(self, units: Units, wanted: NDArray[np.int64] | None = None) -> Tensor:
        device, config = self.device, self.config
        finetuning = self.training and self.spec is not None
        # Pre-training leaves the table to the task where counted vectors already tell the units apart.
        table_dropout = (
            config.table_dropout if finetuning else float(not self.spec and bool(config.near_width))
        )
        counted = unit_length(self.lexicon.near.of_units(units) if units.near is None else units.near)
        vectors = torch.cat(
            [self.units(units, counted, self._dropout, table_dropout).float(), self.mask_token]
        )
        which = units.which if units.masked is None else np.where(units.masked, len(vectors) - 1, units.which)
        rows = send(which, device)
        if finetuning:
            rows = rows.masked_fill(
                torch.rand(len(rows), device=device) < config.unit_dropout, len(vectors) - 1
            )
        states = dropout(vectors.index_select(0, rows), self._dropout)
        chosen = None if wanted is None else send(wanted, device)
        return self.context(states, Packing(units.counts, device), chosen, self._dropout)

    @property
    def _dropout(self) -> float:
        return self.config.dropout if self.training and self.spec else 0.0

    def with_head(self, spec: HeadSpec, max_length: int | None = None) -> "UnitModel":
        model = UnitModel(self.config, self.renderer.replace(max_patches=max_length or self.max_length), spec)
        # A head may gain settings, as a tagger gains a CRF, and keep its weights.
        same = self.spec is not None and spec == replace(
            self.spec, settings=spec.settings | self.spec.settings
        )
        fresh = () if same else ("head.", "linear.", "blend")
        model.load_state_dict({k: v for k, v in self.state_dict().items() if not k.startswith(fresh)}, False)
        return model

    def write_files(self, folder: Path) -> None:
        settings = {
            "architectures": self.architecture("Units"),
            "model_type": MODEL_TYPE,
            **self.config.model_dump(),
        }
        write_config_and_weights(folder, settings, self.labels, compressed(self.state_dict()))
        self.renderer.save(folder, self.history.characters)
