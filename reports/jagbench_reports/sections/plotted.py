"""The sections that are made of plots, in the order of the page."""

from dataclasses import dataclass

from .. import axes
from ..conversion import conversions
from ..panels import (
    Panel,
    as_rows,
    batch_panels,
    fill_panels,
    generated_panels,
    in_parts,
    scaling_axes,
    scaling_panels,
    source_panels,
    workload_panels,
)
from ..plots.conversion import conversion_plot
from ..plots.lines import fill_plot, line_metrics, scaling_plot
from ..plots.memory import memory_plot
from ..plots.metrics import MEMORY, relative_speed, throughput
from ..plots.plot import Plot
from ..plots.roofline import roofline_plot
from ..plots.rows import rows_plot
from ..plots.sizes import sizes_plot
from ..plots.winner_map import winner_plot
from ..results import Batch
from ..roofline import op_summaries, rooflines
from ..study import Study
from ..winner_map import winner_maps
from . import Section


def winners(study: Study) -> Section | None:
    """Maps of the fastest backend over fill and size."""
    plots = [winner_plot(study, each) for each in winner_maps(study)]
    return Section("winners", "Who wins where", {"plots": plots}, plots) if plots else None


@dataclass(frozen=True)
class WinnersBlock:
    """A table of winners beside its plot."""

    panel: Panel
    heading: str  # Of the table's first column.
    plot: Plot


def speedup(study: Study) -> Section | None:
    """The winner of each problem, and every backend's speed-up over the baseline."""
    if len(study.backends) < 2:
        return None
    real = [_rows_block(study, panel, "Op") for panel in in_parts(workload_panels(study))]
    by_op = [_generated_blocks(study, op) for op in study.ops]
    plots = [block.plot for block in axes.in_turns([real, axes.in_turns(by_op)])]
    context = {
        "blocks": real + [block for blocks in by_op for block in blocks],
        "has_limits": any("limit" in plot.data[0] for plot in plots if plot),
    }
    return Section("speedup", f"Speed-up over {study.baseline}", context, plots)


def _rows_block(study: Study, panel: Panel, heading: str) -> WinnersBlock:
    metric = relative_speed(panel.rankings, study.baseline)
    return WinnersBlock(panel, heading, rows_plot(study, panel, metric))


def _generated_blocks(study: Study, op: str) -> list[WinnersBlock]:
    blocks = []
    for panel in fill_panels(study, op):
        # The baseline often runs out of memory at the ragged end, and the lines then just stop.
        timed = [each for each in panel.rankings if study.baseline in each.measured]
        metric = relative_speed(timed or panel.rankings, study.baseline)
        blocks.append(WinnersBlock(panel, "Fill", fill_plot(study, panel, metric)))
    rest = in_parts(generated_panels(study, op))
    return blocks + [_rows_block(study, panel, "Sizes") for panel in rest]


def memory(study: Study) -> Section | None:
    """What each backend's peak memory is made of."""
    by_op = (
        [*map(as_rows, fill_panels(study, op)), *generated_panels(study, op)] for op in study.ops
    )
    real, generated = (
        [plot for panel in in_parts(panels) if (plot := memory_plot(study, panel))]
        for panels in (workload_panels(study), axes.in_turns(by_op))
    )
    plots = axes.in_turns([real, generated])
    context = {"plots": real + generated}
    return Section("memory", "Where the memory goes", context, plots) if plots else None


def conversion(study: Study) -> Section:
    """What converting costs, for problems that were timed both alone and end to end."""
    found = conversions(study)
    blocks = []
    for panel in in_parts(batch_panels(study, (each.alone for each in found.values()), ["timing"])):
        pairs = [found[each.problem] for each in panel.rankings]
        blocks.append((panel, pairs, conversion_plot(study, panel, pairs)))
    context = {
        "blocks": blocks,
        "timings": sorted({each.problem.timing for each in study.rankings}),
    }
    return Section("conversion", "Conversion cost", context, [plot for *_, plot in blocks])


def roofline(study: Study) -> Section | None:
    """How near the backends come to what the machine can do."""
    blocks = [(op_summaries(study, each), roofline_plot(study, each)) for each in rooflines(study)]
    plots = [plot for _, plot in blocks]
    return Section("roofline", "Roofline", {"blocks": blocks}, plots) if blocks else None


def sizes(study: Study) -> Section | None:
    """The batches that were measured."""
    batches: dict[tuple[str, Batch, str], Batch] = {}
    for ranking in sorted(study.rankings, key=lambda each: not each.problem.is_real):
        if ranking.batch:
            key = study.sizes_name(ranking.problem), ranking.batch, ranking.problem.unit
            if key not in batches or ranking.batch.size_quantiles:
                batches[key] = ranking.batch
    rows = [(name, batch, unit) for (name, _, unit), batch in batches.items()]
    plots = [sizes_plot(*row) for row in rows]
    context = {"batches": rows, "plots": plots}
    return Section("sizes", "Size distributions", context, plots) if rows else None


@dataclass(frozen=True)
class OpBlock:
    panel: Panel
    plots: list[Plot]
    table_heading: str | None  # None when the winners are in the section on speed-ups.


def ops(study: Study) -> Section | None:
    """Throughput and memory of each op."""
    blocks = {op: found for op in study.ops if (found := _op_blocks(study, op))}
    plots = [plot for block in axes.in_turns(blocks.values()) for plot in block.plots]
    return Section("ops", "Each op in detail", {"ops": blocks}, plots) if blocks else None


def _op_blocks(study: Study, op: str) -> list[OpBlock]:
    blocks = []
    for panel in fill_panels(study, op):
        plots = [fill_plot(study, panel, each) for each in line_metrics(panel, "fill")]
        blocks.append(OpBlock(panel, plots, None))
    for axis in scaling_axes(study):
        for panel in scaling_panels(study, op, axis):
            plots = [scaling_plot(study, panel, axis, each) for each in line_metrics(panel, axis)]
            blocks.append(OpBlock(panel, plots, axis.replace("_", " ").capitalize()))
    for panel in in_parts(source_panels(study, op)):
        metrics = (throughput(panel.rankings[0].problem.unit), MEMORY)
        blocks.append(OpBlock(panel, [rows_plot(study, panel, each) for each in metrics], None))
    return [block for block in blocks if any(block.plots)]
