"""What a notebook shows, and what the reports must say."""

import json
import logging
import pickle
import re
import sys
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest

import pixlm
from pixlm import console
from pixlm.console import ProgressBar
from pixlm.report import similarity
from pixlm.report.run import _curves, write_run_report
from pixlm.text.samples import sample_texts
from pixlm.train.settings import check_settings

# Matplotlib asks for the version when a process draws its first figure.
IPYTHON = SimpleNamespace(get_ipython=lambda: None, version_info=(9, 0))


@pytest.fixture
def shown(monkeypatch):
    """IPython's part: it is imported, and hands `_repr_pretty_` a printer."""
    monkeypatch.setitem(sys.modules, "IPython", IPYTHON)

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


def test_a_script_gets_a_plain_dict(monkeypatch, corpus, tmp_path):
    monkeypatch.delitem(sys.modules, "IPython", raising=False)
    assert type(pixlm.prepare(corpus, tmp_path / "a")) is dict


def test_a_notebook_gets_the_workflows_own_functions(shown):
    from pixlm.workflows.prepare import prepare

    assert pixlm.prepare is prepare


@pytest.fixture(scope="module")
def run(toy, tmp_path_factory):
    """A real run under IPython, whose corpus and labels have names that a page must escape and wrap."""
    folder = tmp_path_factory.mktemp("display")
    table = (toy.topics / "train.tsv").read_text()
    (folder / "titles.tsv").write_text(
        table.replace("water\t", "<i>/short\t").replace("fire\t", "ng" * 40 + "\t")
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "IPython", IPYTHON)
        options = {"start": toy.units, "task": folder / "titles.tsv", "steps": 3, "finetuning": {"steps": 3}}
        results = pixlm.adapt({"<b>news": toy.corpus}, folder / "run", folds=1, **options)
    return SimpleNamespace(results=results, out=folder / "run", task=folder / "titles.tsv")


def test_runs_and_scores_show_as_their_summaries(run, shown, cli, toy, tmp_path):
    text = shown(run.results)
    assert re.search(rf"after adaptation +{run.results['macro_f1']:.1f} \(", text)
    assert text.startswith("Held-out loss") and text.endswith(f"Wrote {run.out}.")
    printed = cli("evaluate", run.out, "--task", run.task).out
    assert shown(pixlm.evaluate(run.out, run.task)).startswith(printed.strip())
    assert "fine-tuned" in shown(pixlm.finetune(toy.units, toy.tags, tmp_path / "tagger", steps=1))


def test_a_notice_cannot_give_the_terminal_orders(caplog):
    for name in ("pixlm.text.clean", "another.library"):
        logging.getLogger(name).warning("100%% of %s", "\x1b[2J")
    assert caplog.messages == ["100% of \\u001b[2J", "100% of \x1b[2J"]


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


def test_a_run_report_names_its_data_and_its_caveats(run, tmp_path):
    page = (run.out / "report.html").read_text("utf-8")
    assert "to &lt;b&gt;news, for the task titles.tsv" in page
    assert "of the network alone" in page and "&lt;i&gt;/<wbr>short" in page
    assert page.count('class="long"') == 1 and "hard to tell apart" not in page
    figures = _curves({"": run.results["after"]["training"]})
    assert all(tick % 1 == 0 for figure in figures for tick in figure.axes[0].get_xticks())

    fit = run.results["fit"]
    illegible = fit | {"legible": False, "after": fit["after"] | {"collisions": 0.0144}}
    write_run_report(tmp_path / "a.html", run.results | {"fit": illegible}, [])
    assert "1.44% of its units" in (tmp_path / "a.html").read_text("utf-8")


def test_reports_need_no_network(run, corpus, tmp_path):
    pixlm.check(corpus, out=tmp_path / "check.html")
    pixlm.similar(
        corpus, {name: sample_texts(name) for name in ("bo_Tibt", "en_Latn")}, out=tmp_path / "near.html"
    )
    for path in (run.out / "report.html", tmp_path / "check.html", tmp_path / "near.html"):
        page, links = path.read_text("utf-8"), []
        parser = HTMLParser()
        parser.handle_starttag = lambda tag, attributes, links=links: links.extend(
            value for name, value in attributes if name.endswith(("src", "srcset", "href"))
        )
        parser.feed(page)
        assert links and all(link.startswith("data:image/png;base64,") for link in links)
        assert not re.search(r"http|url\(|@import|<script", re.sub(r"base64,[\w+/=]+", "", page))


def test_the_map_labels_the_nearest_even_in_a_crowd():
    points = np.random.default_rng(0).normal(250, 12, (200, 2))
    marks = [similarity._Mark(f"name{number}", "", "", not number) for number in range(len(points))]
    labels = similarity._labels(points, marks)
    assert [label.text for label in labels[:11]] == ["name0", *(f"{n}. name{n}" for n in range(1, 11))]
