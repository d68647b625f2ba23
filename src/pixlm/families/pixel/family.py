"""The PIXEL family: its presets, PIXEL's and MPIXEL's checkpoints, and ViT-MAE as a starting point."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, cast

from pixlm.families.base import Family, Finetuning, Train
from pixlm.families.blocks import Blocks, MaskedObjective
from pixlm.families.pixel.config import PRESETS, PixelConfig
from pixlm.families.pixel.finetune import with_choices
from pixlm.families.pixel.model import PixelModel
from pixlm.families.pixel.pixel_format import from_stored, read_pixel_files
from pixlm.families.pixel.pretrain import Reconstruction
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.nn.base import PRETRAINING, Rendering, TextModel
from pixlm.nn.encoder import StripEncoder
from pixlm.nn.weight_files import VERSION_KEY, ModelFiles, without_random_weights
from pixlm.render.renderer import Renderer
from pixlm.tasks.supervised import Supervised
from pixlm.train.objective import Objective

log = logging.getLogger(__name__)


class _PixelBlocks(Blocks):
    """Blocks that also fit the model's stem, once training is about to start."""

    def objective(self, model: StripEncoder) -> MaskedObjective:
        cast(PixelModel, model).fit_stem(len(self.mix), self.mix.__getitem__)
        return super().objective(model)


class PixelFamily(Family):
    """Transformer encoders that are pre-trained to reconstruct masked patches."""

    title, model_types, presets = "a PIXEL model", ("pixel", "mpixel", "vit_mae"), PRESETS
    learning_rates: ClassVar = {"tiny": 4e-3, "small": 3e-3, "base": 2e-4}

    def layout(self, config: PixelConfig) -> str:
        if not config.is_published_network:
            return "aligned"
        return "adaptive" if config.model_type == "mpixel" else "continuous"

    def new(self, config: PixelConfig, rendering: Rendering) -> PixelModel:
        sizes = {"patch_size": config.patch_size, "max_patches": config.max_patches}
        return PixelModel(config, rendering.renderer(self.layout(config), **sizes))

    def load(self, files: ModelFiles, rendering: Rendering) -> PixelModel:
        config, spec, stored = read_pixel_files(files)
        renderer = _stored_renderer(files, rendering, config.patch_size)
        renderer = renderer.replace(max_patches=min(renderer.max_patches, config.max_patches))
        with without_random_weights():
            model = PixelModel(config, renderer, spec)
        model.load_state_dict(from_stored(stored, model.state_dict(), config, files))
        return model

    def defaults(self, stage: str, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
        usual = super().defaults(stage, preset, given)
        if preset in (None, "base"):
            return usual
        by_stage = {PRETRAINING: {}, "classification": {"epochs": 6, "least_steps": 100}}
        return usual | {"optimizer": "muon"} | by_stage.get(stage, {"least_steps": 200})

    def pretraining_data(self, model: PixelModel, request: Request) -> PretrainingData:
        return _PixelBlocks(model, request, Reconstruction)

    def finetune(self, start: PixelModel, job: Finetuning, train: Train) -> tuple[TextModel, dict[str, Any]]:
        # An untrained model has nothing to forget, and choosing did not help it.
        chooser = start.chooser if start.history.is_trained else None
        if not chooser or not start.config.patch_dropout:
            return super().finetune(start, job, train)

        def train_with_choices(labels: Objective, remark: str) -> dict[str, Any]:
            with with_choices(cast(Supervised, labels), chooser) as objective:
                return train(objective, remark)

        return super().finetune(start, job, train_with_choices)

    def fit(self, objective: Supervised, job: Finetuning, train: Train) -> dict[str, Any]:
        examples = objective.examples
        cast(PixelModel, objective.model).fit_stem(len(examples), lambda index: examples[index].input)
        return super().fit(objective, job, train)


def _stored_renderer(files: ModelFiles, rendering: Rendering, patch_size: int) -> Renderer:
    settings = files.settings
    names = f"{Path(files.name).resolve().name} {settings.get('_name_or_path', '')}"
    layout_is_unknown = (
        not rendering.layout and VERSION_KEY not in settings and settings["model_type"] != "mpixel"
    )
    if layout_is_unknown and re.search("(?i)m4|bigram", names):
        log.info(
            "Going by its name, %s was trained on bigrams, so that layout is used (see --layout).", files.name
        )
        rendering = replace(rendering, layout="bigram")
    return files.renderer(rendering, patch_size, optional=settings["model_type"] == "vit_mae")
