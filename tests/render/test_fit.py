import json

import pytest

from pixlm.render.audit.run import audit
from pixlm.render.fit import fit
from pixlm.render.renderer import Renderer
from pixlm.text.samples import sample_texts
from pixlm.text.sources import read_lines


@pytest.fixture(scope="module")
def renderer():
    return Renderer()


@pytest.mark.parametrize("language", ["en_Latn", "zh_Hans", "ne_Deva", "ru_Cyrl", "vi_Latn"])
def test_the_standard_geometry_is_kept_where_it_serves(renderer, language):
    found = fit(sample_texts(language), renderer)
    assert (found.needed, found.legible, found.font_size, found.baseline) == (False, True, 8, 11.5)
    assert found.apply(renderer) is renderer
    assert "no fit is needed" in found.describe()


@pytest.mark.parametrize("language", ["bo_Tibt", "dz_Tibt", "my_Mymr", "km_Khmr", "jv_Java"])
def test_a_fit_holds_on_lines_that_it_did_not_see(renderer, language):
    lines = sample_texts(language)
    found = fit(lines[::2], renderer)
    unseen = audit(read_lines(lines[1::2]), found.apply(renderer))
    assert found.needed
    assert found.font_size >= 5.4
    assert unseen.curable_collision_rate < 0.001
    assert unseen.clipped_ink < 0.02
    assert not fit(lines[::2], found.apply(renderer)).needed
    assert json.loads(json.dumps(found.to_json()))["font_size"] == found.font_size


@pytest.mark.parametrize("layout", ["continuous", "aligned"])
def test_a_mark_that_is_wholly_cut_off_is_noticed_without_a_collision(renderer, layout):
    renderer = renderer.replace(layout=layout)
    marked, bare = "ນີ້", "ນີ"
    assert renderer(marked).pixels.tobytes() == renderer(bare).pixels.tobytes()
    found = fit([f"ກຂຄງຈ ສຊຍດຕ ຖທນບປ ຜຝພຟມ ຢລວຫອ {marked}"], renderer)
    assert found.before.collisions == 0
    assert found.before.clipped_ink < 0.01
    fitted = found.apply(renderer)
    assert fitted(marked).pixels.tobytes() != fitted(bare).pixels.tobytes()


def test_a_minority_script_is_fitted_and_a_stray_word_is_not(renderer):
    english, burmese = sample_texts("en_Latn") * 20, sample_texts("my_Mymr")
    mixed = fit([*english, *burmese], renderer)
    assert mixed.before.clipped_ink < 0.03
    assert mixed.needed
    assert audit(read_lines(burmese), mixed.apply(renderer)).clipped_ink < 0.02
    assert not fit([*english, "မြန်မာ"], renderer).needed


def test_a_bad_baseline_is_mended_without_shrinking(renderer):
    found = fit(sample_texts("en_Latn"), renderer.replace(baseline=4))
    assert (found.needed, found.font_size, found.after.clipped_ink) == (True, 8, 0)


def test_sizes_follow_the_patch(renderer):
    large = renderer.replace(patch_size=32, font_size=16)
    assert 10 < fit(sample_texts("my_Mymr"), large).font_size < 16
    assert not fit(sample_texts("my_Mymr"), large.replace(font_size=8)).needed


@pytest.mark.parametrize("lines", [[], [""], ["..."], ["\U000f0000 \U000f0001"], ["\ud800"]])
def test_nothing_to_judge_needs_no_fit(renderer, lines):
    assert not fit(lines, renderer).needed
