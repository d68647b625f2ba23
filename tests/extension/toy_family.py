"""A family that pixlm does not have: one linear layer over patches, pre-trained to tell their ink."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import BaseModel
from torch import nn

from pixlm.families.base import Family, stored_head
from pixlm.families.pretraining import PretrainingData
from pixlm.nn.base import Encoded
from pixlm.nn.encoder import StripEncoder
from pixlm.nn.packing import Packing
from pixlm.nn.weight_files import write_config_and_weights
from pixlm.text.sources import read_lines
from pixlm.train.objective import Batch


class InkConfig(BaseModel):
    width: int = 32


@dataclass
class Ink(Encoded):
    ink: torch.Tensor
    word_starts: np.ndarray


class InkModel(StripEncoder):
    family, preset = "ink", "ink-tiny"

    def __init__(self, config, renderer, spec=None):
        super().__init__(spec)
        self.config, self.renderer, self.width = config, renderer, config.width
        self.register_buffer("mean_patch", torch.zeros(256))
        self.layer = nn.Linear(256, self.width)
        self.head = spec.build(self.width) if spec else nn.Linear(self.width, 1)

    def encode(self, inputs):
        batch = self.renderer.batch(inputs)
        ink = 1 - torch.from_numpy(batch.patches).flatten(1) / 255
        return Ink(batch.lengths, batch.truncated, batch.missing, ink, batch.first_patches)

    def states(self, encoded):
        return self.layer(encoded.ink - self.mean_patch).relu()

    def embed(self, encoded):
        return Packing(encoded.lengths, self.device).mean(self.states(encoded))

    def features(self, encoded):
        return self.states(encoded)[encoded.word_starts] if self.level == "word" else self.embed(encoded)

    def forward(self, encoded):
        return super().forward(encoded) if self.spec else self.head(self.states(encoded))[:, 0]

    def with_head(self, spec, max_length=None):
        model = InkModel(self.config, self.renderer, spec)
        kept = {k: v for k, v in self.state_dict().items() if spec == self.spec or not k.startswith("head.")}
        model.load_state_dict(kept, strict=False)
        return model

    def write_files(self, folder):
        settings = {"model_type": "ink", **self.config.model_dump()}
        write_config_and_weights(folder, settings, self.labels, self.state_dict())
        self.renderer.save(folder)


class TellInk:
    metric, maximise, typical_length = "loss", False, 16.0

    def __init__(self, model, lines):
        self.model, self.lines = model, lines

    def __len__(self):
        return len(self.lines)

    def batch(self, indices, seed):
        encoded = self.model.encode([self.lines[index] for index in indices])
        return Batch(encoded, encoded.ink.mean(1).numpy(), len(encoded.ink))

    def loss(self, outputs, batch):
        return (outputs.float() - torch.from_numpy(batch.targets)).square().sum()

    def validate(self):
        batch = self.batch(range(4), ())
        return {"loss": self.loss(self.model(batch.inputs), batch).item() / batch.weight}


class Lines(PretrainingData):
    def __init__(self, request):
        self.sample = self.identity = [
            line.text for each in request.sources.values() for line in read_lines(each)
        ]
        self.results = {"corpora": [{"name": "lines", "lines": len(self.sample)}]}

    def added_to(self, seen):
        return seen.adding("corpus", self.sample, running=True)

    def preliminary_stages(self):
        return {"centring": self.centre}

    def centre(self, model, folder):
        ink = model.encode(self.sample).ink
        model.mean_patch[:] = ink.mean(0)
        return {"patches": len(ink)}

    def objective(self, model):
        return TellInk(model, self.sample)


class InkFamily(Family):
    title, model_types = "an ink model", ("ink",)
    presets: ClassVar = {"ink-tiny": InkConfig()}
    learning_rates: ClassVar = {"ink-tiny": 3e-2}

    def new(self, config, rendering):
        return InkModel(config, rendering.renderer("aligned"))

    def load(self, files, rendering):
        model = InkModel(files.config(InkConfig), files.renderer(rendering, 16), stored_head(files))
        model.load_state_dict(files.matched(files.weights(), model.state_dict()))
        return model

    def pretraining_data(self, model, request):
        return Lines(request)
