"""Useful FLOP/s against FLOPs a byte, under the measured ceilings."""

import math
from collections.abc import Sequence
from statistics import median, median_low

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .. import axes, text
from ..csv_text import cell_record
from ..roofline import Dot, Roofline
from ..study import Study
from . import draw, frame, style
from .metrics import WORK_RATE, Point
from .plot import Plot

_BAND_COLOUR = "#e3e6ea"
_LABEL_SIZE = 8.5  # Points.
_LONGEST_LABEL = 18
_MOST_LABELS = 26  # Side by side, across the plot.

Roof = tuple[float, float]  # GB/s and GFLOP/s. Either is infinite if it was not measured.


def roofline_plot(study: Study, roofline: Roofline) -> Plot:
    data = [
        cell_record(
            dot.ranking.cells[name],
            flops_per_byte=dot.intensity,
            gflop_per_s=measured.gflop_per_s,
            ceiling_gb_per_s=dot.ceilings.gb_per_s,
            ceiling_gflop_per_s=dot.ceilings.gflop_per_s,
        )
        for dot in roofline.dots
        for name, measured in dot.ranking.measured.items()
        if measured.gflop_per_s
    ]
    return Plot("Roofline", roofline.title, data, lambda: _figure(study, roofline))


def _figure(study: Study, roofline: Roofline) -> Figure:
    dots = roofline.dots
    placed = {
        name: [
            (dot.intensity, point) for dot in dots if (point := WORK_RATE.point(dot.ranking, name))
        ]
        for name in study.marks
    }
    marks = {name: mark for name, mark in study.marks.items() if placed[name]}
    roofs = _roofs(dots)
    # With the ridge, without which a roof is one straight line that explains nothing.
    across = [*(dot.intensity for dot in dots), *_ridges(roofs[1:2])]
    span = draw.log_limits([Point(x, x, x) for x in across])
    labels = _op_labels(dots, span)
    above = 0.15 + frame.text_width(labels.values(), _LABEL_SIZE)
    title = f"Roofline: {roofline.title}"
    figure, (plot,) = frame.new_figure([title], 3, marks, _notes(roofs), above=above)
    heights = [point for each in placed.values() for _, point in each]
    if roofs:
        heights += [Point(y, y, y) for y in _draw_roofs(plot, roofs, span)]
    draw.log_axis(plot, "x", span, "Useful FLOPs per byte", lambda x: f"{x:g}")
    plot.xaxis.grid(False)
    draw.log_axis(plot, "y", draw.log_limits(heights), WORK_RATE.axis_label, WORK_RATE.tick)
    upright = plot.get_xaxis_transform()
    plot.vlines(list(labels), 0, 1, colors=style.RULE, lw=0.5, zorder=1, transform=upright)
    for x, op in labels.items():
        plot.text(
            x, 1.01, op, rotation=90, ha="center", va="bottom", size=_LABEL_SIZE, transform=upright
        )
    for name, mark in marks.items():
        draw.markers(plot, "y", placed[name], mark, plot.transData)
    return figure


def _roofs(dots: Sequence[Dot]) -> list[Roof]:
    """The lowest, the median and the highest. On a CPU each problem has its own."""
    streams = [each for dot in dots if (each := dot.ceilings.gb_per_s)]
    peaks = [each for dot in dots if (each := dot.ceilings.gflop_per_s)]
    if not streams and not peaks:
        return []
    return [(pick(streams or [math.inf]), pick(peaks or [math.inf])) for pick in (min, median, max)]


def _ridges(roofs: Sequence[Roof]) -> list[float]:
    return [peak / stream for stream, peak in roofs if max(stream, peak) < math.inf]


def _notes(roofs: Sequence[Roof]) -> list[frame.Entry]:
    if not roofs:
        return [frame.remark("these results have no ceilings")]
    low, middle, high = roofs
    rates = (
        f"{text.number(rate)} {unit}"
        for rate, unit in zip(middle, ("GB/s", "GFLOP/s"), strict=True)
        if rate < math.inf
    )
    notes: list[frame.Entry] = [
        (f"measured ceilings: {text.listed(rates)}", Line2D([], [], color=style.MUTED))
    ]
    if low != high:
        notes.append(
            ("their range over the problems, about that median", Patch(facecolor=_BAND_COLOUR))
        )
    return notes


def _draw_roofs(plot: Axes, roofs: Sequence[Roof], span: tuple[float, float]) -> list[float]:
    """Returns the heights of the median one."""
    xs = sorted([*span, *(x for x in _ridges(roofs) if span[0] < x < span[1])])
    low, middle, high = ([1e9 * min(stream * x, peak) for x in xs] for stream, peak in roofs)
    plot.fill_between(xs, low, high, color=_BAND_COLOUR, lw=0, zorder=0.4)
    plot.plot(xs, middle, color=style.MUTED, lw=1.5)
    return middle


def _op_labels(dots: Sequence[Dot], span: tuple[float, float]) -> dict[float, str]:
    """Each op at its median, if need be in a neighbour's label; then elsewhere if there is room."""
    room = math.log(span[1] / span[0]) / _MOST_LABELS
    places: dict[float, list[str]] = {}

    def place_of(x: float) -> float:
        return next((other for other in places if abs(math.log(x / other)) < room), x)

    for op, own in axes.grouped(dots, lambda dot: dot.ranking.problem.op).items():
        places.setdefault(place_of(median_low(dot.intensity for dot in own)), []).append(op)
    for dot in dots:
        places.setdefault(place_of(dot.intensity), [dot.ranking.problem.op])
    return {x: _label(ops) for x, ops in places.items()}


def _label(ops: Sequence[str]) -> str:
    whole = ", ".join(ops)
    if len(ops) == 1 or len(whole) <= _LONGEST_LABEL:
        return frame.wrapped(whole, _LONGEST_LABEL, 1)
    return f"{frame.wrapped(ops[0], _LONGEST_LABEL, 1)} +{len(ops) - 1}"
