import pytest

from pixlm.checkpoint import open_model
from pixlm.families.glyph.vocabulary import Vocabulary
from pixlm.nn.base import Rendering
from pixlm.render.installed import default_fonts


@pytest.fixture(scope="session")
def latin():
    return next(path for path in default_fonts() if path.name.startswith("NotoSans-"))


@pytest.fixture(scope="session")
def small():
    sizes = {"encoder_width": 8, "adapter_size": 16, "hidden_size": 32, "num_hidden_layers": 1}
    return sizes | {"sequence_length": 8}


@pytest.fixture
def make(latin, small):
    def build(seed=0, **settings):
        model = open_model("glyph-tiny", Rendering([latin]), seed, small | settings)
        model.set_classes(Vocabulary(characters="\n abcdefghijklmnop", rare=3))
        return model

    return build
