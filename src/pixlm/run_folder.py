"""An output folder: what it holds, and how a command claims, locks, resumes and replaces it.

`--overwrite` replaces only files that the same command wrote, never an input, and only once the new output
is complete. So a command writes in `unfinished/.new`. When it is done, that is renamed `.whole`, and its
files are moved into place. `run.json`, the record, lists them.
"""

import glob
import json
import logging
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pixlm import __version__
from pixlm.errors import PixlmError, explain_os_error
from pixlm.files import (
    PARTIAL,
    PathLike,
    expand_home,
    flush_to_disk,
    is_partial,
    read_object,
    remove,
    shareable,
    write_json,
)

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RESULTS_FILE, REPORT_FILE, PREDICTIONS_FILE = "results.json", "report.html", "predictions.json"
ADAPTED_FOLDER, TASK_FOLDER, LOG_FOLDER, WORK_FOLDER = "model", "task", "logs", "unfinished"
RECORD_FILE, RECORD_MARK, STUDY_FILE = "run.json", "pixlm_run_format", "study.json"

# pixlm 0.2.0 did not list the files that it wrote, so they are known by name.
_TOKENIZER = "tokenizer.json pixlm_tokenizer.json key_map.toml key_map.ttf key_map.otf"
_CHECKPOINT = f"""{_TOKENIZER} config.json model.safetensors README.md task.json text_renderer_config.json
    finetuned_on.txt pretrained_on.txt tokenizer_config.json special_tokens_map.json added_tokens.json"""
_TRAINED = "results.json report.html predictions.json " + " ".join(
    f"{folder}/{name}" for folder in (ADAPTED_FOLDER, TASK_FOLDER) for name in _CHECKPOINT.split()
)
_DEMO = "data/corpus.txt data/names/train.tsv data/names/dev.tsv data/names/test.tsv"
_UNLISTED = {
    "adapt": _TRAINED,
    "finetune": _TRAINED,
    "evaluate": "results.json predictions.json",
    "analyze": "results.json report.html pca.png radicals.png attribution.png",
    "vlm": "results.json predictions.json logs/replies.jsonl logs/first-image.png",
    "prepare": "results.json text.txt blocks.npy corpus.json",
    "similar": "results.json report.html",
    "tokenizer": _TOKENIZER,
}

# Its presence in the work folder lets a finished command run again, to retry what failed.
RETRY_FILE = "retry"
_LOCK, _NEW, _WHOLE = "lock", ".new", ".whole"
# TensorBoard writes in place, so that a run can be watched.
_TRACKER_FILES = f"{LOG_FOLDER}/*/pixlm/events.out.tfevents.*"
_HEAD_BYTES = 4096


def results_header(command: str, start: PathLike, seed: int) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "pixlm_version": __version__,
        "command": command,
        "start": shareable(start),
        "seed": seed,
    }


def write_predictions(folder: Path, gold: Sequence[Any], predicted: Sequence[Any]) -> None:
    write_json(folder / PREDICTIONS_FILE, {"gold": gold, "predicted": predicted})


def read_record(folder: Path) -> dict[str, Any] | None:
    """A folder's `command`, `files` and settings, or None if pixlm did not write it. 0.2.0's are inferred."""
    record: dict[str, Any] = {}
    if _mentions(folder / RECORD_FILE, f'"{RECORD_MARK}"'):
        record = read_object(folder / RECORD_FILE, "Restore it, or choose another --out.")
        if "files" in record:
            return record
        # pixlm 0.2.0 counted these among a model's settings, and its unfinished runs must still resume.
        if isinstance(record.get("model"), dict):
            record["model"].pop("probes", None)
        command = record.get("command", "adapt" if "corpora" in record else "finetune")
    elif _mentions(folder / RESULTS_FILE, '"command": "prepare"'):
        command = "prepare"
    elif _mentions(folder / RESULTS_FILE, '"rank_interval"'):
        command = "similar"
    elif (folder / "pixlm_tokenizer.json").is_file() and not (folder / "config.json").exists():
        command = "tokenizer"
    else:
        return None
    names = _UNLISTED.get(command, "").split()
    if _mentions(folder / RESULTS_FILE, '"note": "This is a toy-sized run'):
        names += _DEMO.split()
    for font in [*folder.glob(f"{ADAPTED_FOLDER}/*.[ot]t[fc]"), *folder.glob(f"{TASK_FOLDER}/*.[ot]t[fc]")]:
        if _mentions(font.with_name("text_renderer_config.json"), f'"{font.name}"'):
            names.append(font.relative_to(folder).as_posix())
    files = [name for name in names if (folder / name).is_file()]
    return record | {RECORD_MARK: FORMAT_VERSION, "command": command, "files": files}


