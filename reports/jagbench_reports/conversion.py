"""What it costs to get into a backend's layout and back: end-to-end time, less the op's."""

from dataclasses import dataclass

from . import axes
from .ranking import RankedProblem
from .results import Problem
from .study import Study


@dataclass(frozen=True)
class Conversion:
    """One problem under both timings."""

    alone: RankedProblem
    whole: RankedProblem

    @property
    def backends(self) -> list[str]:
        return [name for name in self.alone.measured if name in self.whole.measured]

    def cost_ns(self, backend: str) -> float:
        """Never negative, although noise can make the end-to-end time the lower."""
        return max(self.whole.measured[backend].time_ns - self.alone.measured[backend].time_ns, 0)

    def ratio(self, backend: str) -> float:
        return self.whole.measured[backend].time_ns / self.alone.measured[backend].time_ns

    @property
    def is_undecided(self) -> bool:
        """Whether either timing lacks a winner, so that nothing can be said of a change in it."""
        return bool(self.alone.undecided or self.whole.undecided)

    @property
    def winner_holds(self) -> bool:
        """Whether a backend that is fastest or tied on the op alone is so end to end too."""
        return any(name in self.whole.fastest for name in self.alone.fastest)

    @property
    def narrows_tie(self) -> bool:
        """Whether only some of those that tie on the op alone stay fastest."""
        return self.winner_holds and not set(self.alone.fastest) <= set(self.whole.fastest)

    @property
    def payback(self) -> tuple[str, int] | None:
        """Where the winner changes: who first makes up for its conversion, after how many ops."""
        rival = self.whole.fastest[0]
        if self.is_undecided or self.winner_holds or rival not in self.backends:
            return None
        counts = {
            name: pair.ops_to_repay_conversion
            for name, pair in self.alone.cells[rival].faster.items()
            if name in self.alone.fastest and pair.ops_to_repay_conversion
        }
        return min(counts.items(), key=lambda entry: entry[1], default=None)


def conversions(study: Study) -> dict[Problem, Conversion]:
    """By the problem under op timing, for those that differ from another in nothing else."""
    found = {}
    for group in axes.alike(study.rankings, study.other_than("timing")):
        timings = {each.problem.timing: each for each in group}
        if len(group) == 2 and set(timings) == {"op", "end-to-end"}:
            pair = Conversion(timings["op"], timings["end-to-end"])
            if pair.backends:
                found[pair.alone.problem] = pair
    return found
