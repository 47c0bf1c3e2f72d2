"""Finds where series of times change level.

Noise is estimated from differences between runs, in logarithms of times. The samples of one run
cannot show it: they share that run's neighbours, clock and memory layout.
"""

import bisect
import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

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


LEAST_CHANGE = 0.05
_FALSE_ALARMS = 0.01  # The chance allowed of any false step, among all series and positions.
_FARTHEST_SPREADS = 3  # In placing a step, no point counts as farther than this from a level.
_CLEAR_SPREADS = 4  # A step of this size is not put down to drift.

Level = list[int]  # The positions of successive points that agree, without outliers.


@dataclass(frozen=True)
class Shift:
    position: int  # Of the first point at the new level.
    before: float
    after: float
    confirmed: bool  # False while the points since could still be outliers.


def find_shifts(series: Sequence[Sequence[float]]) -> list[list[Shift]]:
    """For each of one machine's series, which have at least two times each."""
    logs = [[math.log(time) for time in each] for each in series]
    noise = Noise(logs)
    chance = _FALSE_ALARMS / sum(len(each) - 1 for each in logs)
    drift = Drift([_Search(each, noise, Drift([]), chance).flattened() for each in logs])
    return [_Search(each, noise, drift, chance).shifts() for each in logs]


class _Search:
    """Joins points into levels from the bottom up, which also finds a change that was undone."""

    def __init__(self, values: Sequence[float], noise: Noise, drift: Drift, chance: float) -> None:
        self._values = values
        self._noise = noise
        self._drift = drift
        self._chance = chance
        self._spread = noise.spread(values)
        self._threshold = -statistics.NormalDist().inv_cdf(chance / 2)

    def shifts(self) -> list[Shift]:
        levels = self._joined([[i] for i in range(len(self._values))])
        while fewer := self._without_outliers(levels) or self._without_small_change(levels):
            levels = self._joined(fewer)
        shifts: list[Shift] = []
        for left, right in itertools.pairwise(levels):
            before, after = self._height(left), self._height(right)
            start = max(left[0], shifts[-1].position) if shifts else left[0]
            position = self._best_position(start, right[-1], before, after)
            confirmed = self._lasts(len(self._values) - position, abs(after - before))
            shifts.append(Shift(position, math.exp(before), math.exp(after), confirmed))
        return shifts

    def flattened(self) -> list[float]:
        """The values with their clear steps taken out."""
        values = list(self._values)
        for shift in self.shifts():
            size = math.log(shift.after / shift.before)
            if abs(size) > _CLEAR_SPREADS * self._spread:
                values[shift.position :] = [value - size for value in values[shift.position :]]
        return values

    def _height(self, level: Level) -> float:
        return statistics.median(self._values[i] for i in level)

    def _joined(self, levels: list[Level]) -> list[Level]:
        """Joins the most alike neighbours until all differ significantly."""
        levels = list(levels)
        sums = [sum(self._values[i] for i in level) for level in levels]

        def score(i: int) -> float:
            left, right = len(levels[i]), len(levels[i + 1])
            error = math.sqrt(sum(self._drift.variance(self._spread, n) for n in (left, right)))
            return abs(sums[i] / left - sums[i + 1] / right) / error

        scores = [score(i) for i in range(len(levels) - 1)]
        while scores and (least := min(scores)) < self._threshold:
            i = scores.index(least)
            levels[i : i + 2] = [levels[i] + levels[i + 1]]
            sums[i : i + 2] = [sums[i] + sums[i + 1]]
            del scores[i]
            for neighbour in range(max(i - 1, 0), min(i + 1, len(scores))):
                scores[neighbour] = score(neighbour)
        return levels

    def _lasts(self, points: int, size: float) -> bool:
        """Whether so many points in a row are too many to be outliers of about this size."""
        return points > 1 and self._noise.outlier_rate(size / 2) ** points <= self._chance

    def _without_outliers(self, levels: list[Level]) -> list[Level] | None:
        """Drops the shortest of the brief excursions. The last level may yet prove to be a step."""
        heights = [self._height(level) for level in levels]
        brief = []
        for i, level in enumerate(levels[:-1]):
            over_next = heights[i] - heights[i + 1]
            over_previous = heights[i] - heights[i - 1] if i else over_next
            size = min(abs(over_next), abs(over_previous))
            if over_next * over_previous > 0 and not self._lasts(len(level), size):
                brief.append(level)
        if not brief:
            return None
        shortest = min(map(len, brief))
        return [level for level in levels if len(level) > shortest or level not in brief]

    def _without_small_change(self, levels: list[Level]) -> list[Level] | None:
        """Joins the closest levels if their medians, which outliers cannot move, are too close."""
        changes = [abs(b - a) for a, b in itertools.pairwise(map(self._height, levels))]
        if not changes or min(changes) > math.log1p(LEAST_CHANGE):
            return None
        i = changes.index(min(changes))
        return [*levels[:i], levels[i] + levels[i + 1], *levels[i + 2 :]]

    def _best_position(self, first: int, last: int, before: float, after: float) -> int:
        """Joining is greedy and skips outliers, so the border is placed anew among all points."""
        farthest = max(_FARTHEST_SPREADS * self._spread, abs(after - before))

        def misfit(value: float, height: float) -> float:
            return min(abs(value - height), farthest) ** 2

        points = self._values[first:last]
        costs = list(itertools.accumulate(misfit(x, before) - misfit(x, after) for x in points))
        return first + 1 + costs.index(min(costs))
