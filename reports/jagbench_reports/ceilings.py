"""How near a cell comes to what its device was measured to do."""

from dataclasses import dataclass

from .header import Gpu
from .results import Cell

# Bound by the link to the host, which has no measured ceiling.
_OFF_CARD_OPS = ("transfer",)


@dataclass(frozen=True)
class Ceilings:
    """None where one was not measured."""

    gb_per_s: float | None
    gflop_per_s: float | None


@dataclass(frozen=True)
class CeilingShare:
    ceiling: str  # "stream" or "FMA" on the CPU; "copy" or "GEMM" on a card.
    share: float  # Above 1 for a cell that beats it, as one in cache may.
    of_memory: bool


def ceilings_of(cell: Cell, card: Gpu | None) -> Ceilings:
    if not cell.measured:
        return Ceilings(None, None)
    if card and cell.problem.op not in _OFF_CARD_OPS:
        return Ceilings(card.copy_gb_per_s, card.gemm_gflop_per_s.get(cell.problem.dtype))
    return Ceilings(cell.measured.ceiling_gb_per_s, cell.measured.ceiling_gflop_per_s)


def ceiling_share(cell: Cell, card: Gpu | None) -> CeilingShare | None:
    """Of the ceiling that the cell is nearer to, which is the one that bounds it."""
    if not cell.measured:
        return None
    ceilings = ceilings_of(cell, card)
    rates = (
        ("copy" if card else "stream", cell.measured.gb_per_s, ceilings.gb_per_s, True),
        ("GEMM" if card else "FMA", cell.measured.gflop_per_s, ceilings.gflop_per_s, False),
    )
    shares = (
        CeilingShare(name, own / most, of_memory)
        for name, own, most, of_memory in rates
        if own and most
    )
    return max(shares, key=lambda each: each.share, default=None)
