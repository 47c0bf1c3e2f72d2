"""What the harness asks for, and what it is told."""

import sys
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

MOST_ITEMS = 100_000_000
MOST_COLUMNS = 100_000
SAMPLED_ROWS = 1000


class RefusalError(Exception):
    """Bad input. The harness puts the source's name before the message."""


def quote(value: Any, most: int = 60) -> str:
    return f"'{str(value)[:most]}{'...' if len(str(value)) > most else ''}'"


class Kind(NamedTuple):
    """The numbers that describe one item, such as a height and a width, and their range."""

    sides: list[str]
    least: int
    most: int


@dataclass
class Request:
    source: str
    kinds: list[Kind]  # Lengths come first, and queries with keys last.
    expected: Kind  # What the ops take.
    tokenizer: str
    column: str
    count_by: str
    span: str
    scale: float | None
    offsets: bool
    takes_pairs: bool = False  # Whether the ops also take a query and a key length for an item.
    only_texts: bool = False  # Whether the tokenizer is dropped for a column that holds no text.
    notes: list[str] = field(default_factory=list)  # Repeats are dropped at the end.
    _progress_due: float = field(default_factory=lambda: time.monotonic() + 2)

    @property
    def asked(self) -> str:
        """The columns that a flag names, with a comma between two."""
        return self.column or self.count_by or self.span

    def show_progress(self, share: float, rows: int) -> None:
        """`share` is 0 for a pipe. A terminal's line is drawn over, and a log gets few."""
        if time.monotonic() > self._progress_due:
            is_terminal = sys.stderr.isatty()
            self._progress_due = time.monotonic() + (0.2 if is_terminal else 5)
            line = f"reading {self.source[-30:]!a}: {rows:,} rows" + f", {share:.0%}" * (share > 0)
            sys.stderr.write(line + ("\r" if is_terminal else "\n"))
