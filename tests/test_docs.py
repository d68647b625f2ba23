"""The manual is true of the product: its examples run, its links lead somewhere, and its lists are whole."""

import json
import logging
import re
import tomllib
from functools import reduce
from operator import getitem
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import pixlm
from pixlm.families.glyph.analysis.findings import examine
from pixlm.files import remove
from pixlm.similarity import atlas
from pixlm.studies.plan import plan_study
from pixlm.studies.recipe import read_recipe
from pixlm.text.aksara import open_script
from pixlm.text.samples import sample_texts
from pixlm.workflows.run import Run
from pixlm.workflows.study_jobs import resolve_arguments

from .manual import shell
from .manual.inputs import write_inputs
from .manual.pages import MANUAL, PAGES, RESULTS, ROOT, anchors, command_sections, examples, links
from .stand_in import server
from .workflows.test_offline import reached

__all__ = ["reached", "server"]

COMMANDS = ROOT / "docs/commands.md"
RESULTS_INDEX = ROOT / "docs/results/README.md"
SERVED_MODEL = "Qwen/Qwen3-VL-8B-Instruct"
# Runs that a page may take as given, each with its preset and language.
EARLIER_RUNS = {"runs/bo": ("units", "bo_Tibt"), "runs/zh": ("glyph-tiny", "zh_Hans")}


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """A folder for what pages share."""
    return tmp_path_factory.mktemp("kept")


@pytest.fixture
def follow(cli, server, reached, kept, tmp_path, monkeypatch):
    """Follow a page as a reader would. Gives what each of its shell lines prints."""
    train = Run.train

    def train_one_step(run, name, objective, settings, title):
        return train(run, name, objective, settings.model_copy(update={"steps": 1}), title)

    def examine_four_cases(model, groupings, text, given, cases, seed):
        return examine(model, groupings, text, given, 4, seed)

    monkeypatch.setattr(Run, "train", train_one_step)
    monkeypatch.setattr("pixlm.workflows.analyze.examine", examine_four_cases)
    monkeypatch.setattr(atlas, "user_cache_path", kept.joinpath)
    # An example's handler would outlive the test, and write to a stream that is closed by then.
    monkeypatch.setattr(logging, "basicConfig", lambda: None)
    monkeypatch.chdir(tmp_path)

    def run_page(page):
        found, printed, names = examples(page.read_text("utf-8")), {}, {"pixlm": pixlm}
        supply_inputs("\n".join(example.code for example in found if not example.marked), kept)
        for example in found:
            code = re.sub(r"https?://[^\s\"']+", server.url, example.code).replace(SERVED_MODEL, "stand-in")
            try:
                printed |= run_example(example.language, code, example.marked, cli, names)
            except Exception as error:
                error.add_note(f"In the example at {page.relative_to(ROOT)}:{example.line}")
                raise
        assert set(reached) <= {server.server_address}
        # Each checkpoint holds a copy of the installed fonts.
        remove(Path("runs"))
        return printed

    return run_page


def supply_inputs(code, kept):
    if not code:
        return
    write_inputs(Path(), chinese_news="glyph-" in code)
    for name, (preset, language) in EARLIER_RUNS.items():
        if re.search(rf"{name}(?![\w-])", code) and not re.search(rf"--out {name}(?![\w-])", code):
            if not (kept / name).exists():
                pixlm.adapt(sample_texts(language), kept / name, start=preset)
            Path("runs").mkdir(exist_ok=True)
            Path(name).symlink_to(kept / name)


def run_example(language, code, marked, cli, names):
    printed = {}
    if language == "sh":
        for line in shell.lines(code):
            if marked:
                shell.check_without_running(line)
                continue
            printed[line] = shell.run(line, cli)
            if line.startswith("echo") and "#" in line:
                assert printed[line].strip() == line.partition("#")[2].strip()
    elif language == "python":
        compiled = compile(code, "example", "exec")
        if not marked:
            exec(compiled, names)
    elif language == "toml":
        Path("example.toml").write_text(code, "utf-8")
        if "virama" in tomllib.loads(code):
            open_script("example.toml")
        elif (recipe := read_recipe("example.toml")) and not marked:
            plan_study(recipe, Path.cwd(), Path.cwd() / "planned", resolve_arguments)
    else:
        assert language in ("text", "json"), "A block's language must be sh, python, toml, text or json."
    return printed


@each_page([page for page in PAGES if page != COMMANDS])
def test_examples_run(page, follow):
    follow(page)


def test_each_commands_example_runs_and_has_the_json_keys_that_are_listed(follow):
    printed = follow(COMMANDS)
    for name, section in command_sections().items():
        (output,) = (text for line, text in printed.items() if line.startswith(f"pixlm {name} "))
        listed = "".join(re.findall(r"(?m)^- JSON: .*", section))
        assert bool(listed) == ("`--json`" in section), name
        for key in re.findall(r"`(.+?)`", listed):
            reduce(getitem, key.split("."), json.loads(output))


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("```\npixlm --version\n```", "language must be"),
        ("    pixlm --version", "language must be"),
        ("```sh\nls\n```", "cannot run"),
        ("```sh\necho a && echo b\n```", "cannot run"),
        ("```sh\necho a  # b\n```", "== 'b'"),
        ("```sh\npixlm check absent.txt\n```", "absent.txt"),
        ("```python\npixlm.absent\n```", "absent"),
        ("```toml\nconditions.one.absent = 1\n```", "absent"),
        ("<!-- needs: time -->\n```sh\nls\n```", "cannot run"),
        ("<!-- needs: gpu -->\n```sh\ntorchrun -m pixlm demo --absent\n```", "absent"),
        ("<!-- needs: download -->\n```sh\npython benchmarks/absent.py DATA\n```", "absent"),
    ],
)
def test_a_wrong_example_is_caught(block, complaint, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = examples(f"# Title\n\n{block}\n")
    with pytest.raises(Exception, match=complaint):
        run_example(example.language, example.code, example.marked, cli, {"pixlm": pixlm})


def test_the_commands_page_has_every_command_with_just_its_options():
    listed = {name: set(re.findall(r"`(--[\w-]+)", text)) for name, text in command_sections().items()}
    # A switch that is on by default is listed by the option that turns it off.
    real = {
        name: {word for each in command.params for word in each.secondary_opts or each.opts if "--" in word}
        for name, command in shell.commands().items()
    }
    assert listed == real


def test_the_python_page_has_every_public_name():
    text = (ROOT / "docs/python.md").read_text("utf-8")
    assert set(re.findall(r"`pixlm\.(\w+)[(`]", text)) == set(pixlm.__all__)


@each_page(PAGES)
def test_links_and_anchors_resolve(page):
    broken = []
    for link in links(page.read_text("utf-8")):
        scheme, _, path, _, anchor = urlsplit(unquote(link))
        target = page.parent / path if path else page
        if not scheme and not (
            target.exists() and (not anchor or anchor in anchors(target.read_text("utf-8")))
        ):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize(
    ("index", "pages"),
    [(ROOT / "README.md", [*MANUAL, RESULTS_INDEX]), (RESULTS_INDEX, RESULTS)],
    ids=["manual", "results"],
)
def test_an_index_links_to_every_page(index, pages):
    linked = {index.parent / urlsplit(link).path for link in links(index.read_text("utf-8"))}
    assert set(pages) - {index} <= linked
