"""Where the output goes, and getting it there whole."""

import contextlib
import os
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

from .errors import InputError
from .results import RESULTS_FILE, RUN_FILE, Run

_RUN_FILES = (RUN_FILE, RESULTS_FILE)


def run_files(runs: Sequence[Run]) -> set[Path]:
    """Where the runs' files really are, with links followed."""
    return {Path(os.path.realpath(run.folder / name)) for run in runs for name in _RUN_FILES}


def destination(out: str | None, runs: Sequence[Run]) -> Path:
    """The report's absolute path, with links followed so that writing keeps them."""
    if out is not None and (not out or out.endswith(os.sep)):
        raise InputError(f"--out must name a file, not '{out}'")
    asked = runs[0].folder / "report.html" if out is None else Path(out)
    path = Path(os.path.realpath(asked))
    # By name as well, to spare runs that are not part of this report.
    if path in run_files(runs) or any(each.name.lower() in _RUN_FILES for each in (asked, path)):
        raise InputError(f"will not write the report to {asked}: that file belongs to a run")
    try:
        if path.is_dir():
            raise InputError(f"cannot write {asked}: it is a folder; --out names a file")
        # Renaming over a device or a pipe would replace it.
        if asked.exists() and not asked.is_file():
            raise InputError(f"cannot write {asked}: it is not a regular file")
    except OSError as error:
        raise InputError(f"cannot write {asked}: {error.strerror}") from error
    return path


def figures_folder(name: str) -> Path:
    """Made now, so that a bad one is refused before anything is drawn."""
    if not name:
        raise InputError("--figures must name a folder")
    try:
        Path(name).mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise InputError(f"cannot save figures in {name}: it is not a folder") from error
    except OSError as error:
        raise InputError(f"cannot save figures in {name}: {error.strerror}") from error
    return Path(name)


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".report-{uuid.uuid4().hex}.tmp")
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_standard_output(content: bytes) -> None:
    """Raises BrokenPipeError if the reader has gone."""
    if sys.stdout is None:
        raise InputError("cannot write to standard output: it is closed")
    try:
        # Under PYTHONUNBUFFERED, a write may take only a part.
        while content:
            content = content[sys.stdout.buffer.write(content) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        # Or Python would try the rest again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise InputError(f"cannot write to standard output: {error.strerror}") from error
