"""Running every analysis on a model, with an untrained copy as the control."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from scipy.spatial.distance import pdist, squareform

from pixlm.families.glyph.analysis.attribution import (
    attribution_maps,
    map_statistics,
    masking_gaps,
    sample_cases,
)
from pixlm.families.glyph.analysis.confusables import find_confusables, score_confusables
from pixlm.families.glyph.analysis.geometry import Floats, largest_groups, unit, within_groups, within_pairs
from pixlm.families.glyph.analysis.letters import Alphabet
from pixlm.families.glyph.model import GlyphModel
from pixlm.similarity.clustering import principal_components
from pixlm.text.hanzi import Grouping
from pixlm.text.questions import Question

LOOK_ALIKE = "look-alike"
_MAPPED_GROUPS, _MAPPED_OF_EACH, _MAPPED_UNGROUPED = 5, 30, 150
_LISTED_MINED_CASES = 8
# One case of attribution takes a backward pass and thirteen forward ones.
_CONFUSABLES_FOR_EACH_MAP = 4


@dataclass
class Findings:
    """`results` goes into results.json. The other fields are what the figures need."""

    results: dict[str, Any]
    letters: Alphabet
    cases: list[str]
    images: Floats
    maps: dict[str, Floats]


def examine(
    model: GlyphModel,
    groupings: dict[str, Grouping],
    text: str,
    given: Sequence[Question],
    cases: int,
    seed: int,
) -> Findings:
    letters = Alphabet.of(model)
    characters = letters.characters
    states = {"trained": model, "untrained": model.untrained()}
    reads_glyphs = model.config.input == "glyphs"
    with torch.no_grad():
        spaces = {name: each.input_vectors(characters).cpu().numpy() for name, each in states.items()}
    if reads_glyphs:
        spaces["pixels"] = model.images(characters).flatten(1).cpu().numpy()
    groupings = {name: each for name, each in groupings.items() if largest_groups(characters, each)}
    geometry = {
        name: {space: within_groups(characters, vectors, grouping) for space, vectors in spaces.items()}
        for name, grouping in groupings.items()
    }
    geometry[LOOK_ALIKE] = {
        space: within_pairs(vectors, letters.look_alikes) for space, vectors in spaces.items()
    }

    confusables = {"given": score_confusables(model, given, seed, len(given))} if given else {}
    for name, questions in find_confusables(letters, text, cases, model.max_length, seed).items():
        confusables[name] = score_confusables(model, questions, seed, _LISTED_MINED_CASES)

    wanted = -(-cases // _CONFUSABLES_FOR_EACH_MAP) if reads_glyphs else 0
    explained = sample_cases(letters, text, wanted, model.max_length, seed)
    maps = {name: attribution_maps(each, explained) for name, each in states.items() if explained}
    attribution: dict[str, Any] | None = None
    if maps:
        attribution = {name: map_statistics(each) for name, each in maps.items()}
        attribution |= masking_gaps(model, explained, maps["trained"], seed) | {"items": len(explained)}

    results = {
        "input": model.config.input,
        "resolution": model.config.resolution if reads_glyphs else None,
        "letters": len(characters),
        "geometry": geometry,
        "pca": _principal_components(characters, {name: spaces[name] for name in states}, groupings),
        "confusables": confusables,
        "attribution": attribution,
    }
    images = model.images([case[-2] for case in explained]).cpu().numpy()
    return Findings({"summary": _summary(results), **results}, letters, explained, images, maps)


def _principal_components(
    characters: list[str], spaces: dict[str, Floats], groupings: dict[str, Grouping]
) -> dict[str, Any]:
    """A 2-D PCA of the commonest characters of the largest groups, as many as a figure can show."""
    name = next((name for name in ("component", "radical", "structure") if name in groupings), None)
    shown, groups = list(range(len(characters)))[:_MAPPED_UNGROUPED], []
    if name:
        grouping, shown = groupings[name], []
        for group in largest_groups(characters, grouping)[:_MAPPED_GROUPS]:
            members = [place for place, each in enumerate(characters) if grouping.get(each) == group]
            shown += members[:_MAPPED_OF_EACH]
        groups = [grouping[characters[place]] for place in shown]
    found = {"grouping": name, "characters": [characters[place] for place in shown], "groups": groups}
    projections = {}
    for space, vectors in spaces.items():
        points, variance = principal_components(squareform(pdist(unit(vectors[shown]))))
        projections[space] = {"points": points.round(4).tolist(), "variance": variance}
    return found | projections


def _summary(results: dict[str, Any]) -> dict[str, float]:
    """The main figures by name, as a study tabulates them."""
    summary = {}
    for grouping, spaces in results["geometry"].items():
        for space, found in spaces.items():
            prefix = f"{grouping}_{space}".replace("-", "_").removesuffix("_trained")
            summary[f"{prefix}_cosine"] = found["cosine"]["related"]["value"]
            summary[f"{prefix}_unrelated_cosine"] = found["cosine"]["unrelated"]["value"]
            summary[f"{prefix}_euclidean"] = found["euclidean"]["related"]["value"]
            summary[f"{prefix}_nearest"] = found["nearest_is_related"]
    for name, scores in results["confusables"].items():
        summary[f"confusable_{name}"] = scores["accuracy"]
        summary[f"confusable_{name}_by_frequency"] = scores["by_frequency"]
    if attribution := results["attribution"]:
        summary |= {
            name: attribution["trained"][name]["median"]
            for name in ("centre_mass", "centre_excess", "entropy")
        }
        summary["centre_excess_iqr"] = attribution["trained"]["centre_excess"]["iqr"]
        summary |= {f"gap_{percent}": each["gap"]["value"] for percent, each in attribution["gaps"].items()}
    return summary
