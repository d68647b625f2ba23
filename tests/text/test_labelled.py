import csv
import io
import json

import conllu
import pyarrow
import pyarrow.parquet
import pytest

from pixlm.errors import PixlmError
from pixlm.text.labelled import Shape, read_task

LABELS = ("sport", "review", "health")
EXAMPLES = [(f'Text {n} says "yes", and goes on', LABELS[n % 3]) for n in range(30)]
SWAPPED = [(label, text) for text, label in EXAMPLES]
NUMBERED = [(f"doc-{n}", label, text) for n, (text, label) in enumerate(EXAMPLES)]


def table(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue()


def bare(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def folder_of(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode())
    return folder


def whole(folder, name, content, **options):
    return read_task(folder_of(folder, {name: content}) / name, need_training=False, **options)


TABLES = {
    "header.csv": table([("text", "label"), *EXAMPLES]),
    "swapped.csv": "\ufeff" + table([(" Label", "Text "), *SWAPPED], ";"),
    "headless.csv": table(EXAMPLES),
    "headless.tsv": bare(SWAPPED),
    "tabs.csv": bare(EXAMPLES),
    "commas.txt": table(SWAPPED),
    "ids.tsv": table([("index_id", "category", "text"), *NUMBERED], "\t"),
    "headless_ids.tsv": bare(NUMBERED),
    "own_words.csv": table([("kalimat", "kelas"), *EXAMPLES]),
    "titled.csv": table([("Survey", ""), (), ("text", "label"), *EXAMPLES[:9], ("", ""), *EXAMPLES[9:]]),
    "joined.csv": table([("text", "label"), *EXAMPLES[:9], ("text", "label"), *EXAMPLES[9:]]),
    "spaces.tsv": bare((text, label + " \u00a0"[n % 2]) for n, (text, label) in enumerate(EXAMPLES)),
    "a.jsonl": "".join(json.dumps({"label": label, "text": text}) + "\n" for text, label in EXAMPLES),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_table_gives_the_same_examples(tmp_path, name):
    task = whole(tmp_path, name, TABLES[name])
    assert (task.kind, task.train, task.test) == ("classification", [], EXAMPLES)


def test_short_texts_under_a_header_are_not_words(tmp_path):
    task = whole(tmp_path, "a.tsv", "label\ttext\n水\t河水很清\n\n山\t山很高\n水\t湖很大\n")
    assert (task.kind, len(task.test)) == ("classification", 3)


def test_bare_quotes_do_not_merge_rows(tmp_path):
    rows = [("a", '"It opens here'), ("b", "and goes on here"), ("a", 'and it closes here"')]
    assert whole(tmp_path, "a.tsv", bare(rows)).test == [(text, label) for label, text in rows]


def test_splits_are_read_alike(tmp_path):
    files = {"Train.tsv": bare([("label", "text"), *SWAPPED]), "VAL.tsv": 'text\tlabel\n"Hi"\tsport\n'}
    task = read_task(folder_of(tmp_path, files | {"test.tsv": "health\tno\n", "test_output.tsv": "1"}))
    assert (task.train, task.dev, task.test) == (EXAMPLES, [('"Hi"', "sport")], [("no", "health")])


def test_pairs_and_options(tmp_path):
    rows = [(text, text[::-1], label) for text, label in EXAMPLES]
    pairs = [((first, second), label) for first, second, label in rows]
    assert whole(tmp_path, "a.csv", table([("premise", "hypothesis", "label"), *rows])).test == pairs
    assert whole(tmp_path, "a.csv", table([("p", "h", "y"), *rows]), text_column="p,h").test == pairs
    assert whole(tmp_path, "a.csv", table(rows), text_column="1", label_column="3").test == EXAMPLES


def test_unfilled_rows_are_counted(tmp_path, caplog):
    task = whole(tmp_path, "a.csv", "text,label\na,1\n,\nb,\n,0\nc,1.0\n")
    assert task.test == [("a", "1"), ("c", "1")]
    assert task.skipped == {"empty_rows": 1, "rows_without_label": 1, "rows_without_text": 1}
    assert "no label, at line 4" in caplog.text


def test_parquet_with_named_classes(tmp_path):
    stored = {"info": {"features": {"ner_tags": {"feature": {"names": ["O", "B-LOC"]}}}}}
    data = pyarrow.table({"tokens": [["in", "Lhasa"]], "ner_tags": [[0, 1]]})
    path = tmp_path / "test-00000-of-00001.parquet"
    pyarrow.parquet.write_table(data.replace_schema_metadata({"huggingface": json.dumps(stored)}), path)
    task = read_task(tmp_path, need_training=False)
    assert (task.kind, task.test) == ("tagging", [(["in", "Lhasa"], ["O", "B-LOC"])])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.tsv": bare((text, text[::-1], text * 2, label) for text, label in EXAMPLES)},
            "Give --text-column",
        ),
        ({"a.tsv": bare((text, label, label[:2]) for text, label in EXAMPLES)}, "Give --label-column"),
        ({"a.tsv": bare((text, text[::-1]) for text, _ in EXAMPLES)}, "--label-column"),
        ({"a.csv": "text,topic,sentiment\na,b,c\n"}, "--label-column"),
        ({"a.tsv": bare(EXAMPLES) + "no label here\n"}, "a.tsv, line 31"),
        ({"a.txt": "only text\nand more of it here\n"}, "one column"),
        ({"a.csv": "text,label\n"}, "no labelled example"),
        ({"a.csv": "text,label\na,x\nb,y\n"}, "too few"),
        ({"test.tsv": bare(EXAMPLES)}, "no train file"),
        ({"train.tsv": bare(EXAMPLES), "train.csv": table(EXAMPLES)}, "several train sets"),
        ({"bo/train.tsv": bare(EXAMPLES), "dz/train.tsv": bare(EXAMPLES)}, "several train sets"),
        ({"train.tsv": bare(EXAMPLES), "test.tsv": bare(SWAPPED[:3])}, "test.tsv has its columns in another"),
        ({"train.csv": TABLES["header.csv"], "test.csv": "id,text\n1,a\n"}, "test.csv lacks .*'label'"),
        ({"train.tsv": bare(EXAMPLES), "test.bio": "a O\n"}, "mixes"),
        ({"a.bio": "a O\nb O\nc\n"}, "a.bio, line 3"),
        ({"a.conllu": "# text = a\n1\ta\ta\n"}, "a.conllu, line 2"),
    ],
)
def test_refusals(tmp_path, files, message):
    with pytest.raises(PixlmError, match=message):
        read_task(folder_of(tmp_path, files))


