"""Dot plots with a row for each problem, for problems that no line may join."""

from matplotlib.figure import Figure

from ..marks import marks_for
from ..panels import Panel
from ..study import Study
from . import draw, frame, style
from .metrics import MEMORY, Metric

_LANE = 0.085  # Inches of a row for each backend.


def rows_figure(study: Study, panel: Panel, metric: Metric) -> Figure | None:
    """None when the metric has no point in this panel."""
    contests = panel.contests
    points = metric.points(contests)
    if not points:
        return None
    marks = {
        name: mark
        for name, mark in marks_for(study.backends).items()
        if any(metric.point(each, name) for each in contests)
    }
    labels = [frame.wrapped(label, 16, 5) for label in panel.labels]
    lines = 1 + max(label.count("\n") for label in labels)
    row_height = max(_LANE * (len(marks) + 1), style.LINE_HEIGHT * (lines + 0.5))
    sizes = points if metric is MEMORY else []
    cache = draw.cache_in_view(sizes, study.cache_bytes(contests[0].problem))
    notes = frame.memory_notes(sizes, cache)
    axis_label = frame.wrapped(metric.axis_label, 42, 2)
    height = 0.9 + row_height * len(contests) + style.LINE_HEIGHT * axis_label.count("\n")
    with style.house_style():
        figure, (plot,) = frame.new_figure([panel.title], height, marks, notes)
        draw.log_axis(plot, "x", draw.log_limits(points), axis_label, metric.tick)
        if cache:
            draw.shade_cache(plot, "x", cache)
        plot.set_yticks(range(len(labels)), labels=labels)
        plot.set_ylim(len(labels) - 0.5, -0.5)
        plot.tick_params(axis="y", length=0)
        for row in range(1, len(labels)):
            plot.axhline(row - 0.5, color="#c5cbd2", lw=0.7, zorder=1)
        for index, (name, mark) in enumerate(marks.items()):
            lane = (index + 1) / (len(marks) + 1) - 0.5
            placed = [
                (row + lane, point)
                for row, each in enumerate(contests)
                if (point := metric.point(each, name))
            ]
            draw.markers(plot, "x", placed, mark, plot.transData)
    return figure
