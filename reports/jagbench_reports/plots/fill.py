"""Throughput and memory against fill."""

import itertools
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import text
from ..panels import Panel
from ..ranking import Contest
from ..study import Study
from . import draw
from .lines import line_metrics, lines_figure
from .metrics import Metric, Point
from .plot import Plot


def fill_plot(study: Study, panel: Panel, metric: Metric) -> Plot:
    data = metric.data([each for _, each in _placed(panel)])
    kind = f"{metric.name} against fill"
    return Plot(kind, panel.title, data, lambda: fill_figure(study, panel, [metric]))


def fill_figure(study: Study, panel: Panel, metrics: Sequence[Metric] = ()) -> Figure:
    """One of `fill_panels`, by default with both of its `line_metrics`."""
    placed = _placed(panel)
    unit = panel.contests[0].problem.unit
    metrics = metrics or line_metrics(panel, "fill")
    return lines_figure(study, panel, metrics, placed, lambda plot: _fill_axis(plot, placed, unit))


def _placed(panel: Panel) -> list[tuple[float, Contest]]:
    return [(each.batch.fill, each) for each in panel.contests if each.batch and each.batch.fill]


def _fill_axis(plot: Axes, placed: Sequence[tuple[float, Contest]], unit: str) -> None:
    """Ticks at the fills asked for, where their labels have room; points sit at those reached."""
    low, high = draw.log_limits([Point(fill, fill, fill) for fill, _ in placed])
    label = f"Fill (real {unit} / padded {unit}); more ragged →"
    draw.log_axis(plot, "x", (low, high), label, text.fill)
    ticks = [each.problem.target_fill or fill for fill, each in placed]
    if any(a / b < (high / low) ** 0.11 for a, b in itertools.pairwise(ticks)):
        ticks = draw.log_ticks(low, min(high, 1), most=6)
    plot.set_xticks(ticks, labels=[text.fill(tick) for tick in ticks])
    plot.set_xlim(high, low)