def test_carving(tmp_path):
    rows = [*EXAMPLES, *EXAMPLES, ("The only one of its class", "rare")]
    path = folder_of(tmp_path, {"all.tsv": bare(rows)}) / "all.tsv"
    tasks = [read_task(path, seed) for seed in range(20)]
    assert tasks[0] == read_task(path) != tasks[1]
    for task in tasks:
        assert sorted(task.train + task.dev + task.test) == sorted(rows)
        assert len(task.dev) == len(task.test) == 6
        assert not set(task.train) & set(task.dev + task.test)
        assert rows[-1] in task.train


def test_a_missing_split_comes_from_train(tmp_path):
    task = read_task(folder_of(tmp_path, {"train.tsv": bare(EXAMPLES[3:]), "test.tsv": bare(EXAMPLES[:3])}))
    assert (task.carved, task.test) == (("dev",), EXAMPLES[:3])
    assert sorted(task.train + task.dev) == sorted(EXAMPLES[3:])


def test_other_files_are_split_whole(tmp_path):
    task = read_task(folder_of(tmp_path, {f"{name}.bio": f"{name} O\n\n{name} O\n" for name in "abcde"}))
    assert [len(split) for split in (task.train, task.dev, task.test)] == [6, 2, 2]
    assert task.dev[0] == task.dev[1] != task.test[0] == task.test[1]


SENTENCES = [(["#", "1", "Lhasa"], ["O", "O", "B-LOC"]), (["#tag", "#"], ["B-ORG", "O"])]
TAGGED = {
    "a.bio": "# newdoc\n# id = 1\n# O\n1 O\nLhasa B-LOC\n\n\n#tag B-ORG\n# O",
    "a.tsv": "word\ttag\n#\tO\n1\tO\nLhasa\tB-LOC\n\t\n# a comment\n#tag\tB-ORG\n#\tO\n",
    "eng.txt": "-DOCSTART- -X- O\n\n# SYM O\n1 CD O\nLhasa NNP B-LOC\n\n#tag NN B-ORG\n# SYM O\n",
    "index.iob2": "1\t#\tO\t-\n2\t1\tO\t-\n3\tLhasa\tB-LOC\t-\n\n1\t#tag\tB-ORG\t-\n2\t#\tO\t-\n",
    "first.conll": "O #\nO 1\nB-LOC Lhasa\n\nB-ORG #tag\nO #\n",
}


