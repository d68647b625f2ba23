"""Fitting a DualGPT to its training text: the tokenizer, the lengths of lines, and fine-tuning."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from pixlm.errors import PixlmError
from pixlm.families.base import Finetuning, Train
from pixlm.families.dualgpt.likeness import specimen_lines
from pixlm.families.dualgpt.model import DualGPT
from pixlm.families.dualgpt.objectives import ImageToText
from pixlm.families.dualgpt.photographs import common_boxes
from pixlm.families.dualgpt.variation import Pair, Variation, evenly
from pixlm.tasks.transliteration import as_pairs
from pixlm.text.aksara import Script, detect_script
from pixlm.text.tokenizer import batches, make_tokenizer
from pixlm.text.word_breaks import WordBreaker

log = logging.getLogger(__name__)

_SAMPLE, _PICTURE_SAMPLE, _WIDTH_SAMPLE = 500, 2000, 10_000
_LEAST_VARIANTS = 300
_USUAL_LINES = 90


def script_for(model: DualGPT, written: Sequence[str]) -> Script | None:
    """The script that the user named, or else the text's, or else the one that the model last learned."""
    return model.script if model.config.script else detect_script(written) or model.script


def choose_tokenizer(model: DualGPT, pairs: Sequence[Pair]) -> None:
    """A model keeps the tokenizer that it has, unless the user names another."""
    config = model.config
    model.script = script_for(model, [written for written, _ in evenly(pairs, _SAMPLE)])
    lines = [latin for _, latin in pairs if latin]
    if model.tokenizer and not config.tokenizer:
        extended = model.tokenizer.extended(lines) if config.extend_tokenizer else model.tokenizer
        if added := extended.size - model.tokenizer.size:
            log.info("The tokenizer gains %s tokens.", f"{added:,}")
            model.set_tokenizer(extended)
        return
    if not lines:
        raise PixlmError("There is no Latin text to make a tokenizer from. Give pairs, or add Latin text.")
    name = config.tokenizer or ("grapheme" if model.script else "characters")
    tokenizer = make_tokenizer(name, lines, model.script)
    model.set_tokenizer(tokenizer.trimmed(lines) if config.trim_tokenizer else tokenizer)
    model.configure(tokenizer=None, token_step=None)
    log.info("The tokenizer is %s, with %s tokens.", name, f"{model.config.vocab_size:,}")


def drop_too_long(
    model: DualGPT, pairs: Sequence[Pair], name: str, quiet: bool = False
) -> tuple[list[Pair], dict[str, int]]:
    """The pairs that fit the model, and counts. Truncating one side would teach it to invent the rest."""
    tokenizer = model.require_tokenizer()
    patches = model.renderer.measure([written for written, _ in pairs]).tolist()
    tokens: list[int] = []
    unknown = 0
    for batch in batches(latin for _, latin in pairs):
        rows = tokenizer.encode(batch)
        tokens += map(len, rows)
        unknown += sum(tokenizer.unknown in row for row in rows)
    kept = [
        pair
        for pair, width, length in zip(pairs, patches, tokens, strict=True)
        if width < model.max_length and length < model.config.max_tokens
    ]
    limit = f"{model.max_length:,} patches or {model.config.max_tokens:,} tokens"
    counts = {"too_long": len(pairs) - len(kept), "with_unknown_tokens": unknown}
    if quiet:
        return kept, counts
    if pairs and not kept:
        raise PixlmError(f"Every line of {name} is over {limit}. Split it into sentences.")
    if len(kept) < len(pairs):
        log.warning(
            "%s lines of %s are over %s, and are left out.", f"{len(pairs) - len(kept):,}", name, limit
        )
    if unknown:
        log.warning("%s lines of %s hold tokens that the tokenizer lacks.", f"{unknown:,}", name)
    return kept, counts


def learn_lines(model: DualGPT, pairs: Sequence[Pair]) -> None:
    """After the fit: record the usual length and look of a line, the words, and how wide a token is."""
    whole = evenly([pair for pair in pairs if all(pair)], _WIDTH_SAMPLE)
    if not whole:
        return
    # Spans of any length leave the usual line as it is.
    config = model.config if model.config.span_words else model.config.model_copy(update={"span_share": 0})
    vary, rng = Variation(config, model.script, whole), np.random.default_rng(0)
    # A few pairs have many variants, and the model trains on them all.
    rounds = max(1, _LEAST_VARIANTS // len(whole)) if config.span_share or config.spelling_share else 1
    whole = [vary(pair, rng) for _ in range(rounds) for pair in whole]
    if config.spelling_share and model.script:
        model.words = WordBreaker.learn(latin for _, latin in pairs)
    widths = model.renderer.measure([written for written, _ in whole])
    sample = [written for written, _ in evenly(whole, _PICTURE_SAMPLE)]
    model.configure(
        line_patches=max(1, int(np.percentile(widths, _USUAL_LINES))),
        ink_boxes=common_boxes(model.renderer, sample),
        specimen_lines=specimen_lines(sample),
    )
    # Keep a trained token_step: the positions depend on it.
    if model.config.token_positions == "beside" and model.config.token_step is None:
        rows = model.require_tokenizer().encode([latin for _, latin in whole])
        model.configure(token_step=float(widths.sum() / sum(len(row) + 1 for row in rows)))


def finetune(model: DualGPT, job: Finetuning, train: Train) -> tuple[DualGPT, dict[str, Any]]:
    pairs = as_pairs(job.data.train)
    choose_tokenizer(model, pairs)
    pairs, counts = drop_too_long(model, pairs, job.name)
    if not job.settings.is_empty():
        learn_lines(model, pairs)
    objective = ImageToText(model, pairs, as_pairs(job.data.dev))
    tokenizer = {"kind": objective.tokenizer.kind, "size": objective.tokenizer.size}
    return model, {"training": train(objective, "") | counts, "tokenizer": tokenizer}
