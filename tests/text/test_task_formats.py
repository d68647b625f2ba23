"""Labelled files as people publish them, and as annotation tools and spreadsheets save them."""

import copy
import csv
import io
import json
import pickle

import conllu
import openpyxl
import pytest

from pixlm.errors import PixlmError
from pixlm.text.labelled import read_task
from pixlm.text.sources import read_lines
from pixlm.text.summary import describe_task

FOODS = ("ขนมปัง", "แกงส้ม", "ส้มตำ", "ข้าวผัด", "ต้มยำ", "ลาบ")
VERDICTS = {"น่ากิน": "pos", "ดีจริง": "pos", "แพงมาก": "neg", "ไม่อร่อย": "neg"}
REVIEWS = [(f"{food}, {verdict}", label) for verdict, label in VERDICTS.items() for food in FOODS]
TEXTS = [text for text, _ in REVIEWS]
SENTENCES = [
    (["มะลิ", "ไป", "น่าน"], ["B-PER", "O", "B-LOC"]),
    (["ไป", '"', "ตรัง", ","], ["O", "O", "B-LOC", "O"]),
]


def table(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def columns(sentences, between="\t"):
    return "\n".join(
        "".join(between.join(row) + "\n" for row in zip(*each, strict=True)) for each in sentences
    )


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def read(write):
    return lambda name, content, **options: read_task(write(name, content), need_training=False, **options)


def studio(text, *results, name="answer"):
    annotation = {"result": [{"from_name": name, "to_name": "text", "value": each} for each in results]}
    return {"id": 1, "data": {"text": text}, "annotations": [annotation]}


CLASSIFIED = {
    "fast.txt": "".join(f"__label__{label} {text}\n" for text, label in REVIEWS),
    "fast.csv": "".join(f"__label__{label} , {text}\n" for text, label in REVIEWS),
    "last.tsv": "".join(f"{text}\t__label__{label}\n" for text, label in REVIEWS),
    "doccano.jsonl": lines({"text": text, "label": [label], "Comments": []} for text, label in REVIEWS),
    "listed.csv": table([("text", "label"), *((text, [label]) for text, label in REVIEWS)]),
    "studio.json": json.dumps([studio(text, {"choices": [label]}) for text, label in REVIEWS]),
    "titled.csv": table([("Reviews", "May 2024"), ("text", "kelas"), *REVIEWS]),
    "titled_too.csv": table([("Title", "Reviews of food"), ("sentence", "category"), *REVIEWS]),
}


@pytest.mark.parametrize("name", CLASSIFIED)
def test_classification_formats(read, name):
    task = read(name, CLASSIFIED[name])
    assert (task.kind, task.test) == ("classification", REVIEWS)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_excels_unicode_text(write, encoding):
    path = write("a.txt", "\ufeff" + table([("text", "label"), *REVIEWS], "\t"), encoding)
    assert read_task(path, need_training=False).test == REVIEWS


@pytest.mark.parametrize(
    "place",
    [
        "{label}/{n}.txt",
        "{split}/{label}/{n}.txt",
        "{label}.txt",
        "{label}_{split}.txt",
        "{split}/{label}.txt",
    ],
)
def test_a_folder_or_a_file_for_each_class(write, tmp_path, place):
    files = {}
    for n, (text, label) in enumerate(REVIEWS):
        name = place.format(label=label, n=n, split="train" if n % 4 else "test")
        files[name] = files.get(name, "") + text + "\n"
    for name, content in {**files, "README.txt": "Reviews"}.items():
        write(name, content)
    task = read_task(tmp_path)
    assert sorted(task.train + task.dev + task.test) == sorted(REVIEWS)
    assert "split" not in place or sorted(task.test) == sorted(REVIEWS[::4])


def test_parts_of_a_table_are_not_classes(write, tmp_path):
    for number, name in enumerate("abcd"):
        write(f"{name}.txt", table(REVIEWS[number::4]))
    task = read_task(tmp_path)
    assert sorted(task.train + task.dev + task.test) == sorted(REVIEWS)


def test_missing_labels_are_counted(read):
    rows = [*REVIEWS, ("a", "#N/A"), ("b", "nan"), ("c", "NULL"), ("d", "None")]
    task = read("a.csv", table([("text", "label"), *rows]))
    assert (task.test, task.skipped) == ([*REVIEWS, ("d", "None")], {"rows_without_label": 3})


WORD_ROWS = [row for words, tags in SENTENCES for row in (*zip(words, tags, strict=True), ("", ""))]
NUMBERED = [
    (f"Sentence: {n}" * (not i), word, "NN", tags[i])
    for n, (words, tags) in enumerate(SENTENCES)
    for i, word in enumerate(words)
]
TAGGED = {
    "slashes.txt": "".join(" ".join(map("/".join, zip(*each, strict=True))) + "\n" for each in SENTENCES),
    "lists.csv": table([("tokens", "ner_tags"), *SENTENCES]),
    "json.csv": table([("tokens", "ner_tags"), *(map(json.dumps, each) for each in SENTENCES)]),
    "numpy.csv": table(
        [("tokens", "tags"), *((str(x).replace("', '", "' '") for x in each) for each in SENTENCES)]
    ),
    "spaced.csv": table([("text", "tags"), *(map(" ".join, each) for each in SENTENCES)]),
    "words.csv": table([("word", "tag"), *WORD_ROWS]),
    "headless.csv": table(WORD_ROWS, ";"),
    "numbered.csv": table([("Sentence #", "Word", "POS", "Tag"), *NUMBERED]),
    "excel.bio": table(WORD_ROWS, "\t"),
    "beside.jsonl": lines(
        {"text": "".join(words), "tokens": words, "ner_tags": tags} for words, tags in SENTENCES
    ),
    "wikiann": columns(([f"th:{word}" for word in words], tags) for words, tags in SENTENCES),
    "nested.tsv": columns((words, tags, ["O"] * len(tags)) for words, tags in SENTENCES),
}


@pytest.mark.parametrize("name", TAGGED)
def test_tagging_formats(read, name):
    task = read(name, TAGGED[name])
    assert (task.kind, task.test) == ("tagging", SENTENCES)


def test_a_word_may_hold_the_slash(read):
    task = read("a.txt", "1/2/CD ក/NN|ខ/NN //SYM\n")
    assert task.test == [(["1/2", "ក", "ខ", "/"], ["CD", "NN", "NN", "SYM"])]


def test_wikiann_has_no_endings(write, tmp_path):
    for name in ("train", "dev", "test", "extra"):
        write(f"th/{name}", TAGGED["wikiann"])
    task = read_task(tmp_path)
    assert task.train == task.dev == task.test == SENTENCES


def test_label_studios_types_may_hold_spaces(read):
    task = read("a.conll", "-DOCSTART- -X- O\nมะลิ -X- _ B-Person Name\nไป -X- _ O\n")
    assert task.test == [(["มะลิ", "ไป"], ["B-Person Name", "O"])]


@pytest.mark.parametrize(("line", "between"), [("\ufeff\tO", "\t"), ("\t O", " "), ("  O", " ")])
def test_an_invisible_word_is_counted(read, line, between):
    task = read("a.bio", columns(SENTENCES, between) + line + "\n")
    assert (task.test, task.skipped) == (SENTENCES, {"invisible_words": 1})


def test_stray_tags_are_named_with_their_lines(read, caplog):
    content = columns(SENTENCES * 3)
    assert read("a.bio", content + "ไป\t0\n").test[-1].target[-1] == "O"
    assert "a.bio, line 27: read the tag '0' as the letter O" in caplog.text
    with pytest.raises(PixlmError, match="line 27: the tag 'LOC' is neither O nor like 'B-PER'"):
        read("a.bio", content + "ไป\tLOC\n")


def test_numbers_can_be_given_names(read, caplog):
    content = lines([{"tokens": ["มะลิ", "ไป", "น่าน"], "ner_tags": [1, 0, 2]}])
    assert read("a.jsonl", content).test[0].target == ["1", "0", "2"]
    assert "--label-names" in caplog.text
    assert read("a.jsonl", content, label_names="O, B-PER, B-LOC").test == SENTENCES[:1]
    with pytest.raises(PixlmError, match=r"line 1: .* 2 has no name"):
        read("a.jsonl", content, label_names=["O", "B-PER"])


def test_several_columns_of_tags_are_a_question(read):
    content = columns(
        (words, ["NN"] * len(tags), tags, ["B_CLS"] + ["I_CLS"] * len(tags[1:])) for words, tags in SENTENCES
    )
    with pytest.raises(PixlmError, match=r"column 3 \('B-PER'\) and column 4 .* --label-column"):
        read("a.txt", content)
    assert read("a.txt", content, label_column=3).test == SENTENCES


RAW = " Tashi's 在拉萨"
SPANS = [(1, 4, "PER"), (10, 12, "LOC")]
AS_DICTS = [{"start": a, "end": b, "text": RAW[a:b], "labels": [label]} for a, b, label in SPANS]
WITH_SPANS = {
    "doccano.jsonl": lines([{"text": RAW, "label": SPANS}, {"text": "no", "label": []}]),
    "relations.jsonl": lines(
        {
            "text": text,
            "entities": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in spans],
            "relations": [],
        }
        for text, spans in ((RAW, SPANS), ("no", []))
    ),
    "studio.json": json.dumps([studio(RAW, *AS_DICTS), studio("no")]),
    "studio.csv": table([("id", "text", "label"), (1, RAW, json.dumps(AS_DICTS)), (2, "no", "[]")]),
    "python.csv": table([("text", "spans"), (RAW, SPANS), ("no", [])]),
}