def _mentions(path: Path, text: str) -> bool:
    return path.is_file() and text.encode() in path.read_bytes()


def require_writable(folder: Path) -> None:
    """Find a read-only place or a full disk before any work, by writing a byte there."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise PixlmError(f"{nearest} is a file, where a folder is needed. Choose another --out.")
    # Not through `tempfile`, which on Windows tries names without end where writing is forbidden.
    probe = nearest / f"{PARTIAL}-{uuid.uuid4().hex}"
    try:
        probe.write_bytes(b"0")
    except OSError as error:
        raise PixlmError(f"Nothing can be written in {nearest}: {explain_os_error(error)}") from None
    finally:
        with suppress(OSError):
            probe.unlink()


def refuse_occupied_file(
    out: PathLike, command: str, mark: bytes, overwrite: bool, inputs: Iterable[Any] = ()
) -> None:
    """Check that an output file may be written. The regex `mark` identifies a file that `command` wrote."""
    path = Path(out)
    require_writable(path.resolve().parent)
    if not path.exists():
        return
    if not path.is_file():
        raise PixlmError(f"{path} is a folder or a device. Give --out the name of a file.")
    _refuse_inputs(path, {path.resolve()}, inputs)
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head and not re.search(mark, head, re.DOTALL):
        raise PixlmError(f"{path} was not written by `pixlm {command}`. Choose another --out, or delete it.")
    if not overwrite:
        raise PixlmError(f"{path} already exists. Choose another --out, or pass --overwrite.")


def refuse_occupied(out: PathLike, command: str, overwrite: bool, inputs: Iterable[Any] = ()) -> None:
    """Check that an output folder may be written. This reads no data, so call it before any work."""
    folder = Path(out)
    require_writable(folder)
    record = read_record(folder)
    if record is None:
        if folder.is_dir() and (other := next((p for p in folder.iterdir() if not _is_leftover(p)), None)):
            raise PixlmError(
                f"{folder} already holds something other than a pixlm run, such as {other.name}. "
                "Choose another --out."
            )
    elif record["command"] != command:
        raise PixlmError(
            f"{folder} holds the output of `pixlm {record['command']}`, which `pixlm {command}` does not "
            f"replace. Choose another --out, such as {folder / command}."
        )
    elif overwrite:
        root = folder.resolve()
        for name in record["files"]:
            if not (root / name).resolve().is_relative_to(root):
                raise PixlmError(
                    f"{folder / name} leads outside {folder}. Remove the link, or choose another --out."
                )
        tops = {ADAPTED_FOLDER, TASK_FOLDER, WORK_FOLDER, *(Path(name).parts[0] for name in record["files"])}
        _refuse_inputs(folder, {root / name for name in tops}, inputs)
    elif _has_final_results(folder) or not (folder / WORK_FOLDER).exists():
        raise PixlmError(f"{folder} already holds a finished run. Choose another --out, or pass --overwrite.")


def _refuse_inputs(out: Path, replaced: set[Path], inputs: Iterable[Any]) -> None:
    for path in (path for given in inputs for path in _paths_named(given)):
        real = Path(os.path.realpath(path))
        if real == out.resolve() or not replaced.isdisjoint([real, *real.parents]):
            raise PixlmError(f"Overwriting {out} would delete the input {path}. Choose another --out.")


def _paths_named(given: Any) -> Iterator[Path]:
    """Every path that an argument refers to, with a glob's matches and the symbolic links inside a folder."""
    if isinstance(given, Mapping):
        yield from (path for item in given.values() for path in _paths_named(item))
    elif isinstance(given, list | tuple):
        # In a list, a string may be a text, which must not be taken for a glob.
        items = (item for item in given if not isinstance(item, str) or os.path.lexists(expand_home(item)))
        yield from (path for item in items for path in _paths_named(item))
    elif isinstance(given, str | os.PathLike):
        name = os.fspath(expand_home(given))
        for match in [name] if os.path.lexists(name) else glob.glob(name, recursive=True):  # noqa: PTH207
            yield Path(match)
            yield from (path for path in Path(match).rglob("*") if path.is_symlink())


def _without_folders(record: dict[str, Any]) -> dict[str, Any]:
    """A model's settings may name a decoder or a key map by an absolute path, which is private."""
    if not isinstance(model := record.get("model"), dict):
        return record
    settings = {name: shareable(value) if isinstance(value, str) else value for name, value in model.items()}
    return record | {"model": settings}


def _has_final_results(folder: Path) -> bool:
    return (folder / RESULTS_FILE).exists() and not (folder / WORK_FOLDER / RETRY_FILE).exists()


