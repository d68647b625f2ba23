"""Telling Zawgyi, an older Burmese encoding on the same code points, from Unicode.

Zawgyi stores signs in the order in which they are drawn, and gives U+1039 to U+103D other meanings. Only
sequences count as evidence, because Zawgyi's extra code points are real letters in Shan, Mon and Karen.
"""

import re

_CONSONANT = "\u1000-\u102a\u103f\u1050\u1051\u105a-\u105d\u1061\u1065\u1066\u106e-\u1070\u1075-\u1081\u108e"
_CARRIES_E = f"{_CONSONANT}\u1040\u1047\u103a-\u103e\u105e-\u1060\u1082\ua9e0-\ua9fe\uaa60-\uaa7f\ufe00"
_ZAWGYI = re.compile(
    "|".join(
        [
            f"[\u1031\u103b](?<![{_CARRIES_E}\u1031].)(?=[{_CONSONANT}\u103b])",  # e or ra before its letter
            "\u1031\u103b",
            f"\u1039(?![{_CONSONANT}])",  # Zawgyi's asat, where Unicode needs a letter to stack
            "\u1039(?<=[\u102b\u102c\u1037].)",
            "\u103a[\u102b-\u102e\u103c]",  # Zawgyi's medial ya, before a sign that cannot follow an asat
        ]
    )
)
_UNICODE = re.compile(
    "|".join(
        [
            "\u103e",  # Unassigned in Zawgyi
            "\u1031[\u102b\u102c\u1037\u1038\u1083]",
            "\u103b[\u102b-\u1032\u103d]",
            "\u103a(?<=[\u1004\u1005\u1009\u100a\u1010\u1014\u102c\u1037\u107c].)",  # Finals that take no ya
        ]
    )
)


def is_zawgyi(line: str) -> bool:
    """Whether the line holds more sequences that only Zawgyi explains than ones that only Unicode does."""
    evidence = len(_ZAWGYI.findall(line))
    return evidence > 0 and evidence > len(_UNICODE.findall(line))
