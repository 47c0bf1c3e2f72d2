"""Peak memory as bars, split into useful bytes, padding and workspace."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from .. import text
from ..csv_text import cell_record
from ..panels import Panel
from ..results import Cell
from ..study import Study
from . import draw, frame, style
from .metrics import Point
from .plot import Plot

_LANE = 0.115  # Inches of a row for each backend.
_PARTS = ("useful", "padding", "workspace", "unsplit")
_LEGEND_NAMES = {"unsplit": "split unknown"}

Bar = tuple[float, float, float]  # Its height on the plot, and its two ends.


def memory_plot(study: Study, panel: Panel) -> Plot:
    data = [
        cell_record(
            each.cells[name],
            peak_bytes=peak,
            **{f"{part}_bytes": _split(each.cells[name]).get(part) for part in _PARTS[:3]},
        )
        for each in panel.rankings
        for name, peak in each.peaks.items()
        if peak
    ]
    return Plot("Memory split", panel.title, data, lambda: _figure(study, panel))


def _split(cell: Cell) -> dict[str, int]:
    """Parts that add up to the peak. A framework's count cannot be split."""
    if not cell.measured or not (peak := cell.measured.peak_bytes):
        return {}
    padding, workspace = cell.measured.padding_bytes, cell.measured.workspace_bytes
    if padding is None or workspace is None or padding + workspace > peak:
        return {"unsplit": peak}
    return {"useful": peak - padding - workspace, "padding": padding, "workspace": workspace}


def _look(part: str, colour: str) -> dict[str, Any]:
    """The parts differ in pattern and lightness too, so that they survive a print in grey."""
    looks: dict[str, dict[str, Any]] = {
        "useful": {"facecolor": colour},
        "padding": {"facecolor": style.tint(colour), "hatch": "/////"},
        "workspace": {"facecolor": style.INK, "linewidth": 0},
        "unsplit": {"facecolor": "white", "linewidth": 1},
    }
    return {"edgecolor": colour, "linewidth": 0.3} | looks[part]


def _figure(study: Study, panel: Panel) -> Figure:
    cells = [(row, cell) for row, each in enumerate(panel.rankings) for cell in each.cells.values()]
    cells = [(row, cell) for row, cell in cells if _split(cell) or cell.needed_bytes]
    named = {cell.backend for _, cell in cells}
    marks = {name: mark for name, mark in study.marks.items() if name in named}
    notes: list[frame.Entry] = [
        (_LEGEND_NAMES.get(part, part), Patch(**_look(part, "#8a929c")))
        for part in _PARTS
        if any(part in _split(cell) for _, cell in cells)
    ]
    figure, plot, lanes = frame.new_rows_figure(panel, _LANE, marks, notes)
    most = max(peak for each in panel.rankings for peak in each.peaks.values())
    _bytes_axis(plot, most)
    bars: dict[tuple[str, str], list[Bar]] = {}
    for row, cell in cells:
        y, start = row + lanes[cell.backend], 0
        for part, count in _split(cell).items():
            if count:
                bars.setdefault((cell.backend, part), []).append((y, start, start + count))
            start += count
        if cell.needed_bytes:
            _write(plot, 0, y, f"not run: would need {text.size(cell.needed_bytes)}")
    for (name, part), each in bars.items():
        outlines = _outlines(each, 0.4 / (len(marks) + 1))
        plot.add_collection(PolyCollection(outlines, **_look(part, marks[name].colour)), False)
    for name, mark in marks.items():
        key = Point(-0.04 * most, 0, 0)
        placed = [(row + lanes[name], key) for row, cell in cells if cell.backend == name]
        draw.markers(plot, "x", placed, mark, plot.transData)
    for row, ranking in enumerate(panel.rankings):
        for name, peak in _labelled(ranking.peaks).items():
            _write(plot, peak, row + lanes[name], text.size(peak))
    return figure


def _labelled(peaks: Mapping[str, int]) -> dict[str, int]:
    """The longest bar, and the shortest unless its label would say much the same."""
    ranked = sorted((each for each in peaks.items() if each[1]), key=lambda each: each[1])
    apart = ranked and ranked[0][1] < 0.8 * ranked[-1][1]
    return dict(ranked[-1:] + ranked[:1] if apart else ranked[-1:])


def _bytes_axis(plot: Axes, most: int) -> None:
    """Linear, since parts add up. There is room for a marker before a bar, and a label after."""
    plot.set_xlim(-0.08 * most, 1.22 * most)
    plot.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 3, 5, 10], integer=True))
    plot.xaxis.set_major_formatter(FuncFormatter(lambda x, _: text.size(x, exact=True)))
    plot.set_xlabel("Peak memory (lower is better)")
    plot.spines["left"].set_visible(False)
    plot.xaxis.grid(True)


def _outlines(bars: Sequence[Bar], half: float) -> list[list[tuple[float, float]]]:
    return [[(a, y - half), (b, y - half), (b, y + half), (a, y + half)] for y, a, b in bars]


def _write(plot: Axes, x: float, y: float, words: str) -> None:
    plot.text(x + 0.01 * plot.get_xlim()[1], y, words, va="center", size=7.5, color=style.MUTED)
