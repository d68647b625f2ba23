"""One letter under 200,000 marks. Sorting those into canonical order takes quadratic time: minutes."""

import pytest

import pixlm
from pixlm.render.fit import fit
from pixlm.render.renderer import line_spans

PILES = ["a" + "\u0301\u0316" * 100_000, "\u0f40" + "\u0f72\u0f71" * 100_000]


@pytest.mark.parametrize("layout", ["continuous", "bigram", "aligned", "centred"])
@pytest.mark.parametrize("pile", PILES, ids=["Latin", "Tibetan"])
def test_a_pile_of_marks_is_rendered_or_counted_as_truncated(renderer, layout, pile):
    renderer = renderer.replace(layout=layout)
    strip = renderer(pile)
    assert strip.offsets.max() + strip.truncated == len(pile)
    assert renderer.wrap(pile, 510)[:, :2].tolist() == [[0, len(pile)]]
    assert "".join(pile[start:end] for start, end in line_spans(renderer, pile, 64)) == pile


def test_the_audit_and_the_fit_leave_a_pile_of_marks_out(renderer):
    found = pixlm.check([*PILES, "plain words"])
    assert (found.units, found.units_left_out) == (2, 2)
    assert fit([*PILES, "plain words"], renderer) == fit(["plain words"], renderer)
