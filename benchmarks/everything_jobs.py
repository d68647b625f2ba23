"""The rows of everything.py, and their inputs. A row runs in a folder of inputs, and writes `out` there."""

import random
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    name: str
    input: str  # the small one, in words; empty if the job takes none
    command: str  # after `pixlm`; empty for what only Python offers
    call: str


# Rows read these as ../models/NAME. The first row that needs one has it made, untimed.
# They learn from other files than the rows name, since `evaluate` scores only the test split of its own.
MODELS = {
    "units": "finetune('units', 'task-apart.tsv', OUT, steps=10)",
    "dualgpt": "finetune('dualgpt-tiny', 'pairs-apart.tsv', OUT, steps=2)",
    "reader": "adapt('latin.txt', OUT, start='reader', model_settings={'script': 'sundanese'}, steps=2)",
    "glyph": "adapt('other-chinese.txt', OUT, start='glyph-tiny', steps=2)",
}
LAO, SINHALA, SHORT = "1,000 Lao lines", "1,000 Sinhala lines", "20,000 lines of one Sinhala word"
LONG, SUNDANESE = "one Lao line of 200,000 characters", "2,000 Sundanese lines"
TASK, PAIRS, CHINESE = "50 Sinhala examples", "30 Sundanese pairs", "40 Chinese lines"
FEW, CASES = "50 Lao lines", 10


def _model_rows(model, task, task_words, texts, texts_words):
    path = f"../models/{model}"
    return [
        Job(
            f"evaluate {model}", task_words, f"evaluate {path} --task {task}", f"evaluate('{path}', '{task}')"
        ),
        Job(
            f"predict {model}",
            texts_words,
            f"predict {path} --file {texts}",
            f"load('{path}').predict(lines('{texts}'))",
        ),
        Job(
            f"embed {model}",
            texts_words,
            f"embed {path} --file {texts} --out out",
            f"load('{path}').embed(lines('{texts}'))",
        ),
        Job(
            f"search {model}", texts_words, f"search {path} {texts} 12", f"search('{path}', '{texts}', '12')"
        ),
    ]


def _adapt(preset, corpus, words):
    command = f"adapt {corpus} --from {preset} --epochs 1 --out out"
    return Job(f"adapt {preset}", words, command, f"adapt('{corpus}', 'out', start='{preset}', epochs=1)")


def _finetune(preset, task, words):
    command = f"finetune {preset} --task {task} --epochs 1 --out out"
    return Job(f"finetune {preset}", words, command, f"finetune('{preset}', '{task}', 'out', epochs=1)")


