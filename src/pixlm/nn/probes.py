"""Probes: common grapheme clusters whose rendering a checkpoint hashes, to detect a change of font or
library.
"""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pixlm.render.renderer import Renderer
from pixlm.text.scripts import SCRIPTS, script_table
from pixlm.text.units import clusters

_PROBES = 100
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 256, 200


def choose_probes(texts: list[str]) -> set[str]:
    sample = " ".join(text[:_SAMPLE_CHARACTERS] for text in texts[:: 1 + len(texts) // _SAMPLE_TEXTS])
    common = Counter(clusters(sample)).most_common(_PROBES)
    return {cluster for cluster, _ in common if cluster.isprintable() and cluster.strip()}


def stand_in_probes(renderer: Renderer, scripts: Sequence[str]) -> list[str]:
    """For a checkpoint that stored none: letters that its fonts have, in its scripts if it names any."""
    wanted = np.isin(SCRIPTS, scripts) if scripts else np.ones(len(SCRIPTS), bool)
    letters = list(filter(str.isalpha, map(chr, np.flatnonzero(renderer.drawable & wanted[script_table()]))))
    return letters[:: 1 + len(letters) // _PROBES]


def probe_hashes(renderer: Renderer, probes: Sequence[str]) -> list[int]:
    return [zlib.crc32(strip.patches.tobytes()) for strip in renderer.batch(probes)]


def changed_share(now: Sequence[int], then: Sequence[int]) -> float:
    return sum(first != second for first, second in zip(now, then, strict=False)) / max(1, len(then))
