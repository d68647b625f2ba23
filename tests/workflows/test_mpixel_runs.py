"""A folder in MPIXEL's published form, from a user's side."""

import json

import pytest
import torch
from safetensors.torch import load_file

import pixlm
from pixlm.checkpoint import open_model
from pixlm.nn.base import Rendering
from pixlm.text.samples import sample_texts

SIZES = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16, "num_hidden_layers": 1}
QUICK = {"steps": 1, "batch_size": 4}


@pytest.fixture(scope="module")
def published(tmp_path_factory, toy):
    """Only the three files that MPIXEL's authors publish."""
    whole, folder = tmp_path_factory.mktemp("whole"), tmp_path_factory.mktemp("mpixel")
    sizes = SIZES | {f"decoder_{name}": size for name, size in SIZES.items()}
    settings = {"model_type": "mpixel", "rope_theta": 160000, "max_patches": 64, **sizes}
    open_model("base", Rendering([toy.font]), settings=settings).write_files(whole)
    config = json.loads((whole / "config.json").read_text()) | {"preset": None}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text('{"max_num_patches": 64}')
    (whole / "model.safetensors").rename(folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def fonts(toy):
    return [
        toy.font,
        *(font for font in pixlm.Renderer().fonts if "Tibetan" in font.name or "Myanmar" in font.name),
    ]


def test_it_loads_with_its_layout_and_says_that_the_fonts_may_differ(published, caplog):
    renderer = pixlm.load(published).renderer
    assert renderer == pixlm.Renderer(layout="adaptive", font_size=7.2, max_patches=64)
    assert caplog.text.count("may differ from those that it trained on") == 1
    with pytest.raises(pixlm.PixlmError, match="trained in the layout adaptive, not continuous"):
        pixlm.load(published, layout="continuous")


def test_check_reads_its_geometry(published, fonts):
    assert pixlm.check(sample_texts("bo_Tibt"), model=published, fonts=fonts).curable_collision_rate > 0.1


def test_adapting_fits_it_and_saves_it_as_mpixel(published, fonts, tmp_path):
    results = pixlm.adapt(sample_texts("my_Mymr"), start=published, fonts=fonts, out=tmp_path, **QUICK)
    renderer, folder = pixlm.load(tmp_path).renderer, tmp_path / "model"
    assert (renderer.layout, renderer.baseline) == ("adaptive-whole", results["fit"]["baseline"])
    assert json.loads((folder / "config.json").read_text())["model_type"] == "mpixel"
    sizes = json.loads((folder / "preprocessor_config.json").read_text())
    assert sizes["font_size"] == pytest.approx(renderer.font_pixels)
    before, after = (load_file(each / "model.safetensors") for each in (published, folder))
    assert {name: each.shape for name, each in before.items()} == {
        name: each.shape for name, each in after.items()
    }
    assert not all(torch.equal(before[name], after[name]) for name in before)


@pytest.mark.parametrize(("letters", "fitted"), [("ཀ ཀི ཀེ ཀོ", True), ("a b c d", False)])
def test_fine_tuning_fits_only_a_script_that_it_never_saw(published, fonts, tmp_path, letters, fitted):
    words = letters.split()
    rows = [f"{int(a == b)}\t{a} {b} {c}\n" for a in words for b in words for c in words]
    (tmp_path / "task.tsv").write_text("label\ttext\n" + "".join(rows))
    pixlm.finetune(published, tmp_path / "task.tsv", fonts=fonts, out=tmp_path / "run", folds=1, **QUICK)
    renderer = pixlm.load(tmp_path / "run").renderer
    assert (renderer.baseline is not None) == fitted
    assert len({strip.png() for strip in renderer.batch(words)}) == 4


def test_an_unknown_model_type_is_refused_by_name(toy, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "pixel_next"}')
    with pytest.raises(pixlm.PixlmError, match="model_type 'pixel_next'"):
        pixlm.load(tmp_path, fonts=[toy.font])
