"""The family of readers. Its model is imported late, because OpenCV is slow to import."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pixlm.errors import PixlmError
from pixlm.families.base import Family, Finetuning, Train
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.families.reader.config import CHANGEABLE, MODEL_TYPE, PRESETS, Learned, ReaderConfig
from pixlm.nn.base import PRETRAINING, Rendering, TextModel
from pixlm.nn.weight_files import ModelFiles, with_settings
from pixlm.text.aksara import open_script

if TYPE_CHECKING:
    from pixlm.families.reader.model import ReaderModel

_SHARED = {"warmup_share": 0.03, "adam_beta2": 0.98, "max_gradient_norm": 10.0}
_PRETRAINING = {
    **_SHARED,
    "minutes": 15,
    "optimizer": "muon",
    "batch_size": 24,
    "learning_rate": 6e-3,
    "held_out_blocks": 200,
}
_FINETUNING = {
    **_SHARED,
    "epochs": 10,
    "least_steps": 100,
    "minutes": 10,
    "batch_size": 8,
    "learning_rate": 2e-4,
}


class ReaderFamily(Family):
    """Recognisers of printed lines."""

    title, model_types, presets = "a reader", (MODEL_TYPE,), PRESETS
    only_task, changeable, respells_corpora = "ocr", CHANGEABLE, True

    def new(self, config: ReaderConfig, rendering: Rendering) -> "ReaderModel":
        from pixlm.families.reader.model import ReaderModel

        _refuse_layout(rendering)
        model = ReaderModel(config, Learned())
        model.script = open_script(config.script) if config.script else None
        return model

    def load(self, files: ModelFiles, rendering: Rendering) -> "ReaderModel":
        from pixlm.families.reader.model import ReaderModel

        _refuse_layout(rendering)
        return ReaderModel.load(files)

    def reconfigure(self, model: "ReaderModel", settings: Mapping[str, Any]) -> None:
        model.config = with_settings(model.config, settings, "this reader")
        if model.config.script:
            model.script = open_script(model.config.script)

    def defaults(self, stage: str, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
        return _PRETRAINING if stage == PRETRAINING else _FINETUNING

    def pretraining_data(self, model: "ReaderModel", request: Request) -> PretrainingData:
        from pixlm.families.reader.pretrain import PrintedText

        return PrintedText(model, request)

    def finetune(
        self, start: "ReaderModel", job: Finetuning, train: Train
    ) -> tuple[TextModel, dict[str, Any]]:
        from pixlm.families.reader.objectives import ScannedLines

        if not start.is_trained:
            raise PixlmError(
                "A reader learns its script from text and fonts first. Run `pixlm adapt CORPUS --from "
                "reader` without --task, and fine-tune the result."
            )
        model = start.copy()
        objective = ScannedLines(model, job.data)
        return model, {"training": train(objective, "") | {"too_long": len(objective.too_long)}}


def _refuse_layout(rendering: Rendering) -> None:
    if rendering.layout or rendering.geometry:
        raise PixlmError(
            "A reader scales each line by itself. Leave out --layout, --font-size and --baseline."
        )
