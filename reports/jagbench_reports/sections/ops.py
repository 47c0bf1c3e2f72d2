"""Throughput and memory of each op."""

from dataclasses import dataclass

from ..panels import SCALING_AXES, Panel, fill_panels, scaling_panels, source_panels
from ..plots.fill import fill_figure
from ..plots.lines import line_metrics
from ..plots.metrics import MEMORY, throughput
from ..plots.rows import rows_figure
from ..plots.scaling import scaling_figure
from ..study import Study
from . import Image, Section, image


@dataclass(frozen=True)
class Block:
    panel: Panel
    images: list[Image]
    table_heading: str | None  # None when the winners are in the section on real sizes.


def ops(study: Study) -> Section | None:
    blocks = {op: found for op in study.ops if (found := _blocks(study, op))}
    return Section("ops", "Throughput and memory", {"ops": blocks}) if blocks else None


def _blocks(study: Study, op: str) -> list[Block]:
    blocks = []
    for panel in fill_panels(study, op):
        images = (
            image(fill_figure(study, panel, [each]), f"{each.name} against fill: {panel.title}.")
            for each in line_metrics(panel, "fill")
        )
        blocks.append(Block(panel, list(filter(None, images)), "Fill"))
    for axis in SCALING_AXES:
        for panel in scaling_panels(study, op, axis):
            images = (
                image(
                    scaling_figure(study, panel, axis, [each]),
                    f"{each.name} against {axis}: {panel.title}.",
                )
                for each in line_metrics(panel, axis)
            )
            blocks.append(Block(panel, list(filter(None, images)), axis.capitalize()))
    for panel in source_panels(study, op):
        images = (
            image(rows_figure(study, panel, each), f"{each.name} of each backend: {panel.title}.")
            for each in (throughput(panel.contests[0].problem.unit), MEMORY)
        )
        heading = None if panel.contests[0].problem.is_real else "Sizes"
        blocks.append(Block(panel, list(filter(None, images)), heading))
    return [block for block in blocks if block.images]
