"""The family of every checkpoint that no other family knows."""

from pixlm.errors import PixlmError
from pixlm.families.base import Family
from pixlm.nn.base import Rendering, TextModel
from pixlm.nn.weight_files import ModelFiles


class TokenEncoderFamily(Family):
    """Encoders such as XLM-R and CANINE. They have no presets, and are only fine-tuned."""

    title, adapts = "a model that reads tokens, not pixels", False

    def load(self, files: ModelFiles, rendering: Rendering) -> TextModel:
        if rendering.fonts or rendering.layout:
            raise PixlmError(f"{files.name} reads tokens, not pixels. Leave out --font and --layout.")
        # transformers takes seconds to import, and the pixel encoders do without it.
        from pixlm.families.hf_encoder.model import TokenEncoder

        return TokenEncoder.open(files)
