"""How reports and summaries show right-to-left text and long lines."""

import numpy as np
import pytest
from bidi.algorithm import get_base_level

import pixlm
from pixlm.cli.search import _excerpt
from pixlm.render.renderer import LAYOUTS
from pixlm.report.scores import score_notes
from pixlm.sections import begins_at_right, seen_section
from pixlm.text.scripts import is_right_to_left

UYGHUR = "ئۈرۈمچى شەھىرىدە يامغۇر ياغدى"
NOTE = "places words from left to right"


@pytest.mark.parametrize("text", [UYGHUR, f"2014- «{UYGHUR}»", f"CCTV {UYGHUR}", "שלום", "12", "", "བོད"])
def test_the_direction_is_that_of_the_bidirectional_algorithm(text):
    assert is_right_to_left(text) == bool(get_base_level(text))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_strip_is_shown_from_the_end_that_has_its_first_word(layout):
    renderer = pixlm.Renderer(layout=layout)
    # The two texts differ only in their last word.
    one, other = (renderer(f"{UYGHUR} {last}").pixels[:, :16] for last in ("شش", "كك"))
    assert begins_at_right(renderer, [UYGHUR]) == (not np.array_equal(one, other))
    assert not begins_at_right(renderer, ["river"])


def test_the_check_page_starts_at_the_first_word_and_explains_the_aligned_strip(tmp_path):
    for name, text in {"uyghur": UYGHUR, "english": "rain on the river"}.items():
        pixlm.check([text], out=tmp_path / f"{name}.html")
        page = (tmp_path / f"{name}.html").read_text(encoding="utf-8")
        assert page.count('dir="rtl"') == page.count(NOTE) == (name == "uyghur")


def test_a_reports_samples_end_with_a_whole_word():
    section = seen_section(pixlm.Renderer(layout="aligned"), [f"{UYGHUR} " * 20, UYGHUR], {})
    long, short = (caption for _, caption in section.pictures)
    assert set(long.split()) == set(UYGHUR.split()) and 140 < len(long) <= 160 and short == UYGHUR
    assert NOTE in section.text and not section.from_right


def test_a_long_hit_is_shown_where_the_query_is():
    text = f"{UYGHUR} " * 50 + "يۈرەك كېسىلى " + f"{UYGHUR} " * 50
    for query in ("يۈرەك كېسىلى", "ئېغىر كېسىلى"):
        shown = _excerpt(text, query)
        assert "يۈرەك كېسىلى" in shown and shown[0] == shown[-1] == "…"
        assert shown[1:].split()[0] in UYGHUR.split()
    assert _excerpt(text, "يامغۇر") == _excerpt(text, "(absent") == text[:200].strip() + "…"


@pytest.mark.parametrize(("seen", "said"), [(68, "leaves 2, too few"), (3, "Without them, Macro-F1 is 50.0")])
def test_a_few_unseen_items_get_no_score_of_their_own(seen, said):
    scores = {"macro_f1": 90.0, "items": 70, "also_in_train": seen, "not_in_train": {"macro_f1": 50.0}}
    assert said in score_notes(scores)[0]
