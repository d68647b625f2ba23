"""Restoring the spaces in Latin text that was read from a script without them.

The likeliest sequence of words is found by the Viterbi algorithm. A known word has the probability of its
count in the training text, and any other string that of its letters, under an n-gram model of those words.
"""

import gzip
import math
import re
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike, atomic
from pixlm.text.letter_model import LetterModel
from pixlm.text.normalization import normalize

WORDS_FILE = "word_counts.tsv.gz"
MOST_WORDS = 200_000
_LONGEST_WORD = 30
_MOST_FILE_BYTES = 100 * MOST_WORDS
_CACHED_STRINGS = 1 << 17

_LETTERS = "a-zß-öø-ÿāēīōūěĕəŋḍṭṅṇṃṛśṣḥ"
# The scripts have no capitals, so a word with one was not read from them, and is left alone.
_RUN = re.compile(f"(?<![A-Z{_LETTERS}])[{_LETTERS}]+(?:-[{_LETTERS}]+)*")
_LACKS_SPACE = re.compile(
    "(?<=[a-zé)][,.:;?!])(?=[a-zé0-9])|(?<=[0-9][,.:;?!])(?=[a-zé])|(?<=[a-zé])(?=[0-9])|(?<=[0-9])(?=[a-zé])"
)
_PEPET = str.maketrans("èêěĕə", "éeeee")
# What a script leaves open: a silent h, a glide between vowels, and a consonant written twice.
_UNCERTAIN = re.compile(
    r"-|(?<![dt])h(?=[aiueo])|(?<=[ie])y(?=[auo])|(?<=[uo])w(?=[aie])|(ng|[^aiueo])(?=\1)"
)
# In ngg, the first g is part of ng, and so is not doubled.
_DOUBLED = re.compile(r"(ng|(?<!n)g|[^aiueéog])(?=\1)")
# The rules read these once where one word ends with them and the next begins with them.
_SHARED = ("ng", "r", "h")

# Costs are negative natural logarithms. These were chosen on held-out Javanese and Balinese text.
_DISCOUNT = 0.7
_OTHER_SPELLING_COST = 3.0
_SHARED_COST = 0.5
_BREAK_IN_SPACED_TEXT_COST = 20.0
# By the length of an unknown word. The letter model alone takes a run of rare words for one long word.
_LENGTH_COSTS = [max(0, length - 8) for length in range(1, _LONGEST_WORD + 1)]
# A line whose runs of letters are shorter than this many mean words already has its spaces.
_SPACED_RUN = 1.5
# Text marks é if at least this share of its e's have an accent.
_MARKED_SHARE = 0.02


def _key(word: str) -> str:
    """What is left of a word in every way of writing it."""
    return _UNCERTAIN.sub("", word.translate(_PEPET).replace("é", "e").replace("-", ""))


