"""A few clusters whose pixels a checkpoint remembers, to notice when the same fonts draw otherwise."""

import zlib
from collections import Counter
from collections.abc import Sequence

from pixlm.render.renderer import Renderer
from pixlm.text.units import clusters

_PROBES = 100
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 256, 200


def choose_probes(texts: list[str]) -> set[str]:
    sample = " ".join(text[:_SAMPLE_CHARACTERS] for text in texts[:: 1 + len(texts) // _SAMPLE_TEXTS])
    common = Counter(clusters(sample)).most_common(_PROBES)
    return {cluster for cluster, _ in common if cluster.isprintable() and cluster.strip()}


def probe_hashes(renderer: Renderer, probes: Sequence[str]) -> list[int]:
    return [zlib.crc32(strip.patches.tobytes()) for strip in renderer.batch(probes)]


def changed_share(renderer: Renderer, probes: Sequence[str], saved: Sequence[int]) -> float:
    pairs = zip(probe_hashes(renderer, probes), saved, strict=False)
    return sum(now != then for now, then in pairs) / max(1, len(probes))
