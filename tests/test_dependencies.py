"""What pixlm imports is declared, and the libraries that decide pixels have an upper bound."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = [line for name, lines in PROJECT["optional-dependencies"].items() if name != "dev" for line in lines]
DECLARED = {canonicalize_name(each.name): each for each in map(Requirement, PROJECT["dependencies"] + EXTRAS)}


def test_every_imported_package_is_declared():
    imported = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    providers = packages_distributions()
    undeclared = [
        name
        for name in imported - {"pixlm", *sys.stdlib_module_names}
        if DECLARED.keys().isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    ]
    assert "llvmlite" in imported and undeclared == []


def test_the_libraries_that_decide_pixels_have_an_upper_bound():
    for name in ("freetype-py", "uharfbuzz", "regex"):
        assert "<" in {each.operator for each in DECLARED[name].specifier}, name
