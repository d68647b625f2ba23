"""Which files a path, folder or glob names, and what format each has."""

import glob
import logging
import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home, read_object
from pixlm.hub import WEIGHT_FILES, as_hub_path, download_dataset, is_hub_path
from pixlm.run_folder import RECORD_FILE, RESULTS_FILE, STUDY_FILE, WORK_FOLDER, read_record

log = logging.getLogger(__name__)

STDIN = Path("-")
# The files of a prepared corpus. They are named here because every reader of text must recognise one.
TEXT_FILE, BLOCKS_FILE, SUMMARY_FILE = "text.txt", "blocks.npy", "corpus.json"
_COMPRESSIONS = {".gz", ".xz", ".zst", ".bz2"}
_FORMATS = {
    "text": ".txt .text",
    "table": ".csv .tsv .tab",
    "json": ".jsonl .ndjson .json",
    "parquet": ".parquet .arrow",
    "workbook": ".xlsx .xlsm",
    "conllu": ".conllu",
    "bio": ".bio .iob .iob2 .bioes .bmes .conll",
    "foreign": ".xls .ods .docx .doc .odt .rtf .pdf .epub .zip .tar .tgz .7z .rar",
}
BINARY_FORMATS = ("parquet", "workbook")
_FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes.split()}
_STUDY_FILES = (STUDY_FILE, RESULTS_FILE)
_DOCUMENTATION = {"readme", "license", "licence", "copying", "changelog", "citation"}


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path


def stem(path: Path) -> str:
    """`bod_Tibt` for `bod_Tibt.txt.xz`, and the folder's name for a prepared corpus's text."""
    if is_prepared_text(path):
        return path.resolve().parent.name
    return _uncompressed(path).stem


def suffix(path: Path) -> str:
    """`.csv` for `a.CSV.gz`."""
    return _uncompressed(path).suffix.lower()


def format_of(path: Path) -> str | None:
    """The format that the file's name declares, if it declares one."""
    return _FORMAT_OF_SUFFIX.get(suffix(path))


def label(path: Path) -> str:
    """How messages name a file."""
    return "standard input" if path == STDIN else as_hub_path(path) or str(path)


def is_prepared_text(path: Path) -> bool:
    return path.name == TEXT_FILE and path.with_name(SUMMARY_FILE).is_file()


