"""What a checkpoint remembers of its training text, and the files that hold that.

Probes are common grapheme clusters. Hashes of their pixels show a later change of font or library.
"""

import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter, ValidationError

from pixlm.errors import PixlmError, explain
from pixlm.files import read_json, write_json
from pixlm.nn.compression import compress, decompress
from pixlm.nn.provenance import Provenance
from pixlm.render.renderer import Renderer
from pixlm.text.scripts import SCRIPTS, character_counts, script_counts, script_table
from pixlm.text.seen import OLD_PAIRS, OLD_SPLITS, Seen, from_hex
from pixlm.text.units import clusters

_TASK_FILE, _SEEN_FILE, _INPUT_KEY = "task.json", "trained_on.npz", "pixlm_input"
_PROVENANCE_KEY = "pixlm_provenance"
_CHARACTERS_FILE = "characters.npz"
_OLD_PAIR_FILES = ("pretrained_on.txt", "finetuned_on.txt")
_SCRIPT_SAMPLE = 2000
# A model counts as trained on a script that makes up a third of the letters in 2% of its texts.
SCRIPT_SHARE, _TEXT_SHARE = 1 / 3, 0.02
_PROBES = 100
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 256, 200


class TaskRecord(BaseModel):
    """The last fine-tuning's task."""

    # How its files were read: the fields of a `TaskOptions`.
    reading: dict[str, Any]
    test_sha256: str
    # The number of train and dev examples.
    rows: int
    # After cross-validation: the pooled scores, under the digest of all the task's rows.
    cross_validation: dict[str, dict[str, Any]] = {}


class _OldTaskRecord(TaskRecord):
    rows: int = 0
    scripts: list[str]
    train: str
    dev: str


class Trained(BaseModel):
    """The input that a model was last trained on."""

    scripts: list[str] = []
    # The column that the user named, or two as in "a,b".
    column: str | int | None = None
    pairs: bool = False


