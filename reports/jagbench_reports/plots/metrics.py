"""What a plot can show of a cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from .. import text
from ..csv_text import Record, cell_record
from ..ranking import RankedProblem


@dataclass(frozen=True)
class Point:
    value: float
    low: float
    high: float
    needed_only: bool = False  # The cell did not run: this is what it would have taken.


@dataclass(frozen=True)
class Metric:
    name: str
    column: str  # Its name in a plot's data.
    axis_label: str
    tick: Callable[[float], str]
    # None when there is nothing to draw. That includes 0, which a log axis has no place for.
    point: Callable[[RankedProblem, str], Point | None]
    limit: Callable[[RankedProblem], float | None] = lambda _: None

    def points(self, rankings: Sequence[RankedProblem]) -> list[Point]:
        return [
            point for each in rankings for name in each.cells if (point := self.point(each, name))
        ]

    def extent(self, rankings: Sequence[RankedProblem]) -> list[Point]:
        """All that its axis must hold."""
        limits = filter(None, map(self.limit, rankings))
        return self.points(rankings) + [Point(each, each, each) for each in limits]

    def data(self, rankings: Sequence[RankedProblem]) -> list[Record]:
        limited = any(map(self.limit, rankings))
        return [
            cell_record(
                cell,
                **{self.column: point.value, "low": point.low, "high": point.high},
                **({"limit": self.limit(each)} if limited else {}),
            )
            for each in rankings
            for name, cell in each.cells.items()
            if (point := self.point(each, name))
        ]


def _speed(ranking: RankedProblem, backend: str, value: float) -> Point:
    """A quantity that is inversely proportional to time, with the time's interval."""
    measured = ranking.measured[backend]
    work = value * measured.time_ns
    return Point(value, work / measured.time_high_ns, work / measured.time_low_ns)


def _throughput(ranking: RankedProblem, backend: str) -> Point | None:
    measured = ranking.measured.get(backend)
    if not measured or not measured.rows_per_s:
        return None
    return _speed(ranking, backend, measured.rows_per_s)


def _work_rate(ranking: RankedProblem, backend: str) -> Point | None:
    measured = ranking.measured.get(backend)
    if not measured or not measured.gflop_per_s:
        return None
    return _speed(ranking, backend, measured.gflop_per_s * 1e9)


def _memory(ranking: RankedProblem, backend: str) -> Point | None:
    if peak := ranking.peaks.get(backend):
        return Point(peak, peak, peak)
    cell = ranking.cells.get(backend)
    if cell and (needed := cell.needed_bytes):
        return Point(needed, needed, needed, needed_only=True)
    return None


def throughput(unit: str) -> Metric:
    label = f"Real {unit} per second (higher is better)"
    return Metric("Throughput", f"{unit}_per_s", label, partial(text.rate, exact=True), _throughput)


WORK_RATE = Metric(
    "Useful FLOP/s",
    "flop_per_s",
    "Useful FLOP/s (higher is better)",
    partial(text.rate, exact=True),
    _work_rate,
)
MEMORY = Metric(
    "Peak memory",
    "peak_bytes",
    "Peak memory (lower is better)",
    partial(text.size, exact=True),
    _memory,
)


def relative_speed(rankings: Sequence[RankedProblem], baseline: str) -> Metric:
    """Speed against the baseline; against the fastest if that would leave `rankings` undrawn."""
    has_baseline = all(baseline in each.measured for each in rankings if each.measured)

    def point(ranking: RankedProblem, backend: str) -> Point | None:
        against = baseline if has_baseline else next(iter(ranking.fastest), baseline)
        ratio = ranking.speedup(backend, against)
        if ratio is None:
            return None
        return Point(ratio, *ranking.speedup_interval(backend, against) or (ratio, ratio))

    def limit(ranking: RankedProblem) -> float | None:
        return ranking.padding_limit(baseline) if has_baseline else None

    name = f"Speed-up over {baseline}" if has_baseline else "Speed relative to the fastest"
    label = f"{name} (higher is better)" if has_baseline else f"{name} (1× is best)"
    column = "speedup" if has_baseline else "relative_speed"
    return Metric(name, column, label, lambda value: f"{value:g}×", point, limit)
