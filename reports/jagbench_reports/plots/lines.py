"""Line plots, for problems that differ on one axis: fill, batch, dim, threads or an op's size."""

import itertools
import math
from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from .. import text
from ..marks import Mark
from ..panels import Panel
from ..ranking import RankedProblem
from ..study import Study
from . import draw, frame, style
from .metrics import MEMORY, WORK_RATE, Metric, Point, throughput
from .plot import Plot

_NUDGE = 5.5  # Points between the markers of two backends on one problem.
_MOST_NUDGE = 28  # Points between the first backend's marker and the last's.


def line_metrics(panel: Panel, axis: str) -> tuple[Metric, Metric]:
    """Speed and memory. Rows a second would show a row's growing work as a slower backend."""
    widens_rows = axis not in ("fill", "batch", "threads", "page_size", "table_rows")
    if (panel.has_work_fill or widens_rows) and WORK_RATE.points(panel.rankings):
        return WORK_RATE, MEMORY
    return throughput(panel.rankings[0].problem.unit), MEMORY


def lines_figure(
    study: Study,
    panel: Panel,
    metrics: Sequence[Metric],
    placed: Sequence[tuple[float, RankedProblem]],
    draw_x_axis: Callable[[Axes], None],
) -> Figure:
    """A plot for each metric that has points, with each problem at its x. One must have some."""
    rankings = [each for _, each in placed]
    metrics = [metric for metric in metrics if metric.points(rankings)]
    marks = {
        name: mark
        for name, mark in study.marks.items()
        if any(metric.point(each, name) for metric in metrics for each in rankings)
    }
    sizes = MEMORY.points(rankings) if MEMORY in metrics else []
    cache = draw.cache_in_view(sizes, study.cache_bytes(rankings[0].problem))
    notes = frame.memory_notes(sizes, cache)
    if any(metric.limit(each) for metric in metrics for each in rankings):
        notes.append(frame.limit_note())
    step = min(_NUDGE, _MOST_NUDGE / len(marks))
    with style.house_style():
        figure, plots = frame.new_figure([panel.title] * len(metrics), 2.9, marks, notes)
        for plot, metric in zip(plots, metrics, strict=True):
            draw_x_axis(plot)
            limits = draw.log_limits(metric.extent(rankings))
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


def fill_plot(study: Study, panel: Panel, metric: Metric) -> Plot:
    data = metric.data([each for _, each in _placed(panel)])
    kind = f"{metric.name} against fill"
    return Plot(kind, panel.title, data, lambda: fill_figure(study, panel, [metric]))


def fill_figure(study: Study, panel: Panel, metrics: Sequence[Metric] = ()) -> Figure:
    """One of `fill_panels`, by default with both of its `line_metrics`."""
    placed = _placed(panel)
    unit = panel.rankings[0].problem.unit
    metrics = metrics or line_metrics(panel, "fill")
    return lines_figure(study, panel, metrics, placed, lambda plot: _fill_axis(plot, placed, unit))


def _placed(panel: Panel) -> list[tuple[float, RankedProblem]]:
    return [(each.batch.fill, each) for each in panel.rankings if each.batch and each.batch.fill]


def _fill_axis(plot: Axes, placed: Sequence[tuple[float, RankedProblem]], unit: str) -> None:
    """Ticks at the fills asked for, where their labels have room; points sit at those reached."""
    low, high = draw.log_limits([Point(fill, fill, fill) for fill, _ in placed])
    label = f"Fill (real {unit} / padded {unit}); more ragged →"
    draw.log_axis(plot, "x", (low, high), label, text.fill)
    ticks = [each.problem.target_fill or fill for fill, each in placed]
    if any(a / b < (high / low) ** 0.11 for a, b in itertools.pairwise(ticks)):
        ticks = draw.log_ticks(low, min(high, 1), most=6)
    plot.set_xticks(ticks, labels=[text.fill(tick) for tick in ticks])
    plot.set_xlim(high, low)


_SCALING_LABELS = {
    "batch": "Batch (items)",
    "dim": "Dim (elements in a row)",
    "page_size": "Page size (keys in a page)",
    "ff_dim": "FF dim (the MLP's hidden width)",
}


def scaling_plot(study: Study, panel: Panel, axis: str, metric: Metric) -> Plot:
    kind, data = f"{metric.name} against {axis.replace('_', ' ')}", metric.data(panel.rankings)
    return Plot(kind, panel.title, data, lambda: scaling_figure(study, panel, axis, [metric]))


def scaling_figure(study: Study, panel: Panel, axis: str, metrics: Sequence[Metric] = ()) -> Figure:
    """One of `scaling_panels`, by default with both of its `line_metrics`."""
    placed = [(each.problem[axis], each) for each in panel.rankings]
    values = [value for value, _ in placed]
    metrics = metrics or line_metrics(panel, axis)
    return lines_figure(
        study, panel, metrics, placed, lambda plot: _scaling_axis(plot, axis, values)
    )


def _scaling_axis(plot: Axes, axis: str, values: Sequence[int]) -> None:
    """Ticks at the values that were run, where their labels have room."""
    low, high = draw.log_limits([Point(value, value, value) for value in values])
    label = _SCALING_LABELS.get(axis, axis.replace("_", " ").capitalize())
    draw.log_axis(plot, "x", (low, high), label, lambda value: f"{value:,.10g}")
    if all(b / a >= (high / low) ** 0.11 for a, b in itertools.pairwise(values)):
        plot.set_xticks(values, labels=[f"{value:,}" for value in values])
