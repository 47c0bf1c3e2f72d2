"""Problems pooled into tiles of like fill and like size, and who wins each. None is undecided."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from . import axes
from .ranking import RankedProblem
from .study import Study

_MOST_BANDS = 6
# Values within these factors always share a band.
_LIKE_FILL, _LIKE_SIZE = 1.08, 1.9
_SIZE_SETTINGS = ("batch", "target_rows", "dim")

Band = tuple[float, float]  # The least and the greatest value in it.


@dataclass(frozen=True)
class Tile:
    fills: Band
    sizes: Band
    problems: int
    wins: int  # Problems in which each of the winners was fastest or tied.
    speedups: dict[str, float | None]  # By winner: its geometric mean over the baseline.


@dataclass(frozen=True)
class WinnerMap:
    title: str
    size_unit: str  # "bytes", or "items" where only those vary.
    tiles: Sequence[Tile]


def winner_maps(study: Study) -> list[WinnerMap]:
    """For each setting a map of all its ops, and then one of each op that has several problems."""
    placeable = (
        each
        for each in study.rankings
        if len(each.cells) > 1
        and _fill(each)
        and _bytes(each)
        and _items(each)
        and not each.undecided
    )
    settings = axes.grouped(placeable, lambda each: study.setting(each.problem, _SIZE_SETTINGS))
    overviews, details = [], []
    for setting, rankings in settings.items():
        ops = axes.grouped(rankings, lambda each: study.op_name(each.problem, ["dim"]))
        if len(ops) > 1:
            overviews.append(_map(study, axes.joined("all ops", setting), rankings))
        details += [
            _map(study, axes.joined(op, setting), group)
            for op, group in ops.items()
            if len(group) > 1 or len(ops) == 1
        ]
    return overviews + details


def bands(values: Iterable[float], factor: float) -> dict[float, Band]:
    """Each value's band. Bands span at most `factor`, or as little more as leaves few enough."""
    ordered = sorted(set(values))
    while True:
        groups: list[list[float]] = []
        for value in ordered:
            if not groups or value > groups[-1][0] * factor:
                groups.append([])
            groups[-1].append(value)
        if len(groups) <= _MOST_BANDS:
            return {value: (group[0], group[-1]) for group in groups for value in group}
        factor **= 1.1


def _fill(ranking: RankedProblem) -> float:
    return ranking.problem.target_fill or (ranking.batch.fill if ranking.batch else 0)


def _bytes(ranking: RankedProblem) -> float:
    return max((each.useful_bytes for each in ranking.measured.values()), default=0)


def _items(ranking: RankedProblem) -> float:
    return ranking.batch.items if ranking.batch else 0


def _map(study: Study, title: str, rankings: Sequence[RankedProblem]) -> WinnerMap:
    def varies(size: Callable[[RankedProblem], float]) -> bool:
        return max(map(size, rankings)) > _LIKE_SIZE * min(map(size, rankings))

    unit, size = ("items", _items) if varies(_items) and not varies(_bytes) else ("bytes", _bytes)
    fills, sizes = bands(map(_fill, rankings), _LIKE_FILL), bands(map(size, rankings), _LIKE_SIZE)
    places = axes.grouped(rankings, lambda each: (fills[_fill(each)], sizes[size(each)]))
    return WinnerMap(title, unit, [_tile(study, *place, group) for place, group in places.items()])


def _tile(study: Study, fills: Band, sizes: Band, rankings: Sequence[RankedProblem]) -> Tile:
    def speedup(name: str) -> float | None:
        ratios = [
            ratio for each in rankings if (ratio := each.decided_speedup(name, study.baseline))
        ]
        return geometric_mean(ratios) if ratios else None

    wins = Counter(name for each in rankings for name in each.fastest)
    most = max(wins.values())
    speedups = {name: speedup(name) for name in study.backends if wins[name] == most}
    return Tile(fills, sizes, len(rankings), most, speedups)
