"""Shortcuts that the kernels take on text that they have not met, against whole-line shaping."""

import numpy as np
import pytest
import regex

from pixlm.render.renderer import Renderer
from pixlm.text.samples import sample_texts

SCRIPTS = {
    "my_Mymr": "SansMyanmar",
    "km_Khmr": "SansKhmer",
    "bo_Tibt": "SerifTibetan",
    "ug_Arab": "SansArabic",
}


def shuffled(language, rng):
    """The sample's clusters, or words if it has spaces, in an order that makes nearly every window new."""
    text = regex.sub(rf"[^\p{{{language[-4:]}}} ]", "", " ".join(sample_texts(language)))
    units = regex.findall(
        r"\S+ " if language.endswith("Arab") else r"\p{L}(?:[\u17d2\u1039]\p{L}|\p{M})*|\p{P}", text
    )
    return list(rng.choice(units, 150))


@pytest.mark.parametrize("language", SCRIPTS)
def test_what_one_text_teaches_the_cache_holds_for_others(language, whole_lines, noto):
    plain, rng = whole_lines(noto(SCRIPTS[language])), np.random.default_rng(0)
    renderer, lines = plain.renderer.replace(), [shuffled(language, rng) for _ in range(4)]
    # Short stretches bring the same windows back with other neighbours.
    parts = ["".join(units[at : at + 4]) for units in lines for at in range(0, len(units), 7)]
    for units in [*lines, *(rng.choice(parts, 20) for _ in range(6)), *lines]:
        text = "".join(units).strip()
        assert np.array_equal(renderer(text).pixels, plain(text)), text


@pytest.mark.parametrize("language", [*SCRIPTS, "zh_Hans", "en_Latn"])
def test_a_cut_text_is_drawn_as_its_start_alone(language, renderer):
    text = "(12) " + " AV [To] ".join(sample_texts(language))[:1500]
    for start, end, patches in renderer.wrap(text, 7).tolist():
        assert renderer(text[start:end]).num_text_patches == patches
    short = renderer.replace(max_patches=3)
    for start in range(0, 600, 7):
        strip = short(text[start : start + 80])
        alone = renderer(text[start : start + 80 - strip.truncated])
        assert np.array_equal(strip.pixels, alone.pixels)


def test_a_rule_that_stops_at_a_space_needs_no_window(noto):
    """Noto's Arabic looks back from most letters. Judging each three words would treble the first pass."""
    words = sorted(set(shuffled("ug_Arab", np.random.default_rng(0))))
    renderer = Renderer(noto("SansArabic"))
    renderer.measure(["".join(np.random.default_rng(1).choice(words, 3000))])
    assert renderer._idle[0]._memory["slots_used"] < 1000
