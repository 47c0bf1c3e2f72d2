"""Who wins a problem, among the cells that a report shows. The harness ranked each pair of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from .results import Batch, Cell, Measurement, Pair, Problem, Rank


@dataclass(frozen=True)
class RankedProblem:
    """The cells of one problem, by backend."""

    problem: Problem
    cells: Mapping[str, Cell]
    tie_ratio: float

    @cached_property
    def batch(self) -> Batch | None:
        return next((cell.batch for cell in self.cells.values() if cell.batch), None)

    @cached_property
    def work_fill(self) -> float | None:
        """Useful FLOPs over padded FLOPs, only where that is not the fill."""
        for cell in self.cells.values():
            if cell.batch and cell.work_fill is not None:
                same = math.isclose(cell.work_fill, cell.batch.fill, rel_tol=1e-3)
                return None if same else cell.work_fill
        return None

    @cached_property
    def measured(self) -> dict[str, Measurement]:
        """The `ok` cells: nothing else is ever ranked."""
        return {name: cell.measured for name, cell in self.cells.items() if cell.measured}

    @cached_property
    def ordinary(self) -> list[str]:
        """The backends whose accuracy is of the lower grade. They are ranked like the others."""
        return [name for name, each in self.measured.items() if each.accuracy == "ordinary"]

    @cached_property
    def peaks(self) -> dict[str, int]:
        return {name: each.peak_bytes for name, each in self.measured.items()}

    @cached_property
    def ranks(self) -> dict[str, Rank]:
        """Against the backend with the lowest median, which comes first."""
        names = sorted(self.measured, key=lambda name: len(self.cells[name].faster))
        return {
            name: "tied" if name == names[0] else self.pair(name, names[0]).rank for name in names
        }

    def pair(self, one: str, other: str) -> Pair:
        """Of two different measured backends, in either order."""
        return self.cells[one].faster.get(other) or self.cells[other].faster[one]

    @cached_property
    def fastest(self) -> list[str]:
        """The backend with the lowest median, then its ties. They win only if none is undecided."""
        return [name for name, rank in self.ranks.items() if rank == "tied"]

    @cached_property
    def undecided(self) -> list[str]:
        """The backends that were too noisy to tell from the one with the lowest median."""
        return [name for name, rank in self.ranks.items() if rank == "undecided"]

    @cached_property
    def smallest(self) -> list[str]:
        """The backend with the lowest peak, then those that tie with it."""
        ordered = sorted(self.peaks.items(), key=lambda entry: entry[1])
        return [name for name, peak in ordered if peak <= ordered[0][1] * self.tie_ratio]

    def speedup(self, backend: str, baseline: str) -> float | None:
        """The baseline's median time over the backend's, when both are `ok`."""
        if backend not in self.measured or baseline not in self.measured:
            return None
        return self.measured[baseline].time_ns / self.measured[backend].time_ns

    def decided_speedup(self, backend: str, baseline: str) -> float | None:
        """`speedup`, if it may enter a finding: noise leaves neither it nor the winner in doubt."""
        ratio = self.speedup(backend, baseline)
        if ratio is None or self.undecided:
            return None
        unclear = backend != baseline and self.pair(backend, baseline).rank == "undecided"
        return None if unclear else ratio

    def speedup_interval(self, backend: str, baseline: str) -> tuple[float, float] | None:
        """The 95% interval of the ratio, round by round, widened if need be to hold `speedup`."""
        if self.speedup(backend, baseline) is None or backend == baseline:
            return None
        interval = self.pair(backend, baseline).interval
        if interval is None or backend in self.cells[baseline].faster:
            return interval
        return 1 / interval[1], 1 / interval[0]

    def padding_limit(self, baseline: str) -> float | None:
        """Padded work over useful work: the most that skipping the baseline's padding can save."""
        cell = self.cells.get(baseline)
        if not cell or cell.backend_layout != "padded" or not self.batch:
            return None
        share = self.batch.fill if self.work_fill is None else self.work_fill
        return 1 / share if share else None

    def beyond_limit(self, backend: str, baseline: str) -> float | None:
        """The speed-up over `padding_limit`, if its whole interval lies more than a tie above."""
        speedup, limit = self.speedup(backend, baseline), self.padding_limit(baseline)
        interval = self.speedup_interval(backend, baseline)
        if not (speedup and limit and interval) or interval[0] <= limit * self.tie_ratio:
            return None
        return speedup / limit

    def saving(self, backend: str, baseline: str) -> float | None:
        """The baseline's peak bytes over the backend's, when both are `ok`."""
        if not self.peaks.get(backend) or baseline not in self.peaks:
            return None
        return self.peaks[baseline] / self.peaks[backend]

    def cache_favours(self, backend: str, baseline: str) -> bool:
        """Whether part of the speed-up may come from fitting a cache that the baseline misses."""
        return (
            self.problem["l2"] != "cold"
            and self.speedup(backend, baseline) is not None
            and self.measured[backend].fits_in_cache is True
            and self.measured[baseline].fits_in_cache is False
        )
