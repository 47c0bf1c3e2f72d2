"""Who wins a problem. The terminal table of `jagbench sweep` applies the same tie rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from .results import Batch, Cell, Measurement, Problem

TIE_MARGIN = 0.05


@dataclass(frozen=True)
class Contest:
    """The cells of one problem, by backend."""

    problem: Problem
    cells: Mapping[str, Cell]

    @cached_property
    def batch(self) -> Batch | None:
        return next((cell.batch for cell in self.cells.values() if cell.batch), None)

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
        if not ranked:
            return []
        best = ranked[0][1]
        return [
            name
            for name, each in ranked
            if each.time_low_ns <= best.time_high_ns
            or each.time_ns <= best.time_ns * (1 + TIE_MARGIN)
        ]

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

    def saving(self, backend: str, baseline: str) -> float | None:
        """The baseline's peak bytes over the backend's, when both are known."""
        if not self.peaks.get(backend) or baseline not in self.peaks:
            return None
        return self.peaks[baseline] / self.peaks[backend]

    def cache_favours(self, backend: str, baseline: str) -> bool:
        """Whether part of the speed-up may come from fitting a cache that the baseline misses."""
        return (
            self.speedup(backend, baseline) is not None
            and self.measured[backend].fits_in_cache is True
            and self.measured[baseline].fits_in_cache is False
        )