@pytest.mark.parametrize("name", WITH_SPANS)
def test_character_spans_cut_units(read, name):
    first, second = read(name, WITH_SPANS[name]).test
    assert first.input == ["Tas", "hi", "'", "s", "在", "拉", "萨"]
    assert first.target == ["B-PER", "O", "O", "O", "O", "B-LOC", "I-LOC"]
    assert second == (["no"], ["O"])
    for kept in (first, copy.deepcopy(first), pickle.loads(pickle.dumps(first))):
        assert [kept.words.text[start:end] for start, end in kept.words.offsets] == first.input


def test_spans_that_do_not_fit(read):
    task = read("a.jsonl", lines([{"text": "a b c", "label": [[2, 3, "X"], [0, 3, "Y"]]}]))
    assert (task.test[0].target, task.skipped) == (["B-Y", "I-Y", "O"], {"overlapping_spans": 1})
    with pytest.raises(PixlmError, match=r"line 1: .* from 0 to 9"):
        read("a.jsonl", lines([{"text": "a", "label": [[0, 9, "X"]]}]))
    with pytest.raises(PixlmError, match="'Tas' is not at characters 1 to 4"):
        read("a.json", json.dumps([studio("x" + RAW, *AS_DICTS)]))


def test_label_studios_unfinished_tasks_and_second_question(read):
    tasks = [studio("a", {"choices": ["x"]}), studio("b") | {"annotations": []}]
    assert read("a.json", json.dumps(tasks)).skipped == {"rows_without_label": 1}
    content = json.dumps([*tasks, studio("c", {"choices": ["y"]}, name="topic")])
    with pytest.raises(PixlmError, match=r"'answer', 'topic'.* --label-column"):
        read("a.json", content)
    assert read("a.json", content, label_column="topic").test == [("c", "y")]


