"""Which pixels of a glyph does the prediction of the next character depend on?"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor

from pixlm.families.glyph.analysis.geometry import Floats
from pixlm.families.glyph.analysis.letters import Alphabet, context_before
from pixlm.families.glyph.model import GlyphModel
from pixlm.families.glyph.next_character import batches_by_length
from pixlm.tasks.stats import interval, resampled_sums
from pixlm.text.scripts import code_points

MASKED_PERCENTS = (5, 10, 20)
_LONGEST_CONTEXT = 16
_RANDOM_MASKS = 3
_CASES_AT_ONCE = 32
_CENTRE_SIDE = 0.7


def sample_cases(letters: Alphabet, text: str, cases: int, length: int, seed: int) -> list[str]:
    """Pieces of the text that end in two letters: the glyph to explain, and the character that follows it."""
    known = letters.places_in(text) >= 0
    targets = np.random.default_rng(seed).permutation(np.flatnonzero(known[:-1] & known[1:]) + 1)[:cases]
    return [context_before(text, target, min(length, _LONGEST_CONTEXT)) + text[target] for target in targets]


def _batches(model: GlyphModel, cases: Sequence[str]) -> Iterator[tuple[list[int], list[str], Tensor]]:
    """Batches of cases of equal length: their indices, texts, and images of the glyphs to explain."""
    for numbers in batches_by_length(cases, lambda _: _CASES_AT_ONCE):
        batch = [cases[number] for number in numbers]
        yield numbers, batch, model.images([case[-2] for case in batch])


def _log_probability(model: GlyphModel, batch: Sequence[str], images: Tensor) -> Tensor:
    """The log-probability of each case's last character, with `images` as the glyphs just before it."""
    codes = code_points("".join(batch)).reshape(len(batch), -1)
    vectors = torch.cat([model.vectors(codes[:, :-2]), model.encode_images(images)[:, None]], dim=1)
    targets = torch.as_tensor(model.classes.classes[codes[:, -1:]], device=model.device)
    return model.logits_from_vectors(vectors, last=True).log_softmax(1).gather(1, targets)[:, 0]


@torch.enable_grad()
def attribution_maps(model: GlyphModel, cases: Sequence[str]) -> Floats:
    """For each case, the absolute gradient of the target's log-probability by pixel, summing to 1."""
    maps = np.empty((len(cases), model.config.resolution, model.config.resolution))
    for numbers, batch, images in _batches(model, cases):
        total = _log_probability(model, batch, images.requires_grad_()).sum()
        maps[numbers] = torch.autograd.grad(total, images)[0].abs().cpu().numpy()
    maps += np.finfo(np.float64).tiny  # an all-zero gradient becomes a uniform map
    return maps / maps.sum((1, 2), keepdims=True)


@torch.no_grad()
def masking_gaps(model: GlyphModel, cases: Sequence[str], maps: Floats, seed: int) -> dict[str, Any]:
    """How far the target's probability drops when the most important pixels are blanked, or random ones."""
    rng = np.random.default_rng(seed)
    maps = maps.reshape(len(cases), -1)
    counts = [max(1, round(percent / 100 * maps.shape[1])) for percent in MASKED_PERCENTS]
    whole, masked = np.empty(len(cases)), np.empty((len(counts), 1 + _RANDOM_MASKS, len(cases)))
    for numbers, batch, images in _batches(model, cases):
        whole[numbers] = _log_probability(model, batch, images).exp().cpu().numpy()
        ranks = (-maps[numbers]).argsort(1).argsort(1)
        for turn, order in enumerate([ranks, *(rng.permuted(ranks, axis=1) for _ in range(_RANDOM_MASKS))]):
            for place, count in enumerate(counts):
                kept = torch.as_tensor(order >= count, device=model.device).reshape(images.shape)
                masked[place, turn, numbers] = (
                    _log_probability(model, batch, images * kept).exp().cpu().numpy()
                )
    drops = whole - masked
    gaps = {
        str(percent): {
            "pixels": count,
            "top": _mean(drop[0]),
            "random": _mean(drop[1:].mean(0)),
            "gap": _mean(drop[0] - drop[1:].mean(0)),
        }
        for percent, count, drop in zip(MASKED_PERCENTS, counts, drops, strict=True)
    }
    return {"probability": _mean(whole), "gaps": gaps}


def _box(size: int, rows: tuple[float, float], columns: tuple[float, float]) -> Floats:
    """The part of each pixel that a box covers. Its edges are given as fractions of the image's side."""
    down, across = (
        np.diff(np.arange(size + 1).clip(start * size, end * size)) for start, end in (rows, columns)
    )
    return np.outer(down, across)


def _central_box(size: int, side: float) -> Floats:
    return _box(size, *[((1 - side) / 2, (1 + side) / 2)] * 2)


def _regions(size: int) -> dict[str, Floats]:
    first, second, whole = (0, 0.5), (0.5, 1), (0, 1)
    downs, acrosses = {"upper": first, "lower": second}, {"left": first, "right": second}
    centre = _central_box(size, 0.5**0.5)
    return {
        **{f"{name} half": _box(size, rows, whole) for name, rows in downs.items()},
        **{f"{name} half": _box(size, whole, columns) for name, columns in acrosses.items()},
        **{f"{a}-{b} quadrant": _box(size, downs[a], acrosses[b]) for a in downs for b in acrosses},
        "central 50%": centre,
        "peripheral 50%": 1 - centre,
    }


def _mean(values: Floats) -> dict[str, Any]:
    means = resampled_sums(values[:, None].astype(np.float64))[:, 0] / len(values)
    return {"value": float(means[0]), "interval": interval(means)}


def _spread(values: Floats) -> dict[str, Any]:
    low, median, high = np.percentile(values, [25, 50, 75]).tolist()
    return _mean(values) | {"sd": float(values.std()), "median": median, "iqr": high - low}


def map_statistics(maps: Floats) -> dict[str, Any]:
    """Where attribution falls. A region's intensity is its share of a map over its share of the area."""
    size = maps.shape[1]
    centre_mass = (maps * _central_box(size, _CENTRE_SIDE)).sum((1, 2))
    return {
        "regions": {
            name: _spread((maps * box).sum((1, 2)) / box.mean()) for name, box in _regions(size).items()
        },
        "centre_mass": _spread(centre_mass),
        "centre_excess": _spread(centre_mass - _CENTRE_SIDE**2),
        "entropy": _spread(entr(maps).sum((1, 2))),
        "even_entropy": float(np.log(size**2)),
    }
