import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pixlm
from pixlm.families import FAMILIES, get_family
from pixlm.tasks import TASKS
from pixlm.train.settings import TrainingConfig, TrainingOptions

# Each layer imports only from itself and the layers before it.
LAYERS = [
    *("errors", "console", "files", "hub", "results", "run_folder", "text", "render", "scans", "corpus"),
    *("similarity", "sections", "nn", "train", "tasks", "report", "families", "checkpoint", "vlm_baseline"),
    *("studies", "workflows", "cli"),
]
SOURCE = Path(pixlm.__file__).parent


def module_name(path):
    return ".".join(["pixlm", *path.relative_to(SOURCE).with_suffix("").parts]).removesuffix(".__init__")


TREES = {module_name(path): ast.parse(path.read_text(encoding="utf-8")) for path in SOURCE.rglob("*.py")}


def layer_of(module):
    return [*module.split("."), "__init__"][1]


def imports(tree):
    """The pixlm modules that a module imports, also inside functions and for type checking."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in TREES else node.module for name in names}
    return found & TREES.keys()


def test_imports_point_one_way():
    for module, tree in TREES.items():
        if layer_of(module) in LAYERS:
            for imported in imports(tree) - {"pixlm"}:
                assert LAYERS.index(layer_of(imported)) <= LAYERS.index(layer_of(module)), (module, imported)
        else:
            assert layer_of(module).startswith("__"), module


def test_there_are_no_import_circles():
    # It raises CycleError, with the circle.
    assert set(
        TopologicalSorter({name: imports(tree) for name, tree in TREES.items()}).static_order()
    ) == set(TREES)


def classes(tree):
    return [node for node in tree.body if isinstance(node, ast.ClassDef)]


def branches_on(tree, names, class_names):
    """The lines that compare with one of the names, index a dict by it, or test for one of the classes."""
    for node in ast.walk(tree):
        parts = []
        if isinstance(node, ast.Compare):
            parts = [node.left, *node.comparators]
        elif isinstance(node, ast.Match):
            parts = [case.pattern for case in node.cases]
        elif isinstance(node, ast.Dict):
            parts = filter(None, node.keys)
        elif isinstance(node, ast.Call) and re.search(
            r"(is(instance|subclass)|with)$", ast.unparse(node.func)
        ):
            parts = node.args
        for part in (each for outer in parts for each in ast.walk(outer)):
            name = getattr(part, "id", getattr(part, "attr", None))
            if name in class_names or (isinstance(part, ast.Constant) and part.value in names):
                yield node.lineno


def test_only_families_and_tasks_branch_on_a_family_or_a_task():
    families = [get_family(name) for name in FAMILIES]
    names = {*FAMILIES, *TASKS, *(name for each in families for name in (*each.presets, *each.model_types))}
    own = [tree for module, tree in TREES.items() if layer_of(module) in ("families", "tasks")]
    class_names = {node.name for tree in own for node in classes(tree)} - {"LabelledTask"}
    for ladder in ('kind == "tagging"', 'x in ("glyph", 1)', "isinstance(m, UnitModel)", '{"dualgpt": f}[x]'):
        assert list(branches_on(ast.parse(ladder), names, class_names)) == [1]
    # The layers that read and render text cannot import either, and use words such as "language" otherwise.
    exempt = ("families", "tasks", "text", "render", "similarity")
    found = {
        module: lines
        for module, tree in TREES.items()
        if layer_of(module) not in exempt and (lines := list(branches_on(tree, names, class_names)))
    }
    assert not found


def test_every_class_has_its_own_name_and_each_public_one_a_docstring():
    defined = [node for tree in TREES.values() for node in classes(tree)]
    assert [name for name, count in Counter(node.name for node in defined).items() if count > 1] == []
    assert [node.name for node in defined if node.name[0] != "_" and not ast.get_docstring(node)] == []


def test_the_typed_training_arguments_are_the_training_settings():
    assert list(TrainingOptions.__annotations__) == list(TrainingConfig.model_fields)


def test_torch_and_transformers_are_imported_only_by_what_needs_them():
    code = (
        "import sys, pixlm, pixlm.cli.app; assert 'numpy' not in sys.modules;"
        "pixlm.Renderer, pixlm.check, pixlm.prepare, pixlm.similar; assert 'torch' not in sys.modules;"
        "from pixlm import adapt, evaluate, finetune, families, tasks; families.preset_names();"
        "list(tasks.all_tasks()); assert 'transformers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
