"""The family of the default model. Its parts are imported late, so that other models start without them."""

import logging
from typing import TYPE_CHECKING, Any, ClassVar, cast

from pixlm.families.base import TRAINED_ON_DEV, Family, Finetuning, Train, stored_head
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.families.units.config import MODEL_TYPE, UNSTATED, UnitConfig
from pixlm.nn.base import PRETRAINING, Rendering
from pixlm.nn.weight_files import ModelFiles
from pixlm.tasks.supervised import Supervised

if TYPE_CHECKING:
    from pixlm.families.units.model import UnitModel

log = logging.getLogger(__name__)

# The model has no position table, so this only bounds memory. It is about 6,000 words.
_MAX_PATCHES = 1 << 14
_TRAINING: dict[str, dict[str, Any]] = {
    # Counting does nearly all of the work. Thousands of steps of masked training made taggers no better.
    PRETRAINING: {"steps": 200, "epochs": 2, "learning_rate": 4e-3, "micro_batch_size": 8},
    "classification": {"epochs": 4, "least_steps": 100, "batch_size": 32, "class_balance": 0.7},
    # On a large task the linear path does most of the work, and more steps gain little.
    "entities": {"epochs": 10, "least_steps": 200, "steps": 2000},
    "tagging": {"epochs": 10, "least_steps": 600, "steps": 2000},
}


class UnitsFamily(Family):
    """An encoder that trains in minutes on a CPU. Its classifiers also get a linear path."""

    title, model_types = "a units model", (MODEL_TYPE,)
    presets: ClassVar = {"units": UnitConfig()}
    learning_rates: ClassVar = {"units": 3e-3}

    def layout(self, config: UnitConfig) -> str:
        return "aligned"

    def new(self, config: UnitConfig, rendering: Rendering) -> "UnitModel":
        from pixlm.families.units.model import UnitModel

        return UnitModel(config, rendering.renderer(self.layout(config), max_patches=_MAX_PATCHES))

    def load(self, files: ModelFiles, rendering: Rendering) -> "UnitModel":
        from pixlm.families.units.model import UnitModel
        from pixlm.families.units.storage import read_weights
        from pixlm.families.units.tables import HostArrays

        config = files.config(UnitConfig, **{k: v for k, v in UNSTATED.items() if k not in files.settings})
        model = UnitModel(config, files.renderer(rendering, config.patch_size), stored_head(files))
        weights = read_weights(files)
        # The tables take their sizes from the file, so they are read before the shapes are compared.
        for name, table in model.named_modules():
            if isinstance(table, HostArrays):
                table.take(weights, f"{name}.")
        files.matched(weights, model.state_dict())
        of_network = dict(model.named_parameters()) | dict(model.named_buffers())
        model.load_state_dict({name: weights[name] for name in of_network.keys() & weights}, strict=False)
        return model

    def defaults(self, stage: str, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
        return super().defaults(stage, preset, given) | (_TRAINING.get(stage, {}) if preset else {})

    def pretraining_data(self, model: "UnitModel", request: Request) -> PretrainingData:
        from pixlm.families.units.pretrain import CountedBlocks

        return CountedBlocks(model, request)

    def fit(self, objective: Supervised, job: Finetuning, train: Train) -> dict[str, Any]:
        from pixlm.families.units.blend import add_linear_path, refit_with_dev, score_paths
        from pixlm.families.units.storage import round_weights

        model = cast("UnitModel", objective.model)
        if job.settings.is_empty():
            return super().fit(objective, job, train)
        if not model.blends:
            outcome = super().fit(objective, job, train)
            round_weights(model, job.settings.freeze)
            return outcome
        # An earlier task's linear path would sway the choice of the best weights.
        model.clear_linear_path()
        training = train(objective, " (the network alone)")
        chosen = add_linear_path(model, objective, job.settings.class_balance)
        round_weights(model, job.settings.freeze)
        data, outcome = job.data, dict[str, Any](training=training)
        # Cross-validation trains models that lack a dev set, a test set or both.
        dev = score_paths(model, objective, data.dev) if data.dev and data.test else None
        # A dev set that was drawn from the user's training rows has now served, and is worth learning from.
        if model.level == "text" and data.dev and "dev" in data.carved:
            chosen = refit_with_dev(model, objective, job.settings.class_balance)
            round_weights(model, job.settings.freeze)
            outcome[TRAINED_ON_DEV] = True
        if dev is None:
            return outcome
        test = score_paths(model, objective, data.test)
        design = (
            "The model blends its network with a linear model of pixel hashes."
            if model.blend[0]
            else "A linear model of pixel hashes predicts, since the network did not clearly help on dev."
        )
        note = (
            f"{design} On the test set the network alone scores {test['network']:.1f}, and the linear model "
            f"alone {test['linear']:.1f}."
        )
        log.info("%s", note)
        paths = {"blend": model.blend.tolist(), **chosen, "dev": dev, "test": test}
        return outcome | {"paths": paths, "note": note}
