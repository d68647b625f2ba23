"""Transliteration between Latin and the scripts of Indonesia, or any abugida that a key map describes."""

from pixlm.text.aksara.pairs import make_pairs
from pixlm.text.aksara.scribe import Scribe
from pixlm.text.aksara.script import BUILT_IN, Script, detect_script, open_script

__all__ = ["BUILT_IN", "Scribe", "Script", "detect_script", "make_pairs", "open_script"]
