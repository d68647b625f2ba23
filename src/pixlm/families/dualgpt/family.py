"""The DualGPT family. Its network is imported late, so that looking up a preset stays quick."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pixlm.errors import PixlmError
from pixlm.families.base import Family, Finetuning, Train
from pixlm.families.dualgpt.config import CHANGEABLE, MODEL_TYPES, PRESETS, DualGPTConfig
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.nn.base import Rendering, TextModel
from pixlm.nn.weight_files import ModelFiles, with_settings, without_random_weights
from pixlm.text.aksara import open_script
from pixlm.text.tokenizer import TOKENIZER_FILE, Tokenizer
from pixlm.text.word_breaks import WordBreaker

if TYPE_CHECKING:
    from pixlm.families.dualgpt.model import DualGPT

_PAPER_POINTS = 7
_PAPER = {"batch_size": 32, "schedule": "cosine", "weight_decay": 0.1, "dev_every": 1000, "patience": 5}
# Tables 4 and 5 of Susanto et al., "Does Visual Rendering Bypass Tokenization?".
_PUBLISHED: dict[str, dict[str, Any]] = {
    "pretraining": {**_PAPER, "minutes": 24 * 60, "learning_rate": 5e-4, "warmup_steps": 1000},
    "transliteration": {**_PAPER, "epochs": 10, "learning_rate": 2e-5, "warmup_share": 0.03},
}
_FROM_SCRATCH = {
    "optimizer": "muon",
    "batch_size": 32,
    "learning_rate": 1e-2,
    "weight_decay": 0.05,
    "warmup_share": 0.03,
    "adam_beta2": 0.98,
}
_TINY: dict[str, dict[str, Any]] = {
    "pretraining": {**_FROM_SCRATCH, "minutes": 10, "epochs": 100, "held_out_blocks": 200},
    "transliteration": {**_FROM_SCRATCH, "minutes": 20, "epochs": 100, "dev_every": 1000},
}


class DualGPTFamily(Family):
    """Decoders that read a line's patches and write its Latin tokens."""

    title, model_types, presets = "a DualGPT", MODEL_TYPES, PRESETS
    only_task, changeable = "transliteration", frozenset(CHANGEABLE)

    def layout(self, config: DualGPTConfig) -> str:
        return "continuous" if config.token_positions == "beside" else "centred"

    def new(self, config: DualGPTConfig, rendering: Rendering) -> "DualGPT":
        from pixlm.families.dualgpt.model import DualGPT

        script = open_script(config.script) if config.script else None
        rendering = replace(rendering, fonts=[*(script.fonts if script else ()), *(rendering.fonts or ())])
        sizes = {"patch_size": config.patch_size, "max_patches": config.max_patches}
        model = DualGPT(config, rendering.renderer(self.layout(config), font_size=_PAPER_POINTS, **sizes))
        model.script = script
        return model

    def load(self, files: ModelFiles, rendering: Rendering) -> "DualGPT":
        from pixlm.families.dualgpt.model import DualGPT

        # A folder that pixlm did not write was trained on padded strips.
        config = files.config(DualGPTConfig, pad_patches=files.settings.get("pad_patches", True))
        renderer, folder = files.renderer(rendering, config.patch_size, optional=True), files.folder
        with without_random_weights():
            model = DualGPT(config, renderer.replace(max_patches=config.max_patches))
        stored = {name: value for name, value in files.weights().items() if "rotary_emb" not in name}
        model.load_state_dict(files.matched(stored, model.state_dict()))
        if (folder / TOKENIZER_FILE).exists():
            model.tokenizer = Tokenizer.load(folder)
            if model.tokenizer.size > config.vocab_size:
                raise PixlmError(f"The tokenizer in {folder} is larger than the model's. Restore its own.")
        model.words = WordBreaker.load(folder)
        if config.script:
            model.script = open_script(files.file_or_name(config.script))
            # From here on, a script in the configuration is one that the user has asked for.
            model.configure(script=None)
        return model

    def reconfigure(self, model: "DualGPT", settings: Mapping[str, Any]) -> None:
        checked = with_settings(model.config, settings, "this DualGPT")
        model.configure(**checked.model_dump(include=set(settings)))
        if "script" in settings and checked.script:
            model.script = open_script(checked.script)
            if fonts := [font for font in model.script.fonts if font not in model.renderer.fonts]:
                model.renderer = model.renderer.replace(fonts=[*fonts, *model.renderer.fonts])

    def defaults(self, stage: str, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
        return (_TINY if preset == "dualgpt-tiny" else _PUBLISHED)[stage]

    def pretraining_data(self, model: "DualGPT", request: Request) -> PretrainingData:
        from pixlm.families.dualgpt.pretrain import Pairs

        return Pairs(model, request)

    def finetune(self, start: "DualGPT", job: Finetuning, train: Train) -> tuple[TextModel, dict[str, Any]]:
        from pixlm.families.dualgpt.preparation import finetune

        return finetune(start.copy(), job, train)
