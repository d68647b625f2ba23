from collections import Counter

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from pixlm.text.units import clusters, distinct_units, identity, is_punctuation, units

MIXED = st.text(st.sampled_from("ab ,\nབོདི་།ក្រាမြန်ꦲ꧀ꦱ河👩\u200b\u200c\u200d\u0301\ud800") | st.characters())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("བོད་ཡིག།", ["བོད", "་", "ཡིག", "།"]),
        ("བོད ཡིག", ["བོད", "ཡིག"]),
        ("2015ལོ", ["2015", "ལོ"]),
        ("ིཀ ུ", ["ི", "ཀ", "ུ"]),
        ("Well, (a) cafe\u0301.", ["Well", ",", "(", "a", ")", "cafe\u0301", "."]),
        ("किताब क्षमा।", ["किताब", "क्षमा", "।"]),
        ("ស្ករ\u200bខ្មែរ", ["ស្ក", "រ", "ខ្មែ", "រ"]),
        ("မြန်မာအင်္ဂါ", ["မြ", "န်", "မာ", "အ", "င်္ဂါ"]),
        ("ꦲꦏ꧀ꦱꦫ", ["ꦲ", "ꦏ꧀ꦱ", "ꦫ"]),
        ("ꦏ꧀\u200cꦱ", ["ꦏ꧀\u200c", "ꦱ"]),
        ("ที่นี่น้ำ", ["ที่", "นี่", "น้ำ"]),
        ("河水GDP𠮷。바다 물", ["河", "水", "GDP", "𠮷", "。", "바다", "물"]),
        ("co\u00adop \u200d می\u200cروم", ["co\u00adop", "می\u200cروم"]),
        ("👩\u200d🔬👍🏽🇧🇹", ["👩\u200d🔬", "👍🏽", "🇧🇹"]),
    ],
)
def test_units_follow_the_script(text, expected):
    assert units(text) == expected


def test_a_stack_is_one_cluster():
    assert clusters("སྒྲོན་མེ") == ["སྒྲོ", "ན", "་", "མེ"]
    assert clusters("ស្ករ") == ["ស្ក", "រ"]


@given(MIXED)
def test_no_visible_character_is_lost(text):
    unseen = regex.compile(r"[\p{White_Space}\p{Default_Ignorable_Code_Point}]")
    assert unseen.sub("", "".join(units(text))) == unseen.sub("", text)


@given(MIXED)
def test_compiled_counting_equals_plain_counting(text):
    text = text * 2 + " " + text
    spellings, counts, offsets = distinct_units(text)
    assert list(zip(spellings, counts, strict=True)) == list(Counter(units(text)).items())
    assert all(text.startswith(unit, offset) for unit, offset in zip(spellings, offsets, strict=True))


def test_identity_ignores_only_encoding_and_invisibles():
    assert identity("café") == identity("ca\u00adfe\u0301\u200c") != identity("cafe")
    assert identity("\u0f43") == identity("\u0f42\u0fb7")
    assert identity("\u0f0c") != identity("\u0f0b")


def test_punctuation_is_told_from_words():
    assert [is_punctuation(unit) for unit in units("ཀ་།a,$")] == [False, True, True, False, True, False]
