import numpy as np
import torch

from pixlm.families.dualgpt.config import PRESETS
from pixlm.families.dualgpt.network import Strokes
from pixlm.families.dualgpt.variation import Variation
from pixlm.text.aksara import open_script

TINY, SCRIPT = PRESETS["dualgpt-tiny"], open_script("javanese")
LATIN = "bapak tuku buku lan sapi ing pasar wingi"


def variants(pair, config=TINY):
    vary, rng = Variation(config, SCRIPT, [pair]), np.random.default_rng(0)
    return {vary(pair, rng) for _ in range(200)}


def test_pairs_by_rule_become_short_spans_with_and_without_spaces():
    for spaces in (True, False):
        pair = SCRIPT.to_script(LATIN, spaces), LATIN
        spans = variants(pair) - {pair}
        assert all(latin in LATIN and len(latin.split()) <= TINY.span_words for _, latin in spans)
        assert {" " in written for written, latin in spans if " " in latin} == {True, False}
        assert any(
            written not in (SCRIPT.to_script(latin, way) for way in (True, False)) for written, latin in spans
        )
        assert any(not set(latin.split()) <= set(LATIN.split()) for _, latin in spans)


def test_pairs_with_other_conventions_are_not_respelled():
    pair = "ꦱꦼꦒꦲꦸꦭꦼꦂ", "sxga ulxr"
    assert variants(pair) == {pair}


def test_the_published_preset_trains_on_pairs_as_they_are():
    pair = SCRIPT.to_script(LATIN), LATIN
    assert variants(pair, PRESETS["dualgpt-base"]) == {pair}


def test_stroke_features_are_a_causal_convolution_of_each_strip_alone():
    torch.manual_seed(0)
    strokes = Strokes(TINY)
    strips = [torch.randint(1, 256, (length, 16, 16), dtype=torch.uint8) for length in (3, 4)]
    expected = []
    for strip in strips:
        strip[-1] = 0
        ink = torch.nn.functional.pad(1 - torch.cat(list(strip), 1) / 255, (8, 0))
        filters = strokes.filters.weight.reshape(-1, 1, 16, 10)
        features = torch.conv2d(ink[None], filters, strokes.filters.bias, stride=2)[:, 0].T
        expected.append(strokes.projection(strokes.norm(features).relu().reshape(len(strip), -1)))
    torch.testing.assert_close(strokes(torch.cat(strips)), torch.cat(expected), atol=1e-4, rtol=1e-4)
