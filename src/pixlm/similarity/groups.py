"""The known groups against which clusters are scored: derived from each text's script, or given."""

import csv
from collections.abc import Mapping
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home
from pixlm.similarity.profile import LanguageProfile
from pixlm.text.decoding import text_lines
from pixlm.text.scripts import script_name

Groups = PathLike | Mapping[str, str]

_BRAHMIC = """Ahom Bali Batk Beng Bhks Brah Bugi Buhd Cakm Cham Deva Diak Dogr Gong Gonm Gran Gujr Gukh Guru
Hano Java Kawi Khmr Khoj Knda Kthi Lana Laoo Lepc Limb Mahj Maka Marc Mlym Modi Mtei Mult Mymr Nand Newa
Orya Phag Rjng Saur Shrd Sidd Sind Sinh Soyo Sund Sylo Tagb Takr Tale Talu Taml Tavt Telu Tglg Thai Tibt
Tirh Tutg Zanb"""
_FAMILIES = {"Latn": "Latin", "Cyrl": "Cyrillic", "Hani": "Han", "Hang": "Hangul"}
_FAMILIES |= dict.fromkeys(_BRAHMIC.split(), "Brahmic")


def _read_groups(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise PixlmError(f"--groups takes family, script or a file, and there is no file {path}.")
    rows = csv.reader(text_lines(path), delimiter="," if path.suffix.lower() == ".csv" else "\t")
    return {row[0].strip(): row[1].strip() for row in rows if len(row) > 1}


def group_labels(profiles: list[LanguageProfile], groups: Groups) -> list[str]:
    """Each language's group: by `family` (the paper's six), by `script`, or from a file or a mapping."""
    if groups == "family":
        return [_FAMILIES.get(profile.script, "Others") for profile in profiles]
    if groups == "script":
        return [script_name(profile.script) for profile in profiles]
    given = groups if isinstance(groups, Mapping) else _read_groups(Path(expand_home(groups)))
    if missing := [profile.name for profile in profiles if not given.get(profile.name)]:
        raise PixlmError(
            f"--groups gives no group for {len(missing)} language(s), such as {missing[0]}. "
            "Give each a line of name, tab and group (a comma in a .csv file)."
        )
    return [given[profile.name] for profile in profiles]
