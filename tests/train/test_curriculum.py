import math

import numpy as np
import pytest
import torch

from pixlm.errors import PixlmError
from pixlm.families import get_family
from pixlm.train.schedule import Schedule
from pixlm.train.settings import TrainingConfig, check_settings


def epochs_of(schedule, sizes):
    drawn = np.concatenate([schedule.indices(step) for step in range(schedule.steps)]).tolist()
    assert len(drawn) == sum(sizes) == schedule.samples(schedule.steps)
    return [set(part) for part in np.split(drawn, np.cumsum(sizes)[:-1])]


def test_the_papers_curriculum_reaches_the_papers_sample_counts():
    schedule = Schedule(get_family("glyph").training("pretraining", "glyph-base", {}), 100_000, 0)
    total = sum(math.floor(5000 + 918.37 * epoch + 18.74 * epoch**2) for epoch in range(50))
    assert schedule.samples(schedule.steps) == total
    assert 8200 / total == pytest.approx(0.004, abs=2e-4)
    scored = [schedule.samples(step) for step in range(1, 200) if schedule.reaches_dev_samples(step)]
    assert scored[:4] + scored[-1:] == [4096, 6152, 8200, 10248, 16441]
    assert [schedule.validations_due(step, 0) for step in (39, 40, 86, 87)] == [0, 1, 1, 2]


def test_repeated_epochs_nest_and_incremental_ones_share_nothing():
    given = {"epochs": 6, "batch_size": 4, "curriculum": "5,2,1"}
    sizes = [5, 8, 13, 20, 26, 26]
    repeated = epochs_of(Schedule(TrainingConfig(**given), 26, 1), sizes)
    assert list(map(len, repeated)) == sizes and all(map(set.issubset, repeated, repeated[1:]))
    fresh = epochs_of(Schedule(TrainingConfig(**given, regime="incremental"), 26, 1), sizes)
    assert list(map(len, fresh)) == sizes and set.union(*fresh[:3]) == set(range(26))


def test_onecycle_is_torchs():
    schedule = Schedule(
        get_family("glyph").training("pretraining", "glyph-base", {"steps": 1000}), 100_000, 0
    )
    optimizer = torch.optim.SGD([torch.zeros(1)], 1)
    reference = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1.5e-3, 1000, div_factor=7.5)
    for step in range(999):
        assert schedule.learning_rate(step, 0) == pytest.approx(reference.get_last_lr()[0], abs=8e-6)
        optimizer.step()
        reference.step()


def test_stopping_early_leaves_the_learning_rate_alone():
    whole, stopped = (
        Schedule(get_family("glyph").training("pretraining", "glyph-base", given), 100_000, 0)
        for given in ({}, {"stop_after_samples": 8200})
    )
    assert stopped.steps == 65 and stopped.progress(64, 0) < stopped.progress(65, 0) == 1
    assert stopped.learning_rate(64, 0) == whole.learning_rate(64, 0) == pytest.approx(2e-4, rel=0.01)


def test_settings_that_earlier_runs_lack_are_no_part_of_their_identity():
    assert set(get_family("units").training("pretraining", "units", {}).result_affecting()) == {
        *("steps", "epochs", "minutes", "batch_size", "learning_rate", "schedule", "warmup_steps"),
        *("warmup_share", "weight_decay", "adam_beta2", "adam_epsilon", "max_gradient_norm", "patience"),
        *("class_balance", "max_length", "held_out_blocks", "precision"),
    }
    assert TrainingConfig(regime="incremental").result_affecting()["regime"] == "incremental"


@pytest.mark.parametrize("terms", ["0,5", "5,-1", "1,2,3,4", "many"])
def test_a_bad_curriculum_is_refused(terms):
    with pytest.raises(PixlmError, match="curriculum"):
        check_settings({"curriculum": terms})


def test_dev_scores_can_come_at_fixed_steps_and_at_the_end():
    schedule = Schedule(TrainingConfig(steps=25, dev_every=10), 1000, 0)
    due = [schedule.validations_due(step, 0) for step in range(26)]
    assert [step for step in range(1, 26) if due[step] > due[step - 1]] == [10, 20, 25]