JOBS = [
    Job("start: help", "", "--help", ""),
    Job("start: render one line", "", "render ສະບາຍດີ --out out.png", ""),
    Job(
        "render",
        "one Lao line of 5,000 characters",
        "render - --max-patches 32767 --out out.png < line.txt",
        "render(lines('line.txt'), 'out.png', max_patches=32767)",
    ),
    Job("Renderer()(text)", SINHALA, "", "list(map(Renderer(), lines('sinhala.txt')))"),
    *(
        Job(f"Renderer.batch {layout}", LAO, "", f"Renderer(layout='{layout}').batch(lines('lao.txt'))")
        for layout in ("continuous", "aligned", "bigram", "centred")
    ),
    Job(
        "Renderer.batch serif", f"{SINHALA}, Noto Serif", "", "Renderer(serif()).batch(lines('sinhala.txt'))"
    ),
    Job("Renderer.batch short", SHORT, "", "Renderer().batch(lines('short.txt'))"),
    Job("StripBatch.padded", FEW, "", "Renderer().batch(lines('few.txt')).padded()"),
    Job("Renderer.measure", SINHALA, "", "Renderer().measure(lines('sinhala.txt'))"),
    Job("Renderer.word_patches", SHORT, "", "Renderer().word_patches(lines('short.txt'))"),
    Job("Renderer.wrap", LONG, "", "Renderer().wrap(*lines('long.txt'), 510)"),
    Job("Renderer.save, load", "", "", "Renderer().save('out'), Renderer.load('out')"),
    Job("ink_of, as_patches", "an image of 64 × 4,096", "", "as_patches(ink_of('line.png'), 12, 2)"),
    *(
        job
        for name, file, words in (
            ("", "sinhala.txt", SINHALA),
            (" short", "short.txt", SHORT),
            (" long", "long.txt", LONG),
        )
        for job in (
            Job(f"check{name}", words, f"check {file}", f"check('{file}')"),
            Job(f"prepare{name}", words, f"prepare {file} --out out", f"prepare('{file}', 'out')"),
        )
    ),
    Job("similar", "4 candidates", "similar lao.txt languages", "similar('lao.txt', 'languages')"),
    Job("similar atlas", LAO, "similar lao.txt", "similar('lao.txt')"),
    Job(
        "aksara", SUNDANESE, "aksara --script sundanese latin.txt", "aksara(lines('latin.txt'), 'sundanese')"
    ),
    Job(
        "aksara to latin",
        SUNDANESE,
        "aksara --script sundanese --to latin aksara.txt",
        "aksara(lines('aksara.txt'), 'sundanese', to='latin')",
    ),
    Job(
        "tokenizer train",
        SUNDANESE,
        "tokenizer train latin.txt --script sundanese --out out",
        "train_tokenizer('latin.txt', 'out', script='sundanese')",
    ),
    Job(
        "tokenizer stats",
        SUNDANESE,
        "tokenizer stats latin.txt --script sundanese --tokenizer grapheme --tokenizer bpe",
        "tokenizer_stats('latin.txt', ['grapheme', 'bpe'], script='sundanese')",
    ),
    Job(
        "vlm",
        f"{PAIRS}, a stand-in server",
        "vlm stand-in --endpoint ENDPOINT --task pairs.tsv --shots 5 --out out",
        "vlm('stand-in', 'pairs.tsv', 'out', endpoint='ENDPOINT', shots=5)",
    ),
    Job("demo", "", "demo --out out", "demo('out')"),
    _adapt("units", "few.txt", FEW),
    _finetune("units", "task.tsv", TASK),
    *_model_rows("units", "task.tsv", TASK, "few.txt", FEW),
    Job(
        "embed units documents",
        LONG,
        "embed ../models/units --file long.txt --documents --out out",
        "load('../models/units').embed_documents('long.txt')",
    ),
    Job("Model.encode units", LAO, "", "load('../models/units').encode(lines('lao.txt'))"),
    Job("Model.save units", "", "", "load('../models/units').save('out')"),
    Job(
        "Classifier.fit, predict_proba",
        TASK,
        "",
        "Classifier(epochs=1).fit(*examples()).predict_proba(examples()[0])",
    ),
    Job("Embedder.fit_transform", LAO, "", "Embedder('../models/units').fit_transform(lines('lao.txt'))"),
    _adapt("tiny", "few.txt", FEW),
    _finetune("tiny", "task.tsv", TASK),
    _adapt("dualgpt-tiny", "pairs.tsv", PAIRS),
    _finetune("dualgpt-tiny", "pairs.tsv", PAIRS),
    *_model_rows("dualgpt", "pairs.tsv", PAIRS, "script.txt", "10 Sundanese lines"),
    _adapt("glyph-tiny", "chinese.txt", CHINESE),
    *_model_rows("glyph", "chinese.txt", CHINESE, "chinese.txt", CHINESE),
    Job(
        "adapt reader",
        f"{SUNDANESE}, two steps",
        "adapt latin.txt --from reader --script sundanese --steps 2 --out out",
        "adapt('latin.txt', 'out', start='reader', model_settings={'script': 'sundanese'}, steps=2)",
    ),
    Job(
        "predict reader",
        "a page of 4 Sundanese lines",
        "predict ../models/reader --image page.png",
        "list(load('../models/reader').predict_pages(['page.png']))",
    ),
    Job(
        "analyze",
        f"{CHINESE}, {CASES} cases",
        "analyze ../models/glyph --text chinese.txt --cases CASES --out out",
        "analyze('../models/glyph', 'out', text='chinese.txt', cases=CASES)",
    ),
    Job("study", f"{TASK}, two seeds", "study study.toml --out out", "study('study.toml', 'out')"),
]

_STUDY = """
title = "Two seeds"
seeds = [1, 2]
tasks.topics = { path = "task.tsv", finetuning = { epochs = 1 } }
conditions.units = { start = "units" }
"""