SETS = [(text, [["food"], ["food", "pos"], ["pos"]][n % 3]) for n, text in enumerate(TEXTS)]
FLAGS = [(text, [int("food" in labels), int("pos" in labels)]) for text, labels in SETS]
MULTI = {
    "lists.jsonl": lines({"text": text, "labels": labels[::-1]} for text, labels in SETS),
    "flags.jsonl": lines({"text": text, "label": flags} for text, flags in FLAGS),
    "flags.csv": table(
        [("id", "text", "food", "pos"), *((n, text, *flags) for n, (text, flags) in enumerate(FLAGS))]
    ),
    "fast.txt": "".join(f"__label__{' __label__'.join(labels)} {text}\n" for text, labels in SETS),
    **{
        f"{name}.csv": table([("text", "label"), *((text, mark.join(labels)) for text, labels in SETS)])
        for name, mark in {"comma": ", ", "hash": "#", "semicolon": ";", "bar": "|"}.items()
    },
}


@pytest.mark.parametrize("name", MULTI)
def test_several_labels(read, name):
    task = read(name, MULTI[name], label_names="food,pos" * (name == "flags.jsonl"))
    assert (task.kind, task.test) == ("multilabel", SETS)


def with_labels(*labels):
    return table([("text", "label"), *((text, labels[n % len(labels)]) for n, text in enumerate(TEXTS))])


def test_a_mark_in_a_label_need_not_part_it(read):
    assert read("a.csv", with_labels("arts, culture", "sport")).kind == "classification"
    with pytest.raises(PixlmError, match="line 2: 'FOOD#PRICE' could be one class or several labels"):
        read("a.csv", with_labels("FOOD#PRICE", "FOOD#TASTE"))
    assert read("a.csv", with_labels("A#B", "A#C"), kind="classification").test[0].target == "A#B"
    assert read("a.csv", with_labels("A#B", "A#C"), kind="multilabel").test[0].target == ["A", "B"]


