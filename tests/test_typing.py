"""What mypy tells a user about a script that calls pixlm."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pixlm

PACKAGE = Path(pixlm.__file__).parent
CORRECT = """import pixlm

results = pixlm.adapt("corpus.txt", "run", task="titles", learning_rate=1e-3, font_size=7)
score: float = results["after"]["test"]["macro_f1"] - results["gain"]["difference"]
low, high = pixlm.evaluate("run", "titles")["intervals"]["macro_f1"]
print(pixlm.study("recipe.toml", "study")["conditions"]["none"]["titles"]["mean"], pixlm.__version__)
"""
# Each misspelling, and the word that it stands for.
TYPOS = {
    "learning_rat": "learning_rate",
    "font_sise": "font_size",
    "gian": "gain",
    "diference": "difference",
    "evalute": "evaluate",
}


def test_mypy_passes_a_correct_script_and_reports_each_typo(tmp_path):
    (tmp_path / "correct.py").write_text(CORRECT)
    for typo, word in TYPOS.items():
        (tmp_path / f"{typo}.py").write_text(CORRECT.replace(word, typo))
    # From the project's root, so that it shares the cache of `make lint`.
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *tmp_path.glob("*.py")],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"MYPYPATH": str(PACKAGE.parent)},
        capture_output=True,
        text=True,
    )
    errors = [line for line in checked.stdout.splitlines() if ": error: " in line]
    reported = {Path(line.split(":")[0]).stem: line for line in errors if tmp_path.name in line}
    assert reported.keys() == TYPOS.keys(), checked.stdout + checked.stderr
    assert all(f'"{typo}"' in line for typo, line in reported.items())


def test_the_stub_has_every_public_name_from_its_real_home():
    imports = [
        node for node in ast.parse((PACKAGE / "__init__.pyi").read_text()).body if hasattr(node, "module")
    ]
    homes = {node.names[0].asname: node.module for node in imports}
    assert homes == {name: getattr(pixlm, name).__module__ for name in pixlm.__all__}
