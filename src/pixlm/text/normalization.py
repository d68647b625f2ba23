"""Unicode normalisation in linear time. Use it in place of `unicodedata.normalize` on users' text."""

import unicodedata
from typing import Literal

import regex

# Python sorts a run of combining marks in quadratic time. No language has a run of this length.
MAX_MARKS = 128
# The two half-width katakana signs are letters that NFKC turns into marks.
_LONG_RUN = regex.compile(rf"([\p{{M}}\uff9e\uff9f]{{{MAX_MARKS}}})")


def normalize(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """The text in a normal form. A run of `MAX_MARKS` combining marks or more is normalised in pieces."""
    if len(text) < MAX_MARKS:
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in _LONG_RUN.split(text))
