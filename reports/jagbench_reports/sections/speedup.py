"""The winner of each problem, and every backend's speed-up over the baseline."""

from dataclasses import dataclass

from .. import axes
from ..panels import Panel, fill_panels, generated_panels, in_parts, workload_panels
from ..plots.fill import fill_plot
from ..plots.metrics import relative_speed
from ..plots.plot import Plot
from ..plots.rows import rows_plot
from ..study import Study
from . import Section


@dataclass(frozen=True)
class Card:
    """A table of winners beside its plot."""

    panel: Panel
    heading: str  # Of the table's first column.
    plot: Plot


def speedup(study: Study) -> Section | None:
    if len(study.backends) < 2:
        return None
    real = [_rows_card(study, panel, "Op") for panel in in_parts(workload_panels(study))]
    by_op = [_generated_cards(study, op) for op in study.ops]
    plots = [card.plot for card in axes.in_turns([real, axes.in_turns(by_op)])]
    context = {
        "cards": real + [card for cards in by_op for card in cards],
        "has_limits": any("limit" in plot.data[0] for plot in plots if plot),
    }
    return Section("speedup", f"Speed-up over {study.baseline}", context, plots)


def _rows_card(study: Study, panel: Panel, heading: str) -> Card:
    metric = relative_speed(panel.contests, study.baseline)
    return Card(panel, heading, rows_plot(study, panel, metric))


def _generated_cards(study: Study, op: str) -> list[Card]:
    cards = []
    for panel in fill_panels(study, op):
        # The baseline often runs out of memory at the ragged end, and the lines then just stop.
        timed = [each for each in panel.contests if study.baseline in each.measured]
        metric = relative_speed(timed or panel.contests, study.baseline)
        cards.append(Card(panel, "Fill", fill_plot(study, panel, metric)))
    rest = in_parts(generated_panels(study, op))
    return cards + [_rows_card(study, panel, "Sizes") for panel in rest]
