"""Who wins a problem. The terminal table of `jagbench sweep` applies the same rule."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from .results import PADDING_BACKENDS, Batch, Cell, Measurement, Problem

TIE_MARGIN = 0.05
# A tie also needs an interval that rules out a difference of this factor, either way. Without that,
# close medians may be luck.
WIDEST_TIE_INTERVAL = 1.2


class Rank(Enum):
    """How a backend compares with one that has a lower median."""

    TIED = "tied"
    SLOWER = "slower"
    UNDECIDED = "undecided"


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


def ratio_interval(reference: Measurement, other: Measurement) -> tuple[float, float]:
    """The 95% interval of `other`'s time over `reference`'s, widened to hold their medians' ratio.

    Pairing the rounds cancels the machine's drift.
    """
    rounds = zip(other.samples_ns, reference.samples_ns, strict=False)
    ratios = [own / base for own, base in rounds]
    low, negated = median_lower_bound(ratios), median_lower_bound([-each for each in ratios])
    if low is None or negated is None:
        # There are too few rounds to pair, which leaves the intervals that were recorded.
        low = other.time_low_ns / reference.time_high_ns
        high = other.time_high_ns / reference.time_low_ns
    else:
        high = -negated
    ratio = other.time_ns / reference.time_ns
    return min(low, ratio), max(high, ratio)


def rank_of(fastest: Measurement, other: Measurement) -> Rank:
    """The rule of harness/measure/statistics.cpp; test_cli_table.py holds the two to each other."""
    if other is fastest:
        return Rank.TIED
    low, high = ratio_interval(fastest, other)
    if other.time_ns / fastest.time_ns > 1 + TIE_MARGIN:
        return Rank.SLOWER if low > 1 else Rank.UNDECIDED
    narrow = low >= 1 / WIDEST_TIE_INTERVAL and high <= WIDEST_TIE_INTERVAL
    return Rank.TIED if narrow else Rank.UNDECIDED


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
    def ordinary(self) -> list[str]:
        """The backends whose accuracy is of the lower grade. They are ranked like the others."""
        return [name for name, each in self.measured.items() if each.accuracy == "ordinary"]

    @cached_property
    def peaks(self) -> dict[str, int]:
        """Peak bytes, of the `ok` cells that know theirs."""
        return {
            name: each.peak_bytes
            for name, each in self.measured.items()
            if each.peak_bytes is not None
        }

    @cached_property
    def ranks(self) -> dict[str, Rank]:
        """Against the backend with the lowest median, which comes first."""
        ranked = sorted(self.measured.items(), key=lambda entry: entry[1].time_ns)
        return {name: rank_of(ranked[0][1], each) for name, each in ranked}

    @cached_property
    def fastest(self) -> list[str]:
        """The backend with the lowest median, then its ties. They win only if none is undecided."""
        return [name for name, rank in self.ranks.items() if rank is Rank.TIED]

    @cached_property
    def undecided(self) -> list[str]:
        """The backends that were too noisy to tell from the one with the lowest median."""
        return [name for name, rank in self.ranks.items() if rank is Rank.UNDECIDED]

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

    def decided_speedup(self, backend: str, baseline: str) -> float | None:
        """`speedup`, if it may enter a finding: noise leaves neither it nor the winner in doubt."""
        ratio = self.speedup(backend, baseline)
        if ratio is None or self.undecided:
            return None
        faster, slower = (backend, baseline) if ratio >= 1 else (baseline, backend)
        rank = rank_of(self.measured[faster], self.measured[slower])
        return None if rank is Rank.UNDECIDED else ratio

    def speedup_interval(self, backend: str, baseline: str) -> tuple[float, float] | None:
        """The 95% interval of the ratio, round by round, widened if need be to hold `speedup`."""
        if self.speedup(backend, baseline) is None or backend == baseline:
            return None
        return ratio_interval(self.measured[backend], self.measured[baseline])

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
