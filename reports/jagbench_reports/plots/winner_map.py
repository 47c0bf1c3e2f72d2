"""Tiles over fill and size, each in the colours of the backends that win it."""

from collections.abc import Callable, Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from .. import text
from ..marks import Mark
from ..study import Study
from ..winner_map import Band, Tile, WinnerMap
from . import draw, frame, style
from .metrics import Point
from .plot import Plot

_ROW_HEIGHT = 0.6  # Inches.
_HALF_TILE = 0.47  # Of the distance between tiles.


def winner_plot(study: Study, winners: WinnerMap) -> Plot:
    data = [
        {
            "least_fill": tile.fills[0],
            "greatest_fill": tile.fills[1],
            f"least_{winners.size_unit}": tile.sizes[0],
            f"greatest_{winners.size_unit}": tile.sizes[1],
            "backend": name,
            "wins": tile.wins,
            "problems": tile.problems,
            "speedup": speedup,
            "baseline": study.baseline,
        }
        for tile in winners.tiles
        for name, speedup in tile.speedups.items()
    ]
    return Plot("Fastest backend", winners.title, data, lambda: _figure(study, winners))


def _figure(study: Study, winners: WinnerMap) -> Figure:
    fills = sorted({tile.fills for tile in winners.tiles}, reverse=True)
    sizes = sorted({tile.sizes for tile in winners.tiles})
    in_bytes = winners.size_unit == "bytes"
    fill_labels = [_label(band[::-1], lambda fill: f"{fill:.2g}") for band in fills]
    size_labels = [_label(band, text.size if in_bytes else "{:,.0f}".format) for band in sizes]
    named = {name for tile in winners.tiles for name in tile.speedups}
    marks = {name: mark for name, mark in study.marks.items() if name in named}
    figure, (plot,) = frame.new_figure(
        [f"Fastest backend: {winners.title}"],
        _ROW_HEIGHT * max(len(sizes), 1.5),
        marks,
        [frame.remark(f"number: speed-up over {study.baseline}; stripes: a tie")],
        left=frame.text_width(size_labels, 9) + 0.4,
        below=0.5 + style.LINE_HEIGHT * any("\n" in label for label in fill_labels),
    )
    plot.set_xticks(range(len(fills)), labels=fill_labels, size=9)
    plot.set_yticks(range(len(sizes)), labels=size_labels, size=9)
    plot.set(xlim=(-0.5, len(fills) - 0.5), ylim=(-0.5, len(sizes) - 0.5))
    plot.set_xlabel("Fill (real / padded); more ragged →")
    plot.set_ylabel("Useful bytes" if in_bytes else "Items")
    plot.tick_params(length=0)
    places: dict[str, list[tuple[float, Point]]] = {name: [] for name in marks}
    for tile in winners.tiles:
        column, row = fills.index(tile.fills), sizes.index(tile.sizes)
        for name, x in _draw_tile(plot, tile, column, row, marks).items():
            places[name].append((row + 0.27, Point(x, x, x)))
    for name, mark in marks.items():
        draw.markers(plot, "x", places[name], mark, plot.transData)
    return figure


def _label(band: Band, show: Callable[[float], str]) -> str:
    return " to\n".join(dict.fromkeys(map(show, band)))


def _draw_tile(
    plot: Axes, tile: Tile, column: int, row: int, marks: Mapping[str, Mark]
) -> dict[str, float]:
    """A stripe for each winner. Returns the middle of each."""
    width = 2 * _HALF_TILE / len(tile.speedups)
    lefts = {name: column - _HALF_TILE + i * width for i, name in enumerate(tile.speedups)}
    for name, left in lefts.items():
        corner, colour = (left, row - _HALF_TILE), style.tint(marks[name].colour)
        plot.add_artist(Rectangle(corner, width, 2 * _HALF_TILE, facecolor=colour, lw=0))
    if best := max(filter(None, tile.speedups.values()), default=None):
        plot.text(column, row - 0.04, text.factor(best), ha="center", va="center", size=9)
    if tile.problems > 1:
        count = f"{tile.wins} of {tile.problems}"
        plot.text(column, row - 0.31, count, ha="center", va="center", size=7.5)
    return {name: left + width / 2 for name, left in lefts.items()}
