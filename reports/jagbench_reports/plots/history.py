"""The time or the peak memory of one problem's backends, run by run."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .. import text
from ..history import Series, Step, Track
from ..marks import Mark
from . import draw, frame, style
from .metrics import Point
from .plot import Plot

_MOST_LABELS, _LONGEST_LABEL = 16, 24
_CHARACTER_WIDTH = 0.072  # Inches, in a label.
_RING_SIZE, _LEGEND_RING_SIZE = 12, 8  # Points.


def history_plot(
    title: str, track: Track, series: Sequence[Series], marks: Mapping[str, Mark], quantity: str
) -> Plot:
    """`quantity` is that of a `Step`."""
    data = [
        {
            "problem": title,
            "backend": each.cell.backend,
            "build": track.labels[place],
            "created": track.runs[place].created,
            "time_ns" if quantity == "time" else "peak_bytes": value,
        }
        for each in series
        for place, value in _values(each, quantity).items()
    ]
    kind = f"{quantity.capitalize()} over builds"
    return Plot(kind, title, data, lambda: history_figure(title, track, series, marks, quantity))


def history_figure(
    title: str, track: Track, series: Sequence[Series], marks: Mapping[str, Mark], quantity: str
) -> Figure:
    lines = [(each, values) for each in series if (values := _values(each, quantity))]
    steps = [step for each in series for step in each.steps if step.quantity == quantity]
    legend = {each.cell.backend: marks[each.cell.backend] for each, _ in lines}
    limits = draw.log_limits([Point(y, y, y) for _, values in lines for y in values.values()])
    with style.house_style():
        below = 0.2 + _CHARACTER_WIDTH * min(max(map(len, track.labels)), _LONGEST_LABEL)
        figure, (plot,) = frame.new_figure([title], 2.5, legend, _notes(steps), below=below)
        if quantity == "time":
            draw.log_axis(plot, "y", limits, "Time of one call", _time_tick)
        else:
            draw.log_axis(plot, "y", limits, "Peak memory", lambda y: text.size(y, exact=True))
        _build_axis(plot, track.labels, steps)
        for each, values in lines:
            mark = marks[each.cell.backend]
            _draw_line(plot, len(track.runs), values, mark)
            for step in each.steps:
                if step.quantity == quantity:
                    _draw_step(plot, step, values[step.first_after], mark)
    return figure


def _values(series: Series, quantity: str) -> dict[int, float]:
    return {
        place: value
        for place, point in series.points.items()
        if (value := point.time_ns if quantity == "time" else point.peak_bytes)
    }


def _time_tick(nanoseconds: float) -> str:
    return text.duration(nanoseconds, exact=True)


def _notes(steps: Sequence[Step]) -> list[frame.Entry]:
    kinds = {True: "the first run after a step", False: "a change that is unconfirmed"}
    return [
        (words, _ring(confirmed, style.MUTED, _LEGEND_RING_SIZE))
        for confirmed, words in kinds.items()
        if any(step.confirmed == confirmed for step in steps)
    ]


def _ring(confirmed: bool, colour: str, size: float) -> Line2D:
    marker = "o" if confirmed else "s"
    return Line2D([], [], ls="", marker=marker, ms=size, mfc="none", mec=colour, mew=1.6)


def _build_axis(plot: Axes, labels: Sequence[str], steps: Sequence[Step]) -> None:
    """Labels the runs at steps first, the largest first, then as many others as have room."""
    room = math.ceil(len(labels) / _MOST_LABELS)
    largest_first = sorted(steps, key=lambda step: -abs(math.log(step.ratio)))
    stepped = [step.first_after for step in largest_first]
    places: list[int] = []
    for place in (*stepped, len(labels) - 1, *range(len(labels))):
        if all(abs(place - other) >= room for other in places):
            places.append(place)
    names = [frame.wrapped(labels[place], _LONGEST_LABEL, 1) for place in places]
    plot.set_xticks(places, labels=names, rotation=90, fontsize=8.5, family="monospace")
    for place, label in zip(places, plot.get_xticklabels(), strict=True):
        if place in stepped:
            label.set_fontweight("bold")
        else:
            label.set_color(style.MUTED)
    margin = max(0.5, 0.03 * len(labels))
    plot.set_xlim(-margin, len(labels) - 1 + margin)


def _draw_line(plot: Axes, runs: int, values: Mapping[int, float], mark: Mark) -> None:
    # NaN breaks the line at a gap.
    heights = [values.get(place, math.nan) for place in range(runs)]
    crowded = runs > 30
    # Markers would hide a crowded line, but a point between two gaps has nothing else.
    marked = [x for x in values if not crowded or not (x - 1 in values or x + 1 in values)]
    plot.plot(
        range(runs),
        heights,
        color=mark.colour,
        lw=1.2,
        marker=mark.marker,
        markevery=sorted({*marked, max(values)}),
        ms=style.MARKER_SIZE - 2,
    )


def _draw_step(plot: Axes, step: Step, height: float, mark: Mark) -> None:
    ring = _ring(step.confirmed, mark.colour, _RING_SIZE)
    ring.set_data([step.first_after], [height])
    ring.set_zorder(4)
    plot.add_line(ring)
    plot.axvline(step.first_after, color=style.MUTED, lw=0.6, ls=":", zorder=1)
