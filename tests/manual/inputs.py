"""The files that the manual's examples name, made from the sample text of installed packages."""

import json
import random
import shutil

from PIL import Image
from xopen import xopen

import pixlm
from pixlm.render.installed import default_fonts
from pixlm.text.samples import sample_texts
from pixlm.text.units import units

_SPLITS = {"train": slice(0, 16), "dev": slice(16, 20), "test": slice(20, 24)}
_STUDY = 'seeds = [1]\ntasks.Topics.path = "titles/"\nconditions.none = {}'


def write_inputs(folder, chinese_news):
    """The pages on glyph models have a `news.txt` in Chinese, and the others one in Tibetan."""
    tibetan, dzongkha, chinese = map(sample_texts, ("bo_Tibt", "dz_Tibt", "zh_Hans"))
    javanese = [f"{phrase}." for phrase in _phrases("jv_Latn", " ", 2)]
    files = {
        "news.txt": chinese if chinese_news else tibetan,
        **dict.fromkeys(("my.txt", "tibetan.txt", "news.txt.xz"), tibetan),
        **dict.fromkeys(("dzongkha/text.txt", "more/text.txt"), dzongkha),
        **dict.fromkeys(("javanese.txt", "corpus.txt"), javanese),
        **{key: [line[::-1] for line in chinese[:2]] for key in ("held-out.txt", "other.txt")},
        "corpus/news.jsonl.zst": _records("content", tibetan),
        "more.jsonl": _records("text", dzongkha),
        "nepali.jsonl": _records("text", sample_texts("ne_Deva")),
        **{f"others/{name}.txt": sample_texts(name) for name in ("en_Latn", "fi_Latn", "ru_Cyrl", "uk_Cyrl")},
        "labels.tsv": ["line.png\tꦲꦏꦸ"],
        "study.toml": [_STUDY],
        **_tasks(),
        **_about_chinese("".join(filter(str.isalpha, "".join(chinese)))),
    }
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with xopen(folder / name, "w", encoding="utf-8", threads=0) as file:
            file.writelines(f"{line}\n" for line in lines)

    # Stands in for Go Noto, and for a key map's own font.
    font = next(font for font in default_fonts() if "Tibetan" in font.name)
    for name in ("GoNotoCurrent.ttf", "mine.ttf"):
        shutil.copyfile(font, folder / name)
    large = pixlm.Renderer(font_size=24, patch_size=64, baseline=32)(pixlm.aksara("aku", "javanese"))
    Image.fromarray(large.pixels[:, :-64]).save(folder / "line.png")
    (folder / "scans").mkdir(exist_ok=True)
    Image.fromarray(large.pixels[:, :-64]).save(folder / "scans/book.pdf")


def _phrases(language, gap, length):
    words = sorted({unit.lower() for unit in units(" ".join(sample_texts(language))) if unit[0].isalpha()})
    rng = random.Random(0)
    return [gap.join(rng.sample(words, length)) for _ in range(_SPLITS["test"].stop)]


def _records(key, lines):
    return [json.dumps({key: line}) for line in lines]


def _tasks():
    """The labels and tags mean nothing, since no example is held to a score."""
    phrases = _phrases("bo_Tibt", "་", 3)
    titles = [f"{('education', 'health')[at % 2]}\t{phrase}" for at, phrase in enumerate(phrases)]
    tagged = ["{}\tNOUN\n{}\tVERB\n{}\tINTJ\n".format(*phrase.split("་")) for phrase in phrases]
    tasks = {"titles/{}.tsv": (["label\ttext"], titles), "treebank/{}.bio": ([], tagged)}
    for name, script in {"jav": "javanese", "ban": "balinese"}.items():
        pairs = [f"{latin}\t{pixlm.aksara(latin, script)}" for latin in _phrases("jv_Latn", " ", 2)]
        tasks[f"pairs/{name}/{{}}.tsv"] = ["latin\tscript"], pairs
    return {
        name.format(split): [*header, *rows[part]]
        for name, (header, rows) in tasks.items()
        for split, part in _SPLITS.items()
    }


def _about_chinese(text):
    """In the formats of Unihan, IDS and C-Eval, with made-up content."""
    letters = list(enumerate(dict.fromkeys(text)))
    radicals = [f"U+{ord(letter):04X}\tkRSUnicode\t{1 + at % 5}.1" for at, letter in letters]
    layouts = [f"U+{ord(letter):04X}\t{letter}\t{('⿰扌丁', '⿱艹丁')[at % 2]}" for at, letter in letters]
    questions = [f"{text[at : at + 8]}____,{','.join(text[at + 8 : at + 12])},A" for at in range(0, 60, 12)]
    return {
        **dict.fromkeys(("Unihan_IRGSources.txt", "hanzi/Unihan_IRGSources.txt"), radicals),
        **dict.fromkeys(("ids.txt", "hanzi/ids.txt"), layouts),
        **dict.fromkeys(("pairs.csv", "table10.csv"), ("context,candidates", "他是一个战,士/土")),
        "ceval/val/law_val.csv": ["question,A,B,C,D,answer", *questions],
    }
