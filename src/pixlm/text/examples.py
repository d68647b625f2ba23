"""The examples of labelled tasks, and the shapes that they come in."""

from collections.abc import Iterable
from enum import Enum
from typing import Any, NamedTuple


class Shape(Enum):
    """What the examples of a task consist of. The values are what `read_task` takes and gives as `kind`."""

    LABELLED_TEXTS = "classification"  # a text, or a tuple of two, with a label
    LABEL_SETS = "multilabel"  # a text, or two, with a sorted list of labels, which may be empty
    SCORED_TEXTS = "regression"  # a text, or two, with a float
    TAGGED_WORDS = "tagging"  # a list of words with a list of tags
    SEGMENTED_TEXTS = "segmentation"  # a text with its `Words`
    PARSED_WORDS = "parsing"  # a list of words with a `Tree`
    TEXT_PAIRS = "transliteration"  # a text in some script with its Latin spelling
    PICTURED_TEXTS = "ocr"  # the path of a picture of one line, with its text


WORD_SHAPES = (Shape.TAGGED_WORDS, Shape.SEGMENTED_TEXTS, Shape.PARSED_WORDS)


class Words(list[str]):
    """A list of words that knows the raw text they were cut from, and each one's start and end in it."""

    def __init__(self, words: Iterable[str], text: str, offsets: Iterable[tuple[int, int]]) -> None:
        super().__init__(words)
        self.text, self.offsets = text, list(offsets)


def locate(words: list[str], text: str) -> Words | None:
    """The words with their places in the text, or None unless it holds just them and white space."""
    offsets, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0 or text[end:start].strip():
            return None
        end = start + len(word)
        offsets.append((start, end))
    return None if text[end:].strip() else Words(words, text, offsets)


class Tree(NamedTuple):
    """A dependency tree, with an entry for each word in each list."""

    heads: list[int]  # words are numbered from 1, and the root's head is 0
    relations: list[str]  # with their subtypes, as in nmod:poss
    upos: list[str]


class Example(NamedTuple):
    """A model's input and the right answer, in one of the forms that `Shape` lists."""

    input: str | tuple[str, str] | list[str]
    target: Any

    @property
    def words(self) -> Words | None:
        """The words with their raw text, where the file gave one."""
        return next((part for part in self if isinstance(part, Words)), None)
