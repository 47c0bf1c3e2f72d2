"""CSV: one row a cell, with the same columns for any run."""

from collections.abc import Mapping

from ..csv_text import Record, cell_columns, columns, csv_text
from ..results import Cell, Run

_MEASUREMENTS = (
    *("time_ns", "time_low_ns", "time_high_ns", "device_time_ns", "calls_per_sample"),
    *("rows_per_s", "gb_per_s", "gflop_per_s", "ceiling_gb_per_s", "ceiling_gflop_per_s"),
    *("peak_bytes", "padding_bytes", "workspace_bytes", "memory_method", "fits_in_cache"),
    *("launches", "checked_share"),
)
# These come last, so that programs that read the other columns by position keep working.
_ACCURACY = ("accuracy", "error_ulps", "compared_share", "checked_calls")


def spreadsheet(run: Run, cells: Mapping[str, Cell]) -> str:
    return csv_text([_row(run, name, cell) for name, cell in cells.items()])


def _row(run: Run, name: str, cell: Cell) -> Record:
    return {
        "name": name,
        **cell_columns(cell),
        **columns(cell.measured, _MEASUREMENTS),
        "needed_bytes": cell.needed_bytes,
        "id": cell.id,
        "problem": cell.problem.id,
        "host": cell.host,
        "commit": run.build.commit,
        "created": run.created,
        **columns(cell.measured, _ACCURACY),
    }
