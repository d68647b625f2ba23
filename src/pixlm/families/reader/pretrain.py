"""From a corpus and some fonts to a reader's training lines, its symbols and its language model."""

import hashlib
import logging
from collections import Counter
from typing import Any

import numpy as np

from pixlm.errors import PixlmError
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.families.reader.characters import (
    choose_characters,
    main_script,
    open_typefaces,
    refuse_forgotten_script,
)
from pixlm.families.reader.model import ReaderModel
from pixlm.families.reader.ngrams import count_ngrams
from pixlm.families.reader.objectives import SyntheticLines
from pixlm.families.reader.running_text import RunningText
from pixlm.families.reader.symbols import symbols_of
from pixlm.families.reader.synthetic import Press, fit_geometry
from pixlm.sections import ReportSection, corpus_section
from pixlm.text.scripts import script_counts, script_name
from pixlm.text.seen import Seen
from pixlm.text.word_breaks import WordBreaker

log = logging.getLogger(__name__)

_SHOWN_LINES = 12
_COLUMNS = {
    "lines": "Lines",
    "train_lines": "Trained on",
    "held_out_lines": "Held out",
    "unwritable": "Sentences that the rules cannot write",
    "in_task": "In the task's dev or test set",
}


class PrintedText(PretrainingData):
    """The corpora as running text in the script, and the typefaces to print it in."""

    def __init__(self, model: ReaderModel, request: Request) -> None:
        text = RunningText(request, model.script, named=bool(model.config.script))
        self._lines, self._train, self._dev = text.train, " ".join(text.train), " ".join(text.dev)
        self.sample = text.train[:: 1 + len(text.train) // 1000]
        model.script, model.word_breaker = text.script, WordBreaker.learn(text.latin) if text.script else None
        counts = Counter(self._train)
        script = main_script(counts)
        if model.is_trained and script not in script_counts("".join(model.symbols)):
            raise PixlmError(
                f"The text is in {script_name(script)}, and this reader has learned another script. "
                "Start a new one with --from reader."
            )
        if script == "Latn" and not model.script:
            refuse_forgotten_script(request.rendering.fonts)
        typefaces = open_typefaces(
            request.rendering.fonts or (model.script.fonts if model.script else None), script, counts
        )
        characters = choose_characters(typefaces, script, counts)
        unknown = counts.keys() - characters - set(" \u200c\u200d")
        if unknown:
            table = dict.fromkeys(map(ord, unknown))
            self._train, self._dev = self._train.translate(table), self._dev.translate(table)
            log.info(
                "%s of %s characters are rare, in another script or in no font, and are left out.",
                f"{sum(counts[each] for each in unknown):,}",
                f"{counts.total():,}",
            )
        if not model.is_trained:
            model.geometry = fit_geometry(typefaces, self._train)
        model.add_symbols(symbols_of(characters))
        model.ngrams = count_ngrams(np.array(model.numbered([self._train])[0]))
        self._press = Press(typefaces, characters, model.geometry)
        fonts = [{"name": each.font.path.name, "sha256": each.font.sha256} for each in typefaces]
        self.results = {
            "corpora": text.corpora,
            "script": script_name(script),
            "typefaces": fonts,
            "characters": {"learned": len(characters), "left_out": sum(counts[each] for each in unknown)},
        }
        digest = hashlib.sha256(f"{self._train}\n{self._dev}".encode()).hexdigest()
        self.identity = [digest, *(font["sha256"] for font in fonts)]

    def added_to(self, seen: Seen) -> Seen:
        return seen.adding("corpus", self._lines, running=True)

    def objective(self, model: ReaderModel) -> SyntheticLines:
        return SyntheticLines(model, self._press, self._train, self._dev)

    def sections(self, trained: ReaderModel, results: dict[str, Any]) -> list[ReportSection]:
        lines = self._press.plain_lines(self._dev or self._train, _SHOWN_LINES)
        readings = trained.read_straight([line.picture for line in lines])
        pictures = [
            (
                (255 - 255 * line.picture).astype(np.uint8),
                f"Printed: {line.text}  Read: {text} ({confidence:.2f})",
            )
            for line, (text, confidence) in zip(lines, readings, strict=True)
        ]
        names = ", ".join(font["name"] for font in results["typefaces"])
        text = (
            f"Lines as the reader trains on them, in {names}, with its reading and its confidence. They say "
            "nothing of other typefaces. `pixlm evaluate` scores it on labelled scans of real print."
        )
        return [
            ReportSection("Damaged lines and their readings", text, pictures=pictures),
            corpus_section(results, _COLUMNS),
        ]
