"""Paths that start with `~`, and what `demo --overwrite` may replace."""

from pathlib import Path

import pytest

import pixlm
from pixlm.train.loop import Trainer


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home folder, and an empty working folder in which a literal `~` would show."""
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "home"


def test_what_is_written_under_the_home_folder_is_read_from_it(toy, home, cli):
    (home / "font.ttf").write_bytes(toy.font.read_bytes())
    pixlm.prepare(toy.corpus, "~/clean", fonts=["~/font.ttf"], skip=["all"])
    pixlm.load(toy.units).save(Path("~/saved"))
    pixlm.adapt("~/clean", "~/run", start="~/saved", steps=1, fit=False)
    pixlm.check(["river"], model="~/run", out="~/check.html")
    pixlm.load("~/run").renderer.save("~/renderer")
    assert pixlm.Renderer.load("~/renderer").layout == "aligned"
    assert cli("embed", "~/run", "--file", toy.topics / "dev.tsv", "--out=~/vectors.npy").code == 0

    written = {"font.ttf", "clean", "saved", "run", "check.html", "renderer", "vectors.npy"}
    assert written <= {path.name for path in home.iterdir()} and not list(Path().iterdir())
    with pytest.raises(pixlm.PixlmError, match="would delete the input"):
        pixlm.adapt("~/clean", "~/run", start="~/run/model", overwrite=True)


@pytest.fixture
def interrupting(monkeypatch):
    def interrupt(self, title):
        raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "run", interrupt)


def test_overwriting_replaces_an_unfinished_demo_with_other_settings(toy, tmp_path, interrupting):
    options = {"out": tmp_path / "demo", "start": toy.units, "fonts": pixlm.Renderer().fonts, "fit": False}
    with pytest.raises(KeyboardInterrupt):
        pixlm.demo(**options)
    progress = tmp_path / "demo/unfinished/progress"
    progress.touch()
    with pytest.raises(pixlm.PixlmError, match="pass --overwrite"):
        pixlm.demo(**options, seed=1)
    with pytest.raises(KeyboardInterrupt):
        pixlm.demo(**options, seed=1, overwrite=True)
    assert not progress.exists()


def test_a_demo_never_replaces_an_unfinished_run_of_the_user(toy, tmp_path, interrupting):
    with pytest.raises(KeyboardInterrupt):
        pixlm.adapt(toy.corpus, tmp_path, start=toy.units, fit=False)
    record = (tmp_path / "run.json").read_text()
    with pytest.raises(pixlm.PixlmError, match="not a demo's"):
        pixlm.demo(tmp_path, overwrite=True)
    assert (tmp_path / "run.json").read_text() == record
