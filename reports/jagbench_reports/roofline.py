"""The cells that may share a roofline, and how near each op comes to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from . import axes
from .ceilings import Ceilings, ceiling_share, ceilings_of
from .ranking import Contest
from .study import Study

# Each of these has ceilings of its own, or a time that is not the kernel's.
_OWN_ROOF = (*axes.NEVER_POOLED, "dtype", "threads")


@dataclass(frozen=True)
class Dot:
    """A problem that does arithmetic."""

    contest: Contest
    intensity: float  # Useful FLOPs a useful byte.
    ceilings: Ceilings


@dataclass(frozen=True)
class Roofline:
    title: str
    dots: Sequence[Dot]


@dataclass(frozen=True)
class Standing:
    """Of one op, by each problem's fastest backend."""

    op: str
    intensities: tuple[float, float]  # The least and the greatest.
    limits: Sequence[str]  # "memory", "arithmetic", both, or neither where there are no ceilings.
    median_share: float | None


def rooflines(study: Study) -> list[Roofline]:
    dots = filter(None, (_dot(study, each) for each in study.contests))
    groups = axes.grouped(dots, lambda dot: axes.values(dot.contest.problem, _OWN_ROOF))
    named = [axis for axis in _OWN_ROOF if axis in (*study.varying, "device", "dtype", "threads")]
    return [
        Roofline(axes.describe(group[0].contest.problem, named), group) for group in groups.values()
    ]


def standings(study: Study, roofline: Roofline) -> list[Standing]:
    found = []
    for op, dots in axes.grouped(roofline.dots, lambda dot: dot.contest.problem.op).items():
        fastest = (dot.contest.cells[dot.contest.fastest[0]] for dot in dots)
        shares = [
            each for cell in fastest if (each := ceiling_share(cell, study.card(cell.problem)))
        ]
        intensities = [dot.intensity for dot in dots]
        limits = {"memory" if each.of_memory else "arithmetic" for each in shares}
        middle = median(each.share for each in shares) if shares else None
        span = min(intensities), max(intensities)
        found.append(Standing(op, span, sorted(limits, reverse=True), middle))
    return sorted(found, key=lambda each: each.intensities)


def _dot(study: Study, contest: Contest) -> Dot | None:
    for name in contest.fastest:
        measured = contest.measured[name]
        if measured.gflop_per_s and measured.gb_per_s:
            ceilings = ceilings_of(contest.cells[name], study.card(contest.problem))
            return Dot(contest, measured.gflop_per_s / measured.gb_per_s, ceilings)
    return None
