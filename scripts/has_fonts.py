"""Exit 0 if the Noto fonts that the demo and the tests draw with are installed."""

import sys

from pixlm.render.fonts import FONT_FOLDERS, installed_noto

names = " ".join(font.name for font in installed_noto(FONT_FOLDERS))
sys.exit(not all(family in names for family in ("NotoSans-", "Tibetan", "CJK")))
