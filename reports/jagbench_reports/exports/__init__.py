"""One run in another tool's format. Nothing here may need more than the standard library."""

import difflib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .. import text
from ..csv_text import spreadsheet
from ..errors import InputError
from ..load import load_runs
from ..results import Cell, Run
from .gbench import gbench
from .names import benchmark_name
from .trackers import bencher, github_action_benchmark


@dataclass(frozen=True)
class Format:
    write: Callable[[Run, Mapping[str, Cell]], str]  # Given the cells by name.
    lists_unmeasured: bool


FORMATS = {
    "csv": Format(spreadsheet, lists_unmeasured=True),
    "gbench": Format(gbench, lists_unmeasured=True),
    "github-action-benchmark": Format(github_action_benchmark, lists_unmeasured=False),
    "bencher": Format(bencher, lists_unmeasured=False),
}


def export(folder: Path, format_name: str) -> tuple[str, list[str]]:
    """The document, and what to warn of."""
    chosen = _format(format_name)
    (run,) = load_runs([folder])
    cells = {benchmark_name(cell): cell for cell in run.cells}
    unmeasured = Counter(cell.status for cell in cells.values() if not cell.measured)
    statuses = ", ".join(f"{count:,} {status}" for status, count in unmeasured.items())
    if unmeasured.total() == len(cells):
        raise InputError(f"no cell in {folder} was measured ({statuses}); `report` says why")
    warnings = list(run.warnings)
    if repeats := len(run.cells) - len(cells):
        warnings.append(
            f"left out {text.counted(repeats, 'result')} that another host repeated; "
            "the last is used"
        )
    if run.planned_cells and len(cells) < run.planned_cells:
        warnings.append(
            f"the run is partial: it has {len(cells):,} of "
            f"{text.counted(run.planned_cells, 'planned cell')}"
        )
    if unmeasured and not chosen.lists_unmeasured:
        warnings.append(
            f"left out {text.counted(unmeasured.total(), 'cell')} with no time ({statuses}); "
            "--format csv lists the reasons"
        )
    return chosen.write(run, cells), warnings


def _format(name: str) -> Format:
    if name in FORMATS:
        return FORMATS[name]
    nearest = difflib.get_close_matches(name.lower(), FORMATS, n=1)
    hint = f"did you mean '{nearest[0]}'? The" if nearest else "the"
    raise InputError(f"unknown --format '{name}'; {hint} formats are {text.listed(FORMATS)}")
