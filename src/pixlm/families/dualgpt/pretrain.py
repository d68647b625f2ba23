"""DualGPT pre-trains on sentences: in the script, in Latin, or both."""

import hashlib
import json
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.corpus.mix import split_shuffled
from pixlm.errors import PixlmError
from pixlm.families.dualgpt.model import DualGPT
from pixlm.families.dualgpt.objectives import DualPretraining
from pixlm.families.dualgpt.preparation import choose_tokenizer, drop_too_long, learn_lines, script_for
from pixlm.families.dualgpt.variation import Pair
from pixlm.families.pretraining import PretrainingData, Request, is_mostly_latin
from pixlm.nn.legibility import choose_geometry, require_drawable, sample_of
from pixlm.sections import ReportSection, corpus_section, seen_section
from pixlm.tasks.inputs import refuse_pictures
from pixlm.tasks.transliteration import as_pairs
from pixlm.text.aksara import make_pairs
from pixlm.text.pairs import read_pairs
from pixlm.text.scripts import character_counts
from pixlm.text.seen import Seen, split_sentences
from pixlm.text.sources import Source, read_lines, require_room

_COLUMNS = {
    "lines": "Lines",
    "train_lines": "Trained on",
    "held_out_lines": "Held out",
    "repeats": "Repeats",
    "in_task": "In the task's dev or test set",
    "too_long": "Too long",
    "with_unknown_tokens": "With unknown tokens",
}


class Pairs(PretrainingData):
    """Distinct sentences, each paired with its transliteration where a file or rules give one."""

    def __init__(self, model: DualGPT, request: Request) -> None:
        task = request.task
        corpora: list[dict[str, Any]] = []
        parts = []
        for (name, source), budget in zip(request.sources.items(), request.budgets, strict=True):
            read = _read(model, name, source, request)
            distinct = list(dict.fromkeys(read))
            pairs = distinct
            refuse_pictures([written for written, _ in pairs], name)
            if request.barred:
                found = request.barred.found_in(chain(*distinct)).reshape(-1, 2).any(1)
                pairs = list(compress(distinct, np.logical_not(found).tolist()))
            request.note_left_out(name, len(distinct) - len(pairs), len(distinct))
            splits = split_shuffled(
                name, len(pairs), budget, request.settings.held_out_blocks, request.seed, "lines"
            )
            parts.append([[pairs[number] for number in split] for split in splits])
            counts = {
                "lines": len(read),
                "repeats": len(read) - len(distinct),
                "in_task": len(distinct) - len(pairs),
            }
            corpora.append({"name": name, **counts})
        everything = [pair for train, _ in parts for pair in train]
        if not everything:
            raise PixlmError("The corpus has no line to train on. Give more text.")
        everything += as_pairs(task.train) if task else []
        self.sample = sample_of([written for written, _ in everything if written])
        require_drawable("the corpus", model, self.sample)
        fit = choose_geometry(model, self.sample, request.fresh, request.rendering)
        choose_tokenizer(model, everything)
        self.train: list[Pair] = []
        self.dev: list[Pair] = []
        for corpus, (train, dev) in zip(corpora, parts, strict=True):
            (train, counts), (dev, more) = (
                drop_too_long(model, part, corpus["name"], quiet=part is dev) for part in (train, dev)
            )
            corpus |= counts | {"too_long": counts["too_long"] + more["too_long"]}
            corpus |= {"train_lines": len(train), "held_out_lines": len(dev)}
            self.train += train
            self.dev += dev
        if not request.settings.is_empty():
            learn_lines(model, self.train)
        self.results = {"fit": fit, "signature": model.renderer.signature, "corpora": corpora}
        self.identity = hashlib.sha256(json.dumps([self.train, self.dev]).encode()).hexdigest()

    def character_counts(self) -> NDArray[np.int64]:
        return character_counts(written for written, _ in chain(self.train, self.dev))

    def added_to(self, seen: Seen) -> Seen:
        # To pre-train on a pair is to train on the task.
        return seen.adding("train", filter(None, chain(*self.train)), running=True)

    def objective(self, model: DualGPT) -> DualPretraining:
        return DualPretraining(model, self.train, self.dev)

    def sections(self, trained: DualGPT, results: dict[str, Any]) -> list[ReportSection]:
        return [seen_section(trained.renderer, self.sample, results), corpus_section(results, _COLUMNS)]


def _read(model: DualGPT, name: str, source: Source, request: Request) -> list[Pair]:
    """Pairs as they are. Running text gets its other side from the rules of its script, if there are any."""
    if request.column is None and (examples := read_pairs(source, request.seed)) is not None:
        return as_pairs(examples)
    require_room(source)
    latin: list[str] = []
    written: list[str] = []
    for line in read_lines(source, request.column):
        (latin if is_mostly_latin(line.text) else written).append(line.text)
    written = [sentence for text in written for sentence in split_sentences(text)]
    script = script_for(model, written[:1000])
    if script is None and not written and model.tokenizer is None:
        raise PixlmError(
            f"{name} is in Latin letters alone. Say which script to write it in, as in --script javanese, or "
            "give a file of pairs."
        )
    if script is None:
        return [(text, "") for text in written] + [("", text) for text in latin]
    # The rules pass another script through, and such a line has no Latin side.
    read = ((text, script.to_latin(text)) for text in written)
    return [
        *make_pairs(latin, script),
        *((text, each if is_mostly_latin(each) else "") for text, each in read),
    ]
