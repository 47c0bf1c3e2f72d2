"""How near a cell comes to what its device was measured to do."""

from dataclasses import dataclass

from .results import Card, Cell

# Bound by the link to the host, which has no measured ceiling.
_OFF_CARD_OPS = ("transfer",)


@dataclass(frozen=True)
class CeilingShare:
    ceiling: str  # "stream" or "FMA" on the CPU; "copy" or "GEMM" on a card.
    share: float  # Above 1 for a cell that beats it, as one in cache may.


def ceiling_share(cell: Cell, card: Card | None) -> CeilingShare | None:
    """Of the ceiling that the cell is nearer to, which is the one that bounds it."""
    measured = cell.measured
    if not measured:
        return None
    if card and cell.problem.op not in _OFF_CARD_OPS:
        rates = {
            "copy": (measured.gb_per_s, card.copy_gb_per_s),
            "GEMM": (measured.gflop_per_s, card.gemm_gflop_per_s.get(cell.problem.dtype)),
        }
    else:
        rates = {
            "stream": (measured.gb_per_s, measured.ceiling_gb_per_s),
            "FMA": (measured.gflop_per_s, measured.ceiling_gflop_per_s),
        }
    shares = (CeilingShare(name, own / most) for name, (own, most) in rates.items() if own and most)
    return max(shares, key=lambda each: each.share, default=None)
