"""Throughput and memory against batch, dim or threads."""

import itertools
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..panels import Panel
from ..study import Study
from . import draw
from .lines import line_metrics, lines_figure
from .metrics import Metric, Point
from .plot import Plot

_LABELS = {"batch": "Batch (items)", "dim": "Dim (elements in a row)", "threads": "Threads"}


def scaling_plot(study: Study, panel: Panel, axis: str, metric: Metric) -> Plot:
    kind, data = f"{metric.name} against {axis}", metric.data(panel.contests)
    return Plot(kind, panel.title, data, lambda: scaling_figure(study, panel, axis, [metric]))


def scaling_figure(study: Study, panel: Panel, axis: str, metrics: Sequence[Metric] = ()) -> Figure:
    """One of `scaling_panels`, by default with both of its `line_metrics`."""
    placed = [(each.problem[axis], each) for each in panel.contests]
    values = [value for value, _ in placed]
    metrics = metrics or line_metrics(panel, axis)
    return lines_figure(study, panel, metrics, placed, lambda plot: _axis(plot, axis, values))


def _axis(plot: Axes, axis: str, values: Sequence[int]) -> None:
    """Ticks at the values that were run, where their labels have room."""
    low, high = draw.log_limits([Point(value, value, value) for value in values])
    draw.log_axis(plot, "x", (low, high), _LABELS[axis], lambda value: f"{value:,.10g}")
    if all(b / a >= (high / low) ** 0.11 for a, b in itertools.pairwise(values)):
        plot.set_xticks(values, labels=[f"{value:,}" for value in values])
