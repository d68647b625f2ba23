import csv
import gzip
import json
import random

import pyarrow
import pyarrow.parquet
import pytest

from pixlm.errors import PixlmError
from pixlm.text.labelled import Example, read_task
from pixlm.text.pairs import read_pairs
from pixlm.text.summary import describe_task

SYLLABLES = {"ha": "ꦲ", "na": "ꦤ", "ci": "ꦕꦶ", "ru": "ꦫꦸ", "ké": "ꦏꦺ", "dang": "ꦢꦁ", "ta": "ꦠ", " sa": "ꦱ"}


def pairs(count=60):
    rng, found = random.Random(0), {}
    while len(found) < count:
        parts = ["ha", *rng.choices(list(SYLLABLES), k=rng.randint(1, 7))]
        found["".join(map(SYLLABLES.get, parts))] = "".join(parts)
    return [Example(*pair) for pair in found.items()]


def write(path, rows, delimiter="\t"):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def whole(path, **options):
    task = read_task(path, need_training=False, **options)
    return task.kind, task.test


@pytest.mark.parametrize("latin_first", [True, False])
@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ";"), ("a.txt", "\t")])
@pytest.mark.parametrize(
    "header", [None, ("script", "latin"), ("Aksara Jawa", "Tulisan"), ("text", "roman"), ("input", "target")]
)
def test_pairs_are_found_in_either_order(tmp_path, latin_first, name, delimiter, header):
    rows = [row[::-1] if latin_first else row for row in ([header] if header else []) + pairs()]
    path = write(tmp_path / name, rows, delimiter)
    assert whole(path) == ("transliteration", pairs())
    assert read_pairs(path) == pairs()


def test_records_and_archives(tmp_path):
    records = [{"id": i, "jv": script, "la": latin} for i, (script, latin) in enumerate(pairs())]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    (tmp_path / "a.json").write_text(json.dumps(records, indent=1))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        assert whole(path) == ("transliteration", pairs())
        assert read_pairs(path) == pairs()


def test_a_script_on_ascii_keys_needs_only_the_header(tmp_path):
    keyed = [Example(";a'", "nganya"), Example('"k;z', "e\u0301kang, 1.0"), Example("#v];", "2.0")]
    lines = [f"{latin}\t{script}\n" for script, latin in keyed]
    path = tmp_path / "a.txt"
    path.write_text("".join(["latin\tscript\n", *lines]), encoding="utf-8")
    assert whole(path) == ("transliteration", keyed)
    assert read_pairs(path) == keyed
    path.write_text("".join(lines), encoding="utf-8")
    assert whole(path, kind="transliteration") == ("transliteration", keyed)


def test_blank_lines_do_not_make_pairs_tagged_words(tmp_path):
    words = [Example(script, latin.replace(" ", "")) for script, latin in pairs(200) if len(latin) < 10]
    rows = [row for place, word in enumerate(words) for row in ([word, []] if place % 5 == 4 else [word])]
    assert whole(write(tmp_path / "a.tsv", rows)) == ("transliteration", words)


def test_named_columns_are_picked_from_a_wider_table(tmp_path):
    rows = [(f"note on {latin}", script, latin) for script, latin in pairs()]
    assert whole(write(tmp_path / "a.tsv", [("note", "aksara", "latin"), *rows]))[1] == pairs()
    path = write(tmp_path / "b.tsv", rows)
    assert whole(path, text_column=2, label_column=3) == ("transliteration", pairs())
    with pytest.raises(PixlmError, match="--text-column the script"):
        whole(path, kind="transliteration")


LONG = ["བོད་ཡིག་གི་ཚིག་གྲུབ་རིང་པོ་ཞིག་" + letter for letter in "ཀཁག"]


@pytest.mark.parametrize(
    "rows",
    [
        list(zip(LONG, ["sport", "latin", "script"], strict=True)),
        list(zip(["sport", "law", "art"], LONG, strict=True)),
        [("text", "label"), *pairs(5)],
        [("a long English text", "ཀ"), ("and another text", "ཁ")],
        [(script, latin[-1]) for script, latin in pairs()],
        [("latin", "script"), *((latin, "Java" if len(latin) % 2 else "Bali") for _, latin in pairs())],
        [("text", "roman", "label"), *((*pair, pair.target[-1]) for pair in pairs())],
    ],
)
def test_labelled_texts_stay_classification(tmp_path, rows):
    path = write(tmp_path / "a.tsv", rows)
    assert whole(path)[0] == "classification"
    assert read_pairs(path) is None


def test_pairs_are_announced_and_never_become_a_class_for_each_row(tmp_path):
    said = describe_task(read_task(write(tmp_path / "a.tsv", pairs())))
    assert said[:2] == ["Kind: transliteration", "Columns: input from column 1; target from column 2"]
    path = write(tmp_path / "b.tsv", [("text", "label"), *pairs()])
    with pytest.raises(PixlmError, match="most rows a class of their own"):
        whole(path)
    assert read_pairs(path) is None


def test_carving_keeps_copies_together_and_warns_of_no_labels(tmp_path, caplog):
    task = read_task(write(tmp_path / "a.tsv", pairs() * 2), seed=1)
    assert (task.kind, len(task.train), len(task.dev), len(task.test)) == ("transliteration", 96, 12, 12)
    assert not set(task.train) & set(task.dev + task.test)
    assert "labels" not in caplog.text


def test_a_task_folder_gives_only_its_train_split(tmp_path):
    write(tmp_path / "train.tsv", pairs()[:50])
    write(tmp_path / "test.tsv", pairs()[50:])
    assert read_pairs(tmp_path, seed=3) == read_pairs([tmp_path], seed=3) == read_task(tmp_path, seed=3).train
    assert len(read_pairs(tmp_path)) == 45
    write(tmp_path / "test.tsv", [pair[::-1] for pair in pairs()[50:]])
    with pytest.raises(PixlmError, match=r"test\.tsv has its columns in another order"):
        read_task(tmp_path)


def test_plain_lines_are_not_pairs(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"{latin}, {script}\n" for script, latin in pairs()), "utf-8")
    (tmp_path / "b.jsonl").write_text('"one"\n"two"\n')
    (tmp_path / "c.txt").touch()
    texts = iter(["one", "two"])
    assert [read_pairs(source) for source in (tmp_path, ["one", "two"], texts, "-")] == [None] * 4
    assert next(texts) == "one"
    write(tmp_path / "d.tsv", pairs())
    with pytest.raises(PixlmError, match="separate corpora"):
        read_pairs(tmp_path)


@pytest.mark.parametrize("name", ["jav_udhr", "jav_words", "jav_carakanjs", "ban_words", "sun_words"])
def test_published_word_lists(shared, name):
    path = shared / f"data/translit/{name}.tsv"
    rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
    assert whole(path) == ("transliteration", [(script.strip(), latin.strip()) for latin, script in rows])
