"""Who wins a problem. The terminal table of `jagbench sweep` applies the same tie rule."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from .results import PADDING_BACKENDS, Batch, Cell, Measurement, Problem

TIE_MARGIN = 0.05


def median_lower_bound(samples: Sequence[float]) -> float | None:
    """The low end of the median's 95% order-statistic interval. It takes six samples."""
    count = len(samples)
    bound = None
    # The number of samples below the true median is binomial. Whole numbers keep its tail exact.
    ways, tail = 1, 0
    for below, sample in enumerate(sorted(samples)):
        tail += ways
        if 40 * tail > 2**count:
            break
        bound = sample
        ways = ways * (count - below) // (below + 1)
    return bound


def ties_with(fastest: Measurement, other: Measurement) -> bool:
    """Whether `other` cannot be told from `fastest`. Pairing the rounds cancels drift."""
    if other.time_ns <= fastest.time_ns * (1 + TIE_MARGIN):
        return True
    rounds = zip(other.samples_ns, fastest.samples_ns, strict=False)
    low = median_lower_bound([slow / fast for slow, fast in rounds])
    if low is None:
        # Too few rounds to pair, which leaves the intervals that were recorded.
        return other.time_low_ns <= fastest.time_high_ns
    return low <= 1


@dataclass(frozen=True)
class Contest:
    """The cells of one problem, by backend."""

    problem: Problem
    cells: Mapping[str, Cell]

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
    def peaks(self) -> dict[str, int]:
        """Peak bytes, of the `ok` cells that know theirs."""
        return {
            name: each.peak_bytes
            for name, each in self.measured.items()
            if each.peak_bytes is not None
        }

    @cached_property
    def fastest(self) -> list[str]:
        """The backend with the lowest median, then those that tie with it."""
        ranked = sorted(self.measured.items(), key=lambda entry: entry[1].time_ns)
        return [name for name, each in ranked if ties_with(ranked[0][1], each)]

    @cached_property
    def smallest(self) -> list[str]:
        """The backend with the lowest peak, then those that tie with it."""
        ranked = sorted(self.peaks.items(), key=lambda entry: entry[1])
        return [name for name, peak in ranked if peak <= ranked[0][1] * (1 + TIE_MARGIN)]

    def speedup(self, backend: str, baseline: str) -> float | None:
        """The baseline's median time over the backend's, when both are `ok`."""
        if backend not in self.measured or baseline not in self.measured:
            return None
        return self.measured[baseline].time_ns / self.measured[backend].time_ns

    def speedup_interval(self, backend: str, baseline: str) -> tuple[float, float] | None:
        """The 95% interval of the ratio, round by round, widened if need be to hold `speedup`."""
        ratio = self.speedup(backend, baseline)
        if ratio is None or backend == baseline:
            return None
        own, base = self.measured[backend], self.measured[baseline]
        ratios = [slow / fast for slow, fast in zip(base.samples_ns, own.samples_ns, strict=False)]
        low, inverse = median_lower_bound(ratios), median_lower_bound([1 / each for each in ratios])
        if low is None or inverse is None:
            low, inverse = base.time_low_ns / own.time_high_ns, own.time_low_ns / base.time_high_ns
        return min(low, ratio), max(1 / inverse, ratio)

    def padding_limit(self, baseline: str) -> float | None:
        """Padded work over useful work: the most that skipping the baseline's padding can save."""
        if baseline not in PADDING_BACKENDS or not self.batch:
            return None
        share = self.batch.fill if self.work_fill is None else self.work_fill
        return 1 / share if share else None

    def saving(self, backend: str, baseline: str) -> float | None:
        """The baseline's peak bytes over the backend's, when both are known."""
        if not self.peaks.get(backend) or baseline not in self.peaks:
            return None
        return self.peaks[baseline] / self.peaks[backend]

    def cache_favours(self, backend: str, baseline: str) -> bool:
        """Whether part of the speed-up may come from fitting a cache that the baseline misses."""
        return (
            self.problem.l2 != "cold"
            and self.speedup(backend, baseline) is not None
            and self.measured[backend].fits_in_cache is True
            and self.measured[baseline].fits_in_cache is False
        )
