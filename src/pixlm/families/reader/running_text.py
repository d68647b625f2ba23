"""Corpora as the running text that a reader prints. Latin lines are written in the script by its rules."""

from collections import Counter
from itertools import compress
from typing import Any

import numpy as np
import regex

from pixlm.corpus.mix import split_shuffled
from pixlm.errors import PixlmError
from pixlm.families.pretraining import Request, is_mostly_latin
from pixlm.text.aksara import Scribe, Script, detect_script
from pixlm.text.aksara.pairs import sentences
from pixlm.text.aksara.writing import UNWRITABLE
from pixlm.text.normalization import normalize
from pixlm.text.seen import Barred, pieces_of
from pixlm.text.sources import Source, read_lines, require_room

# More text than this is sampled: the default budget prints no more, and the language model gains little.
_MOST_CHARACTERS = 4_000_000
_SAMPLE_LINES = 2000
_UNPRINTED = regex.compile(r"[\p{C}--\p{Co}--[\u200b-\u200d\s]]", regex.V1)
_OFTEN_UNWRITTEN, _DOUBLED = regex.compile(r"[\p{M}\shwy]"), regex.compile(r"(ng|\p{L})\1")


class RunningText:
    """Lines in the script to train on and to hold out, and the training lines in Latin if there are rules.

    `script` has the rules. Unless the user `named` it, those of the text's own script take its place.
    """

    def __init__(self, request: Request, script: Script | None, named: bool) -> None:
        self.train: list[str] = []
        self.dev: list[str] = []
        self.latin: list[str] = []
        self.corpora: list[dict[str, Any]] = []
        parts = [
            self._read(name, source, budget, request)
            for (name, source), budget in zip(request.sources.items(), request.budgets, strict=True)
        ]
        sample = [line for taken, _ in parts for line in taken[:_SAMPLE_LINES]]
        self.script = script if named else _rules_for(sample, script)
        texts = [self._plainly(text) for text in request.barred_texts]
        barred = Barred(texts) if texts else None
        rng = np.random.default_rng(request.seed)
        for corpus, (taken, held_out) in zip(self.corpora, parts, strict=True):
            pairs, unwritable = self._written(taken, rng)
            before = len(pairs)
            if barred:
                pairs = list(compress(pairs, ~barred.found_in(self._plainly(each) for each, _ in pairs)))
            corpus |= {"unwritable": unwritable, "in_task": before - len(pairs)}
            request.note_left_out(corpus["name"], corpus["in_task"], before)
            self.train += (written for written, _ in pairs)
            self.latin += (latin for _, latin in pairs)
            self.dev += (written for written, _ in self._written(held_out, rng)[0])
        if not "".join(self.train).strip():
            raise PixlmError("The corpus has no line to train on. Give more text.")

    def _plainly(self, text: str) -> str:
        """A form that the spellings of a text share, so that a held-out text is found in any of them."""
        if self.script is None:
            return text
        latin = normalize("NFD", self.script.to_latin(text).lower())
        return _DOUBLED.sub(r"\1", _OFTEN_UNWRITTEN.sub("", latin))

    def _read(self, name: str, source: Source, budget: int | None, request: Request) -> list[list[str]]:
        require_room(source)
        lines = [piece for line in read_lines(source, request.column) for piece in pieces_of(line.text)]
        splits = split_shuffled(
            name, len(lines), budget, request.settings.held_out_blocks, request.seed, "lines"
        )
        parts = []
        for split in splits:
            ends = np.cumsum([len(lines[number]) for number in split])
            enough = split[: 1 + np.searchsorted(ends, _MOST_CHARACTERS // len(request.sources))]
            parts.append([normalize("NFC", _UNPRINTED.sub("", lines[number])) for number in enough])
        counts = {"lines": len(lines), "train_lines": len(parts[0]), "held_out_lines": len(parts[1])}
        self.corpora.append({"name": name, **counts})
        return parts

    def _written(self, lines: list[str], rng: np.random.Generator) -> tuple[list[tuple[str, str]], int]:
        """Each line or sentence in the script and in Latin, and how many the rules could not write."""
        if (script := self.script) is None:
            return [(_tidy(line), "") for line in lines], 0
        is_latin = np.array(list(map(is_mostly_latin, lines)), bool)
        own = map(script.with_spaces, compress(lines, ~is_latin))
        pairs = [(_tidy(line), script.to_latin(line)) for line in own]
        latin = list(sentences(compress(lines, is_latin)))
        scribe = Scribe(script, latin[:_SAMPLE_LINES])
        written = ((scribe.write(each, rng), each) for each in filter(script.has_letters_for, latin))
        kept = [(_tidy(text), each) for text, each in written if UNWRITABLE not in text]
        return pairs + kept, len(latin) - len(kept)


def _rules_for(lines: list[str], known: Script | None) -> Script | None:
    """The rules of the script that most lines are in. For Latin text, those that are `known` come first."""
    written = [line for line in lines if not is_mostly_latin(line)]
    votes = Counter(detect_script([line]) for line in written)
    found = votes.most_common(1)[0][0] if votes else None
    return found if 2 * len(written) > len(lines) else known or found


def _tidy(line: str) -> str:
    return " ".join(line.replace("\u200b", "").split())
