import ast
import subprocess
import sys
from pathlib import Path

import pixlm

# Each layer imports only from itself and the layers before it.
LAYERS = [
    *("errors", "console", "files", "hub", "results", "run_folder", "text", "render", "corpus", "similarity"),
    *("sections", "nn", "train", "tasks", "report", "families", "checkpoint", "vlm_baseline", "studies"),
    *("workflows", "cli"),
]
SOURCE = Path(pixlm.__file__).parent


def test_imports_point_one_way():
    for path in SOURCE.rglob("*.py"):
        layer = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        if layer.startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pixlm."):
                assert LAYERS.index(node.module.split(".")[1]) <= LAYERS.index(layer), (path, node.module)


def test_commands_without_a_model_do_not_import_torch():
    code = (
        "import sys, pixlm, pixlm.cli.app; assert 'numpy' not in sys.modules;"
        "pixlm.Renderer, pixlm.check, pixlm.prepare, pixlm.similar; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
