"""A sweep's results as flat records."""

import contextlib
import functools
import importlib
import importlib.util
import json
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from ._package import FOLDER, NOT_INSTALLED

Record = dict[str, Any]

# In a wheel, in an installation by CMake, and in the repository.
_REPORT_PLACES = ("share/jagbench/reports", "../../reports", "../../../reports")


def load(folder: str | os.PathLike[str], *more: str | os.PathLike[str]) -> list[Record]:
    """One record a cell, all with the same keys, for `pandas.DataFrame` or `csv.DictWriter`.

    The keys are those of results.jsonl, with `run` for the folder and `param_NAME` for each of
    `params`. What `jagbench report` refuses raises ValueError, and what it warns of is warned of.
    """
    reader = _report_reader()
    try:
        runs = reader.load_runs([Path(each) for each in (folder, *more)])
    except reader.InputError as error:
        raise ValueError(str(error)) from None
    records = []
    for run in runs:
        for warning in run.warnings:
            warnings.warn(warning, stacklevel=2)
        if run.cells:
            records += _records(run.folder / reader.RESULTS_FILE)
    blank = dict.fromkeys(key for record in records for key in record)
    return [blank | record for record in records]


def _records(path: Path) -> list[Record]:
    """Of a file that the report's reader has accepted. That keeps only the keys that it plots."""
    cells = {}
    for line in path.read_bytes().split(b"\n"):
        # A blank line, or a half-written last one.
        with contextlib.suppress(ValueError):
            cell = _report_reader().with_defaults(json.loads(line))
            params = cell.pop("params", None) or {}
            cell |= {f"param_{name}": value for name, value in params.items()}
            cells[cell["host"], cell["problem"], cell["backend"]] = {"run": str(path.parent)} | cell
    return list(cells.values())


@functools.cache
def _report_reader() -> Any:
    name = f"{__package__}._reports"
    for place in _REPORT_PLACES:
        path = FOLDER / place / "jagbench_reports" / "__init__.py"
        spec = importlib.util.spec_from_file_location(name, path)
        if path.exists() and spec is not None and spec.loader is not None:
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
            return importlib.import_module(f"{name}.load")
    raise ImportError(NOT_INSTALLED)
