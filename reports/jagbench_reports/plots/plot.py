"""A plot that is yet to be drawn, and the numbers in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from ..csv_text import Record, cell_columns
from ..results import Cell


@dataclass(frozen=True, eq=False)
class Plot:
    kind: str  # As in "Throughput against fill". It begins the names of the plot's files.
    subject: str
    data: Sequence[Record]
    draw: Callable[[], Figure]  # Only for a plot that has data.

    def __bool__(self) -> bool:
        return bool(self.data)


def cell_record(cell: Cell, **values: object) -> Record:
    """A row of a plot's data: what was drawn of a cell, and then all that defines the cell."""
    problem = cell.problem
    first = {"op": problem.op, "backend": cell.backend, "sizes": problem.sizes, "fill": None}
    return first | values | cell_columns(cell) | {"host": cell.host, "run": problem.run}
