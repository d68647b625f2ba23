"""What an output folder holds, and its record of the command and the files that pixlm wrote there."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pixlm import __version__
from pixlm.files import PathLike, read_object, write_json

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


def results_header(command: str, start: PathLike, seed: int) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "pixlm_version": __version__,
        "command": command,
        "start": str(start),
        "seed": seed,
    }


def write_predictions(folder: Path, gold: Sequence[Any], predicted: Sequence[Any]) -> None:
    write_json(folder / PREDICTIONS_FILE, {"gold": gold, "predicted": predicted})


def read_record(folder: Path) -> dict[str, Any] | None:
    """The `command` that wrote a folder, its `files`, and what decided them. None if it is not pixlm's."""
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
