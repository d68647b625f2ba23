"""Tokenizer statistics: fertility, unknown tokens, round trips and vocabulary overlap."""

from collections.abc import Sequence
from typing import Any

from pixlm.text.tokenizer import Tokenizer, batches


def measure(tokenizer: Tokenizer, sentences: Sequence[str]) -> dict[str, Any]:
    """Counts leave out BOS and EOS. `exact` is the share of sentences that decode to themselves."""
    tokens = unknown = exact = 0
    for batch in batches(sentences):
        rows = tokenizer.encode(batch)
        tokens += sum(map(len, rows))
        if tokenizer.unknown is not None:
            unknown += sum(row.count(tokenizer.unknown) for row in rows)
        exact += sum(map(str.__eq__, tokenizer.decode(rows), batch))
    return {
        "tokens": tokens,
        "length": tokens / len(sentences),
        "fertility": tokens / sum(len(sentence.split()) for sentence in sentences),
        "unknown_rate": unknown / max(tokens, 1),
        "exact": exact / len(sentences),
    }


def overlap(first: Tokenizer, second: Tokenizer) -> dict[str, Any]:
    """Vocabulary intersection over union. Tokens are decoded first, since each kind marks spaces its way."""
    ours, theirs = (
        set(each.decode([[number] for number in each.vocabulary.values()])) - {""} for each in (first, second)
    )
    shared, union = len(ours & theirs), len(ours | theirs)
    return {"shared": shared, "union": union, "overlap": shared / max(union, 1)}
