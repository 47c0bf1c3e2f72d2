"""The axis flags, which choose the cells that a report shows."""

import contextlib
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from . import text
from .errors import InputError
from .results import Axis, Cell, Run

_MOST_LISTED = 40


@dataclass(frozen=True)
class Filter:
    axis: Axis
    texts: Sequence[str]  # As typed, one for each use of the flag.

    def __str__(self) -> str:
        return text.printable(shlex.join([self.axis.flag, ",".join(self.texts)]))

    def spellings(self, run: Run, cell: Cell) -> list[object]:
        """Every way of writing the cell's value, the plainest first. Empty if it has none."""
        key, value = self.axis.key, cell.record[self.axis.key]
        found = [text.plain(value)]
        if key in ("sizes", "kv_sizes") and value:
            found += [os.path.normpath(value), cell.problem.base_name(key)]
        elif key == "shape" and value:
            found += value
        elif key == "target_fill" and cell.batch:
            found.append(float(text.fill(cell.batch.fill)))
        elif key == "target_rows" and cell.batch:
            found.append(cell.batch.rows)
        elif key == "weights" and value is None:
            found = ["changing"]
        elif key == "threads" and value and value == run.machine.cores:
            found.append("all")
        return [each for each in found if each is not None]


def filtered(runs: Sequence[Run], filters: Sequence[Filter]) -> Sequence[Run]:
    """The cells that pass every filter, in the runs that have any."""
    filters = [part for each in filters for part in _by_size(each)]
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


def _by_size(given: Filter) -> list[Filter]:
    """`--shape V=10,20,H=4` is one filter for each of its sizes."""
    if given.axis.key != "shape":
        return [given]
    words: dict[str, list[str]] = {}
    name = ""
    for word in ",".join(given.texts).split(","):
        named, equals, size = word.strip().rpartition("=")
        name = named + equals or name
        words.setdefault(name, []).append(name + size)
    return [Filter(given.axis, texts) for texts in words.values()]


def _values(given: Filter, runs: Sequence[Run]) -> set[object]:
    present = {each for run in runs for cell in run.cells for each in given.spellings(run, cell)}
    values: set[object] = set()
    for whole in given.texts:
        # A file's name may have a comma in it.
        words = [whole] if _readings(whole) & present else whole.split(",")
        for word in words:
            found = _readings(word) & present
            if not found:
                raise InputError(f"no cell has {given.axis.flag} '{word}'; {_choice(given, runs)}")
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
        return f"{given.axis.flag} applies to none of these results"
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return f"these results have {given.axis.flag} {', '.join(names[:_MOST_LISTED])}{more}"