@cache
def lines(path):
    return Path(path).read_text("utf-8").splitlines()


def write_inputs(data, folder, scale):
    """Words are drawn afresh for each line, so that a large input is no repeat of a small one."""
    import numpy as np

    import pixlm
    from pixlm.render.pictures import png
    from pixlm.text.sources import read_lines

    chance, ntrex = random.Random(0), data / "parallel" / "ntrex"

    def drawn(source, count, words=None):
        texts = [line.text.split() for line in read_lines(source)]
        every = [word for text in texts for word in text]
        return [
            " ".join(chance.choices(every, k=words or len(chance.choice(texts))))
            for _ in range(count * scale)
        ]

    lao, sinhala = drawn(ntrex / "lao_Laoo.txt", 2000), drawn(ntrex / "sin_Sinh.txt", 1000)
    latin = drawn(data / "parallel" / "sib200" / "sun_Latn", 2000)
    phrases = [" ".join(text.lower().split()[:6]) for text in latin[: 30 + 30 * scale]]
    script = pixlm.aksara(phrases, "sundanese")
    pairs = list(map("{}\t{}".format, phrases, script))
    labelled = [f"{'abc'[len(text) % 3]}\t{text}" for text in sinhala]
    files = {
        "lao.txt": lao[: 1000 * scale],
        "few.txt": lao[: 50 * scale],
        "line.txt": [" ".join(lao)[: 5000 * scale]],
        "long.txt": [" ".join(lao)[: 200_000 * scale]],
        "sinhala.txt": sinhala,
        "short.txt": drawn(ntrex / "sin_Sinh.txt", 20_000, words=1),
        "latin.txt": latin,
        "aksara.txt": pixlm.aksara(latin, "sundanese"),
        "script.txt": script[: 10 * scale],
        "pairs.tsv": ["latin\tscript", *pairs[30:]],
        "pairs-apart.tsv": ["latin\tscript", *pairs[:30]],
        "task.tsv": ["label\ttext", *labelled[: 50 * scale]],
        "task-apart.tsv": ["label\ttext", *labelled[-50:]],
        "chinese.txt": lines(ntrex / "zho_Hans.txt")[: 40 * scale],
        # A model scores only the tail of its own corpus, so it is trained on this one.
        "other-chinese.txt": lines(ntrex / "zho_Hans.txt")[-40:],
        "study.toml": [_STUDY],
        **{f"languages/{path.name}": lines(path) for path in sorted(ntrex.glob("*_*.txt"))[: 4 * scale]},
    }
    (folder / "languages").mkdir(parents=True)
    for name, texts in files.items():
        (folder / name).write_text("\n".join(texts) + "\n", "utf-8")
    large = pixlm.Renderer(font_size=24, patch_size=64, max_patches=64 * scale + 1)
    (folder / "line.png").write_bytes(png(large(" ".join(lao)).pixels[:, :-64]))
    rows = large.replace(max_patches=16).batch(files["aksara.txt"][: 4 * scale])
    page = [
        np.pad(row.pixels[:, :-64], [(0, 0), (0, 1088 - row.pixels.shape[1])], constant_values=255)
        for row in rows
    ]
    (folder / "page.png").write_bytes(png(np.pad(np.concatenate(page), 32, constant_values=255)))


def names():
    """What the calls may use. torch is imported only by a call that needs it."""
    import pixlm
    from pixlm.render.installed import default_fonts
    from pixlm.render.pictures import as_patches, ink_of
    from pixlm.workflows.render import render
    from pixlm.workflows.tokenizer import tokenizer_stats, train_tokenizer

    def public(name):
        return lambda *arguments, **options: getattr(pixlm, name)(*arguments, **options)

    def examples():
        labels, texts = zip(
            *(line.split("\t") for line in lines(Path("task.tsv").absolute())[1:]), strict=True
        )
        return list(texts), list(labels)

    def serif():
        return [font.with_name("NotoSerifSinhala-Regular.ttf") for font in default_fonts()[:1]]

    return {name: public(name) for name in pixlm.__all__} | {
        "Renderer": pixlm.Renderer,
        "lines": lambda path: lines(Path(path).absolute()),
        **{
            each.__name__: each
            for each in (as_patches, examples, ink_of, render, serif, tokenizer_stats, train_tokenizer)
        },
    }
