"""CSV that a spreadsheet reads as data, never as formulas."""

import unicodedata
from collections.abc import Mapping, Sequence

from .results import Cell

Record = Mapping[str, object]

_AXES = (
    *("device", "dtype", "pass_", "layout", "timing", "sizes", "sizes_kind", "batch"),
    *("target_fill", "target_rows", "dim", "heads", "kv_heads", "kv_sizes", "threads"),
    *("l2", "launch", "buckets", "seed", "unit"),
)
_BATCH = ("items", "rows", "longest", "fill")


def csv_text(records: Sequence[Record]) -> str:
    """The records must share their keys, which are written as they are."""
    lines = [",".join(records[0]), *(",".join(map(_field, each.values())) for each in records)]
    return "\n".join(lines) + "\n"


def cell_columns(cell: Cell) -> dict[str, object]:
    """What the cell is, and how it ended."""
    return {
        "op": cell.problem.op,
        "backend": cell.backend,
        "status": cell.status,
        "reason": cell.reason,
        **columns(cell.problem, _AXES),
        "params": " ".join(cell.problem.params),
        **columns(cell.batch, _BATCH),
        "work_fill": cell.work_fill,
    }


def columns(source: object, names: tuple[str, ...]) -> dict[str, object]:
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