def some(names: Sequence[object], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(str(name) for name in names[:limit]) + more


def walk(folder: Path) -> list[Path]:
    """Every file below a folder, in a fixed order, leaving out hidden ones and pixlm's own output."""
    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(parent)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        if here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        names = [TEXT_FILE] if is_prepared_text(here / TEXT_FILE) else names
        # A dataset that Hugging Face saved has its caches beside it.
        if {"state.json", "dataset_info.json"} <= set(names):
            names = [name for name in names if name.endswith(".arrow") and not name.startswith("cache-")]
        found += [here / name for name in sorted(names) if not name.startswith((".", "~$"))]
    return _without_outputs(found, folder)


def as_quoted_glob(named: list[Path]) -> list[Path]:
    """A shell expands `mine/*` before pixlm sees it. Leave out the output that the quoted pattern would."""
    folder = named[0].parent
    if len(named) < 2 or not any(map(os.path.isdir, named)) or not os.path.isdir(folder):  # noqa: PTH112
        return named
    if set(named) != {path for path in folder.iterdir() if not path.name.startswith(".")}:
        return named
    kept = {path.relative_to(folder).parts[0] for path in walk(folder)}
    return [path for path in named if path.name in kept] or named


def _without_outputs(found: list[Path], root: Path) -> list[Path]:
    """Leave out runs, studies and models below `root`, and corpora prepared from the files beside them."""
    outputs: set[Path] = set()
    prepared = [path for path in found if is_prepared_text(path)]
    for folder in {parent for path in found for parent in path.parents if root in parent.parents}:
        if (folder / RECORD_FILE).is_file() and (record := read_record(folder)):
            outputs.update(folder / name for name in [*record["files"], RECORD_FILE, WORK_FOLDER])
        elif (folder / WEIGHT_FILES[0]).is_file() or all((folder / name).is_file() for name in _STUDY_FILES):
            outputs.add(folder)
    outputs.difference_update(prepared)
    kept = [path for path in found if outputs.isdisjoint([path, *path.parents])] if outputs else found
    if prepared:
        raw = [path for path in kept if is_data(path) and path not in prepared]
        names = {part for path in raw for part in path.relative_to(root).parts}
        # What came through a pipe may be any of these files.
        names.update([root.resolve().name, label(STDIN)] if raw else [])
        kept = [path for path in kept if path not in prepared or not _is_copy(path, names, prepared)]
    if left_out := sorted(filter(is_data, set(found) - set(kept))):
        log.info("Passed over pixlm's own output: %s.", some(left_out))
    return kept


def _is_copy(text: Path, names: set[str], prepared: list[Path]) -> bool:
    """Whether a corpus was prepared from one of these names, or from another of the prepared corpora."""
    if not text.with_name(RESULTS_FILE).is_file():
        return False
    results = read_object(text.with_name(RESULTS_FILE), "Prepare the corpus again, or delete it.")
    others = {path.parent.name for path in prepared} - {text.parent.name}
    sources = [source["name"] for source in results.get("sources", ())]
    return any(
        source in names or source in others or any(fnmatchcase(name, source) for name in names)
        for source in sources
    )


def _raise(error: OSError) -> None:
    raise error


def is_data(path: Path) -> bool:
    """Whether a file that was found in a folder, not named, should be read."""
    # An uncompressed .json or a workbook beside the data is far more often about it than more of it.
    if path.suffix.lower() == ".json" or stem(path).lower() in _DOCUMENTATION:
        return False
    return format_of(path) not in (None, "foreign", "workbook")


def report_passed_over(folder: Path, found: Iterable[Path], used: Iterable[Path]) -> None:
    passed = [path.relative_to(folder) for path in sorted(set(found) - set(used))]
    if passed:
        log.info("Passed over %d of the files in %s: %s.", len(passed), label(folder), some(passed))


def local(name: PathLike) -> Path:
    """A path or glob on this machine, with `~` expanded. The files of an `hf://` path are downloaded."""
    return download_dataset(name) if is_hub_path(name) else Path(expand_home(name))


def matches(name: PathLike) -> list[Path]:
    """The file or folder of this name, or else those that it matches as a glob."""
    return _matches(local(name), name)


def _matches(path: Path, name: PathLike) -> list[Path]:
    exists = path == STDIN or os.path.exists(path)  # noqa: PTH110 (Path's own raises on a very long name)
    found = [path] if exists else [*map(Path, sorted(glob.glob(str(path), recursive=True)))]  # noqa: PTH207
    if not found or not os.fspath(name):
        raise PixlmError(
            f"There is no file or folder at {(as_hub_path(path) or os.fspath(name))[:300]!r}. Check the path."
        )
    # `corpus/**` matches folders as well as the files in them.
    parents = {match.parent for match in found if match.name}
    return [match for match in found if match not in parents]


def expand(name: PathLike) -> list[Path]:
    """The files that one path, folder or glob names."""
    found = _matches(pattern := local(name), name)
    files = [file for match in found for file in (_in_folder(match) if match.is_dir() else [match])]
    if found != [pattern]:
        fixed = takewhile(lambda part: not glob.has_magic(part), pattern.parts)
        if not (files := _without_outputs(files, Path(*fixed))):
            raise PixlmError(f"{name} matches only pixlm's own output. Name a file to read it.")
    return files


def _in_folder(folder: Path) -> list[Path]:
    found = walk(folder)
    files = list(filter(is_data, found)) or [path for path in found if format_of(path) == "workbook"]
    if not files:
        holds = f"only {some([path.name for path in found])}" if found else "nothing"
        raise PixlmError(
            f"{folder} has no .txt, .jsonl, .csv, .tsv or .parquet file: it holds {holds}. "
            f"To read files with other endings, name them, or use a glob such as '{folder / '*'}'."
        )
    report_passed_over(folder, found, files)
    return files
