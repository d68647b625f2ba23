import numpy as np
import pytest
import torch

from pixlm.families.glyph.config import PRESETS
from pixlm.families.glyph.model import GlyphModel
from pixlm.families.glyph.vocabulary import Vocabulary
from pixlm.render.glyphs import glyph_fonts

# The first character of each word settles the second, and the second ones come in pairs that look alike.
WORDS = ["打未", "拍末", "拉土", "河士", "湖人", "海入"]


@pytest.fixture(scope="session")
def words():
    return WORDS


@pytest.fixture(scope="session")
def lines():
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(WORDS, 6, p=[0.25, 0.08, 0.25, 0.08, 0.25, 0.09])) for _ in range(64)]


@pytest.fixture(scope="session")
def build():
    font = glyph_fonts()[0]
    if not font.glyphs_of([ord("永")]):
        pytest.skip("needs Noto Sans CJK")

    def build(characters, **settings):
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "encoder_width": 8, "adapter_size": 32}
        config = PRESETS["glyph-tiny"].model_copy(update=sizes | {"sequence_length": 12} | settings)
        torch.manual_seed(0)
        model = GlyphModel.fresh(config, [font.path])
        model.set_classes(Vocabulary(characters=characters))
        return model

    return build


@pytest.fixture(scope="session")
def trained(build, lines):
    """A model of each arm that has learned the words."""
    from pixlm.text.scripts import code_points

    codes = code_points("".join("\n" + line for line in lines)).reshape(len(lines), -1)
    models = {}
    for arm in ("glyphs", "index"):
        model = build("打未拉土湖人\n海入拍末河士", input=arm).train()
        targets = torch.as_tensor(model.classes.classes[codes[:, 1:]])
        optimiser = torch.optim.Adam(model.parameters(), 4e-3)
        for _ in range(100):
            optimiser.zero_grad()
            logits = model.logits_from_vectors(model.vectors(codes[:, :-1]))
            torch.nn.functional.cross_entropy(logits.mT, targets).backward()
            optimiser.step()
        models[arm] = model.eval()
    return models
