"""The family of the default model."""

import logging
from typing import Any, ClassVar, cast

from pixlm.families.base import Family, Finetuning, Train, stored_head
from pixlm.families.blocks import Blocks
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.families.units.blend import add_linear_path, score_paths
from pixlm.families.units.config import MODEL_TYPE, UnitConfig
from pixlm.families.units.linear_path import LinearPath
from pixlm.families.units.model import UnitModel
from pixlm.families.units.pretrain import MaskedUnits
from pixlm.nn.base import Rendering
from pixlm.nn.weight_files import ModelFiles
from pixlm.tasks.supervised import Supervised

log = logging.getLogger(__name__)

# The model has no position table, so this only bounds memory. It is about 6,000 words.
_MAX_PATCHES = 1 << 14
# The linear path does much of this work, and longer training of the network gained nothing on dev.
_CLASSIFIER_EPOCHS = 4


class UnitsFamily(Family):
    """An encoder that trains in minutes on a CPU. Its classifiers also get a linear path."""

    title, model_types = "a units model", (MODEL_TYPE,)
    presets: ClassVar = {"units": UnitConfig()}
    learning_rates: ClassVar = {"units": 3e-3}

    def layout(self, config: UnitConfig) -> str:
        return "aligned"

    def new(self, config: UnitConfig, rendering: Rendering) -> UnitModel:
        return UnitModel(config, rendering.renderer(self.layout(config), max_patches=_MAX_PATCHES))

    def load(self, files: ModelFiles, rendering: Rendering) -> UnitModel:
        config = files.config(UnitConfig)
        model = UnitModel(config, files.renderer(rendering, config.patch_size), stored_head(files))
        model.load_state_dict(files.matched(files.weights(), model.state_dict()))
        return model

    def defaults(self, stage: str, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
        shorter = {"epochs": _CLASSIFIER_EPOCHS} if preset and stage == "classification" else {}
        return super().defaults(stage, preset, given) | shorter

    def pretraining_data(self, model: UnitModel, request: Request) -> PretrainingData:
        return Blocks(model, request, MaskedUnits)

    def fit(self, objective: Supervised, job: Finetuning, train: Train) -> dict[str, Any]:
        model = cast(UnitModel, objective.model)
        if not model.blends or job.settings.is_empty():
            return super().fit(objective, job, train)
        # An earlier task's linear path would sway the choice of the best weights.
        model.set_linear_path(LinearPath(0, len(model.labels)))
        training = train(objective, " (the network alone)")
        add_linear_path(model, objective)
        dev, test = (
            score_paths(model, each, job.options.ignore_labels) for each in (job.data.dev, job.data.test)
        )
        note = (
            "The model blends its network with a linear classifier of pixel hashes. On the test set the "
            f"network alone scores {test['network']:.1f}, and the linear classifier alone "
            f"{test['linear']:.1f}."
        )
        log.info("%s", note)
        paths = {"blend": model.blend.tolist(), "dev": dev, "test": test}
        return {"training": training, "paths": paths, "note": note}
