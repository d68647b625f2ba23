"""The figures of `pixlm analyze`. Characters in them are pictures from the model's own fonts.

Each has a `narrow` form, for a small window.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from numpy.typing import NDArray

from pixlm.families.glyph.analysis.findings import Findings
from pixlm.families.glyph.analysis.geometry import Floats
from pixlm.render.glyphs import Glyphs

_GLYPH_POINTS = 15
_MAP_GLYPHS_ACROSS = 22
_SHOWN_MAPS, _NARROW_MAPS = 8, 3


def _stamp(
    axes: Axes, glyphs: Glyphs, character: str, at: Any, colour: str = "black", system: Any = "data"
) -> None:
    """Put a character on a plot as its glyph image, since Matplotlib's fonts may lack it."""
    ink = glyphs([character])[0] / 255
    picture = np.dstack([np.broadcast_to(to_rgb(colour), (*ink.shape, 3)), ink])
    image = OffsetImage(picture, zoom=_GLYPH_POINTS / len(ink))
    axes.add_artist(AnnotationBbox(image, at, xycoords=system, frameon=False, pad=0, annotation_clip=False))


def _scattered(images: NDArray[np.uint8], points: Floats, colours: list[str]) -> Floats:
    """A scatter plot of glyphs as one image. A Matplotlib artist for each would take seconds to lay out."""
    side = images.shape[1]
    room = (_MAP_GLYPHS_ACROSS - 1) * side
    corners = (room * (points - points.min(0)) / np.ptp(points, axis=0).clip(1e-9)).round().astype(int)
    picture = np.ones((room + side, room + side, 3), np.float32)
    for ink, (left, height), colour in zip(images[..., None] / 255, corners, colours, strict=True):
        patch = picture[room - height : room - height + side, left : left + side]
        patch += ink * (to_rgb(colour) - patch)
    return picture.clip(0, 1)


def pca_figure(pca: dict[str, Any], glyphs: Glyphs, narrow: bool = False) -> Figure:
    figure = Figure(figsize=(4.6, 9.6) if narrow else (10, 5), layout="constrained")
    colours = {group: f"C{place}" for place, group in enumerate(dict.fromkeys(pca["groups"]))}
    panels = figure.subplots(2, 1) if narrow else figure.subplots(1, 2)
    for axes, space in zip(panels, ("untrained", "trained"), strict=True):
        first, second = pca[space]["variance"]
        inks = [colours[group] for group in pca["groups"]] or ["black"] * len(pca["characters"])
        axes.imshow(_scattered(glyphs(pca["characters"]), np.array(pca[space]["points"]), inks))
        axes.set(
            title=space, xlabel=f"first component, {first:.0%} of variance", ylabel=f"second, {second:.0%}"
        )
        axes.set(xticks=[], yticks=[])
    for place, (group, colour) in enumerate(colours.items()):
        left = 0.03 + place / len(colours)
        # A group's name may start with a radical or a component.
        drawn = not group[0].isascii()
        if drawn:
            _stamp(panels[0], glyphs, group[0], (left, -0.11), colour, "axes fraction")
        style = {"color": colour, "va": "center", "transform": panels[0].transAxes, "parse_math": False}
        panels[0].text(left + 0.03 * drawn, -0.11, group[drawn:].strip(), **style)
    return figure


def groups_figure(spaces: dict[str, Any], glyphs: Glyphs, narrow: bool = False) -> Figure:
    figure = Figure(figsize=(4.6, 3.2 * len(spaces)) if narrow else (10, 3.8), layout="constrained")
    panels = figure.subplots(*((len(spaces), 1) if narrow else (1, len(spaces))), sharey=True)
    for axes, (space, found) in zip(panels, reversed(spaces.items()), strict=True):
        rows = np.arange(len(found["groups"]))
        for side, label, colour, shift in (
            ("related", "within the radical", "C1", -0.12),
            ("unrelated", "with all other characters", "C0", 0.12),
        ):
            estimates = [group["cosine"][side] for group in found["groups"].values()]
            values = [each["value"] for each in estimates]
            reaches = [each["interval"][1] - each["value"] for each in estimates]
            axes.errorbar(values, rows + shift, xerr=reaches, fmt="o", ms=4, color=colour, label=label)
        axes.set(title=space, xlabel="mean cosine", yticks=rows, yticklabels=[], ylim=(len(rows) - 0.5, -0.5))
        axes.grid(axis="y", color="#e6eaee")
        axes.locator_params(axis="x", nbins=5)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels if narrow else panels[:1]:
        for row, group in enumerate(spaces["trained"]["groups"]):
            _stamp(axes, glyphs, group[0], (-0.07, row), system=("axes fraction", "data"))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def attribution_figure(findings: Findings, narrow: bool = False) -> Figure:
    count = _NARROW_MAPS if narrow else _SHOWN_MAPS
    shown = list(enumerate(findings.cases[:count]))
    figure = Figure(figsize=(4.8 if narrow else 10, 3.6), layout="constrained")
    grid = figure.subplots(3, count + 1, subplot_kw={"xticks": [], "yticks": []})
    area = findings.images[0].size
    rows = {"input": findings.images} | {name: area * maps for name, maps in findings.maps.items()}
    brightest = np.percentile([rows[name][:count] for name in findings.maps], 99.5)
    for panels, (name, pictures) in zip(grid, rows.items(), strict=True):
        colours, top = ("gray_r", 1) if name == "input" else ("magma", brightest)
        for axes, picture in zip(panels, [pictures.mean(0), *pictures[:count]], strict=False):
            drawn = axes.imshow(picture, cmap=colours, vmin=0, vmax=top, interpolation="nearest")
        for axes in panels[1 + len(shown) :]:
            axes.set_visible(False)
        panels[0].set_ylabel(name)
    grid[0, 0].set_title("mean", fontsize=10)
    for place, case in shown:
        axes = grid[0, 1 + place]
        axes.set_title("→", fontsize=10)
        for character, left in ((case[-2], 0.24), (case[-1], 0.76)):
            _stamp(axes, findings.letters.glyphs, character, (left, 1.14), system="axes fraction")
    figure.colorbar(drawn, ax=grid[1:], pad=0.01, aspect=14, label="times an even share")
    return figure