def _is_leftover(path: Path) -> bool:
    """Whether this is only what a killed command left before it had written anything."""
    if path.name == WORK_FOLDER and path.is_dir():
        return {item.name for item in path.iterdir()} <= {_LOCK, _NEW, _WHOLE}
    return is_partial(path)


class Output:
    """A command writes its files in `new`, and `publish` moves them to `folder`."""

    def __init__(self, out: PathLike) -> None:
        self.folder = Path(out)
        self.work = self.folder / WORK_FOLDER
        self.new, self._whole = self.work / _NEW, self.work / _WHOLE

    @property
    def replacing(self) -> bool:
        """Whether `folder` still holds an earlier output. Until it goes, the new record waits in `new`."""
        return (self.new / RECORD_FILE).exists()

    def publish(self) -> None:
        files = [path for path in self.new.rglob("*") if path.is_file() and path != self.new / RECORD_FILE]
        names = [path.relative_to(self.new).as_posix() for path in files]
        names = [name for name in names if PARTIAL not in name]
        earlier = read_record(self.folder) or {"files": []}
        for name in names:
            if name not in earlier["files"] and os.path.lexists(self.folder / name):
                raise PixlmError(
                    f"pixlm did not write {self.folder / name}, and needs that name. Move it away, and "
                    "repeat the command."
                )
            flush_to_disk(self.new / name)
        record = read_record(self.new) or earlier
        record["files"] = sorted({*record["files"], *names})
        for path in self.folder.glob(_TRACKER_FILES) if self.replacing else ():
            remove(path)
        write_json(self.new / RECORD_FILE, record)
        self.new.rename(self._whole)
        self.finish_publishing()

    def finish_publishing(self) -> None:
        """Move the finished files into place. It is safe to repeat, so a crash loses nothing."""
        if record := read_record(self._whole):
            earlier = read_record(self.folder) or {"files": []}
            for name in set(earlier["files"]) - set(record["files"]):
                (self.folder / name).unlink(missing_ok=True)
                with suppress(OSError):
                    os.removedirs((self.folder / name).parent)
            # results.json is moved last, because it marks a finished run.
            for name in [*sorted(record["files"], key=RESULTS_FILE.__eq__), RECORD_FILE]:
                if (self._whole / name).exists():
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (self._whole / name).replace(self.folder / name)
        remove(self._whole)
        self.new.mkdir(exist_ok=True)

    def start(self, record: dict[str, Any], overwrite: bool) -> None:
        """Resume an unfinished run that has the same record, or else start afresh."""
        for path in filter(is_partial, [*self.folder.iterdir(), *self.work.iterdir()]):
            remove(path)
        progress = [path for path in self.work.iterdir() if path.name not in (_LOCK, _NEW)]
        record = _without_folders(json.loads(json.dumps(record)))
        earlier = _without_folders(read_record(self.new) or read_record(self.folder) or {})
        # A record leaves out some settings that have their usual values, so either may lack a name.
        names = [name for name in record | earlier if name not in ("files", "note")]
        changed = [name for name in names if earlier.get(name) != record.get(name)]
        if progress and not changed and (self.replacing or not _has_final_results(self.folder)):
            return
        if progress and not overwrite:
            raise PixlmError(
                f"{self.folder} holds an unfinished run that differs from this one in: {', '.join(changed)}. "
                "Repeat its command to resume it, choose another --out, or pass --overwrite."
            )
        for path in [*progress, self.new]:
            remove(path)
        write_json(self.new / RECORD_FILE, record | {"files": []})


@contextmanager
def claim_folder(
    out: PathLike, command: str, overwrite: bool, identity: dict[str, Any] | None = None
) -> Iterator[Output]:
    """Hold an output folder while a command writes, and publish its files if it ends well.

    A command that can resume gives its `identity`: the settings and hashes that determine its result.
    """
    # Commands that write no folder should not pay for this import.
    from filelock import FileLock, Timeout

    output, existed = Output(out), Path(out).exists()
    output.work.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(output.work / _LOCK, timeout=0))
        except Timeout:
            raise PixlmError(f"Another pixlm is running in {out}. Wait, or choose another --out.") from None
        output.finish_publishing()
        refuse_occupied(out, command, overwrite)
        output.start({RECORD_MARK: FORMAT_VERSION, "command": command, **(identity or {})}, overwrite)
        if identity and not (read_record(output.folder) or {}).get("files"):
            output.publish()
        try:
            yield output
        except BaseException as error:
            if not identity:
                stack.close()
                remove(output.work)
                if not existed and not any(output.folder.iterdir()):
                    output.folder.rmdir()
            elif isinstance(error, KeyboardInterrupt | OSError):
                log.warning("%s is unfinished. The same command goes on from its last checkpoint.", out)
            raise
        output.publish()
    if not (output.work / RETRY_FILE).exists():
        remove(output.work)