class WordBreaker:
    """The words of some Latin text, with their counts. Get one from `learn` or `load`."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self.counts = dict(counts)
        self._known = lru_cache(_CACHED_STRINGS)(self._look_up)

    def __reduce__(self) -> tuple[Any, ...]:
        return WordBreaker, (self.counts,)

    @classmethod
    def learn(cls, lines: Iterable[str]) -> "WordBreaker":
        """Count the words of spaced Latin text, and keep the `MOST_WORDS` commonest."""
        counts: Counter[str] = Counter()
        for line in lines:
            counts.update(_RUN.findall(normalize("NFC", line.lower())))
        words = sorted(
            (word for word in counts if len(word) <= _LONGEST_WORD), key=lambda word: (-counts[word], word)
        )
        return cls({word: counts[word] for word in words[:MOST_WORDS]})

    def save(self, folder: PathLike) -> None:
        rows = "".join(f"{word}\t{count}\n" for word, count in sorted(self.counts.items()))
        with atomic(Path(folder, WORDS_FILE)) as scratch:
            Path(scratch).write_bytes(gzip.compress(rows.encode(), mtime=0))

    @classmethod
    def load(cls, folder: PathLike) -> "WordBreaker | None":
        """What `save` put in a folder, or None if it has no such file."""
        path = Path(folder, WORDS_FILE)
        if not path.exists():
            return None
        try:
            with gzip.open(path, "rt", encoding="utf-8") as file:
                rows = [row.split("\t") for row in file.read(_MOST_FILE_BYTES).splitlines()]
                counts = {word: int(count) for word, count in rows}
                if file.read(1) or min(counts.values(), default=1) < 1:
                    raise ValueError("too many words, or a count under 1")
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise PixlmError(f"{path} is damaged ({error}). Restore it, or train the model again.") from None
        return cls(counts)

    def restore(self, text: str) -> str:
        """Lower-case Latin with spaces between its words, and known words spelled as in the training text.

        The spaces that it has are kept. With no known words, the text is returned as it is.
        """
        if not self.counts:
            return text
        return "\n".join(map(self._restore_line, text.split("\n")))

    def _restore_line(self, line: str) -> str:
        runs = _RUN.findall(line)
        has_short_runs = sum(map(len, runs)) < _SPACED_RUN * self._mean_length * len(runs)
        is_spaced = has_short_runs and line.count(" ") >= max(1, len(runs) / 2)
        if not is_spaced:
            line = _LACKS_SPACE.sub(" ", line)
        break_cost = _BREAK_IN_SPACED_TEXT_COST * is_spaced
        return _RUN.sub(
            lambda run: "-".join(self._split(part, break_cost) for part in run[0].split("-")), line
        )

    def _split(self, run: str, break_cost: float) -> str:
        run = self._comparable(run)
        by_letters = self._letters.costs(run, _LONGEST_WORD)
        unknown = (by_letters + self._unknown_cost + _LENGTH_COSTS[: by_letters.shape[1]]).tolist()
        # For each place: the least cost of the text before it, and the start and spelling of its last word.
        costs = [0.0] + [math.inf] * len(run)
        last = [(0, "")] * len(costs)
        for place in range(len(run)):
            before = costs[place] + break_cost
            for end, cost in enumerate(unknown[place][: len(run) - place], place + 1):
                if before + cost < costs[end]:
                    costs[end], last[end] = before + cost, (place, run[place:end])
            shared = [(place - len(each), _SHARED_COST) for each in _SHARED if run.endswith(each, 0, place)]
            for start, extra in [(place, 0.0), *shared]:
                for end in range(place + 1, min(len(run), start + _LONGEST_WORD) + 1):
                    if (found := self._known(run[start:end])) is None:
                        break
                    if before + extra + found[0] < costs[end]:
                        costs[end], last[end] = before + extra + found[0], (place, found[1])
        words, end = [], len(run)
        while end:
            end, word = last[end]
            words.append(word if word in self.counts else _DOUBLED.sub("", word))
        return " ".join(reversed(words))

    def _look_up(self, letters: str) -> tuple[float, str] | None:
        """The cost and spelling of the likeliest word written so, or None if no word even begins so."""
        key = _key(letters)
        if key in self._spellings:
            bare = letters.removeprefix("h")
            return min(
                (cost + _OTHER_SPELLING_COST * (read != bare), word)
                for cost, word, read in self._spellings[key]
            )
        # The last letter may yet turn out to be one that a key leaves out.
        stem = key[:-1] if key.endswith(("h", "y", "w", "ngn")) else key
        place = bisect_left(self._keys, stem)
        return (math.inf, "") if place < len(self._keys) and self._keys[place].startswith(stem) else None

    def _comparable(self, letters: str) -> str:
        """With é only if the training text marks it."""
        letters = letters.translate(_PEPET)
        return letters if self._marks_accents else letters.replace("é", "e")

    @cached_property
    def _marks_accents(self) -> bool:
        letters = "".join(self.counts).translate(_PEPET)
        return letters.count("é") > _MARKED_SHARE * letters.count("e")

    @cached_property
    def _spellings(self) -> dict[str, list[tuple[float, str, str]]]:
        """For each key, its words: the cost, the spelling, and the letters that the rules would read."""
        total, spellings = sum(self.counts.values()), dict[str, list[tuple[float, str, str]]]()
        for word, count in self.counts.items():
            read = self._comparable(word).replace("-", "").removeprefix("h")
            spellings.setdefault(_key(word), []).append((math.log(total / (count - _DISCOUNT)), word, read))
        return spellings

    @cached_property
    def _keys(self) -> list[str]:
        return sorted(self._spellings)

    @cached_property
    def _letters(self) -> LetterModel:
        return LetterModel([self._comparable(word).replace("-", "") for word in self.counts])

    @cached_property
    def _unknown_cost(self) -> float:
        """Unknown words share what the discount takes from the known ones."""
        return math.log(sum(self.counts.values()) / (_DISCOUNT * len(self.counts)))

    @cached_property
    def _mean_length(self) -> float:
        return sum(len(word) * count for word, count in self.counts.items()) / sum(self.counts.values())