@pytest.mark.parametrize("name", TAGGED)
def test_bio_forms(tmp_path, name):
    task = whole(tmp_path, name, TAGGED[name])
    assert (task.kind, task.test) == ("tagging", SENTENCES)


def test_bio_tag_column(tmp_path):
    assert whole(tmp_path, "a.txt", TAGGED["eng.txt"], label_column="2").test[0].target == [
        "SYM",
        "CD",
        "NNP",
    ]
    assert whole(tmp_path, "a.txt", "# SYM\ngo VERB\n\nI PRON\ngo VERB\n").test[0].target == ["SYM", "VERB"]


def test_conllu(tmp_path):
    words = [
        ("1-2", "du", "_"),
        ("1", "de", "ADP"),
        ("2", "le", "DET"),
        ("2.1", "x", "X"),
        ("3", "1 000", "NUM"),
    ]
    lines = [f"{number}\t{form}\t_\t{tag}\t{tag.lower()}\t_\t_\t_\t_\t_\n" for number, form, tag in words]
    task = whole(tmp_path, "a.conllu", "# text = du 1 000\n" + "".join(lines))
    assert task.test == [(["de", "le", "1 000"], ["ADP", "DET", "NUM"])]
    assert task.skipped == {"multiword_tokens": 1, "empty_nodes": 1}
    assert whole(tmp_path, "a.txt", "".join(lines), label_column="xpos").test[0].target == [
        "adp",
        "det",
        "num",
    ]


@pytest.mark.parametrize(
    ("name", "kind", "sizes"),
    [
        ("classification/bod_tncc_title", "classification", [7422, 927, 927]),
        ("parallel/sib200/eng_Latn", "classification", [701, 99, 204]),
        ("ner/bod_festival", "tagging", [1130, 152, 221]),
        ("ner/amh_masakhaner", "tagging", [1750, 250, 500]),
        ("pos/tam_ttb", "tagging", [400, 80, 120]),
    ],
)
def test_published_sizes(shared, name, kind, sizes):
    task = read_task(shared / "data" / name)
    assert (task.kind, [len(task.train), len(task.dev), len(task.test)]) == (kind, sizes)


def test_treebank_matches_the_librarys_own_reader(shared):
    path = shared / "data/pos/tam_ttb/ta_ttb-ud-test.conllu"
    trees = [tree.filter(id=lambda id: isinstance(id, int)) for tree in conllu.parse(path.read_text("utf-8"))]
    expected = [([word["form"] for word in tree], [word["upos"] for word in tree]) for tree in trees]
    assert read_task(path, need_training=False).test == expected


def test_a_task_too_large_for_memory_is_refused_unread(tmp_path):
    with (tmp_path / "train.tsv").open("wb") as file:
        file.truncate(5_000_000_000)
    with pytest.raises(PixlmError, match="at most 4 GB"):
        read_task(tmp_path)


def test_spellings_of_a_label_are_one_class(tmp_path, caplog):
    rows = [*EXAMPLES, ("One more", "Sport"), ("And another", "HEALTH."), ("A", "A"), ("a", "a")]
    assert [label for _, label in whole(tmp_path, "a.tsv", bare(rows)).test[-4:]] == [
        "sport",
        "health",
        "A",
        "a",
    ]
    assert "'sport' and 'Sport'" in caplog.text
    entities = whole(tmp_path, "a.bio", "a O\nb B-LOC\nc O\nd B-LOC\n\ne o\nf b-loc\n")
    assert entities.test[1].target == ["O", "B-LOC"]
    assert whole(tmp_path, "b.bio", "a Vp\nb VP\n").test[0].target == ["Vp", "VP"]


def test_a_title_beside_a_longer_text_is_a_question(tmp_path):
    content = table(
        [("title", "description", "label"), *((text[:7], text, label) for text, label in EXAMPLES)]
    )
    with pytest.raises(PixlmError, match=r"'title' .* or 'description' .* --text-column"):
        whole(tmp_path, "a.csv", content)
    assert whole(tmp_path, "a.csv", content, text_column="description").test == EXAMPLES


def test_a_task_reports_its_shape_and_can_be_told_it(tmp_path):
    content = "ꦲꦤ\thana\nꦲꦤꦕ\thanaca\n"
    for shape in (Shape.LABELLED_TEXTS, Shape.TEXT_PAIRS):
        assert whole(tmp_path, "a.tsv", content, kind=shape).shape is shape
    assert whole(tmp_path, "a.bio", "a O\n").shape is Shape.TAGGED_WORDS
    with pytest.raises(PixlmError, match="Choose classification, multilabel, "):
        whole(tmp_path, "a.tsv", content, kind="sorting")
