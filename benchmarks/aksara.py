"""Speed and accuracy of the transliteration rules: python benchmarks/aksara.py DATA.

Aksharamukha is timed beside them if it is installed.
"""

import argparse
import re
import subprocess
import sys
import time
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
from sacrebleu import CHRF

from pixlm.text.aksara import Scribe, Script, open_script
from pixlm.text.aksara.pairs import sentences
from pixlm.text.sources import read_lines
from pixlm.text.word_breaks import WordBreaker

SCORED_SENTENCES = 1000
LANGUAGES = {"javanese": "jav", "balinese": "ban", "sundanese": "sun"}


def rate(convert: Callable[[str], str], lines: list[str]) -> str:
    """Megabytes of UTF-8 input for each second of CPU."""
    start = time.process_time()
    for line in lines:
        convert(line)
    return f"{sum(len(line.encode()) for line in lines) / 1e6 / (time.process_time() - start):.1f}"


def command(lines: list[str], *options: str) -> float:
    start = time.perf_counter()
    arguments = [sys.executable, "-m", "pixlm", "aksara", "--script", "javanese", *options]
    subprocess.run(arguments, input="\n".join(lines).encode(), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def speed(latin: list[str]) -> None:
    def fresh() -> Script:
        return Script(open_script("javanese").source)

    def distinct(lines: list[str]) -> list[str]:
        words = list(dict.fromkeys(" ".join(lines).split()))
        return [" ".join(words[at : at + 100]) for at in range(0, len(words), 100)]

    written, script = list(map(fresh().to_script, latin)), fresh()
    rows = {
        "pixlm, running text": (rate(script.to_script, latin), rate(script.to_latin, written)),
        "pixlm, every word seen before": (rate(script.to_script, latin), rate(script.to_latin, written)),
        "pixlm, every word new": (
            rate(fresh().to_script, distinct(latin)),
            rate(fresh().to_latin, distinct(written)),
        ),
        "pixlm, without spaces": (
            rate(partial(fresh().to_script, spaces=False), latin),
            rate(fresh().to_latin, [script.to_script(line, spaces=False) for line in latin[:1000]]),
        ),
        "`pixlm aksara`, wall clock with start-up": tuple(
            f"{len(' '.join(lines).encode()) / 1e6 / command(lines, '--to', to):.1f}"
            for lines, to in ((latin, "script"), (written, "latin"))
        ),
    }
    if find_spec("aksharamukha"):
        from aksharamukha.transliterate import process

        rows["Aksharamukha, 300 paragraphs in one call"] = (
            rate(partial(process, "ISO", "Javanese"), ["\n".join(latin[:300])]),
            rate(partial(process, "Javanese", "ISO"), ["\n".join(written[:300])]),
        )
    print("| Javanese, MB/s | Writing | Reading |\n|---|--:|--:|")
    for name, (writing, reading) in rows.items():
        print(f"| {name} | {writing} | {reading} |")
    print(f"\nThe command takes {command(['aksara']):.2f} s for one word.")


def letters(text: str) -> str:
    """Without diacritics, case, spaces, hyphens or an initial h."""
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFD", text.lower())).removeprefix("h")


def pairs(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]


def accuracy(data: Path, corpora: dict[str, list[str]]) -> None:
    print("\n| Script | Listed words read right | Running words that survive a round trip |\n|---|--:|--:|")
    for name, code in LANGUAGES.items():
        script, listed = open_script(name), pairs(data / "translit" / f"{code}_words.tsv")
        right = sum(letters(script.to_latin(written)) == letters(latin) for latin, written in listed)
        words = Counter(" ".join(corpora[name]).split())
        same = sum(count for word, count in words.items() if script.to_latin(script.to_script(word)) == word)
        print(
            f"| {name} | {right} of {len(listed)} ({right / len(listed):.1%}) "
            f"| {same / words.total():.2%} of {words.total():,} |"
        )


def breaks(text: str) -> set[tuple[int, str]]:
    """Each space between letters, as the count of vowels and the consonant before it."""
    places, vowels = set(), 0
    for word, following in pairwise(text.replace("é", "e").replace("è", "e").split()):
        vowels += len(re.findall("[aiueo]", word))
        if word[-1].isalpha() and following[0].isalpha():
            places.add((vowels, word[-1].strip("aiueo")))
    return places


def word_breaks(data: Path, corpora: dict[str, list[str]]) -> None:
    """Words come from nine paragraphs in ten. The tenth, and SIB-200's test set, are read without spaces."""
    print("\n| Word-break F1 | As the rules spell | As people spell |\n|---|--:|--:|")
    for name in ("javanese", "balinese"):
        script, lines, rng = open_script(name), corpora[name], np.random.default_rng(0)
        breaker, scribe = WordBreaker.learn(line for at, line in enumerate(lines) if at % 10), Scribe(script)
        other = [row[2] for row in pairs(data / "parallel/sib200" / f"{LANGUAGES[name]}_Latn/test.tsv")[1:]]
        for title, held_out in (("held-out paragraphs", lines[::10]), ("SIB-200", other)):
            latin = list(sentences(held_out))
            latin, cells = latin[:: 1 + len(latin) // SCORED_SENTENCES], []
            for write in (script.to_script, partial(scribe.write, rng=rng)):
                read = (breaker.restore(script.to_latin(write(text, spaces=False))) for text in latin)
                both = [(breaks(gold), breaks(ours)) for gold, ours in zip(latin, read, strict=True)]
                right = sum(len(gold & ours) for gold, ours in both)
                cells.append(f"{200 * right / sum(len(gold) + len(ours) for gold, ours in both):.1f}")
            print(f"| {name}, {title}, {len(latin)} sentences | {' | '.join(cells)} |")


def udhr(data: Path, corpus: list[str]) -> None:
    script, breaker = open_script("javanese"), WordBreaker.learn(corpus)
    latin, written = zip(*pairs(data / "translit" / "jav_udhr.tsv"), strict=True)
    read = list(map(script.to_latin, written))
    print(f"\n| Javanese UDHR, {len(latin)} paragraphs | chrF++ | In lower case |\n|---|--:|--:|")
    for name, ours in {"Reading": read, "Reading with --words": list(map(breaker.restore, read))}.items():
        scores = (CHRF(word_order=2, lowercase=lower).corpus_score(ours, [latin]) for lower in (False, True))
        print(f"| {name} |", *(f"{each.score:.1f} |" for each in scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with translit, parallel/sib200 and mono/{jav,ban,sun}_Latn"
    )
    data = parser.parse_args().data
    corpora = {
        name: [line.text.lower() for line in read_lines(data / "mono" / f"{code}_Latn")]
        for name, code in LANGUAGES.items()
    }
    speed(corpora["javanese"])
    accuracy(data, corpora)
    word_breaks(data, corpora)
    udhr(data, corpora["javanese"])


if __name__ == "__main__":
    main()
