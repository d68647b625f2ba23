"""As much of a shell as the manual uses, in this process: `pixlm`, `echo`, pipes and `>`."""

import io
import shlex
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

from typer.main import get_command

from pixlm.cli.app import app

from .pages import ROOT

_OPERATORS = "|&;<>()"
_REPOSITORY_FOLDERS = ("benchmarks/", "recipes/", "scripts/")


def commands(group=None, words=()):
    """Every command that runs, by its words after `pixlm`."""
    group = group or get_command(app)
    if not hasattr(group, "commands"):
        return {" ".join(words): group}
    parts = (commands(command, (*words, name)) for name, command in group.commands.items())
    return {name: command for part in parts for name, command in part.items()}


def lines(code):
    return [line for line in code.replace("\\\n", " ").splitlines() if _words(line)]


def _words(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace_split = True
    return list(lexer)


def _stages(line):
    """The words of each command of a pipeline, and the file that takes its output."""
    words, target = _words(line), None
    if words[-2:-1] == [">"]:
        *words, _, target = words
    return [list(stage) for is_pipe, stage in groupby(words, "|".__eq__) if not is_pipe], target


def run(line, cli):
    """Returns what the line prints."""
    (stages, target), text = _stages(line), ""
    for program, *arguments in stages:
        known = program in ("echo", "pixlm") and all(word.strip(_OPERATORS) for word in arguments)
        assert known, f"The test cannot run this: {line}"
        if program == "echo":
            text = " ".join(arguments) + "\n"
            continue
        with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")):
            outcome = cli(*arguments)
        assert outcome.code == 0, f"{line}\n{outcome.err}"
        text = outcome.out
    if target:
        Path(target).write_text(text, "utf-8")
        return ""
    return text


def check_without_running(line):
    """pixlm's own parser takes the options, and the repository has the files."""
    for words in _stages(line)[0]:
        for word in words:
            assert not word.startswith(_REPOSITORY_FOLDERS) or (ROOT / word).exists(), f"No file {word}"
        if "pixlm" in words:
            words = words[words.index("pixlm") + 1 :]
            name = " ".join(words[:2]) if " ".join(words[:2]) in commands() else words[0]
            commands()[name].make_context(name, words[len(name.split()) :])
