import pytest

from pixlm.text.samples import sample_texts
from pixlm.text.zawgyi import is_zawgyi


@pytest.mark.parametrize(("zawgyi", "unicode"), [("ျမန္မာ", "မြန်မာ"), ("ေက်ာင္း", "ကျောင်း"), ("ေရ", "ရေ")])
def test_only_the_zawgyi_spelling_is_flagged(zawgyi, unicode):
    assert is_zawgyi(zawgyi)
    assert not is_zawgyi(unicode)


@pytest.mark.parametrize("language", ["my_Mymr", "shn_Mymr", "mnw_Mymr", "ksw_Mymr", "pwo_Mymr", "en_Latn"])
def test_unicode_text_is_not_flagged(language):
    assert [line for line in sample_texts(language) if is_zawgyi(line)] == []


def test_a_real_corpus_is_told_from_its_conversion(shared):
    def flagged(name):
        lines = (shared / "data" / name).read_text(encoding="utf-8").splitlines()
        return sum(map(is_zawgyi, lines)) / len(lines)

    assert flagged("quirks/ntrex_mya_zawgyi.txt") > 0.98
    assert flagged("parallel/ntrex/mya_Mymr.txt") < 0.002