@dataclass(frozen=True)
class History:
    """What a model was trained on: hashes of the texts, their scripts, and the last task."""

    seen: Seen = field(default_factory=Seen)
    input: Trained = field(default_factory=Trained)
    probes: tuple[str, ...] = ()
    task: TaskRecord | None = None
    provenance: Provenance = field(default_factory=Provenance)
    # For each code point, its largest share of any corpus or task. It decides which fonts are saved.
    characters: dict[int, float] = field(default_factory=dict)

    @property
    def is_trained(self) -> bool:
        """Whether pixlm 0.4.0 or later has trained the model."""
        return bool(self.characters)

    def after(
        self,
        seen: Seen,
        sample: Sequence[str],
        column: str | None,
        pairs: bool = False,
        task: TaskRecord | None = None,
    ) -> "History":
        """The history once the model has also trained on texts like those of `sample`."""
        counts = [script_counts(text) for text in sample[:: 1 + len(sample) // _SCRIPT_SAMPLE]]
        main = Counter(name for each in counts for name in each if each[name] >= SCRIPT_SHARE * each.total())
        scripts = {name for name, count in main.items() if count >= _TEXT_SHARE * len(counts)}
        # A new task brings a new head, which knows that task's scripts alone.
        scripts.update(() if task else self.input.scripts)
        probes = tuple(sorted({*self.probes, *choose_probes(list(sample))}))
        trained = Trained(scripts=sorted(scripts), column=column, pairs=pairs)
        return replace(self, seen=seen, input=trained, probes=probes, task=task)

    def with_characters(self, counts: NDArray[np.int64]) -> "History":
        """The history once the model has also met a text with these counts of code points."""
        # Checkpoints of 0.3.0 and before have only their probes to show what they read.
        characters = dict(self.characters) or _shares(character_counts(self.probes))
        for code, share in _shares(counts).items():
            characters[code] = max(share, characters.get(code, 0))
        return replace(self, characters=characters)

    def noting(self, provenance: Provenance) -> "History":
        return replace(self, provenance=provenance)

    def write(self, folder: Path) -> dict[str, Any]:
        """Write its files, and return the part that belongs in `config.json`."""
        if self.seen:
            frames: dict[str, Any] = {name: compress(hashes) for name, hashes in self.seen.groups.items()}
            np.savez(folder / _SEEN_FILE, allow_pickle=False, **frames)
        if self.characters:
            codes, shares = zip(*sorted(self.characters.items()), strict=True)
            np.savez(folder / _CHARACTERS_FILE, codes=np.array(codes, np.uint32), shares=np.array(shares))
        if self.task:
            write_json(folder / _TASK_FILE, self.task.model_dump(include=set(TaskRecord.model_fields)))
        provenance = self.provenance.model_dump()
        return {_INPUT_KEY: self.input.model_dump(), "probes": self.probes, _PROVENANCE_KEY: provenance}


def read_history(folder: Path, settings: dict[str, Any]) -> History:
    """Read the history of a checkpoint of any release. `settings` is the content of its `config.json`."""
    groups: dict[str, Any] = {}
    path = folder / "config.json"
    try:
        probes = TypeAdapter(tuple[str, ...]).validate_python(settings.get("probes", ()))
        history = History(input=Trained.model_validate(settings.get(_INPUT_KEY, {})), probes=probes)
        history = history.noting(Provenance.model_validate(settings.get(_PROVENANCE_KEY, {})))
        if (path := folder / _CHARACTERS_FILE).exists():
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as table:
                characters = zip(table["codes"].tolist(), table["shares"].tolist(), strict=True)
            history = replace(history, characters=dict(characters))
        if (path := folder / _SEEN_FILE).exists():
            with path.open("rb") as file:
                stored = dict(np.lib.npyio.NpzFile(file))
            # Version 2 stored the hashes as they are.
            groups = {
                name: decompress(each) if each.dtype == np.uint8 else each for name, each in stored.items()
            }
        for path in (folder / name for name in _OLD_PAIR_FILES if (folder / name).exists()):
            keys = from_hex(path.read_text("ascii").split())
            groups[OLD_PAIRS] = np.union1d(groups.get(OLD_PAIRS, keys), keys)
        if (path := folder / _TASK_FILE).exists() and _INPUT_KEY in settings:
            if not groups:
                raise PixlmError(
                    f"{folder / _SEEN_FILE} is missing. Restore it, or delete {_TASK_FILE} too; scores may "
                    "then include text that the model trained on."
                )
            history = replace(history, task=TaskRecord.model_validate(read_json(path)))
        elif path.exists():
            old = _OldTaskRecord.model_validate(read_json(path))
            keys_of = {name: np.sort(from_hex(getattr(old, use).split())) for use, name in OLD_SPLITS.items()}
            groups, old.rows = groups | keys_of, sum(map(len, keys_of.values()))
            trained = Trained(scripts=old.scripts, column=old.reading.get("text_column"))
            history = replace(history, input=trained, task=old)
    except (ValueError, KeyError, OverflowError, EOFError, zipfile.BadZipFile) as error:
        raise PixlmError(
            f"{path} is damaged ({explain(error) if isinstance(error, ValidationError) else error}). Restore "
            "it from a copy of the model. Without that file, scores may include text that it trained on."
        ) from None
    return replace(history, seen=Seen(groups))


def _shares(counts: NDArray[np.int64]) -> dict[int, float]:
    codes = np.flatnonzero(counts)
    return dict(zip(codes.tolist(), (counts[codes] / counts.sum()).tolist(), strict=True))


def choose_probes(texts: list[str]) -> set[str]:
    sample = " ".join(text[:_SAMPLE_CHARACTERS] for text in texts[:: 1 + len(texts) // _SAMPLE_TEXTS])
    common = Counter(clusters(sample)).most_common(_PROBES)
    return {cluster for cluster, _ in common if cluster.isprintable() and cluster.strip()}


def stand_in_probes(renderer: Renderer, scripts: Sequence[str]) -> list[str]:
    """Probes for a checkpoint that stored none: letters that its fonts have, in its scripts if known."""
    wanted = np.isin(SCRIPTS, scripts) if scripts else np.ones(len(SCRIPTS), bool)
    letters = list(filter(str.isalpha, map(chr, np.flatnonzero(renderer.drawable & wanted[script_table()]))))
    return letters[:: 1 + len(letters) // _PROBES]


def probe_hashes(renderer: Renderer, probes: Sequence[str]) -> list[int]:
    return [zlib.crc32(strip.patches.tobytes()) for strip in renderer.batch(probes)]


def changed_share(now: Sequence[int], then: Sequence[int]) -> float:
    return sum(first != second for first, second in zip(now, then, strict=False)) / max(1, len(then))
