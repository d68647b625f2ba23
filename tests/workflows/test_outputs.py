"""No command loses a file, and damage gets one message."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import regex
from PIL import Image
from safetensors.torch import load_file, save_file

import pixlm
from pixlm.run_folder import claim_folder
from pixlm.text.samples import sample_texts
from pixlm.text.sources import read_lines
from pixlm.train.loop import Trainer
from pixlm.workflows import run as run_module

MINE = ("task/NOTES.md", "task/.git/HEAD", "task/my.txt", "logs/slurm-1.out", "model/Mine.ttf", "notes.txt")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "unfinished" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def add_my_files(folder):
    for name in MINE:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine\n")


def refusal(outcome):
    assert outcome.code == 1 and outcome.err.count("error: ") == 1
    return outcome.err


def adapt(toy, out, **options):
    return pixlm.adapt(toy.corpus, out, start=toy.units, steps=1, fit=False, **options)


@pytest.fixture(scope="module")
def trained(toy, tmp_path_factory):
    out = tmp_path_factory.mktemp("outputs") / "run"
    adapt(toy, out, task=toy.topics, finetuning={"steps": 1})
    return out


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


@pytest.mark.parametrize("stored_by", ["this version", "no list of files", "0.2.0"])
def test_overwrite_keeps_the_files_that_pixlm_did_not_write(stored_by, toy, run, tmp_path, request):
    if stored_by == "0.2.0":
        run = shutil.copytree(
            request.getfixturevalue("shared") / "released/0.2.0/units-run", tmp_path / "old"
        )
        for path in [run, *run.rglob("*")]:
            path.chmod(0o755)
    elif stored_by == "no list of files":
        record = json.loads((run / "run.json").read_text())
        listed = set(record.pop("files"))
        (run / "run.json").write_text(json.dumps(record))
        assert {"task/model.safetensors", "results.json"} <= listed == set(contents(run)) - {"run.json"}
        # 0.2.0 wrote no such files.
        for path in [*run.glob("*/trained_on.npz"), *run.glob("*/characters.npz")]:
            path.unlink()
    add_my_files(run)
    adapt(toy, run, overwrite=True)
    adapt(toy, tmp_path / "fresh")
    after = contents(run)
    assert all(after.pop(name) == b"mine\n" for name in MINE)
    assert not {"task/model.safetensors", "predictions.json"} & after.keys()
    assert after.keys() == contents(tmp_path / "fresh").keys()


def test_a_name_that_the_user_has_taken_is_not_replaced(tmp_path):
    with claim_folder(tmp_path, "evaluate", False) as output:
        (output.new / "results.json").write_text("old")
    (tmp_path / "predictions.json").write_text("mine")
    before = contents(tmp_path)
    with (
        pytest.raises(pixlm.PixlmError, match="did not write"),
        claim_folder(tmp_path, "evaluate", True) as output,
    ):
        (output.new / "predictions.json").write_text("new")
    assert contents(tmp_path) == before


def test_overwrite_refuses_to_replace_an_input(toy, run, tmp_path, cli):
    add_my_files(run)
    (tmp_path / "links").mkdir()
    (tmp_path / "links/card.txt").symlink_to(run / "model/README.md")
    before = contents(run)
    for corpus in (run / "task/*.txt", run / "task", run, tmp_path / "links", tmp_path / "links/card.txt"):
        outcome = cli("adapt", corpus, "--from", toy.units, "--out", run, "--overwrite")
        assert "would delete the input" in refusal(outcome), corpus
    assert contents(run) == before


def test_overwrite_does_not_follow_a_link_out_of_the_run(toy, run, tmp_path):
    (run / "task").symlink_to((run / "task").rename(tmp_path / "elsewhere"))
    with pytest.raises(pixlm.PixlmError, match="leads outside"):
        adapt(toy, run, overwrite=True)


def test_a_single_file_is_replaced_only_by_the_command_that_wrote_it(toy, run, tmp_path, cli):
    text, page, labels, scan = (tmp_path / name for name in ("my.txt", "my.html", "labels.npy", "scan.png"))
    text.write_text("river lake\n")
    page.write_text("river lake\n")
    (tmp_path / "link.txt").symlink_to(text)
    np.save(labels, np.arange(3))
    Image.new("RGBA", (9, 9)).save(scan)
    before = contents(tmp_path)
    embed = "embed", toy.units, "--overwrite", "--file"
    for message, command in [
        ("delete the input", (*embed, text, "--out", text)),
        ("delete the input", (*embed, tmp_path / "link.txt", "--out", text)),
        ("delete the input", ("check", page, "--out", page, "--overwrite")),
        ("delete the input", ("check", tmp_path / "*.html", "--out", page, "--overwrite")),
        ("not written by", (*embed, text, "--out", labels)),
        ("not written by", ("check", text, "--out", run / "report.html", "--overwrite")),
        ("not written by", ("similar", text, "--out", run / "report.html", "--overwrite")),
        ("not written by", ("render", "a", "--out", scan)),
    ]:
        assert message in refusal(cli(*command)), command
    assert contents(tmp_path) == before
    for command in 2 * [
        (*embed, text, "--out", tmp_path / "v.npy"),
        ("render", "a", "--font", toy.font, "--out", tmp_path / "a.png"),
    ]:
        assert cli(*command).code == 0


def test_a_command_replaces_only_its_own_kind_of_output(toy, trained, run, cli):
    before = contents(run)
    for command in [
        ("evaluate", trained, "--task", toy.topics),
        ("finetune", toy.units, "--task", toy.topics),
        ("similar", toy.corpus),
        ("prepare", toy.corpus),
        ("analyze", trained),
        ("tokenizer", "train", toy.corpus),
        ("vlm", "any", "--task", toy.topics, "--endpoint", "http://127.0.0.1:9/v1"),
    ]:
        assert "output of `pixlm adapt`" in refusal(cli(*command, "--out", run, "--overwrite")), command
    assert "not a demo's" in refusal(cli("demo", "--out", run, "--overwrite"))
    assert contents(run) == before


def test_the_old_run_stays_when_the_new_one_diverges(toy, run):
    before = contents(run)
    with pytest.raises(pixlm.PixlmError, match=r"(?i)nan|finite|diverge"):
        pixlm.adapt(toy.corpus, run, start=toy.units, steps=4, learning_rate=1e30, fit=False, overwrite=True)
    assert contents(run) == before


@pytest.mark.parametrize("overwriting", [True, False])
def test_an_interrupted_run_resumes(overwriting, toy, run, tmp_path, monkeypatch):
    out = run if overwriting else tmp_path / "first"
    before, titles, train = contents(run), [], Trainer.run

    def interrupted_once(self, title):
        titles.append(title)
        if len(titles) == 2:
            raise KeyboardInterrupt
        return train(self, title)

    monkeypatch.setattr(run_module.Trainer, "run", interrupted_once)
    options = {"task": toy.topics, "finetuning": {"steps": 1}, "seed": 1, "overwrite": overwriting}
    with pytest.raises(KeyboardInterrupt):
        adapt(toy, out, **options)
    assert contents(run) == before and pixlm.load(out / "model").kind == "pretraining"

    stage = out / "unfinished/pretraining.json"
    whole = stage.read_text()
    for damaged in (whole[:20], "[]"):
        stage.write_text(damaged)
        with pytest.raises(pixlm.PixlmError, match=r"pretraining.json .* Delete it"):
            adapt(toy, out, **options)
    stage.write_text(whole)
    if not overwriting:
        # As 0.2.0 left an unfinished run.
        record = json.loads((out / "run.json").read_text())
        del record["files"], record["command"]
        record["model"]["probes"] = ["a"]
        (out / "run.json").write_text(json.dumps(record))
        shutil.rmtree(out / "unfinished/.new")
    adapt(toy, out, **options)
    assert titles.count("Pre-training") == 1 and not (out / "unfinished").exists()
    assert json.loads((out / "results.json").read_text())["seed"] == 1
    assert (out / "model/model.safetensors").read_bytes() != before["model/model.safetensors"]


@pytest.mark.parametrize("moves", range(4))
def test_a_crash_while_files_are_moved_loses_nothing(moves, tmp_path, monkeypatch):
    def write(text, names):
        with claim_folder(tmp_path, "adapt", True, {"text": text}) as output:
            for name in names:
                (output.new / name).write_text(text)

    def crashing(source, target):
        if ".whole" in source.parts and next(left, None) is None:
            raise KeyboardInterrupt
        return replace(source, target)

    write("old", ["a", "stale", "results.json"])
    left, replace = iter(range(moves)), Path.replace
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", crashing)
        write("new", ["a", "b", "results.json"])
    with pytest.raises(ZeroDivisionError), claim_folder(tmp_path, "adapt", True, {"text": "next"}):
        raise ZeroDivisionError
    after = contents(tmp_path)
    assert json.loads(after.pop("run.json"))["text"] == "new"
    assert after == dict.fromkeys(["a", "b", "results.json"], b"new")


def test_a_damaged_record_is_named(toy, run):
    (run / "run.json").write_text((run / "run.json").read_text()[:60])
    with pytest.raises(pixlm.PixlmError, match=r"run.json is not valid JSON .* choose another --out"):
        adapt(toy, run, overwrite=True)


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        (errno.EACCES, "Change the permissions"),
        (errno.EROFS, "another disk"),
        (errno.ENOSPC, "Free some space"),
    ],
)
def test_an_unwritable_place_is_refused_before_any_work(code, remedy, tmp_path, cli, monkeypatch):
    def unwritable(*_):
        raise OSError(code, "It cannot be")

    monkeypatch.setattr("pathlib.Path.write_bytes", unwritable)
    # The inputs do not exist, so any work would end in another message.
    for *command, out in [
        ("adapt", "absent", "run"),
        ("finetune", "absent", "--task", "absent", "run"),
        ("evaluate", "absent", "--task", "absent", "scores"),
        ("prepare", "absent", "clean"),
        ("embed", "absent", "--file", "absent", "v.npy"),
        ("check", "absent", "check.html"),
    ]:
        assert remedy in refusal(cli(*command, "--out", tmp_path / "new" / out)), command


def test_a_disk_that_fills_later_leaves_the_old_output(toy, tmp_path, cli, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = "prepare", toy.corpus, "--font", toy.font, "--skip", "all", "--out", tmp_path, "--overwrite"
    assert cli(*command).code == 0
    before = contents(tmp_path)
    monkeypatch.setattr(np, "save", full)
    assert "No space left on device. Free some space" in refusal(cli(*command))
    assert contents(tmp_path) == before


def test_outputs_inside_a_corpus_are_not_more_corpus(toy, trained, tmp_path):
    def read(source):
        return sorted(line.text for line in read_lines(source))

    mine, options = tmp_path / "mine", {"fonts": [toy.font], "skip": "all", "overwrite": True}
    mine.mkdir()
    (mine / "a.txt").write_text("river\nlake\n")
    for source, out in [
        (mine, "clean"),
        (mine, "clean"),
        (mine / "*.txt", "other"),
        (mine / "clean", "again"),
    ]:
        assert pixlm.prepare(source, mine / out, **options)["lines"]["read"] == 2
    (shutil.copytree(toy.units, mine / "model") / "pretrained_on.txt").write_text("0123abcd\n")
    with claim_folder(mine / "run", "vlm", False) as output:
        (output.new / "replies.jsonl").write_text('{"text": "reply"}\n')
    assert read(mine) == read(mine / "**/*.txt") == read(mine / "clean") == ["lake", "river"]

    # Text that is there only once is still read.
    (tmp_path / "b.txt").write_text("flame\n")
    pixlm.prepare(tmp_path / "b.txt", mine / "b", **options)
    (mine / "run/c.txt").write_text("smoke\n")
    assert read(mine) == ["flame", "lake", "river", "smoke"]


def test_a_glob_that_the_shell_has_expanded_is_read_like_the_quoted_one(toy, cli, tmp_path):
    mine = tmp_path / "mine"
    mine.mkdir()
    for name in ("a.txt", "b.txt"):
        (mine / name).write_text(f"river of {name}\nlake\n")
    pixlm.prepare(mine, mine / "clean", fonts=[toy.font], skip="all")
    assert cli("check", *mine.iterdir(), "--font", toy.font, "--json").json["lines"] == 4
    # Paths that the user chose one by one are all read.
    assert cli("check", mine / "a.txt", mine / "clean", "--font", toy.font, "--json").json["lines"] == 6


@pytest.mark.parametrize("name", ["units", "pixel"])
def test_damaged_weights_are_refused(name, toy, tmp_path):
    weights = shutil.copytree(getattr(toy, name), tmp_path / "model") / "model.safetensors"
    whole, tensors = weights.read_bytes(), {key: value.clone() for key, value in load_file(weights).items()}
    half = len(whole) // 2
    for damaged in (
        whole[:half].ljust(len(whole), b"\0"),
        whole[:-1] + bytes([whole[-1] ^ 1]),
        whole[:half],
        b"",
    ):
        weights.write_bytes(damaged)
        with pytest.raises(pixlm.PixlmError, match="is damaged"):
            pixlm.load(weights.parent)
    # Another program's weights have no checksum.
    save_file({key: value * 2 for key, value in tensors.items()}, weights)
    assert pixlm.load(weights.parent).kind == "pretraining"


@pytest.mark.parametrize("name", ["units-tagger", "tiny-classifier", "glyph", "dualgpt"])
def test_half_zeroed_weights_with_no_checksum_are_refused(name, shared, tmp_path):
    folder = shared / "released/0.2.0" / name
    whole = (folder / "model.safetensors").read_bytes()
    (tmp_path / "model.safetensors").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    shutil.copy(folder / "config.json", tmp_path)
    with pytest.raises(pixlm.PixlmError, match="is damaged"):
        pixlm.load(tmp_path)


def test_control_codes_are_shown_as_text(toy, tmp_path, cli):
    label, shown = "\x1b[2J\x9b1m\x07", r"\u001b[2J\u009b1m\u0007"
    table, out = tmp_path / f"{label}.tsv", tmp_path / label
    table.write_text(
        (toy.topics / "train.tsv")
        .read_text()
        .replace("water\t", f"{label}\t")
        .replace("fire\t", f"{label}x\t")
    )
    outcomes = [
        cli("finetune", toy.units, "--task", table, "--steps", 1, "--out", out),
        cli("evaluate", out, "--task", table),
        cli("predict", out, "river"),
        cli("predict", out, table),
        cli("check", tmp_path / f"absent{label}"),
        cli("finetune", toy.units, "--task", table, "--out", out),
        cli("predict", out, "river", "--json"),
    ]
    for outcome in outcomes:
        assert not regex.search(r"[^\P{Cc}\t\n]", outcome.out + outcome.err)
    assert all(shown in outcome.out + outcome.err for outcome in outcomes[:4] + outcomes[5:])
    assert outcomes[-1].json["scores"].keys() == {label, f"{label}x"}


def test_converted_text_keeps_its_control_codes_in_a_pipe(tmp_path, cli):
    (tmp_path / "pages.txt").write_text("aku\x1b\n")
    assert cli("aksara", tmp_path / "pages.txt", "--script", "javanese").out.endswith("\x1b\n")


def test_similar_records_its_unicode_version_and_replaces_its_own_output(tmp_path):
    texts = sample_texts("dz_Tibt"), {"bo": sample_texts("bo_Tibt")}
    for out in ("folder", "folder", "page.html", "page.html"):
        result = pixlm.similar(*texts, max_characters=500, out=tmp_path / out, overwrite=True)
        # 0.2.0 wrote none.
        (tmp_path / "folder/run.json").unlink(missing_ok=True)
    assert regex.fullmatch(r"\d\d\.\d\.\d", result["unicode"]["clusters"])
    assert result["unicode"]["conjuncts"] == "15.1"
