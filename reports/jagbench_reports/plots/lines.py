"""Line plots, for problems that differ on one axis."""

import math
from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from ..marks import Mark
from ..panels import Panel
from ..ranking import Contest
from ..study import Study
from . import draw, frame, style
from .metrics import MEMORY, WORK_RATE, Metric, Point, throughput

_NUDGE = 5.5  # Points between the markers of two backends on one problem.
_MOST_NUDGE = 28  # Points between the first backend's marker and the last's.


def line_metrics(panel: Panel, axis: str) -> tuple[Metric, Metric]:
    """Speed and memory. Rows a second would show a row's growing work as a slower backend."""
    if (panel.has_work_fill or axis == "dim") and WORK_RATE.points(panel.contests):
        return WORK_RATE, MEMORY
    return throughput(panel.contests[0].problem.unit), MEMORY


def lines_figure(
    study: Study,
    panel: Panel,
    metrics: Sequence[Metric],
    placed: Sequence[tuple[float, Contest]],
    draw_x_axis: Callable[[Axes], None],
) -> Figure:
    """A plot for each metric that has points, with each contest at its x. One must have some."""
    contests = [each for _, each in placed]
    metrics = [metric for metric in metrics if metric.points(contests)]
    marks = {
        name: mark
        for name, mark in study.marks.items()
        if any(metric.point(each, name) for metric in metrics for each in contests)
    }
    sizes = MEMORY.points(contests) if MEMORY in metrics else []
    cache = draw.cache_in_view(sizes, study.cache_bytes(contests[0].problem))
    notes = frame.memory_notes(sizes, cache)
    if any(metric.limit(each) for metric in metrics for each in contests):
        notes.append(frame.limit_note())
    step = min(_NUDGE, _MOST_NUDGE / len(marks))
    with style.house_style():
        figure, plots = frame.new_figure([panel.title] * len(metrics), 2.9, marks, notes)
        for plot, metric in zip(plots, metrics, strict=True):
            draw_x_axis(plot)
            limits = draw.log_limits(metric.extent(contests))
            draw.log_axis(plot, "y", limits, metric.axis_label, metric.tick)
            if bound := [(x, limit) for x, each in placed if (limit := metric.limit(each))]:
                plot.plot(*zip(*bound, strict=True), **style.LIMIT_LINE)
            if metric is MEMORY and cache:
                draw.shade_cache(plot, "y", cache)
            for index, (name, mark) in enumerate(marks.items()):
                series = [(x, metric.point(each, name)) for x, each in placed]
                _draw_series(figure, plot, series, mark, step * (index - (len(marks) - 1) / 2))
    return figure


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
        [x for x, _ in series],
        [point.value if point and not point.needed_only else math.nan for _, point in series],
        color=mark.colour,
        lw=1.6,
        ls=(0, mark.dashes) if mark.dashes else "-",
        transform=transform,
    )
    placed = [(x, point) for x, point in series if point]
    draw.markers(plot, "y", placed, mark, transform)
