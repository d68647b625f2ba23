"""The language filter of `pixlm prepare`.

It scores py3langid's model in a compiled loop, from the library's private arrays. On Nepali paragraphs the
filter takes 8 to 20 times as much CPU time through the library's own `classify` or `rank`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.text.compiled import compiled
from pixlm.text.normalization import normalize

CONFIDENCE = 0.80
# For any other script the model knows at most one language, or close relatives, so it cannot help.
SHARED_SCRIPTS = frozenset({"Latn", "Cyrl", "Arab", "Deva", "Beng"})
_SCORED_CHARACTERS = 3000
_FIRST_PASS_CHARACTERS = 32
_NOT_LANGUAGE = "zxx"
# These two thresholds were tuned on the 411 UDHR texts in shared scripts, most of them in languages that the
# model does not know. They drop the most foreign lines while keeping all of a text's own.
_MIN_CONFIDENT_SHARE = 0.5
_RULED_OUT = 0.01


class Identifier:
    """Gives the probabilities that py3langid gives, for many lines at once."""

    def __init__(self) -> None:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        model = LanguageIdentifier.from_model_file(MODEL_FILE)
        self.languages: list[str] = model.labels
        self._model = (
            np.asarray(model.tk_nextmove),
            np.asarray(model.tk_row, dtype=np.int64) << 8,
            np.asarray(model.tk_output, dtype=np.int32),
            model.nb_ptc.astype(np.float32),
            model.nb_pc,
            # A language written in two scripts has two classes.
            np.array([self.languages.index(name) for name in model.nb_classes]),
        )

    def probabilities(
        self, lines: Sequence[str], characters: int = _SCORED_CHARACTERS
    ) -> NDArray[np.float32]:
        """A row for each line, scored on its first `characters`, and a column for each of `languages`."""
        openings = (line[:characters] for line in lines)
        lowered = (text.lower() if text.isupper() else text for text in openings)
        encoded = [normalize("NFC", text).encode() for text in lowered]
        ends = np.cumsum([len(text) for text in encoded], dtype=np.int64)
        return _score(np.frombuffer(b"".join(encoded), np.uint8), ends, len(self.languages), *self._model)


identifier = cache(Identifier)


@dataclass(frozen=True)
class LanguageFilter:
    """Drops a line if another language scores 0.80 and `language` scores almost nothing.

    With `strict`, it keeps only lines that score 0.80 for `language`, as the Tibetan adaptation paper does.
    That is not the default, because it loses half of clean Indonesian to Malay.
    """

    language: str
    strict: bool = False

    @classmethod
    def named(cls, language: str) -> "LanguageFilter":
        """The strict filter for a language that the user named."""
        if language not in identifier().languages:
            raise PixlmError(
                f"The language identifier does not know {language!r}. Leave out --language, and lines are "
                f"still filtered by script. It knows: {' '.join(sorted(identifier().languages))}."
            )
        return cls(language, strict=True)

    @classmethod
    def found(cls, sample: Sequence[str]) -> "LanguageFilter | None":
        """The filter for the sample's language, unless the identifier is unsure of most of its lines."""
        if not sample:
            return None
        shares = (identifier().probabilities(sample) >= CONFIDENCE).mean(axis=0)
        language = identifier().languages[shares.argmax()]
        return cls(language) if shares.max() >= _MIN_CONFIDENT_SHARE and language != _NOT_LANGUAGE else None

    def keeps(self, lines: Sequence[str]) -> NDArray[np.bool_]:
        model = identifier()
        own = model.languages.index(self.language)
        if self.strict:
            return model.probabilities(lines)[:, own] >= CONFIDENCE
        # The first few characters settle most lines, at a fraction of the cost.
        kept = model.probabilities(lines, _FIRST_PASS_CHARACTERS)[:, own] >= 10 * _RULED_OUT
        doubtful = np.flatnonzero(~kept)
        scores = model.probabilities([lines[index] for index in doubtful.tolist()])
        kept[doubtful] = (scores.max(axis=1) < CONFIDENCE) | (scores[:, own] >= _RULED_OUT)
        return kept


@compiled(fastmath=True)
def _score(
    text: NDArray[np.uint8],
    ends: NDArray[np.int64],
    n_languages: int,
    moves: NDArray[np.uint32],
    rows: NDArray[np.int64],
    features: NDArray[np.int32],
    weights: NDArray[np.float32],
    priors: NDArray[np.float32],
    language_of: NDArray[np.int64],
) -> NDArray[np.float32]:
    """Naive Bayes over byte n-grams, found by an automaton. The softmax temperature is sqrt(length)."""
    result = np.zeros((len(ends), n_languages), np.float32)
    counts = np.zeros(len(weights), np.int32)
    seen = np.empty(len(weights), np.int32)
    scores = np.empty(len(priors), np.float32)
    start = 0
    for line, end in enumerate(ends):
        state = n_seen = 0
        for byte in text[start:end]:
            state = moves[rows[state] + byte]
            feature = features[state]
            if feature >= 0:
                if counts[feature] == 0:
                    seen[n_seen] = feature
                    n_seen += 1
                counts[feature] += 1
        scores[:] = priors if n_seen else priors * np.float32(0)
        for feature in seen[:n_seen]:
            weight = np.float32(np.log(2) if counts[feature] == 1 else np.log1p(counts[feature]))
            counts[feature] = 0
            row = weights[feature]
            for kind in range(len(scores)):
                scores[kind] += weight * row[kind]
        odds = np.exp((scores - scores.max()) / np.float32(np.sqrt(max(end - start, 1))))
        total = odds.sum()
        for kind in range(len(odds)):
            result[line, language_of[kind]] += odds[kind] / total
        start = end
    return result
