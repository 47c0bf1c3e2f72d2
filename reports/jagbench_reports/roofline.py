"""How near cells come to what their device was measured to do, and which may share a roofline."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from . import axes
from .header import Gpu
from .ranking import RankedProblem
from .results import Cell
from .study import Study

# Bound by the link to the host, which has no measured ceiling.
_OFF_GPU_OPS = ("transfer",)


@dataclass(frozen=True)
class Ceilings:
    """None where one was not measured."""

    gb_per_s: float | None
    gflop_per_s: float | None


@dataclass(frozen=True)
class CeilingShare:
    ceiling: str  # "stream" or "FMA" on the CPU; "copy" or "GEMM" on a GPU.
    share: float  # Above 1 for a cell that beats it, as one in cache may.
    of_memory: bool


def ceilings_of(cell: Cell, gpu: Gpu | None) -> Ceilings:
    if not cell.measured:
        return Ceilings(None, None)
    if gpu and cell.problem.op not in _OFF_GPU_OPS:
        return Ceilings(gpu.copy_gb_per_s, gpu.gemm_gflop_per_s.get(cell.problem.dtype))
    return Ceilings(cell.measured.ceiling_gb_per_s, cell.measured.ceiling_gflop_per_s)


def ceiling_share(cell: Cell, gpu: Gpu | None) -> CeilingShare | None:
    """Of the ceiling that the cell is nearer to, which is the one that bounds it."""
    if not cell.measured:
        return None
    ceilings = ceilings_of(cell, gpu)
    rates = (
        ("copy" if gpu else "stream", cell.measured.gb_per_s, ceilings.gb_per_s, True),
        ("GEMM" if gpu else "FMA", cell.measured.gflop_per_s, ceilings.gflop_per_s, False),
    )
    shares = (
        CeilingShare(name, own / most, of_memory)
        for name, own, most, of_memory in rates
        if own and most
    )
    return max(shares, key=lambda each: each.share, default=None)


# Each of these has ceilings of its own, or a time that is not the kernel's.
_OWN_ROOF = (*axes.NEVER_POOLED, "dtype", "threads")


@dataclass(frozen=True)
class Dot:
    """A problem that does arithmetic."""

    ranking: RankedProblem
    intensity: float  # Useful FLOPs a useful byte.
    ceilings: Ceilings


@dataclass(frozen=True)
class Roofline:
    title: str
    dots: Sequence[Dot]


@dataclass(frozen=True)
class OpSummary:
    """Of one op, by each problem's fastest backend."""

    op: str
    intensities: tuple[float, float]  # The least and the greatest.
    limits: Sequence[str]  # "memory", "arithmetic", both, or neither where there are no ceilings.
    median_share: float | None


def rooflines(study: Study) -> list[Roofline]:
    dots = filter(None, (_dot(study, each) for each in study.rankings))
    groups = axes.grouped(dots, lambda dot: axes.values(dot.ranking.problem, _OWN_ROOF))
    named = [axis for axis in _OWN_ROOF if axis in (*study.varying, "device", "dtype", "threads")]
    return [
        Roofline(axes.describe(group[0].ranking.problem, named), group) for group in groups.values()
    ]


def op_summaries(study: Study, roofline: Roofline) -> list[OpSummary]:
    found = []
    for op, dots in axes.grouped(roofline.dots, lambda dot: dot.ranking.problem.op).items():
        fastest = (dot.ranking.cells[dot.ranking.fastest[0]] for dot in dots)
        shares = [
            each for cell in fastest if (each := ceiling_share(cell, study.gpu(cell.problem)))
        ]
        intensities = [dot.intensity for dot in dots]
        limits = {"memory" if each.of_memory else "arithmetic" for each in shares}
        middle = median(each.share for each in shares) if shares else None
        span = min(intensities), max(intensities)
        found.append(OpSummary(op, span, sorted(limits, reverse=True), middle))
    return sorted(found, key=lambda each: each.intensities)


def _dot(study: Study, ranking: RankedProblem) -> Dot | None:
    for name in ranking.fastest:
        measured = ranking.measured[name]
        if measured.gflop_per_s and measured.gb_per_s:
            ceilings = ceilings_of(ranking.cells[name], study.gpu(ranking.problem))
            return Dot(ranking, measured.gflop_per_s / measured.gb_per_s, ceilings)
    return None