SCORED = [((text, text[::-1]), n / 4) for n, text in enumerate(TEXTS)]


@pytest.mark.parametrize(
    "content",
    [
        table((score, *pair) for pair, score in SCORED),
        table([("id", "a", "b", "score"), *((n, *pair, score) for n, (pair, score) in enumerate(SCORED))]),
        table(
            [("text1", "text2", "Score"), *((*pair, str(score).replace(".", ",")) for pair, score in SCORED)],
            ";",
        ),
    ],
)
def test_scores_for_pairs(read, content):
    task = read("a.csv", content)
    assert (task.kind, task.test) == ("regression", SCORED)


def test_which_numbers_are_scores(read):
    scores = [n / 4 for n in range(len(TEXTS))]
    assert read("a.csv", with_labels(*scores)).test == list(zip(TEXTS, scores, strict=True))
    assert (
        read("a.csv", with_labels(1.0, 2.0)).kind
        == read("a.csv", with_labels(1.1, 1.2)).kind
        == "classification"
    )
    assert read("a.csv", with_labels(1, 2), kind="regression").test[1] == (TEXTS[1], 2.0)
    for labels, options, message in [
        (["high", *scores], {}, "line 2: .*'high' is not a number"),
        ([*scores[:-1], sum(scores[:-1])], {}, "line 25 is the total"),
        (["1,2", "3"], {}, "a number or several labels"),
        (["1,200", "3"], {"kind": "regression"}, "decimals or thousands"),
        (range(30), {}, "most rows a class of their own"),
    ]:
        with pytest.raises(PixlmError, match=message):
            read("a.csv", with_labels(*labels), **options)


def test_a_missing_score_does_not_make_a_column_of_words(read):
    task = read(
        "a.csv", table([("text", "score"), ("ก", "NaN"), *((text, n / 4) for n, text in enumerate(TEXTS))])
    )
    assert (task.kind, task.skipped) == ("regression", {"rows_without_label": 1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table([("word", "tag", "note"), *((*row, "seen") for row in WORD_ROWS)]), "tags for words"),
        ("".join(f'"__label__{label} {text}",{label}\n' for text, label in REVIEWS), "fastText label"),
        (MULTI["flags.csv"] + "99,a,yes?,0\n", "line 26: .* must hold 0 or 1"),
    ],
)
def test_damaged_tables_are_not_classifiers(read, content, message):
    with pytest.raises(PixlmError, match=message):
        read("a.csv", content)


def test_a_class_with_a_title_and_a_text(read):
    task = read("a.csv", table((n % 2 + 1, text[::-1], text * 2) for n, text in enumerate(TEXTS)))
    assert (task.kind, task.test[1]) == ("classification", ((TEXTS[1][::-1], TEXTS[1] * 2), "2"))


def test_pairs_without_latin(read):
    pairs = [("ᠨᠣᠮ" + "ᠠ" * n, "ном" + "а" * n) for n in range(30)]
    for rows in (pairs, [pair[::-1] for pair in pairs]):
        task = read("a.txt", table(rows, "|"))
        assert (task.kind, task.test) == ("transliteration", pairs)


