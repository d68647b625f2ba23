import gzip
import json

import pyarrow
import pytest
from pyarrow.parquet import write_table

from pixlm import PixlmError
from pixlm.text.hanzi import radicals_by_code_point, read_structures
from pixlm.text.questions import Question, holds_questions, read_confusables, read_questions

HEADER = "id,question,A,B,C,D,answer\n"
ROW = {"question": "一加一是____。", "A": "一", "B": "二", "C": "三", "D": "四", "answer": "B"}
SUM = Question("sums", "一加一是", {"A": "一", "B": "二", "C": "三", "D": "四"}, "B")
LINE = "0," + ",".join(ROW.values()) + "\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def test_ceval_is_read_from_val_when_test_has_no_answers(tmp_path):
    files = {
        "dev/sums_dev.csv": HEADER + LINE.replace("一加一", "例"),
        "val/sums_val.csv": (HEADER + LINE + '1,"甲\n\n乙, ""丙""",1,2,,,a\n').replace("\n", "\r\n"),
        "test/sums_test.csv": "id,question,A,B,C,D\n0,问,1,2,3,4\n",
        "README.md": "About",
    }
    assert holds_questions(write(tmp_path, files))
    second = Question("sums", '甲 乙, "丙"', {"A": "1", "B": "2"}, "A")
    assert read_questions(tmp_path) == ([SUM, second], "val")


def test_cmmlu_is_read_from_test(tmp_path):
    text = "\ufeff,Question,A,B,C,D,Answer\n" + LINE
    write(tmp_path, {"dev/sums.csv": text + LINE, "test/sums.csv": text, "test/law.csv": text})
    assert read_questions(tmp_path) == ([SUM._replace(subject="law"), SUM], "test")
    assert read_questions(tmp_path / "dev" / "sums.csv") == ([SUM, SUM], "dev")


def test_json_lines_and_the_hubs_parquet(tmp_path):
    write(tmp_path, {"sums.jsonl": json.dumps(ROW), "sums/note.md": ""})
    write_table(pyarrow.Table.from_pylist([ROW]), tmp_path / "sums" / "val-00000-of-00001.parquet")
    for name, split in (("sums.jsonl", "unsplit"), ("sums", "val")):
        assert holds_questions(tmp_path / name)
        assert read_questions(tmp_path / name) == ([SUM], split)


def test_other_tasks_are_left_alone_in_silence(tmp_path, caplog):
    files = {"a.csv": "Title\nquestion,label\nwhy,A\nhow,B\n", "b.jsonl": '{"question": "A", "label": "B"}'}
    write(tmp_path, files)
    assert not any(holds_questions(tmp_path / name) for name in (*files, "", "absent"))
    assert not caplog.records


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"s.csv": HEADER + "0,问,1,2,3,4,E\n"}, "line 2: the answer is 'E'"),
        ({"s.csv": HEADER + "0,问,1,2,,4,C\n"}, "A, B, D"),
        ({"s.csv": HEADER + "0,问,1,2,3,4,\n"}, "No question"),
        ({"s.csv": HEADER + LINE, "t.csv": "text,label\nx,y\n"}, "needs the columns"),
        ({"a/s.csv": HEADER + LINE, "b/s.csv": HEADER + LINE}, "both the subject"),
    ],
)
def test_faulty_questions_are_refused(tmp_path, files, message):
    with pytest.raises(PixlmError, match=message):
        read_questions(write(tmp_path, files))


def test_questions_without_an_answer_are_counted(tmp_path, caplog):
    write(tmp_path, {"sums.csv": HEADER + LINE + "1,问,1,2,3,4,\n"})
    assert read_questions(tmp_path)[0] == [SUM]
    assert "Left out 1 " in caplog.text


@pytest.mark.parametrize("text", ["Candidates,Sentence\n未/末,从\n", "从\t未／末\r\n"])
def test_confusables(tmp_path, text):
    write(tmp_path, {"pairs.txt": text})
    assert read_confusables(tmp_path / "pairs.txt") == [
        Question("pairs", "从", {"未": "未", "末": "末"}, "未")
    ]


def test_a_lone_candidate_is_refused(tmp_path):
    write(tmp_path, {"pairs.csv": "context,candidates\n从,未末\n"})
    with pytest.raises(PixlmError, match=r"line 2.*slash"):
        read_confusables(tmp_path / "pairs.csv")


def test_unihan_and_tables_give_the_same_radicals(tmp_path):
    values = {"打": "64.2", "钅": "167'.0", "针": "167'.2", "金": "167.0", "𠮷": "30.3 32.3"}
    unihan = "# Unihan\n\n" + "".join(
        f"U+{ord(each):X}\tkIRG_GSource\tG0\nU+{ord(each):X}\tkRSUnicode\t{value}\n"
        for each, value in values.items()
    )
    (tmp_path / "Unihan.txt.gz").write_bytes(gzip.compress(unihan.encode()))
    write(tmp_path, {"t.csv": "char,kRSUnicode\n" + "".join(f"{a},{b}\n" for a, b in values.items())})
    expected = {"radical": {"打": "手", "钅": "钅", "针": "钅", "金": "金", "𠮷": "口"}}
    assert read_structures([tmp_path / "Unihan.txt.gz"]) == read_structures([tmp_path / "t.csv"]) == expected


def test_description_sequences(tmp_path, caplog):
    lines = [
        ";; comment",
        "U+6253\t打\t⿰扌丁[G]\t⿱扌丁[T]",
        "U+82B1\t花\t^⿱艹化$(G)",
        "U+4E00\t一\t一",
        "U+56DE\t回\t⿴囗口",
        "U-00020BB7\t𠮷\t⿱⿱十一口",
        "CDP-8B7C\t&CDP-8B7C;\t⿱一丨",
    ]
    found = read_structures([write(tmp_path, {"ids.txt": "\r\n".join(lines)})])
    layouts = ["left-right", "top-bottom", "indecomposable", "enclosing", "top-bottom"]
    assert found["structure"] == dict(zip("打花一回𠮷", layouts, strict=True))
    assert found["component"] == {"打": "扌 left", "花": "艹 top"}
    assert "skipped 1 lines" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"), [("just words\n", "no radicals"), ("U+6253\tkRSUnicode\t215.1\n", "line 1")]
)
def test_faulty_structures_are_refused(tmp_path, text, message):
    with pytest.raises(PixlmError, match=message):
        read_structures([write(tmp_path, {"a.txt": text})])


def test_radicals_follow_from_code_points():
    assert radicals_by_code_point("一打河花龟a𠮷") == dict(zip("一打河花龟", "一手水艸龜", strict=True))


def test_the_published_files(shared):
    for name, size, split in (("ceval", 1346, "val"), ("cmmlu", 1591, "test")):
        questions, found = read_questions(shared / "data" / "mcq" / name)
        assert (len(questions), found) == (size, split)
    groupings = read_structures([shared / "data" / "hanzi"])
    assert len(groupings["radical"]) == len(groupings["structure"]) == 8105
