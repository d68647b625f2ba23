"""Naming a job's folder by a hash of everything that affects its results."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pixlm.run_folder import read_record
from pixlm.train.settings import TrainingConfig

_NAME_LENGTH = 12


@dataclass(frozen=True)
class Settings:
    """Settings within a job's key, which is otherwise plain JSON."""

    # What the recipe says. pixlm 0.2.0 hashed only this.
    given: Any
    # The same with all defaults filled in, so a default that is spelled out keeps the key, and a changed
    # default gives a new one.
    resolved: dict[str, Any]

    def values(self) -> dict[str, Any]:
        """Without those that are None, so that a new optional setting does not change every key."""
        return {name: value for name, value in self.resolved.items() if value is not None}


def hashed(key: Any) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True, default=Settings.values).encode()).hexdigest()


def job_folder(parent: Path, key: Any) -> Path:
    return parent / hashed(key)[:_NAME_LENGTH]


def folder_from_0_2(parent: Path, key: Any, training: Settings | None) -> Path | None:
    """The folder that pixlm 0.2.0 made for this job, unless its training defaults have changed since."""
    as_given = json.loads(json.dumps(key, default=lambda settings: settings.given))
    # 0.2.0 began each key with this version of its defaults.
    folder = job_folder(parent, ["0.1.0", as_given])
    if not (record := read_record(folder)):
        return None
    if training is None:
        return folder
    # Its record leaves out some settings that were not in use.
    recorded = record.get("pre-training settings") or record.get("fine-tuning settings") or {}
    then = TrainingConfig().model_dump(mode="json") | recorded
    now = json.loads(json.dumps(training.resolved))
    return folder if all(now.get(name, value) == value for name, value in then.items()) else None
