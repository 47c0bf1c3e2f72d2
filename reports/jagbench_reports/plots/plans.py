"""The plans of one sampler: an epoch's time, or its worst batch's peak, against their size."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Transform, offset_copy

from .. import axes, text
from ..advice import Advice, Plan
from ..marks import Mark
from . import draw, frame, style
from .metrics import Point
from .plot import Plot

_NUDGE = 1.6  # Points between two backends' markers, whose peaks are often equal.
_TICK_CHARACTERS = 44  # Across the horizontal axis.
_PALENESS = 0.58  # Of what is extrapolated. 1 would be white.
_RING: dict[str, Any] = {"ls": "", "marker": "o", "mfc": "none", "mec": style.INK, "mew": 1.5}


@dataclass(frozen=True)
class Quantity:
    name: str
    tick: Callable[[float], str]
    # None when there is nothing to draw. That includes 0, which a log axis has no place for.
    point: Callable[[Plan], Point | None]
    # The height of a line across every panel, and its entry in the legend.
    level: Callable[[Advice], tuple[float, str] | None]
    level_style: Mapping[str, Any]


def _epoch(plan: Plan) -> Point:
    return Point(plan.epoch_ns, plan.low_ns or 0, plan.high_ns or math.inf)


def _peak(plan: Plan) -> Point | None:
    peak = plan.worst_peak_bytes
    return Point(peak, peak, peak) if peak else None


def _advised_time(advice: Advice) -> tuple[float, str] | None:
    if advice.plan is None:
        return None
    return advice.plan.epoch_ns, f"the advised plan's {text.duration(advice.plan.epoch_ns)}"


def _memory_limit(advice: Advice) -> tuple[float, str] | None:
    limit = advice.max_memory
    return (limit, f"the memory limit, {text.size(limit)}") if limit else None


EPOCH_TIME = Quantity(
    "Time of an epoch",
    # Seconds are the largest unit, and an exact tick of a million would have an exponent.
    lambda value: text.duration(value, exact=value < 1e12),
    _epoch,
    _advised_time,
    {"color": style.INK, "lw": 0.8, "zorder": 1.5},
)
WORST_PEAK = Quantity(
    "Peak memory of the worst batch",
    lambda value: text.size(value, exact=True),
    _peak,
    _memory_limit,
    style.LIMIT_LINE,
)


def plans_plot(
    advice: Advice, sampler: str, quantity: Quantity, marks: Mapping[str, Mark], scope: str
) -> Plot:
    """`scope` tells this advice from any other on the page."""
    plans = [each for each in advice.plans if each.sampler == sampler and quantity.point(each)]
    data = [
        asdict(each) | {"advised": each is advice.plan, "max_memory": advice.max_memory}
        for each in plans
    ]
    title = axes.joined(f"{sampler} batches", scope)
    return Plot(quantity.name, title, data, lambda: _figure(advice, plans, quantity, marks, title))


def _figure(
    advice: Advice, plans: Sequence[Plan], quantity: Quantity, marks: Mapping[str, Mark], title: str
) -> Figure:
    lines = axes.grouped(sorted(plans, key=lambda plan: plan.size), lambda plan: plan.backend)
    marks = {name: mark for name, mark in marks.items() if name in lines}
    figure, (plot,) = frame.new_figure([title], 2.6, marks, _notes(advice, plans, quantity))
    _size_axis(plot, advice, plans)
    # Every sampler gets one scale, so that panels can be compared. Intervals do not stretch it.
    values = [point.value for point in map(quantity.point, advice.plans) if point]
    if level := quantity.level(advice):
        values.append(level[0])
        plot.axhline(level[0], **quantity.level_style)
    limits = draw.log_limits([Point(value, value, value) for value in values])
    draw.log_axis(plot, "y", limits, quantity.name, quantity.tick)
    for index, (name, mark) in enumerate(marks.items()):
        nudge = _NUDGE * (index - (len(marks) - 1) / 2)
        transform = offset_copy(plot.transData, figure, x=nudge, units="points")
        series = [(plan, point) for plan in lines[name] if (point := quantity.point(plan))]
        _draw_backend(plot, series, mark, transform)
        for plan, point in series:
            if plan is advice.plan:
                plot.plot(plan.size, point.value, ms=15, zorder=4, transform=transform, **_RING)
    return figure


def _size_axis(plot: Axes, advice: Advice, plans: Sequence[Plan]) -> None:
    """Ticks at powers of two, as most of the sizes are."""
    low, high = draw.log_limits([Point(each.size, each.size, each.size) for each in plans])
    label = "Batch size (items)" if plans[0].batch else f"Token budget ({advice.unit} a batch)"
    draw.log_axis(plot, "x", (low, high), frame.wrapped(label, 44, 1), text.number)
    powers = range(max(0, math.ceil(math.log2(low))), math.floor(math.log2(high)) + 1)
    most = max(1, _TICK_CHARACTERS // len(f"{2 ** powers[-1]:,} "))
    ticks = [2**power for power in powers[:: math.ceil(len(powers) / most)]]
    plot.set_xticks([float(tick) for tick in ticks], labels=[f"{tick:,}" for tick in ticks])


def _draw_backend(
    plot: Axes, series: Sequence[tuple[Plan, Point]], mark: Mark, transform: Transform
) -> None:
    bottom, top = plot.get_ylim()
    for pale in (True, False):
        colour = style.tint(mark.colour, _PALENESS) if pale else mark.colour
        shared: dict[str, Any] = {"color": colour, "transform": transform}
        joins = [
            ((one.size, start.value), (other.size, end.value))
            for (one, start), (other, end) in itertools.pairwise(series)
            if (one.extrapolated or other.extrapolated) == pale
        ]
        _segments(plot, joins, lw=1.4, ls=(0, mark.dashes) if mark.dashes else "-", **shared)
        chosen = [(plan, point) for plan, point in series if plan.extrapolated == pale]
        intervals = [
            ((plan.size, max(point.low, bottom)), (plan.size, min(point.high, top)))
            for plan, point in chosen
            if point.low < point.high
        ]
        _segments(plot, intervals, lw=0.8, **shared)
        for fits in (False, True):
            if placed := [(plan.size, point.value) for plan, point in chosen if plan.fits == fits]:
                plot.plot(
                    *zip(*placed, strict=True),
                    ls="",
                    marker=mark.marker,
                    ms=(style.MARKER_SIZE - 1) * mark.scale,
                    mfc=colour if fits else "white",
                    mew=0.4 if fits else 1.1,
                    zorder=3,
                    **shared,
                )


def _segments(plot: Axes, segments: Sequence[Sequence[tuple[float, float]]], **look: Any) -> None:
    """As one artist, with NaN for the gaps, since hundreds would be slow to draw."""
    if vertices := [each for ends in segments for each in (*ends, (math.nan, math.nan))]:
        plot.plot(*zip(*vertices, strict=True), **look)


def _notes(advice: Advice, plans: Sequence[Plan], quantity: Quantity) -> list[frame.Entry]:
    notes: list[frame.Entry] = []
    dot: dict[str, Any] = {"ls": "", "marker": "o", "ms": style.MARKER_SIZE}
    if any(plan is advice.plan for plan in plans):
        notes.append(("ringed: the advised plan", Line2D([], [], ms=10, **_RING)))
    if level := quantity.level(advice):
        notes.append((level[1], Line2D([], [], **quantity.level_style)))
    if not all(plan.fits for plan in plans):
        notes.append(("hollow: does not fit", Line2D([], [], mfc="white", mec=style.MUTED, **dot)))
    if any(plan.extrapolated for plan in plans):
        pale = style.tint(style.MUTED, _PALENESS)
        notes.append(("pale: time is extrapolated", Line2D([], [], color=pale, **dot)))
    return notes
