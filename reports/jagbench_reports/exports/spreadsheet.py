"""CSV: one row a cell, with the same columns for any run."""

import unicodedata
from collections.abc import Mapping

from ..results import Cell, Run

_AXES = (
    *("device", "dtype", "pass_", "layout", "timing", "sizes", "sizes_kind", "batch"),
    *("target_fill", "target_rows", "dim", "heads", "kv_heads", "kv_sizes", "threads"),
    *("l2", "launch", "buckets", "seed", "unit"),
)
_BATCH = ("items", "rows", "longest", "fill")
_MEASUREMENTS = (
    *("time_ns", "time_low_ns", "time_high_ns", "device_time_ns", "calls_per_sample"),
    *("rows_per_s", "gb_per_s", "gflop_per_s", "ceiling_gb_per_s", "ceiling_gflop_per_s"),
    *("peak_bytes", "padding_bytes", "workspace_bytes", "memory_method", "fits_in_cache"),
    *("launches", "checked_share"),
)


def spreadsheet(run: Run, cells: Mapping[str, Cell]) -> str:
    rows = [_row(run, name, cell) for name, cell in cells.items()]
    lines = [",".join(rows[0]), *(",".join(map(_field, row.values())) for row in rows)]
    return "\n".join(lines) + "\n"


def _row(run: Run, name: str, cell: Cell) -> dict[str, object]:
    return {
        "name": name,
        "op": cell.problem.op,
        "backend": cell.backend,
        "status": cell.status,
        "reason": cell.reason,
        **_columns(cell.problem, _AXES),
        "params": " ".join(cell.problem.params),
        **_columns(cell.batch, _BATCH),
        "work_fill": cell.work_fill,
        **_columns(cell.measured, _MEASUREMENTS),
        "needed_bytes": cell.needed_bytes,
        "id": cell.id,
        "problem": cell.problem.id,
        "host": cell.problem.host,
        "commit": run.build.commit,
        "created": run.created,
    }


def _columns(source: object, names: tuple[str, ...]) -> dict[str, object]:
    return {name.rstrip("_"): None if source is None else getattr(source, name) for name in names}


def _field(value: object) -> str:
    if value is None or value == "":
        return ""
    if not isinstance(value, str):
        return str(value).lower()
    # Some spreadsheets trim spaces first, and some take the full-width signs too.
    if unicodedata.normalize("NFKC", value).lstrip().startswith(("=", "+", "-", "@")):
        value = "'" + value
    # Always quoted, since importers also split at semicolons or spaces.
    return '"' + value.replace('"', '""') + '"'
