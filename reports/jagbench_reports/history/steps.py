"""Finds where series of times change level."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .noise import Drift, Noise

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