@pytest.mark.parametrize("indent", [None, 1])
def test_squad_is_named(read, indent):
    asked = {"question": "Who?", "answers": [{"text": "a", "answer_start": 0}]}
    squad = {"version": "1.1", "data": [{"paragraphs": [{"context": "a", "qas": [asked]}]}]}
    with pytest.raises(PixlmError, match=r"SQuAD.* not supported"):
        read("train.json", json.dumps(squad, indent=indent))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbooks(tmp_path):
    path, header = tmp_path / "a.xlsx", ("text", "label")
    workbook(path, Notes=[["By hand"]], Data=[["Survey"], [], header, *REVIEWS, ("x", "#N/A"), (2024, 1.0)])
    task = read_task(tmp_path, need_training=False)
    assert (task.test, task.skipped) == ([*REVIEWS, ("2024", "1")], {"rows_without_label": 1})
    assert [line.text for line in read_lines(path)] == [*TEXTS, "x", "2024"]
    task = read_task(
        workbook(path, Train=[header, *REVIEWS[4:]], Dev=[header, *REVIEWS[:2]], Test=[header, *REVIEWS[2:4]])
    )
    assert task.dev + task.test + task.train == REVIEWS
    assert (
        read_task(workbook(path, Words=[("word", "tag"), *WORD_ROWS]), need_training=False).test == SENTENCES
    )
    with pytest.raises(PixlmError, match="2 sheets that could be its table: 'A', 'B'"):
        read_task(workbook(path, A=[header, *REVIEWS], B=[header, *REVIEWS]))


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.txt", "มะลิ ไป New York\n", "มะลิไปNew York"),
        ("a.txt", "มะลิ|ไป| |New| |York|\n", "มะลิไป New York"),
        ("a.txt", "มะลิ/N ไป/V New/N York/N\n", "มะลิไปNew York"),
        ("a.bio", "มะลิ N\nไป V\nNew N\nYork N\n", "มะลิไปNew York"),
        ("a.jsonl", lines([{"id": 1, "tokens": ["มะลิ", "ไป", "New", "York"]}]), "มะลิไปNew York"),
    ],
)
def test_segmentation(read, name, content, text):
    (example,) = read(name, content, kind="segmentation").test
    assert example == (text, ["มะลิ", "ไป", "New", "York"])
    assert [text[start:end] for start, end in example.target.offsets] == example.target


def tree(*rows):
    return (
        "".join(f"{n}\t{form}\t_\tX\t_\t_\t{head}\tdep:x\t_\t{misc}\n" for n, form, head, misc in rows) + "\n"
    )


TREE = tree(
    ("1-2", "du", "_", "_"),
    (1, "de", 3, "_"),
    (2, "le", 3, "_"),
    (2.1, "x", "_", "_"),
    (3, "thé", 0, "SpaceAfter=No"),
    (4, ".", 3, "_"),
)


def test_a_treebank_in_each_shape(read):
    broken = [(2, 1), (0, 0), (0, 3), ("_", "_"), (0, 2)]
    content = TREE + "".join(tree((1, "a", first, "_"), (2, "b", second, "_")) for first, second in broken)
    task = read("a.conllu", content, kind="parsing")
    assert task.test == [(["de", "le", "thé", "."], ([3, 3, 0, 3], ["dep:x"] * 4, ["X"] * 4))]
    assert task.skipped == {"multiword_tokens": 1, "empty_nodes": 1, "sentences_without_a_tree": 5}
    assert read("a.conllu", TREE, kind="segmentation").test == [("du thé.", ["du", "thé", "."])]
    task = read("a.conllu", "# text = du  thé.\n" + TREE)
    words = task.test[0].words
    assert (task.kind, words.text, words.offsets) == ("tagging", "du  thé.", [(0, 2), (0, 2), (4, 7), (7, 8)])


@pytest.mark.parametrize("name", ["tam_ttb/ta_ttb-ud-test.conllu", "vie_vtb/vi_vtb-ud-test.conllu"])
def test_trees_match_the_librarys_own_reader(shared, name):
    path = shared / "data/pos" / name
    examples = read_task(path, need_training=False, kind="parsing").test
    for example, sentence in zip(examples, conllu.parse(path.read_text("utf-8")), strict=True):
        words = sentence.filter(id=lambda id: isinstance(id, int))
        assert example.target == tuple([word[key] for word in words] for key in ("head", "deprel", "upos"))
        assert example.words.text == sentence.metadata["text"]


@pytest.mark.parametrize("kind", ["classification", "multilabel", "regression", "parsing", "transliteration"])
def test_a_kind_that_the_file_cannot_give_is_refused(read, kind):
    with pytest.raises(PixlmError, match=f"not a {kind} task|line 1: read as parsing, but only CoNLL-U"):
        read("a.bio", columns(SENTENCES), kind=kind)


def test_what_was_read_is_said(write):
    path = write(
        "a.csv",
        table(
            [
                ("id", "text", "label"),
                *((n, *row) for n, row in enumerate(REVIEWS)),
                (90, "a", "\x1b[1m"),
                (91, "b", ""),
            ]
        ),
    )
    task = read_task(path)
    assert describe_task(task) == [
        "Kind: classification",
        "Columns: input from 'text'; target from 'label'",
        "Splits: 21 train, 2 dev (drawn at random), 2 test (drawn at random)",
        "Labels: 3 ('pos' 12, 'neg' 12, '\\x1b[1m' 1)",
        "Left out: 1 rows without label",
        f"Example: {task.train[0].input!r} -> 'pos'",
    ]
