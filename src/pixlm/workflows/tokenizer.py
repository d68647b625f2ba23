"""Learning a tokenizer, and comparing several on one text."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home
from pixlm.run_folder import claim_folder, refuse_occupied
from pixlm.text.aksara import detect_script, open_script
from pixlm.text.aksara.pairs import sentences
from pixlm.text.formats.table import Column
from pixlm.text.pairs import read_pairs
from pixlm.text.sources import Source, read_lines, require_room
from pixlm.text.tokenizer import KINDS, Tokenizer, batches, make_tokenizer

_HELD_OUT_ONE_IN = 10


def train_tokenizer(
    corpus: Source,
    out: PathLike,
    *,
    kind: PathLike = "grapheme",
    script: PathLike | None = None,
    size: int | None = None,
    column: Column | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Learn a tokenizer from Latin text or pairs, and save it in `out`.

    `kind` is grapheme, characters or bpe; or a folder or hub id, whose BPE is trimmed to the text.
    """
    out = expand_home(out)
    refuse_occupied(out, "tokenizer", overwrite, [corpus, kind, script])
    opened = open_script(script) if script else None
    latin, written = _read(corpus, column)
    tokenizer = make_tokenizer(kind, latin, opened or detect_script(written), size)
    if kind not in KINDS:
        tokenizer = tokenizer.trimmed(latin)
    with claim_folder(out, "tokenizer", overwrite) as output:
        tokenizer.save(output.new)
    return {
        "kind": tokenizer.kind,
        "size": tokenizer.size,
        "sentences": len(latin),
        "digest": tokenizer.digest,
    }


def tokenizer_stats(
    corpus: Source,
    tokenizers: Sequence[PathLike],
    *,
    script: PathLike | None = None,
    size: int | None = None,
    column: Column | None = None,
) -> dict[str, Any]:
    """Length, inflation over the first tokenizer, fertility, unknown rate and vocabulary overlap.

    If any tokenizer is a kind to be learned, every tenth sentence is held out, and all are measured on those.
    """
    if not tokenizers:
        raise PixlmError(f"Name a tokenizer to measure: {', '.join(KINDS)}, a folder or a hub id.")
    opened = open_script(script) if script else None
    measured, written = _read(corpus, column)
    learned: list[str] = []
    if any(name in KINDS for name in tokenizers):
        if len(measured) < _HELD_OUT_ONE_IN:
            raise PixlmError(f"Learning and measuring need {_HELD_OUT_ONE_IN} sentences. Give more text.")
        learned = [sentence for at, sentence in enumerate(measured) if at % _HELD_OUT_ONE_IN]
        measured = measured[::_HELD_OUT_ONE_IN]
    opened = opened or detect_script(written)
    made = {str(name): make_tokenizer(name, learned, opened, size) for name in tokenizers}
    rows = [
        {"name": name, "kind": each.kind, "size": each.size, **_measure(each, measured)}
        for name, each in made.items()
    ]
    return {
        "sentences": len(measured),
        "learned_from": len(learned),
        "tokenizers": [row | {"inflation": row["tokens"] / max(rows[0]["tokens"], 1) - 1} for row in rows],
        "overlaps": [{"between": [a, b], **_overlap(made[a], made[b])} for a, b in combinations(made, 2)],
    }


def _read(corpus: Source, column: Column | None) -> tuple[list[str], list[str]]:
    """The Latin sentences that a model would be trained on, and their script if the corpus holds it."""
    if column is None and (pairs := read_pairs(corpus)):
        return [str(pair.target) for pair in pairs], [str(pair.input) for pair in pairs]
    require_room(corpus)
    latin = list(sentences(line.text for line in read_lines(corpus, column)))
    if not any(character.isascii() and character.isalpha() for sentence in latin for character in sentence):
        raise PixlmError("A tokenizer needs Latin text. Convert this with `pixlm aksara --to latin` first.")
    return latin, []


def _measure(tokenizer: Tokenizer, sentences: Sequence[str]) -> dict[str, Any]:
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


def _overlap(first: Tokenizer, second: Tokenizer) -> dict[str, Any]:
    """Vocabulary intersection over union. Tokens are decoded first, since each kind marks spaces its way."""
    ours, theirs = (
        set(each.decode([[number] for number in each.vocabulary.values()])) - {""} for each in (first, second)
    )
    shared, union = len(ours & theirs), len(ours | theirs)
    return {"shared": shared, "union": union, "overlap": shared / max(union, 1)}
