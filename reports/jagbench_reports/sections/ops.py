"""Throughput and memory of each op."""

from dataclasses import dataclass

from .. import axes
from ..panels import SCALING_AXES, Panel, fill_panels, in_parts, scaling_panels, source_panels
from ..plots.fill import fill_plot
from ..plots.lines import line_metrics
from ..plots.metrics import MEMORY, throughput
from ..plots.plot import Plot
from ..plots.rows import rows_plot
from ..plots.scaling import scaling_plot
from ..study import Study
from . import Section


@dataclass(frozen=True)
class Block:
    panel: Panel
    plots: list[Plot]
    table_heading: str | None  # None when the winners are in the section on speed-ups.


def ops(study: Study) -> Section | None:
    blocks = {op: found for op in study.ops if (found := _blocks(study, op))}
    plots = [plot for block in axes.in_turns(blocks.values()) for plot in block.plots]
    return Section("ops", "Each op in detail", {"ops": blocks}, plots) if blocks else None


def _blocks(study: Study, op: str) -> list[Block]:
    blocks = []
    for panel in fill_panels(study, op):
        plots = [fill_plot(study, panel, each) for each in line_metrics(panel, "fill")]
        blocks.append(Block(panel, plots, None))
    for axis in SCALING_AXES:
        for panel in scaling_panels(study, op, axis):
            plots = [scaling_plot(study, panel, axis, each) for each in line_metrics(panel, axis)]
            blocks.append(Block(panel, plots, axis.capitalize()))
    for panel in in_parts(source_panels(study, op)):
        metrics = (throughput(panel.contests[0].problem.unit), MEMORY)
        blocks.append(Block(panel, [rows_plot(study, panel, each) for each in metrics], None))
    return [block for block in blocks if any(block.plots)]
