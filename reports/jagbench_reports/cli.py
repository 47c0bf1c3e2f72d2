"""The command lines of `jagbench report` and `jagbench export`."""

import argparse
import importlib
import json
import logging
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .errors import InputError
from .exports import FORMATS, export
from .filters import Filter
from .load import axes_of, load_runs, read_document
from .output import destination, figures_folder, run_files, write_atomically, write_standard_output
from .study import Study
from .text import listed, printable

_LIBRARIES = {"matplotlib": "matplotlib.figure", "Jinja2": "jinja2"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def main(arguments: Sequence[str]) -> int:
    """Returns the exit status."""
    exporting = bool(arguments) and arguments[0].partition("=")[0] == "--export"
    try:
        (_export if exporting else _report)(arguments)
    except InputError as error:
        _say(str(error))
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    return 0


def _export(arguments: Sequence[str]) -> None:
    parser = _Parser(
        prog="jagbench export",
        description="Write one sweep's results to standard output, in another tool's format.",
        allow_abbrev=False,
    )
    parser.add_argument("--export", metavar="FORMAT", help=", ".join(FORMATS))
    parser.add_argument("folder", type=Path, metavar="DIR", help="a sweep's --out")
    options = parser.parse_args(arguments)
    content, warnings = export(options.folder, options.export)
    for warning in warnings:
        _say(f"warning: {warning}")
    write_standard_output(content.encode())


def _report(arguments: Sequence[str]) -> None:
    parser = _Parser(
        prog="jagbench report",
        description="Write one self-contained HTML report of one or more runs.",
        allow_abbrev=False,
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a run's folder")
    parser.add_argument("--out", metavar="FILE", help="default: report.html in the first DIR")
    parser.add_argument("--baseline", metavar="NAME", help="default: that of the first DIR")
    parser.add_argument("--figures", metavar="DIR", help="also save each plot and its data here")
    swept = [axis for axis in axes_of(read_document([])) if axis.swept]
    for flag in (axis.flag for axis in swept):
        parser.add_argument(flag, dest=flag, action="append", metavar="LIST", help="a filter")
    parser.add_argument("--json", action="store_true", help='print {"report": PATH}')
    options = parser.parse_args(arguments)
    filters = [Filter(axis, texts) for axis in swept if (texts := getattr(options, axis.flag))]
    runs = load_runs(options.folders, advice_will_do=True)
    study = Study(runs, options.baseline, filters)
    path = destination(options.out, runs)
    _write_report(study, path, options.figures, run_files(runs))
    for run in runs:
        for warning in run.warnings:
            _say(f"warning: {warning}")
    # As bytes, because a path need not be valid in the locale's encoding.
    line = json.dumps({"report": str(path)}) if options.json else path
    write_standard_output(os.fsencode(line) + b"\n")


def _write_report(study: Study, path: Path, figures: str | None, inputs: set[Path]) -> None:
    _import_libraries()
    from .figures import FigureFolder
    from .page import render

    folder = None if figures is None else FigureFolder(figures_folder(figures), {path, *inputs})
    write_atomically(path, render(study, folder).encode())


def _import_libraries() -> None:
    # Notebooks export a backend that this interpreter may lack, and matplotlib then fails to load.
    os.environ.pop("MPLBACKEND", None)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    missing = []
    for package, module in _LIBRARIES.items():
        try:
            importlib.import_module(module)
        except ImportError:
            missing.append(package)
    if missing:
        command = shlex.join([sys.executable, "-m", "pip", "install", *missing])
        raise InputError(
            f"the report needs {listed(missing)}; name another Python in JAGBENCH_PYTHON, "
            f"or install with: {command}"
        )


def _say(message: str) -> None:
    print(f"jagbench: {printable(message)}", file=sys.stderr)
