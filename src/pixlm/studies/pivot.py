"""A recipe's named tables, which pivot the study's cells by task and by the axes of grids."""

from collections.abc import Iterator, Sequence

from pixlm.report.tables import Rows
from pixlm.results import StudyCell, StudyResults, Systems
from pixlm.studies.recipe import Recipe, TableSpec
from pixlm.studies.tables import GAP, cell_text, score_of, score_title, selection, warn_if_absent

# A column's label on each axis of the table's `across`. None stands for an axis that a condition lacks.
ColumnKey = tuple[str | None, ...]
Row = dict[ColumnKey, StudyCell | None]


def named_table(name: str, table: TableSpec, recipe: Recipe, results: StudyResults) -> Rows:
    conditions, tasks, baselines = selection(table, recipe, results)
    finished = {
        task: [entry for each in conditions if (entry := results["conditions"][each].get(task))]
        for task in tasks
    }
    everything = [entry for entries in finished.values() for entry in entries]
    for score in table.scores.values():
        warn_if_absent(f"tables.{name}", score, everything)
    tasks = [task for task in tasks if _scores(table, finished[task], [])] or tasks
    tasks_down = "task" not in table.across and len(tasks) > 1

    rows: dict[tuple[str, ...], Row] = {}
    for title, labels, task, entry in _cells(table, conditions, baselines, recipe, results):
        if task in tasks:
            column = tuple((labels | {"task": task}).get(axis) for axis in table.across)
            rows.setdefault((title, task) if tasks_down else (title,), {})[column] = entry

    header, columns = ["Condition", *(["Task"] if tasks_down else [])], []
    absent = [
        score for score in table.scores.values() if not any(score_of(each, score) for each in everything)
    ]
    for column in _columns(rows, table.across, tasks):
        entries = [entry for row in rows.values() if (entry := _at(row, column))]
        named = zip(table.across, column, strict=True)
        words = [label for axis, label in named if label and (axis != "task" or len(tasks) > 1)]
        for heading, score_name in _scores(table, entries, absent).items():
            header.append(", ".join([*words, heading]))
            columns.append((column, score_name))
    body = {
        titles: [cell_text(_at(row, column), score) for column, score in columns]
        for titles, row in rows.items()
    }
    kept = (titles for titles, texts in body.items() if titles[0] not in baselines or set(texts) - {GAP})
    return [header, *([*titles, *body[titles]] for titles in kept)]


def _cells(
    table: TableSpec, conditions: list[str], baselines: Systems, recipe: Recipe, results: StudyResults
) -> Iterator[tuple[str, dict[str, str], str, StudyCell | None]]:
    """For each cell: its row's title, its labels in a grid, its task, and its results if it is finished."""
    for name in conditions:
        grid = recipe.conditions[name].grid
        title, labels = (grid.without(table.across), grid.labels) if grid else (name, {})
        for task in results["planned"][name]:
            yield title, labels, task, results["conditions"][name].get(task)
    for name, tasks in baselines.items():
        for task, entry in tasks.items():
            yield name, {}, task, entry


def _columns(rows: dict[tuple[str, ...], Row], across: list[str], tasks: list[str]) -> list[ColumnKey]:
    """The columns, in order. A condition that lacks an axis repeats its score in each column of that axis."""
    found = dict.fromkeys(column for row in rows.values() for column in row)
    distinct = [
        column for column in found if not any(column != other and _covers(column, other) for other in found)
    ]
    orders: list[Sequence[str | None]] = [
        tasks if axis == "task" else [column[at] for column in distinct] for at, axis in enumerate(across)
    ]
    return sorted(
        distinct, key=lambda column: [order.index(label) for order, label in zip(orders, column, strict=True)]
    )


def _covers(column: ColumnKey, other: ColumnKey) -> bool:
    return all(label in (None, its) for label, its in zip(column, other, strict=True))


def _at(row: Row, column: ColumnKey) -> StudyCell | None:
    return next((entry for own, entry in row.items() if _covers(own, column)), None)


def _scores(table: TableSpec, entries: list[StudyCell], absent: list[str]) -> dict[str, str | None]:
    """The scores to show for these entries, by heading. A score that no job has (`absent`) shows as a gap."""
    if table.scores:
        return {
            score_title(score) if heading == score else heading: score
            for heading, score in table.scores.items()
            if not entries or score in absent or any(score_of(entry, score) for entry in entries)
        }
    if entries and not entries[0]["metric"]:
        return {score: score for entry in entries for score in entry["scores"]}
    metrics = dict.fromkeys(score_title(entry["metric"]) for entry in entries if entry["metric"])
    return {" or ".join(metrics) or "Score": None}
