"""A task's own metric reaches reports, summaries and studies, none of which knows of it."""

import json
import sys
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pytest

import pixlm
from pixlm.studies.figures import _lower_is_better
from pixlm.tasks import TASKS
from pixlm.tasks.base import LabelledTask
from pixlm.tasks.classification import Classification
from pixlm.tasks.stats import resampled_sums
from pixlm.tasks.supervised import EncoderTask


class Errors(Classification):
    metric, lower_is_better = "error_rate", ("error_rate",)
    metrics: ClassVar = {"error_rate": "Share wrong"}
    score, sections, dev_score = LabelledTask.score, LabelledTask.sections, EncoderTask.dev_score

    def resample(self, gold, predicted, ignored):
        return 100 * resampled_sums((np.array(gold) != np.array(predicted))[:, None] * 1.0)[:, 0] / len(gold)


def test_a_new_metric_is_titled_resampled_and_tabulated(toy, tmp_path, monkeypatch, cli):
    monkeypatch.setitem(sys.modules, "errors_task", SimpleNamespace(Errors=Errors))
    monkeypatch.setitem(TASKS, "errors", "errors_task:Errors")
    task = f"{{ path = '{toy.topics}', kind = 'errors' }}"
    (tmp_path / "recipe.toml").write_text(
        f"start = '{toy.pixel}'\nseeds = 1\nfinetuning.steps = 1\ntasks.own = {task}\ntasks.other = {task}\n"
        "conditions.tuned = { finetune_on = 'own', score_on = ['own', 'other'] }\ntables.all.title = 'All'\n"
    )
    out = tmp_path / "out"
    cells = pixlm.study(tmp_path / "recipe.toml", out)["conditions"]["tuned"]
    run = out / cells["own"]["runs"][0]["folder"]
    answers = json.loads((run / "predictions.json").read_text())
    wrong = 100 * np.mean(np.array(answers["gold"]) != np.array(answers["predicted"]))
    interval = json.loads((run / "results.json").read_text())["finetuned"]["test"]["intervals"]["error_rate"]
    for cell in (cells["own"], cells["other"]):
        assert (cell["metric"], cell["mean"]) == ("error_rate", pytest.approx(wrong))
        assert cell["interval"] == pytest.approx(interval)

    printed = cli("evaluate", run, "--task", toy.topics).out
    pages = [
        path.read_text("utf-8") for path in (out / "tables/all.md", out / "report.html", run / "report.html")
    ]
    assert all("Share wrong" in text for text in [printed, *pages])
    assert list(map(_lower_is_better, ["error_rate", "dev.perplexity@end", "macro_f1"])) == [
        True,
        True,
        False,
    ]
