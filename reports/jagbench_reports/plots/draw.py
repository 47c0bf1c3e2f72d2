"""Markers and logarithmic axes, for values that run along either direction."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from matplotlib.transforms import Transform

from ..marks import Mark
from .metrics import Point
from .style import CACHE_COLOUR, MARKER_SIZE


def markers(
    plot: Axes,
    along: Literal["x", "y"],
    placed: Sequence[tuple[float, Point]],
    mark: Mark,
    transform: Transform,
) -> None:
    """Draws each (position, point) with its interval. Values run `along` that axis."""
    for hollow in (False, True):
        chosen = [(at, point) for at, point in placed if point.needed_only == hollow]
        if not chosen:
            continue
        positions, values = [at for at, _ in chosen], [point.value for _, point in chosen]
        plot.plot(
            *((values, positions) if along == "x" else (positions, values)),
            ls="",
            marker=mark.marker,
            ms=MARKER_SIZE * mark.scale + 2 * hollow,
            mfc="white" if hollow else mark.colour,
            mec=mark.colour if hollow else "white",
            mew=1.4 if hollow else 0.4,
            transform=transform,
            zorder=3,
        )
    spread = [(at, point) for at, point in placed if point.low < point.high]
    positions = [each for at, _ in spread for each in (at, at, math.nan)]
    ends = [each for _, point in spread for each in (point.low, point.high, math.nan)]
    if spread:
        line = (ends, positions) if along == "x" else (positions, ends)
        plot.plot(*line, color=mark.colour, lw=1.1, transform=transform)


def log_ticks(low: float, high: float, most: int) -> list[float]:
    """Round values between the limits: the finest choice that has no more than `most`."""
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        candidates = (step * 10.0**decade for decade in decades for step in steps)
        ticks = [tick for tick in candidates if low <= tick <= high]
        if len(ticks) <= most:
            return ticks
    return ticks[:: math.ceil(len(ticks) / most)]


def log_limits(points: Sequence[Point]) -> tuple[float, float]:
    """Limits that hold the points and their intervals."""
    low = min(min(point.low, point.value) for point in points)
    high = max(max(point.high, point.value) for point in points)
    # At least a factor of two from end to end, so that noise does not look like a difference.
    margin = max((high / low) ** 0.08, math.sqrt(2.2 * low / high), 1.1)
    return low / margin, high * margin


def log_axis(
    plot: Axes,
    along: Literal["x", "y"],
    limits: tuple[float, float],
    label: str,
    tick: Callable[[float], str],
) -> None:
    plot.set(**{f"{along}scale": "log", f"{along}lim": limits})
    axis = plot.xaxis if along == "x" else plot.yaxis
    ticks = log_ticks(*limits, most=7 if along == "y" else 5)
    axis.set_ticks(ticks, labels=[tick(value) for value in ticks])
    axis.set_minor_locator(NullLocator())
    axis.set_label_text(label)
    axis.grid(True)


def cache_in_view(points: Sequence[Point], cache_bytes: int | None) -> int | None:
    """The cache's size, if any of a memory plot of these points is within it."""
    return cache_bytes if points and cache_bytes and cache_bytes > log_limits(points)[0] else None


def shade_cache(plot: Axes, along: Literal["x", "y"], cache_bytes: int) -> None:
    low, high = plot.get_xlim() if along == "x" else plot.get_ylim()
    span = plot.axvspan if along == "x" else plot.axhspan
    span(low, min(cache_bytes, high), color=CACHE_COLOUR, lw=0, zorder=0)
