"""The family of every checkpoint that no other family knows."""

from pixlm.errors import PixlmError
from pixlm.families.base import Family
from pixlm.nn.base import Rendering, TextModel
from pixlm.nn.weight_files import ModelFiles


class TokenEncoderFamily(Family):
    """Encoders such as XLM-R and CANINE. They have no presets, and are only fine-tuned."""

    title, adapts = "a model that reads tokens, not pixels", False

    def load(self, files: ModelFiles, rendering: Rendering) -> TextModel:
        # transformers takes seconds to import, and the pixel encoders do without it.
        from transformers import CONFIG_MAPPING

        from pixlm.families.hf_encoder.model import TokenEncoder

        if (model_type := str(files.settings["model_type"])) not in CONFIG_MAPPING:
            raise PixlmError(
                f"{files.name} has the model_type {model_type!r}, which neither pixlm nor transformers "
                "knows. Name another model, or upgrade them if this one is newer."
            )
        if rendering.fonts or rendering.layout:
            raise PixlmError(f"{files.name} reads tokens, not pixels. Leave out --font and --layout.")
        return TokenEncoder.open(files)
