import ast
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pixlm
from pixlm.text.aksara.pairs import sentences
from pixlm.text.labelled import read_task
from pixlm.text.normalization import MAX_MARKS, normalize
from pixlm.text.units import identity, units

PILE = "x" + "\u0301\u0316" * 100_000


@given(st.text("ae\u0301\u0316\u0f42\u0fb7\u0f73é\uff9e "), st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_ordinary_text_is_normalised_as_python_does_it(text, form):
    text = f"{text[:100]} " * MAX_MARKS
    assert normalize(form, text) == unicodedata.normalize(form, text)


@pytest.fixture
def lengths(monkeypatch):
    """The length of each text that Python is given to normalise. Its time grows with the square."""
    seen, real = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata, "normalize", lambda form, text: real(form, seen.append(len(text)) or text)
    )
    return seen


def test_a_pile_of_marks_is_normalised_in_short_pieces(tmp_path, lengths):
    (tmp_path / "a.tsv").write_text(f"text\tlabel\n{PILE}\ta\nshort\t{PILE}\n", encoding="utf-8")
    examples = read_task(tmp_path / "a.tsv", need_training=False).test
    assert examples[0].input == PILE
    assert units(PILE) == [PILE]
    for result in (normalize("NFC", PILE), identity(PILE), *sentences([PILE]), examples[1].target):
        assert sorted(result) == sorted(PILE)
    assert max(lengths) <= MAX_MARKS


def test_no_other_module_normalises_text_with_python_alone():
    source = Path(pixlm.__file__).parent
    for path in source.rglob("*.py"):
        # The renderer bounds what it normalises by itself.
        if path.name != "normalization.py" and source / "render" not in path.parents:
            calls = [
                node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Call)
            ]
            assert "unicodedata.normalize" not in [ast.unparse(call.func) for call in calls], path
