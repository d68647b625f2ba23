"""Finding the inputs that are in another script than a model was trained on."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from pixlm.nn.history import SCRIPT_SHARE, Trained
from pixlm.text.compiled import compiled
from pixlm.text.scripts import NEUTRAL_SCRIPTS, SCRIPTS, code_points, script_table
from pixlm.text.seen import Flags


def unlike_training(inputs: Sequence[Any], trained: Trained) -> Flags:
    """For each input, whether too few of its letters are in the scripts that the model learned."""
    if not trained.scripts:
        return np.zeros(len(inputs), bool)
    texts = [
        item if isinstance(item, str) else "".join(item) if isinstance(item, tuple | list) else ""
        for item in inputs
    ]
    is_own, is_letter = _script_flags(tuple(trained.scripts))
    codes, edges = code_points("".join(texts)), np.cumsum([0, *map(len, texts)])
    return _own_shares(codes, edges, script_table(), is_own, is_letter) < SCRIPT_SHARE


@cache
def _script_flags(scripts: tuple[str, ...]) -> tuple[Flags, Flags]:
    return np.isin(SCRIPTS, scripts), ~np.isin(SCRIPTS, list(NEUTRAL_SCRIPTS))


@compiled()
def _own_shares(codes: Any, edges: Any, scripts: Any, is_own: Flags, is_letter: Flags) -> Any:
    """For each text, the share of its letters that are in the model's own scripts. It is 1 if it has none."""
    shares = np.ones(len(edges) - 1)
    for text in range(len(shares)):
        own = letters = 0
        for code in codes[edges[text] : edges[text + 1]]:
            own, letters = own + is_own[scripts[code]], letters + is_letter[scripts[code]]
        if letters:
            shares[text] = own / letters
    return shares
