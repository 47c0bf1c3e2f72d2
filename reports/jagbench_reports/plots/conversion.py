"""Each backend's time on the op alone, joined to its time end to end."""

import math
from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .. import text
from ..conversion import Conversion
from ..csv_text import cell_record
from ..panels import Panel
from ..study import Study
from . import draw, frame, style
from .metrics import Point
from .plot import Plot

_LANE = 0.1  # Inches of a row for each backend.


def conversion_plot(study: Study, panel: Panel, pairs: Sequence[Conversion]) -> Plot:
    """`pairs` has one for each of the panel's rows."""
    data = [
        cell_record(
            pair.alone.cells[name],
            op_ns=pair.alone.measured[name].time_ns,
            end_to_end_ns=pair.whole.measured[name].time_ns,
            conversion_ns=pair.cost_ns(name),
        )
        for pair in pairs
        for name in pair.backends
    ]
    return Plot("Conversion cost", panel.title, data, lambda: _figure(study, panel, pairs))


def _figure(study: Study, panel: Panel, pairs: Sequence[Conversion]) -> Figure:
    spans: dict[str, list[tuple[int, float, float]]] = {}
    for row, pair in enumerate(pairs):
        for name in pair.backends:
            alone, whole = pair.alone.measured[name].time_ns, pair.whole.measured[name].time_ns
            spans.setdefault(name, []).append((row, alone, whole))
    marks = {name: mark for name, mark in study.marks.items() if name in spans}
    notes: list[frame.Entry] = [
        (words, Line2D([], [], ls="", marker="o", ms=style.MARKER_SIZE, mfc=face, mec=style.MUTED))
        for words, face in (("hollow: the op alone", "white"), ("solid: end to end", style.MUTED))
    ]
    figure, plot, lanes = frame.new_rows_figure(panel, _LANE, marks, notes)
    times = [Point(x, x, x) for each in spans.values() for _, *ends in each for x in ends]
    label = "Time of one call (lower is better)"
    draw.log_axis(plot, "x", draw.log_limits(times), label, partial(text.duration, exact=True))
    for name, mark in marks.items():
        heights = [row + lanes[name] for row, _, _ in spans[name]]
        plot.plot(
            [x for _, alone, whole in spans[name] for x in (alone, whole, math.nan)],
            [each for y in heights for each in (y, y, math.nan)],
            color=mark.colour,
            lw=1.6,
            marker=mark.marker,
            ms=style.MARKER_SIZE - 1,
            mfc="white",
        )
        ends = [Point(whole, whole, whole) for _, _, whole in spans[name]]
        draw.markers(plot, "x", list(zip(heights, ends, strict=True)), mark, plot.transData)
    return figure
