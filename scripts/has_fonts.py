"""Exit 0 if the Noto fonts that the demo and the tests draw with are installed."""

import sys

from pixlm.render.installed import installed_noto

names = " ".join(font.name for font in installed_noto())
sys.exit(not all(family in names for family in ("NotoSans-", "Tibetan", "CJK")))
