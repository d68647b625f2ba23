"""Pruning a BPE to the tokens that some text uses, in the JSON form of the `tokenizers` library."""

import re
from collections import defaultdict
from typing import Any

_BYTE = re.compile(r"<0x[0-9A-F]{2}>")
_SPACE = "▁"


def trim_bpe(described: dict[str, Any], used: set[str]) -> dict[str, Any]:
    """Keep these tokens, all that they can be merged from, and an alphabet that spells any other text.

    Every merge that fired on the way to a used token is kept in its order, so such text splits as before.
    """
    model = described["model"]
    prefix, suffix = model["continuing_subword_prefix"] or "", model["end_of_word_suffix"] or ""
    merges = [(left, right, left + right.removeprefix(prefix)) for left, right in model["merges"]]
    parts: dict[str, list[str]] = defaultdict(list)
    for left, right, merged in merges:
        parts[merged] += [left, right]

    def in_alphabet(token: str) -> bool:
        bare = token.removeprefix(prefix).removesuffix(suffix)
        if model["byte_fallback"]:
            return bool(_BYTE.fullmatch(token)) or bare == _SPACE or (len(bare) == 1 and bare.isascii())
        return len(bare) == 1 or len(token) == 1

    kept, waiting = set(filter(in_alphabet, model["vocab"])), list(used)
    while waiting:
        token = waiting.pop()
        kept.add(token)
        waiting += parts.pop(token, ())

    old_ids = model["vocab"] | {added["content"]: added["id"] for added in described["added_tokens"]}
    ids = {token: number for number, token in enumerate(sorted(kept, key=old_ids.__getitem__))}
    return described | {
        "model": model
        | {
            "vocab": {token: number for token, number in ids.items() if token in model["vocab"]},
            "merges": [[left, right] for left, right, merged in merges if merged in kept],
        },
        "added_tokens": [
            added | {"id": ids[added["content"]]}
            for added in described["added_tokens"]
            if added["content"] in kept
        ],
        "post_processor": None,  # it holds old ids, and only adds special tokens
    }
