"""Cells followed over many builds, and the steps in their time and memory."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from .. import axes
from ..results import Cell, Measurement, Run
from .builds import build_names, build_of, machine_name, machine_of
from .steps import LEAST_CHANGE, Shift, find_shifts

_FEWEST_BUILDS = 3
_MOST_SIDE_BY_SIDE = 3


@dataclass(frozen=True)
class Step:
    quantity: Literal["time", "peak memory"]
    last_before: int  # This and the next are places among the track's runs, with only gaps between.
    first_after: int
    before: float
    after: float
    confirmed: bool

    @property
    def ratio(self) -> float:
        return self.after / self.before


@dataclass(frozen=True)
class Series:
    cell: Cell  # As it was last measured.
    points: dict[int, Measurement]  # By the run's place in the track, in order.
    steps: list[Step]


@dataclass(frozen=True)
class Track:
    """The runs of one machine and build type, oldest first."""

    machine: str
    runs: list[Run]
    labels: list[str]  # Of each run's build.
    series: list[Series]


def tracks_of(runs: Sequence[Run]) -> list[Track]:
    """Those that have a cell measured in enough builds."""
    tracks = (_track(each) for each in _by_machine(runs))
    return [track for track in tracks if track.series]


def runs_to_detail(runs: Sequence[Run], tracks: Sequence[Track]) -> list[Run]:
    """All of a few runs. Of a history, each machine's latest, and any with a cell not yet shown."""
    if not tracks or len(runs) <= _MOST_SIDE_BY_SIDE:
        return list(runs)
    drawn = {machine_of(track.runs[0]): track.series for track in tracks}
    chosen = set()
    for group in _by_machine(runs):
        shown = {series.cell.id for series in drawn.get(machine_of(group[0]), [])}
        for run in reversed(group):
            ids = {cell.id for cell in run.cells}
            if run is group[-1] or not ids <= shown:
                chosen.add(run.number)
                shown |= ids
    return [run for run in runs if run.number in chosen]


def _by_machine(runs: Sequence[Run]) -> list[list[Run]]:
    # `created` is in UTC and of fixed width, so it sorts as text.
    ordered = sorted((run for run in runs if run.cells), key=lambda run: run.created or "")
    return list(axes.grouped(ordered, machine_of).values())


def _track(runs: list[Run]) -> Track:
    latest: dict[str, Cell] = {}
    points: dict[str, dict[int, Measurement]] = {}
    for place, run in enumerate(runs):
        for cell in run.cells:
            if cell.measured:
                latest[cell.id] = cell
                points.setdefault(cell.id, {})[place] = cell.measured
    builds = [build_of(run) for run in runs]
    followed = {
        cell_id: each
        for cell_id, each in points.items()
        if len({builds[place] for place in each}) >= _FEWEST_BUILDS
    }
    times = [[point.time_ns for point in each.values()] for each in followed.values()]
    shifts = find_shifts(times) if times else []
    series = [
        Series(latest[cell_id], each, [*_time_steps(list(each), found), *_memory_steps(each)])
        for (cell_id, each), found in zip(followed.items(), shifts, strict=True)
    ]
    return Track(machine_name(runs[0]), runs, build_names(runs), series)


def _time_steps(places: Sequence[int], shifts: Sequence[Shift]) -> Iterator[Step]:
    for shift in shifts:
        last, first = places[shift.position - 1], places[shift.position]
        yield Step("time", last, first, shift.before, shift.after, shift.confirmed)


def _peak_noise(method: str, peak: int) -> float:
    """The bytes by which a count may differ between two runs of the same code."""
    if method == "resident":
        # Resident memory grows by whole pages, and a huge one at each end of a buffer is 4 MiB.
        return max(LEAST_CHANGE * peak, 4 * 2**20)
    # tracemalloc also counts Python's own objects, which vary by a few bytes.
    return LEAST_CHANGE * peak if "tracemalloc" in method else 0


def _memory_steps(points: dict[int, Measurement]) -> Iterator[Step]:
    peaks = [
        (place, point.peak_bytes, point.memory_method)
        for place, point in points.items()
        if point.peak_bytes
    ]
    for (last, before, method), (first, after, next_method) in itertools.pairwise(peaks):
        if method == next_method and abs(after - before) > _peak_noise(method, min(before, after)):
            yield Step("peak memory", last, first, before, after, confirmed=True)
