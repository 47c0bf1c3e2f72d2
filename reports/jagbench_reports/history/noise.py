"""How far a time moves between runs when nothing has changed. All values are logarithms of times.

The samples of one run cannot show this: they share that run's neighbours, clock and memory layout.
"""

import bisect
import itertools
import math
import statistics
from collections.abc import Sequence

# A short history may look steady by luck, so it is taken to include two differences as noisy as a
# shared machine's. Their weight fades as runs are added.
_ASSUMED_SPREAD, _ASSUMED_DIFFERENCES = 0.1, 2
_LEAST_SPREAD = 0.01
_MEDIAN_OVER_SPREAD = 0.6745  # Of the absolute value of a normal variable.
_OUTLYING_SPREADS = 3
_LONGEST_SPAN, _FEWEST_SPANS = 10, 5


class Noise:
    """Of the series of one machine."""

    def __init__(self, series: Sequence[Sequence[float]]) -> None:
        self._pooled = _spread([jump for each in series for jump in _jumps(each)], _LEAST_SPREAD)
        self._spikes = sorted(spike for each in series for spike in _spikes(each))

    def spread(self, values: Sequence[float]) -> float:
        """The standard deviation of one run: the series' own, or that of all if it is more."""
        jumps = _jumps(values)
        weight = _ASSUMED_DIFFERENCES / (_ASSUMED_DIFFERENCES + len(jumps))
        least = max(self._pooled, _ASSUMED_SPREAD * math.sqrt(weight))
        return max(least, _spread(jumps, least))

    def outlier_rate(self, size: float) -> float:
        """The share of all points that stand out from both their neighbours by more than this."""
        outliers = len(self._spikes) - bisect.bisect_right(self._spikes, size)
        return outliers / max(len(self._spikes), 1)


class Drift:
    """A machine's slow spells outlast a run, so the mean of many is less sure than it would seem.

    `series` must be free of clear steps, since each would spoil many of the differences here.
    """

    def __init__(self, series: Sequence[Sequence[float]]) -> None:
        longest = max(map(len, series), default=0)
        self._span = min(_LONGEST_SPAN, longest // _FEWEST_SPANS)
        spanned = series if self._span > 1 else []
        jumps = [jump for each in spanned for jump in _span_jumps(each, self._span)]
        self._spread = statistics.median(jumps) / _MEDIAN_OVER_SPREAD if jumps else 0

    def variance(self, spread: float, runs: int) -> float:
        """Of the mean of so many successive runs, of which one has this spread."""
        if self._spread <= spread:
            return spread**2 / runs
        reach = min(1, (runs - 1) / (self._span - 1))
        return (spread**2 + reach * (self._spread**2 - spread**2)) / runs


def _span_jumps(values: Sequence[float], span: int) -> list[float]:
    """Differences between adjacent spans, scaled so that without drift they are like `_jumps`."""
    sums = [0, *itertools.accumulate(values)]
    triples = zip(sums, sums[span:], sums[2 * span :], strict=False)
    return [abs(a - 2 * b + c) / math.sqrt(2 * span) for a, b, c in triples]


def _jumps(values: Sequence[float]) -> list[float]:
    """Successive differences, scaled to the spread of one run. A step spoils only one of them."""
    return [abs(b - a) / math.sqrt(2) for a, b in itertools.pairwise(values)]


def _spread(jumps: Sequence[float], least: float) -> float:
    """The root mean square without steps and outliers, which is steadier than the median."""
    rough = max(statistics.median_low(jumps) / _MEDIAN_OVER_SPREAD, least)
    return math.sqrt(statistics.fmean(j * j for j in jumps if j <= _OUTLYING_SPREADS * rough))


def _spikes(values: Sequence[float]) -> list[float]:
    triples = zip(values, values[1:], values[2:], strict=False)
    return [abs(b - sorted((a, b, c))[1]) for a, b, c in triples]
