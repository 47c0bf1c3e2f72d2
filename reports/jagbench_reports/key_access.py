"""What pages or a window do to the time of plain attention on the same batch."""

from collections.abc import Hashable
from dataclasses import dataclass

from . import axes
from .ranking import RankedProblem
from .results import Problem
from .study import Study


@dataclass(frozen=True)
class AgainstPlain:
    """A problem with pages or a window, and the same problem without."""

    changed: RankedProblem
    plain: RankedProblem

    def ratio(self, backend: str) -> tuple[float, float, float] | None:
        """Its time over the plain one's, and the least and the most that their intervals allow.

        The two were not timed in turns, so their rounds cannot be paired for a closer interval.
        """
        ours, plain = (each.measured.get(backend) for each in (self.changed, self.plain))
        if ours is None or plain is None:
            return None
        return (
            ours.time_ns / plain.time_ns,
            ours.time_low_ns / plain.time_high_ns,
            ours.time_high_ns / plain.time_low_ns,
        )


def against_plain(study: Study) -> list[AgainstPlain]:
    """The paged problems, and then those with a window."""
    same = study.other_than("op", "page_size", "params")

    def without_change(problem: Problem) -> Hashable:
        return axes.values(problem, same), problem.params_without_window

    unpaged = study.ops.get("attention", [])
    paged = [each for each in study.rankings if each.problem.has_pages]
    windowed = [each for each in unpaged if each.problem.has_window]
    plain = {without_change(each.problem): each for each in unpaged if not each.problem.has_window}
    pairs = (
        AgainstPlain(each, twin)
        for each in [*paged, *windowed]
        if (twin := plain.get(without_change(each.problem)))
    )
    return [pair for pair in pairs if any(map(pair.ratio, study.backends))]
