"""What a notebook shows, and what the reports must say."""

import json
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import pixlm
from pixlm import console
from pixlm.report import similarity
from pixlm.report.run import _curves, write_run_report
from pixlm.sections import ReportSection
from pixlm.text.samples import sample_texts
from pixlm.train.progress import ProgressBar
from pixlm.train.settings import check_settings


@pytest.fixture
def shown(monkeypatch):
    """IPython's part: it is imported, and hands `_repr_pretty_` a printer."""
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: None))

    def show(results):
        parts = []
        results._repr_pretty_(SimpleNamespace(text=parts.append, pretty=parts.append), False)
        return parts[0]

    return show


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "dz.txt"
    path.write_text("\n".join(sample_texts("dz_Tibt")), encoding="utf-8")
    return path


def test_a_notebook_shows_what_the_command_prints_of_a_dict_like_any_other(cli, shown, corpus, tmp_path):
    results = pixlm.prepare(corpus, tmp_path / "a")
    summary, footer = shown(results).split("\n\n")
    assert cli("prepare", corpus, "--out", tmp_path / "b").out.startswith(summary)
    assert "characters, filters" in footer and str(tmp_path / "a") in footer
    assert (
        results == json.loads(json.dumps(results)) == json.loads((tmp_path / "a/results.json").read_bytes())
    )
    assert type(pickle.loads(pickle.dumps(results))) is dict
    assert pickle.loads(pickle.dumps(pixlm.prepare)) is pixlm.prepare
    del results["lines"]
    assert shown(results) == results


def test_a_ranking_is_short_and_explains_its_columns(shown, corpus):
    others = {f"copy {number}": sample_texts("bo_Tibt")[:3] for number in range(12)}
    text = shown(pixlm.similar(corpus, others))
    assert all(part in text for part in ("... and 2 more.", "PD: share of pixels", "characters  script"))


def test_a_script_gets_the_workflows_own_functions(monkeypatch):
    from pixlm.workflows.prepare import prepare

    monkeypatch.delitem(sys.modules, "IPython", raising=False)
    assert pixlm.prepare is prepare


def test_an_audit_shows_as_its_summary_with_broken_words(cli, tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("කැලිෙෆෝනියා", encoding="utf-8")
    text = repr(pixlm.check(path, out=tmp_path / "a.html"))
    assert cli("check", path).out.startswith(text)
    assert "කැලිෙෆෝනියා × 1" in text and "up to 3% is tolerated" in text
    assert "aligned layout" in (tmp_path / "a.html").read_text("utf-8")


def test_strips_are_enlarged():
    renderer = pixlm.Renderer()
    assert "height: 32px" in renderer("river")._repr_html_()
    assert "height: 68px" in renderer.batch(["river", "lake"])._repr_html_()
    assert renderer.batch([])._repr_html_() is None


def test_a_mistyped_setting_shows_as_one_line_with_the_near_name():
    with pytest.raises(pixlm.PixlmError) as caught:
        check_settings({"step": 20})
    assert caught.value._render_traceback_() == [
        "PixlmError: Bad training setting. step: no such setting (did you mean 'steps'?)."
    ]


@pytest.mark.parametrize("widgets", [None, "installed"])
def test_a_notebook_gets_a_bar_or_else_lines(widgets, monkeypatch, capsys, caplog):
    caplog.set_level("WARNING", "pixlm")
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr(console, "find_spec", lambda name: widgets)
    bar = ProgressBar("Training", visible=True)
    bar.show_step(5, 0.5, 60)
    bar.show_dev_score("loss", 2.5)
    assert bar.display.disable == (not widgets)
    assert capsys.readouterr().out == ("" if widgets else "Training: step 5, 0:01:00 left, dev loss 2.5\n")


def test_a_run_report_names_its_data_and_its_caveats(tmp_path):
    points = [{"step": step, "loss": 1 / step, "macro_f1": step} for step in (1, 2, 3)]
    training = {
        **{"metric": "macro_f1", "train_curve": points, "dev_curve": points, "best": points[-1]},
        **{"steps": 3, "epochs": 1, "seconds": 1, "settings": {"batch_size": 8, "learning_rate": 0.1}},
        "hardware": {"processes": 1, "device": "cpu", "precision": "float32"},
    }
    results = {
        **{"command": "adapt", "start": "units", "seed": 0, "corpora": [{"name": "<b>news"}]},
        "fit": {"legible": False, "after": {"collisions": 0.0144, "near_collisions": 0, "clipped_ink": 0}},
        "task": {"name": "titles", "sizes": {"train": 3, "dev": 2, "test": 1}},
        "after": {"training": training, "paths": {}, "test": {"macro_f1": 50}},
    }
    words = ReportSection("Words", table=[["Text"], ["<i>/short"], ["ng" * 40]])
    write_run_report(tmp_path / "a.html", results, [words])
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "Adapting “units” to &lt;b&gt;news, for the task titles" in page
    assert all(
        part in page for part in ("1.44% of its units", "of the network alone", "&lt;i&gt;/<wbr>short")
    )
    assert page.count('class="long"') == 1
    assert all(tick % 1 == 0 for each in _curves({"": training}) for tick in each.axes[0].get_xticks())


def test_the_map_labels_the_nearest_even_in_a_crowd():
    points = np.random.default_rng(0).normal(250, 12, (200, 2))
    marks = [similarity._Mark(f"name{number}", "", "", not number) for number in range(len(points))]
    labels = similarity._labels(points, marks)
    assert [label.text for label in labels[:11]] == ["name0", *(f"{n}. name{n}" for n in range(1, 11))]
