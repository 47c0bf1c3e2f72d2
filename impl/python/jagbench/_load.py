"""A sweep's results as flat records."""

import functools
import importlib
import importlib.util
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from ._package import FOLDER, NOT_INSTALLED, explain_loading

Record = dict[str, Any]

# In a wheel, in an installation by CMake, and in the repository.
_REPORT_PLACES = ("share/jagbench/reports", "../../reports", "../../../reports")


def load(folder: str | os.PathLike[str], *more: str | os.PathLike[str]) -> list[Record]:
    """One record a cell, all with the same keys, for `pandas.DataFrame` or `csv.DictWriter`.

    The keys are those of results.jsonl, with `run` for the folder, `param_NAME` for each of
    `params`, and `shape_NAME` for each of `shape`. What `jagbench report` refuses raises
    ValueError, and what it warns of is warned of.
    """
    reader = _report_reader()
    folders = [Path(each) for each in (folder, *more)]
    try:
        document = reader.read_document(folders)
    except reader.ProgramError as error:
        raise ImportError(explain_loading(str(error))) from None
    except reader.InputError as error:
        raise ValueError(str(error)) from None
    records = []
    for run in document["runs"]:
        for warning in run["warnings"]:
            warnings.warn(warning, stacklevel=2)
        for result in run["results"]:
            params = {f"param_{name}": value for name, value in result.pop("params").items()}
            sizes = (result["shape"] or {}).items()
            shape = {f"shape_{name}": size for name, size in sizes}
            result["shape"] = " ".join(f"{name}={size}" for name, size in sizes) or None
            records.append({"run": str(folders[run["folder"]])} | result | params | shape)
    blank = dict.fromkeys(key for record in records for key in record)
    return [blank | record for record in records]


@functools.cache
def _report_reader() -> Any:
    """The reports' module that finds the jagbench program, and has it read runs."""
    name = f"{__package__}._reports"
    for place in _REPORT_PLACES:
        path = FOLDER / place / "jagbench_reports" / "__init__.py"
        spec = importlib.util.spec_from_file_location(name, path)
        if path.exists() and spec is not None and spec.loader is not None:
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
            return importlib.import_module(f"{name}.load")
    raise ImportError(NOT_INSTALLED)
