"""A recipe's named table: each cell goes to the row and the columns that its labels give it."""

from collections.abc import Iterator, Sequence

from pixlm.report.study_tables import GAP, cell_text, score_of, score_title, shown, warn_if_absent
from pixlm.report.tables import Rows
from pixlm.studies.recipe import Recipe, Table
from pixlm.studies.summary import Entry

# A label for each thing that runs across, and None for an axis that a condition lacks.
Place = tuple[str | None, ...]
Row = dict[Place, Entry | None]


def named_table(name: str, table: Table, recipe: Recipe, results: Entry) -> Rows:
    conditions, tasks, baselines = shown(table, recipe, results)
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
            place = tuple((labels | {"task": task}).get(axis) for axis in table.across)
            rows.setdefault((title, task) if tasks_down else (title,), {})[place] = entry

    header, columns = ["Condition", *(["Task"] if tasks_down else [])], []
    absent = [
        score for score in table.scores.values() if not any(score_of(each, score) for each in everything)
    ]
    for place in _places(rows, table.across, tasks):
        entries = [entry for row in rows.values() if (entry := _at(row, place))]
        named = zip(table.across, place, strict=True)
        words = [label for axis, label in named if label and (axis != "task" or len(tasks) > 1)]
        for heading, score_name in _scores(table, entries, absent).items():
            header.append(", ".join([*words, heading]))
            columns.append((place, score_name))
    body = {
        titles: [cell_text(_at(row, place), score) for place, score in columns]
        for titles, row in rows.items()
    }
    kept = (titles for titles, texts in body.items() if titles[0] not in baselines or set(texts) - {GAP})
    return [header, *([*titles, *body[titles]] for titles in kept)]


def _cells(
    table: Table, conditions: list[str], baselines: dict[str, Entry], recipe: Recipe, results: Entry
) -> Iterator[tuple[str, dict[str, str], str, Entry | None]]:
    """The row, the labels in a grid, the task, and the entry if it is finished."""
    for name in conditions:
        grid = recipe.conditions[name].grid
        title, labels = (grid.without(table.across), grid.labels) if grid else (name, {})
        for task in results["planned"][name]:
            yield title, labels, task, results["conditions"][name].get(task)
    for name, tasks in baselines.items():
        for task, entry in tasks.items():
            yield name, {}, task, entry


def _places(rows: dict[tuple[str, ...], Row], across: list[str], tasks: list[str]) -> list[Place]:
    """A condition that lacks an axis is the same all along it, so it needs no column of its own."""
    found = dict.fromkeys(place for row in rows.values() for place in row)
    places = [
        place for place in found if not any(place != other and _covers(place, other) for other in found)
    ]
    orders: list[Sequence[str | None]] = [
        tasks if axis == "task" else [place[at] for place in places] for at, axis in enumerate(across)
    ]
    return sorted(
        places, key=lambda place: [order.index(label) for order, label in zip(orders, place, strict=True)]
    )


def _covers(place: Place, other: Place) -> bool:
    return all(label in (None, its) for label, its in zip(place, other, strict=True))


def _at(row: Row, place: Place) -> Entry | None:
    return next((entry for own, entry in row.items() if _covers(own, place)), None)


def _scores(table: Table, entries: list[Entry], absent: list[str]) -> dict[str, str | None]:
    """The columns for these entries by heading. A score that is `absent` everywhere shows as a gap."""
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
