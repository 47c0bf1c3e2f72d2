"""What each backend's peak memory is made of."""

from .. import axes
from ..panels import as_rows, fill_panels, generated_panels, in_parts, workload_panels
from ..plots.memory import memory_plot
from ..study import Study
from . import Section


def memory(study: Study) -> Section | None:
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
