"""Whether two collections of pairs share text, whatever its case, spacing or paragraphs."""

import hashlib
from collections.abc import Iterable

import regex

from pixlm.text.normalization import normalize

_SENTENCE_END = regex.compile(r"(?<=[.!?]\s|[\p{Sentence_Terminal}--\p{ASCII}])", regex.V1)
_NO_LETTER = regex.compile(r"[\p{Z}\p{C}\p{P}]+")
# Within a paragraph, shorter sentences recur by chance.
_TELLING_LETTERS = 20


def split_sentences(text: str) -> list[str]:
    """In any script."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def overlap_keys(texts: Iterable[str]) -> set[str]:
    """Short hashes of the letters of each text, and of each of its longer sentences."""
    found = set()
    for text in texts:
        folded = normalize("NFC", text.casefold())
        parts = [_NO_LETTER.sub("", sentence) for sentence in split_sentences(folded)]
        found |= {"".join(parts), *(part for part in parts if len(part) >= _TELLING_LETTERS)}
    encoded = (letters.encode("utf-8", "surrogatepass") for letters in found if letters)
    return {hashlib.blake2b(letters, digest_size=6).hexdigest() for letters in encoded}


def spaced_key(text: str) -> str:
    """A short hash that is the same for texts that differ only in spacing or canonical form."""
    text = " ".join(normalize("NFC", text).split())
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=6).hexdigest()
