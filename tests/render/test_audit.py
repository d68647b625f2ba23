"""The audit's compiled paths, against plain counting on the strips that a model would get."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from pixlm.render._kernels.constants import LAYOUTS
from pixlm.render.audit import tally
from pixlm.render.audit.run import audit
from pixlm.render.audit.text import claimed_script
from pixlm.render.renderer import Renderer
from pixlm.text.samples import sample_texts
from pixlm.text.sources import read_lines
from pixlm.text.units import identity, is_punctuation, units


@pytest.fixture(scope="module")
def renderer():
    return Renderer()


def audit_of(texts, renderer):
    return audit(read_lines(texts), renderer)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("language", ["bo_Tibt", "km_Khmr"])
def test_collisions_equal_those_of_the_real_strips(renderer, layout, language):
    renderer = renderer.replace(layout=layout, baseline=6.5)
    lines = sample_texts(language)
    running = [unit for line in lines for unit in units(line) if not is_punctuation(unit)]
    groups = defaultdict(Counter)
    for unit, strip in zip(running, renderer.batch(running), strict=True):
        groups[strip.pixels.tobytes()][identity(unit)] += 1
    shared = [group for group in groups.values() if len(group) > 1]
    found = audit_of(lines, renderer)
    assert shared
    assert found.units == len(running)
    assert found.collision_rate == sum(group.total() for group in shared) / len(running)
    assert found.misread_rate == sum(group.total() - max(group.values()) for group in shared) / len(running)


@pytest.mark.parametrize("language", ["bo_Tibt", "my_Mymr", "jv_Java", "en_Latn"])
def test_clipped_ink_matches_whole_lines(renderer, language):
    lines = sample_texts(language)

    def ink(renderer):
        return sum(np.sum(255 - strip.patches[:-1], dtype=np.int64) for strip in renderer.batch(lines))

    roomy = renderer.replace(patch_size=64, baseline=renderer.effective_baseline + 24)
    assert audit_of(lines, renderer).clipped_ink == pytest.approx(1 - ink(renderer) / ink(roomy), abs=0.003)


def test_spellings_of_one_unit_do_not_collide(renderer):
    assert audit_of(["café cafe\u0301 ca\u200bfé", "\u0f43 \u0f42\u0fb7"], renderer).collision_rate == 0


def test_homoglyphs_are_reported_and_need_no_fit(renderer):
    found = audit_of(["a cop a cop", "a \u0441op"], renderer)
    assert (found.collision_rate, found.curable_collision_rate, found.misread_rate) == (3 / 6, 0, 1 / 6)
    [collision] = found.collisions
    assert [(unit.text, unit.count, unit.line) for unit in collision.units] == [
        ("cop", 2, 1),
        ("\u0441op", 1, 2),
    ]
    assert not collision.curable
    assert not found.fit.needed


def test_the_summary_shows_the_group_that_explains_the_collision_rate(renderer):
    # One typo makes a common word collide, while many rare words are misread more often.
    rare = [f"{letter}{vowel}p" for letter in "bdfghjklmnqrstuvwxyzBDFG" for vowel in "o\u043e"]
    found = audit_of(["cop"] * 500 + ["\u0441op"] + rare * 2, renderer)
    assert len(found.collisions) == 20 and found.collisions[0].count == 501
    assert "cop × 500 = \u0441op × 1" in repr(found)

    curable = [replace(group, curable=True) for group in found.collisions[1:]]
    assert "cop × 500" in repr(replace(found, collisions=[*curable, found.collisions[0]]))


def test_chunking_changes_nothing(renderer, monkeypatch):
    lines = [*sample_texts("bo_Tibt"), "ི 𐀀\U000f0000", *sample_texts("en_Latn"), "ျမန္မာ"]
    whole = audit_of(lines, renderer)
    monkeypatch.setattr(tally, "CHUNK_CHARACTERS", 200)
    pieces = audit_of(lines, renderer)
    assert max(map(len, lines)) > 200
    assert whole.to_json() | {"sample": ""} == pieces.to_json() | {"sample": ""}
    assert (whole.lines, whole.characters) == (len(lines), sum(map(len, lines)))


def test_what_the_bounds_leave_out_is_counted(renderer, monkeypatch):
    monkeypatch.setattr(tally, "CHUNK_CHARACTERS", 500)
    monkeypatch.setattr(tally, "MAX_DISTINCT_UNITS", 100)
    lines = [f"the word{number}" for number in range(1000)] + ["a" + "\u0301" * 200, "ི ི"]
    found = audit_of(lines, renderer)
    assert found.units < 1200
    assert found.units + found.units_left_out == 2003
    assert found.broken.count == 2


@pytest.mark.parametrize(
    ("file", "script"),
    [
        ("a/sat_Beng.txt", "Beng"),
        ("bod_Tibt/news.txt.xz", "Tibt"),
        ("wiki.zh-Hant.jsonl", "Hant"),
        ("my_Text.txt", ""),
        ("hello_Java.txt", ""),
    ],
)
def test_a_name_claims_a_script(file, script):
    assert claimed_script(file) == script


def test_the_standard_geometry_on_tibetan_news(shared, go_noto):
    """Measured with the published renderer on the syllables alone: 8.9% of ink, 7.3% of syllables."""
    text = (shared / "data/parallel/ntrex/bod_Tibt.txt").read_text(encoding="utf-8")
    syllables = [unit for unit in units(text) if "\u0f40" <= unit[0] <= "\u0fbc"]
    found = audit_of([" ".join(syllables)], Renderer([go_noto]))
    assert found.clipped_ink == pytest.approx(0.089, abs=0.003)
    assert found.collision_rate == pytest.approx(0.073, abs=0.002)
    assert found.after_fit.collision_rate < 0.001
