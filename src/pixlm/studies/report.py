"""A study's page, with its tables and figures as files beside it."""

from pathlib import Path

from pixlm.files import atomic, write_text
from pixlm.report.page import save_figure, write_page
from pixlm.report.tables import Rows, as_csv, as_latex, as_markdown
from pixlm.results import StudyResults
from pixlm.studies.figures import draw_figure
from pixlm.studies.pivot import named_table
from pixlm.studies.recipe import Recipe
from pixlm.studies.tables import long_table, main_table, metrics_note, paired_table

_TEMPLATE = Path(__file__).with_suffix(".html")


def write_study_report(page: Path, recipe: Recipe, results: StudyResults) -> None:
    main = main_table(results)
    _write_table(page.with_name("table"), main, long_table(results))
    tables = []
    for name, table in recipe.tables.items():
        rows = named_table(name, table, recipe, results)
        _write_table(page.with_name("tables") / name, rows, rows)
        tables.append((table.title, rows))
    figures = []
    for name, spec in recipe.figures.items():
        figure = draw_figure(name, spec, recipe, results)
        dashed = f" The grey dashed line is {spec.reference}." if spec.reference else ""
        figures.append((f"{spec.title.rstrip('.')}.{dashed}", figure))
        for suffix in ("png", "pdf"):
            with atomic(page.with_name("figures") / f"{name}.{suffix}") as scratch:
                save_figure(figure, scratch, suffix)
    own_seeds = {
        condition.grid.name if condition.grid else name: condition.seeds
        for name, condition in recipe.conditions.items()
        if recipe.setting(condition, "seeds") != recipe.seeds
    }
    shown = {"main": main, "paired": paired_table(results), "tables": tables, "figures": figures}
    write_page(page, _TEMPLATE, results=results, own_seeds=own_seeds, metrics=metrics_note(results), **shown)


def _write_table(stem: Path, rows: Rows, csv_rows: Rows) -> None:
    write_text(stem.with_suffix(".md"), as_markdown(rows))
    write_text(stem.with_suffix(".tex"), as_latex(rows))
    write_text(stem.with_suffix(".csv"), as_csv(csv_rows))
