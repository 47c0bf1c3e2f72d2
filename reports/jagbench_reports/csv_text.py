"""CSV that a spreadsheet reads as data, never as formulas."""

import json
import unicodedata
from collections.abc import Mapping, Sequence

from .results import Cell, Run
from .text import plain

Record = Mapping[str, object]

# Programs read these columns by position, so they keep their places. Any other key follows them.
_CELL_COLUMNS = (
    *("op", "backend", "status", "reason", "device", "dtype", "pass", "layout", "timing", "sizes"),
    *("sizes_kind", "batch", "target_fill", "target_rows", "dim", "heads", "kv_heads", "kv_sizes"),
    *("threads", "l2", "launch", "buckets", "seed", "unit", "params", "items", "rows", "longest"),
    *("fill", "work_fill"),
)
_EXPORT_COLUMNS = (
    *("name", *_CELL_COLUMNS, "time_ns", "time_low_ns", "time_high_ns", "device_time_ns"),
    *("calls_per_sample", "rows_per_s", "gb_per_s", "gflop_per_s", "ceiling_gb_per_s"),
    *("ceiling_gflop_per_s", "peak_bytes", "padding_bytes", "workspace_bytes", "memory_method"),
    *("fits_in_cache", "launches", "checked_share", "needed_bytes", "id", "problem", "host"),
    *("commit", "created", "accuracy", "error_ulps", "compared_share", "checked_calls"),
)
_TOO_LONG_FOR_A_COLUMN = ("samples_ns", "size_quantiles")


def spreadsheet(run: Run, cells: Mapping[str, Cell]) -> str:
    """The export: one row a cell, with the same columns for any run."""
    blank = dict.fromkeys(_EXPORT_COLUMNS) | {"commit": run.build.commit, "created": run.created}
    rows = (blank | {"name": name, **cell.record} for name, cell in cells.items())
    return csv_text(
        [{key: row[key] for key in row if key not in _TOO_LONG_FOR_A_COLUMN} for row in rows]
    )


def cell_record(cell: Cell, **values: object) -> Record:
    """A row of a plot's data: what was drawn of a cell, and then all that defines the cell."""
    first = dict.fromkeys(("op", "backend", "sizes", "fill"))
    defining = {key: cell.record[key] for key in (*_CELL_COLUMNS, "host")}
    return {**first, **values, **defining, "run": cell.problem.run, **cell.problem.other_axes}


def csv_text(records: Sequence[Record]) -> str:
    """The records must share their keys."""
    # A heading may hold a unit, which is any text.
    headings = (key if key.isidentifier() else _field(key) for key in records[0])
    lines = [",".join(headings), *(",".join(map(_field, each.values())) for each in records)]
    return "\n".join(lines) + "\n"


def _field(value: object) -> str:
    if isinstance(value, int | float):
        return str(value).lower()
    value = json.dumps(value) if isinstance(value, list | dict) else plain(value)
    if not isinstance(value, str) or not value:
        return ""
    # Some spreadsheets trim spaces first, and some take the full-width signs too.
    if unicodedata.normalize("NFKC", value).lstrip().startswith(("=", "+", "-", "@")):
        value = "'" + value
    # Always quoted, since importers also split at semicolons or spaces.
    return '"' + value.replace('"', '""') + '"'
