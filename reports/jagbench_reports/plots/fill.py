"""Throughput and memory against fill."""

import itertools
import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from .. import text
from ..marks import Mark, marks_for
from ..panels import Panel
from ..ranking import Contest
from ..study import Study
from . import draw, frame, style
from .metrics import MEMORY, THROUGHPUT, Metric, Point

_NUDGE = 5.5  # Points between the markers of two backends at one fill.
_MOST_NUDGE = 28  # Points between the first backend's marker and the last's.


def fill_figure(
    study: Study, panel: Panel, metrics: Sequence[Metric] = (THROUGHPUT, MEMORY)
) -> Figure | None:
    """One of `fill_panels`, with a plot for each metric that has points; None if none has."""
    placed = [(each.batch.fill, each) for each in panel.contests if each.batch and each.batch.fill]
    contests = [each for _, each in placed]
    metrics = [metric for metric in metrics if metric.points(contests)]
    if not metrics:
        return None
    marks = {
        name: mark
        for name, mark in marks_for(study.backends).items()
        if any(metric.point(each, name) for metric in metrics for each in contests)
    }
    sizes = MEMORY.points(contests) if MEMORY in metrics else []
    cache = draw.cache_in_view(sizes, study.cache_bytes(contests[0].problem))
    notes = frame.memory_notes(sizes, cache)
    step = min(_NUDGE, _MOST_NUDGE / len(marks))
    with style.house_style():
        figure, plots = frame.new_figure([panel.title] * len(metrics), 3.5, marks, notes)
        for plot, metric in zip(plots, metrics, strict=True):
            _fill_axis(plot, placed)
            limits = draw.log_limits(metric.points(contests))
            draw.log_axis(plot, "y", limits, metric.axis_label, metric.tick)
            if metric is MEMORY and cache:
                draw.shade_cache(plot, "y", cache)
            for index, (name, mark) in enumerate(marks.items()):
                series = [(fill, metric.point(each, name)) for fill, each in placed]
                _draw_series(figure, plot, series, mark, step * (index - (len(marks) - 1) / 2))
    return figure


def _fill_axis(plot: Axes, placed: Sequence[tuple[float, Contest]]) -> None:
    """Ticks at the fills asked for, where their labels have room; points sit at those reached."""
    low, high = draw.log_limits([Point(fill, fill, fill) for fill, _ in placed])
    label = "Fill (real rows / padded rows); more ragged →"
    draw.log_axis(plot, "x", (low, high), label, text.fill)
    ticks = [each.problem.target_fill or fill for fill, each in placed]
    if any(a / b < (high / low) ** 0.11 for a, b in itertools.pairwise(ticks)):
        ticks = draw.log_ticks(low, min(high, 1), most=6)
    plot.set_xticks(ticks, labels=[text.fill(tick) for tick in ticks])
    plot.set_xlim(high, low)


def _draw_series(
    figure: Figure,
    plot: Axes,
    series: Sequence[tuple[float, Point | None]],
    mark: Mark,
    nudge: float,
) -> None:
    transform = offset_copy(plot.transData, figure, x=nudge, units="points")
    # NaN breaks the line, so that it never passes over a cell that has no measurement.
    plot.plot(
        [fill for fill, _ in series],
        [point.value if point and not point.needed_only else math.nan for _, point in series],
        color=mark.colour,
        lw=1.6,
        ls=(0, mark.dashes) if mark.dashes else "-",
        transform=transform,
    )
    placed = [(fill, point) for fill, point in series if point]
    draw.markers(plot, "y", placed, mark, transform)
