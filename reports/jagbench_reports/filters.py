"""The axis flags, which choose the cells that a report shows."""

import contextlib
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from . import text
from .errors import InputError
from .results import Cell, Run

_MOST_LISTED = 40

# Every way of writing a cell's value on one axis, the plainest first. None does not apply.
Spellings = Callable[[Run, Cell], Sequence[object]]


def _axis(name: str) -> Spellings:
    return lambda _, cell: [getattr(cell.problem, name)]


def _source(name: str) -> Spellings:
    def spellings(_: Run, cell: Cell) -> Sequence[object]:
        path = getattr(cell.problem, name)
        return [path, os.path.normpath(path), PurePosixPath(path).name] if path else []

    return spellings


def _fill(_: Run, cell: Cell) -> Sequence[object]:
    return [cell.problem.target_fill, cell.batch and float(text.fill(cell.batch.fill))]


def _rows(_: Run, cell: Cell) -> Sequence[object]:
    return [cell.problem.target_rows, cell.batch and cell.batch.rows]


def _threads(run: Run, cell: Cell) -> Sequence[object]:
    threads = cell.problem.threads
    return [threads, "all" if threads and threads == run.machine.cores else None]


FLAGS: dict[str, Spellings] = {
    "--op": _axis("op"),
    "--backend": lambda _, cell: [cell.backend],
    "--device": _axis("device"),
    "--dtype": _axis("dtype"),
    "--pass": _axis("pass_"),
    "--layout": _axis("layout"),
    "--timing": _axis("timing"),
    "--l2": _axis("l2"),
    "--launch": _axis("launch"),
    "--sizes": _source("sizes"),
    "--batch": _axis("batch"),
    "--fill": _fill,
    "--rows": _rows,
    "--dim": _axis("dim"),
    "--heads": _axis("heads"),
    "--kv-heads": _axis("kv_heads"),
    "--kv-sizes": _source("kv_sizes"),
    "--threads": _threads,
}


@dataclass(frozen=True)
class Filter:
    flag: str
    texts: Sequence[str]  # As typed, one for each use of the flag.

    def __str__(self) -> str:
        return text.printable(shlex.join([self.flag, ",".join(self.texts)]))

    def spellings(self, run: Run, cell: Cell) -> list[object]:
        return [each for each in FLAGS[self.flag](run, cell) if each is not None]


def filtered(runs: Sequence[Run], filters: Sequence[Filter]) -> Sequence[Run]:
    """The cells that pass every filter, in the runs that have any."""
    # Against all the cells, since a value that is nowhere is a slip and would go unnoticed.
    wanted = [_values(each, runs) for each in filters]
    for done, (each, values) in enumerate(zip(filters, wanted, strict=True)):
        kept = [
            replace(run, cells=cells)
            for run in runs
            if (cells := tuple(c for c in run.cells if values.intersection(each.spellings(run, c))))
        ]
        if not kept:
            earlier = " ".join(map(str, filters[:done]))
            raise InputError(f"no cell has {earlier} {each}; with {earlier}, {_choice(each, runs)}")
        runs = kept
    return runs


def _values(given: Filter, runs: Sequence[Run]) -> set[object]:
    present = {each for run in runs for cell in run.cells for each in given.spellings(run, cell)}
    values: set[object] = set()
    for whole in given.texts:
        # A file's name may have a comma in it.
        words = [whole] if _readings(whole) & present else whole.split(",")
        for word in words:
            found = _readings(word) & present
            if not found:
                raise InputError(f"no cell has {given.flag} '{word}'; {_choice(given, runs)}")
            values |= found
    return values


def _readings(word: str) -> set[object]:
    readings: set[object] = {word, word.strip(), os.path.normpath(word)}
    with contextlib.suppress(ValueError):
        readings.add(float(word))
    return readings


def _choice(given: Filter, runs: Sequence[Run]) -> str:
    spellings = (given.spellings(run, cell) for run in runs for cell in run.cells)
    names = list(dict.fromkeys(str(each[0]) for each in spellings if each))
    if not names:
        return f"{given.flag} applies to none of these results"
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return f"these results have {given.flag} {', '.join(names[:_MOST_LISTED])}{more}"
