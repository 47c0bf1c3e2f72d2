"""Dot plots with a row for each problem, for problems that no line may join."""

import math

from matplotlib.figure import Figure

from ..panels import Panel
from ..study import Study
from . import draw, frame, style
from .metrics import MEMORY, Metric
from .plot import Plot

_LANE = 0.085  # Inches of a row for each backend.


def rows_plot(study: Study, panel: Panel, metric: Metric) -> Plot:
    data = metric.data(panel.rankings)
    return Plot(metric.name, panel.title, data, lambda: _figure(study, panel, metric))


def _figure(study: Study, panel: Panel, metric: Metric) -> Figure:
    rankings = panel.rankings
    marks = {
        name: mark
        for name, mark in study.marks.items()
        if any(metric.point(each, name) for each in rankings)
    }
    sizes = metric.points(rankings) if metric is MEMORY else []
    cache = draw.cache_in_view(sizes, study.cache_bytes(rankings[0].problem))
    notes = frame.memory_notes(sizes, cache)
    limits = {row: limit for row, each in enumerate(rankings) if (limit := metric.limit(each))}
    if limits:
        notes.append(frame.limit_note())
    figure, plot, lanes = frame.new_rows_figure(panel, _LANE, marks, notes)
    label = frame.wrapped(metric.axis_label, 44, 1)
    draw.log_axis(plot, "x", draw.log_limits(metric.extent(rankings)), label, metric.tick)
    if cache:
        draw.shade_cache(plot, "x", cache)
    if limits:
        plot.plot(
            [x for limit in limits.values() for x in (limit, limit, math.nan)],
            [y for row in limits for y in (row - 0.45, row + 0.45, math.nan)],
            **style.LIMIT_LINE,
        )
    for name, mark in marks.items():
        placed = [
            (row + lanes[name], point)
            for row, each in enumerate(rankings)
            if (point := metric.point(each, name))
        ]
        draw.markers(plot, "x", placed, mark, plot.transData)
    return figure
