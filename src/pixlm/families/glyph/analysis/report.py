"""The report of `pixlm analyze`, and its tables."""

from pathlib import Path
from typing import Any

from pixlm.families.glyph.analysis.findings import Findings
from pixlm.report.page import save_figure, write_page
from pixlm.report.scores import bracketed
from pixlm.report.tables import Rows, as_terminal_text
from pixlm.results import AnalysisResults
from pixlm.run_folder import REPORT_FILE

_SETS = {"given": "your file", "running": "running text", "balanced": "balanced pairs"}
_MAP_MEASURES = {"centre_mass": "Centre mass", "centre_excess": "Centre excess", "entropy": "Entropy, nats"}
_SHOWN_CASES, _SHOWN_CONTEXT = 200, 24


def write_analysis(folder: Path, results: AnalysisResults, findings: Findings) -> None:
    from pixlm.families.glyph.analysis.figures import attribution_figure, groups_figure, pca_figure

    glyphs, geometry = findings.letters.glyphs, results["geometry"]
    figures, narrow_figures = (
        {
            "pca": pca_figure(results["pca"], glyphs, narrow),
            "radicals": groups_figure(geometry["radical"], glyphs, narrow) if "radical" in geometry else None,
            "attribution": attribution_figure(findings, narrow) if findings.maps else None,
        }
        for narrow in (False, True)
    )
    for name, figure in figures.items():
        if figure:
            save_figure(figure, folder / f"{name}.png", "png")
    attribution = results["attribution"]
    write_page(
        folder / REPORT_FILE,
        Path(__file__).with_suffix(".html"),
        results=results,
        figures=figures,
        narrow=narrow_figures,
        cosine=_geometry_table(geometry, "cosine"),
        euclidean=_geometry_table(geometry, "euclidean"),
        groups={
            name: _group_table(spaces) for name, spaces in geometry.items() if spaces["trained"]["groups"]
        },
        confusables=_confusable_table(results["confusables"]),
        cases={_SETS[name]: _case_table(scores["cases"]) for name, scores in results["confusables"].items()},
        attribution=[table(attribution) for table in (_map_table, _region_table, _gap_table) if attribution],
    )


def analysis_summary(results: AnalysisResults) -> str:
    tables = [_geometry_table(results["geometry"], "cosine")]
    if results["confusables"]:
        tables.append(_confusable_table(results["confusables"]))
    if results["attribution"]:
        tables += [_map_table(results["attribution"]), _gap_table(results["attribution"])]
    return "\n\n".join(map(as_terminal_text, tables))


def _estimate(found: dict[str, Any], digits: int = 3) -> str:
    return bracketed(found["value"], found["interval"], digits)


def _geometry_table(geometry: dict[str, Any], measure: str) -> Rows:
    title = measure.capitalize()
    rows = [
        ["Related by", "Vectors", f"{title}, related", "Unrelated", "Difference (95%)", "Nearest is related"]
    ]
    for name, spaces in geometry.items():
        for space, found in spaces.items():
            related, unrelated, difference = found[measure].values()
            nearest = "{nearest_is_related:.1f}% (chance {nearest_by_chance:.2f})".format(**found)
            cells = _estimate(related), f"{unrelated['value']:z.3f}", _estimate(difference)
            rows.append([name, space, *cells, nearest])
    return rows


def _group_table(spaces: dict[str, Any]) -> Rows:
    rows = [["Group", "Vectors", "Characters", "Cosine", "With the rest", "Euclidean", "With the rest"]]
    for group in spaces["trained"]["groups"]:
        for space, found in spaces.items():
            own = found["groups"][group]
            cells = [
                _estimate(own[name][side], 2)
                for name in ("cosine", "euclidean")
                for side in ("related", "unrelated")
            ]
            rows.append([group, space, str(own["characters"]), *cells])
    return rows


def _confusable_table(confusables: dict[str, Any]) -> Rows:
    rows = [["Confusables in", "Cases", "Pairs", "Model, % (95%)", "Frequency alone", "Gain (95%)"]]
    for name, scores in confusables.items():
        own = bracketed(scores["accuracy"], scores["interval"], 1)
        gain = bracketed(scores["gain"]["difference"], scores["gain"]["interval"], 1)
        counts = f"{scores['items']:,}", f"{scores['pairs']:,}"
        rows.append([_SETS[name], *counts, own, f"{scores['by_frequency']:.1f}", gain])
    return rows


def _case_table(cases: list[dict[str, Any]]) -> Rows:
    rows = [["Context", "Choice", "Candidates, the right one first"]]
    for case in cases[:_SHOWN_CASES]:
        context = ("…" if len(case["context"]) > _SHOWN_CONTEXT else "") + case["context"][-_SHOWN_CONTEXT:]
        chances = (
            f"{option}\u00a0{'unknown' if chance is None else f'{100 * chance:.3g}%'}"
            for option, chance in case["probabilities"].items()
        )
        mark = "right" if case["choice"] == case["answer"] else "wrong"
        rows.append([context, f"{case['choice']} {mark}", ", ".join(chances)])
    return rows


def _map_table(attribution: dict[str, Any]) -> Rows:
    rows = [[f"Attribution, {attribution['items']:,} maps", "Mean (95%)", "Median", "IQR", "Untrained mean"]]
    for name, title in _MAP_MEASURES.items():
        found, before = attribution["trained"][name], attribution["untrained"][name]
        cells = (f"{value:z.3f}" for value in (found["median"], found["iqr"], before["value"]))
        rows.append([title, _estimate(found), *cells])
    return rows


def _region_table(attribution: dict[str, Any]) -> Rows:
    before = attribution["untrained"]["regions"]
    rows = [
        [name.capitalize(), _estimate(found, 2), f"{found['sd']:.2f}", f"{before[name]['value']:.2f}"]
        for name, found in attribution["trained"]["regions"].items()
    ]
    return [["Region", "Intensity (95%)", "SD", "Untrained"], *rows]


def _gap_table(attribution: dict[str, Any]) -> Rows:
    rows = [
        [f"{percent}% ({found['pixels']} px)", *(_estimate(found[name]) for name in ("top", "random", "gap"))]
        for percent, found in attribution["gaps"].items()
    ]
    return [["Blanked", "Probability lost, top pixels", "Random pixels", "Gap (95%)"], *rows]
