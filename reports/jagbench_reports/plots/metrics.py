"""What a plot can show of a cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from .. import text
from ..csv_text import Record, cell_record
from ..ranking import Contest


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
    point: Callable[[Contest, str], Point | None]
    limit: Callable[[Contest], float | None] = lambda _: None

    def points(self, contests: Sequence[Contest]) -> list[Point]:
        return [
            point for each in contests for name in each.cells if (point := self.point(each, name))
        ]

    def extent(self, contests: Sequence[Contest]) -> list[Point]:
        """All that its axis must hold."""
        limits = filter(None, map(self.limit, contests))
        return self.points(contests) + [Point(each, each, each) for each in limits]

    def data(self, contests: Sequence[Contest]) -> list[Record]:
        limited = any(map(self.limit, contests))
        return [
            cell_record(
                cell,
                **{self.column: point.value, "low": point.low, "high": point.high},
                **({"limit": self.limit(each)} if limited else {}),
            )
            for each in contests
            for name, cell in each.cells.items()
            if (point := self.point(each, name))
        ]


def _speed(contest: Contest, backend: str, value: float) -> Point:
    """A quantity that is inversely proportional to time, with the time's interval."""
    measured = contest.measured[backend]
    work = value * measured.time_ns
    return Point(value, work / measured.time_high_ns, work / measured.time_low_ns)


def _throughput(contest: Contest, backend: str) -> Point | None:
    measured = contest.measured.get(backend)
    if not measured or not measured.rows_per_s:
        return None
    return _speed(contest, backend, measured.rows_per_s)


def _work_rate(contest: Contest, backend: str) -> Point | None:
    measured = contest.measured.get(backend)
    if not measured or not measured.gflop_per_s:
        return None
    return _speed(contest, backend, measured.gflop_per_s * 1e9)


def _memory(contest: Contest, backend: str) -> Point | None:
    if peak := contest.peaks.get(backend):
        return Point(peak, peak, peak)
    cell = contest.cells.get(backend)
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


def relative_speed(contests: Sequence[Contest], baseline: str) -> Metric:
    """Speed against the baseline; against the fastest if that would leave `contests` undrawn."""
    has_baseline = all(baseline in each.measured for each in contests if each.measured)

    def point(contest: Contest, backend: str) -> Point | None:
        against = baseline if has_baseline else next(iter(contest.fastest), baseline)
        ratio = contest.speedup(backend, against)
        if ratio is None:
            return None
        return Point(ratio, *contest.speedup_interval(backend, against) or (ratio, ratio))

    def limit(contest: Contest) -> float | None:
        return contest.padding_limit(baseline) if has_baseline else None

    name = f"Speed-up over {baseline}" if has_baseline else "Speed relative to the fastest"
    label = f"{name} (higher is better)" if has_baseline else f"{name} (1× is best)"
    column = "speedup" if has_baseline else "relative_speed"
    return Metric(name, column, label, lambda value: f"{value:g}×", point, limit)
