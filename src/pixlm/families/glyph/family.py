"""The glyph family. Its network is imported late, so that looking up a preset stays quick."""

from typing import Any

from pixlm.errors import PixlmError
from pixlm.families.base import Family
from pixlm.families.glyph.config import MODEL_TYPE, PRESETS, GlyphConfig
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.nn.base import Rendering, TextModel
from pixlm.nn.weight_files import ModelFiles

# Appendix B.3, with the sample counts of Table 7. The paper gives no warm-up share, so this is torch's.
_PAPER = {
    "epochs": 50,
    "batch_size": 128,
    "curriculum": (5000, 918.37, 18.74),
    "schedule": "onecycle",
    "learning_rate": 1.5e-3,
    "warmup_share": 0.3,
    "weight_decay": 0.01,
    "patience": 7,
    "held_out_blocks": 5000,
    "dev_samples": (4096, 6152, 8200, 10248, 12296, 14344, 16441),
}
_TINY = {
    "minutes": 10,
    "epochs": 30,
    "batch_size": 64,
    "optimizer": "muon",
    "learning_rate": 6e-3,
    "warmup_share": 0.05,
    "adam_beta2": 0.98,
    "weight_decay": 0.01,
    "held_out_blocks": 512,
}


class GlyphFamily(Family):
    """Language models that read an image of each character."""

    title, model_types, presets = "a glyph model", (MODEL_TYPE,), PRESETS
    only_task, finetunes = "language", False

    def new(self, config: GlyphConfig, rendering: Rendering) -> TextModel:
        return _model_class(rendering).fresh(config, rendering.fonts)

    def load(self, files: ModelFiles, rendering: Rendering) -> TextModel:
        return _model_class(rendering).open(files, rendering.fonts)

    def defaults(self, stage: str, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
        return _TINY if preset == "glyph-tiny" else _PAPER

    def pretraining_data(self, model: Any, request: Request) -> PretrainingData:
        from pixlm.families.glyph.pretrain import CharacterSequences

        return CharacterSequences(model, request)


def _model_class(rendering: Rendering) -> Any:
    if rendering.layout:
        raise PixlmError("A glyph model draws each character alone. Leave out --layout.")
    from pixlm.families.glyph.model import GlyphModel

    return GlyphModel
