"""A plot that is yet to be drawn, and the numbers in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from ..csv_text import Record


@dataclass(frozen=True, eq=False)
class Plot:
    kind: str  # As in "Throughput against fill". It begins the names of the plot's files.
    subject: str
    data: Sequence[Record]
    draw: Callable[[], Figure]  # Only for a plot that has data.

    def __bool__(self) -> bool:
        return bool(self.data)
