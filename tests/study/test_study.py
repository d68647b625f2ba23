import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pixlm
from pixlm.report.tables import as_csv, as_latex, as_markdown
from pixlm.studies.plan import plan_study
from pixlm.studies.recipe import read_recipe
from pixlm.workflows.study_jobs import resolve_arguments

RECIPES = Path(__file__).parents[2] / "recipes"
RECIPE = """
start = "units_model"
seeds = [1, 2]
pretraining = { steps = 2 }
finetuning = { steps = 3 }
corpora.toy = "corpus.txt"
tasks.tags = { path = "tags", ignore_labels = ["O"] }

[conditions]
none = {}
"+ toy" = { corpora = { toy = 4 } }
slower = { corpora = { toy = 4 }, finetuning = { learning_rate = 1e-5 }, versus = "+ toy" }

[figures]
bars = { title = "Bars", conditions = ["+ toy", "slower"], reference = "none" }
lines = { title = "Lines", conditions = ["none", "+ toy"], x = [0, 4] }
"""


@pytest.fixture
def recipe(toy, tmp_path):
    shutil.copytree(toy.units, tmp_path / "units_model")
    shutil.copytree(toy.tags, tmp_path / "tags")
    shutil.copy(toy.corpus, tmp_path)
    (tmp_path / "recipe.toml").write_text("\ufeff" + RECIPE, newline="\r\n")
    return tmp_path / "recipe.toml"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def to_do(recipe):
    jobs = pixlm.study(recipe, recipe.with_name("out"), dry_run=True)["jobs"]
    return [(job["command"], job["title"]) for job in jobs if not job["finished"]]


def test_a_study_shares_skips_and_tabulates(recipe, tmp_path, cli):
    out = tmp_path / "out"
    assert [command for command, _ in to_do(recipe)].count("adapt") == 1 and not out.exists()
    results = cli("study", recipe, "--out", out, "--json").json
    cell = results["conditions"]["slower"]["tags"]
    scores = [
        json.loads((out / run["folder"] / "results.json").read_text())["entity_micro_f1"]
        for run in cell["runs"]
    ]
    assert (
        f"| slower | {np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f} |" in (out / "table.md").read_text()
    )
    assert cell["paired"]["difference"] == pytest.approx(
        cell["mean"] - results["conditions"]["+ toy"]["tags"]["mean"]
    )
    assert len(list(csv.DictReader((out / "table.csv").open()))) == 6
    assert all((out / name).stat().st_size for name in ("table.tex", "figures/bars.png", "figures/lines.pdf"))

    assert to_do(recipe) == [] and cli("study", recipe, "--out", out, "--json").json == results
    edit(recipe, "1e-5", "2e-5")
    assert to_do(recipe) == [("finetune", "slower, tags, seed 1"), ("finetune", "slower, tags, seed 2")]
    edit(tmp_path / "corpus.txt", "river", "brook")
    assert len(to_do(recipe)) == 5


def test_a_conditions_budget_replaces_the_recipes(recipe, tmp_path):
    edit(recipe, "learning_rate = 1e-5", "epochs = 2")
    _, cells = plan_study(read_recipe(recipe), tmp_path, tmp_path / "out", resolve_arguments)
    assert cells[-1].job.arguments["epochs"] == 2 and "steps" not in cells[-1].job.arguments


def test_a_failed_job_stops_only_those_that_need_it(recipe, tmp_path, cli):
    edit(recipe, "pretraining = { steps = 2 }", "pretraining = { steps = 4, learning_rate = 1e30 }")
    outcome = cli("study", recipe, "--out", tmp_path / "out")
    assert outcome.code == 1 and "5 of the jobs failed" in outcome.err and "The loss is" in outcome.err
    table = (tmp_path / "out" / "table.md").read_text()
    assert "| slower | – |" in table and "±" in table.splitlines()[2]


def test_only_the_named_conditions_run(recipe, tmp_path):
    results = pixlm.study(recipe, tmp_path / "out", only=["none"])
    assert [name for name, row in results["conditions"].items() if row] == ["none"]
    assert len(to_do(recipe)) == 5
    with pytest.raises(pixlm.PixlmError, match="--only: 'nome' is not defined"):
        pixlm.study(recipe, tmp_path / "out", only=["nome"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", "seed: no such setting"),
        ("learning_rate", "learning_rat", "conditions.slower.finetuning.learning_rat: no such setting"),
        ("{ toy = 4 }, f", "{ toi = 4 }, f", "did you mean 'toy'"),
        ('reference = "none"', 'reference = "nome"', "figures.bars.reference"),
        ("corpus.txt", "corpsu.txt", "corpsu.txt"),
        ('path = "tags"', 'path = "tgas"', "tgas"),
        ('["O"]', '["0"]', "no label 0"),
        ("units_model", "unit", "no model at"),
        ("none = {}", 'none = { layout = "alinged" }', "alinged"),
        ("none = {}", "none = {", "not valid TOML"),
        ("seeds = ", "seeds =\xa0", r"seeds =\xa0[1, 2]"),
        ("corpus.txt", r"data\corpus.txt", "with /"),
        ("toy = 4 }, f", "toy = 4000 }, f", "budget is 4,000"),
        ("none = {}", 'none = { finetune_on = "tag" }', "did you mean 'tags'"),
        ("none = {}", "none = { score_on = [] }", "nothing to do"),
        ("none = {}", "none = { model.dropout = 0.1 }", "keeps the settings"),
        ("none = {}", 'none = { start = "units", model.drop = 0.1 }', "no setting 'drop'"),
        ("none = {}", 'none = { start = "units", finetune_on = [] }', "units is untrained"),
        ("none = {}", 'none = { vlm.model = "a", corpora.toy = 4 }', "leave out corpora"),
        ('"Bars", c', '"Bars", score = "accuracy@8k", c', "accuracy@8200"),
    ],
)
def test_a_typo_is_named_before_any_work(recipe, tmp_path, cli, old, new, message):
    edit(recipe, old, new)
    outcome = cli("study", recipe, "--out", tmp_path / "out", "--dry-run")
    assert message in outcome.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("options", [{"executor": "local", "jobs": 2}, {"jobs": 2}])
def test_other_processes_give_the_same_table(recipe, tmp_path, options):
    recipe.write_text(RECIPE.replace("[1, 2]", "[1]").split("slower =")[0].replace("none = {}", ""))
    with recipe.open("a") as file:
        file.write("diverges = { finetuning = { steps = 4, learning_rate = 1e30 } }")
    here, there = pixlm.study(recipe, tmp_path / "here"), pixlm.study(recipe, tmp_path / "there", **options)
    assert there["conditions"]["+ toy"] and there["conditions"] == here["conditions"]
    assert len(there["failures"]) == 1 and there["failures"] == here["failures"]


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(RECIPES.glob("*.toml")) if "[conditions" in path.read_text()],
    ids=lambda p: p.name,
)
def test_the_shipped_recipes_are_valid(path):
    assert read_recipe(path).conditions


def test_names_stay_text_in_tables():
    rows = [["name", "score"], ["=1+1 | a_b & 5%", "-0.5"]]
    assert as_csv(rows).splitlines()[1] == "'=1+1 | a_b & 5%,-0.5"
    assert as_markdown(rows).splitlines()[2] == r"| =1+1 \| a\_b & 5% | -0.5 |"
    assert r"=1+1 \textbar{} a\_b \& 5\% & -0.5 \\" in as_latex(rows)
