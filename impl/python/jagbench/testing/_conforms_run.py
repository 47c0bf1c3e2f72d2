"""Runs `jagbench check` with this process as its Python worker, and reads what it found."""

import json
import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._backend import FunctionBackend
from .._package import FOLDER, NOT_INSTALLED, explain_loading
from .._worker.plugins import Declarations
from ._conforms_arguments import Check
from ._conforms_worker import InProcessWorker

Result = Mapping[str, Any]

_LIBRARY = "lib/libjagbench_python_host.so"
_EXIT_BAD_INPUT = 2
_ARGUMENT_OF_FLAG = {"param": "params", "known-failures": "known_failures", "backend": "name"}


@dataclass
class Run:
    results: list[Result]
    now_passing: list[Result]
    #: The result whose case was shrunk, and what is left of that case.
    shrunk: Result | None
    shrunk_case: dict[str, Any] | None
    #: What the function raised in the first failure, if it is known.
    exception: Exception | None

    def with_status(self, status: str) -> list[Result]:
        return [result for result in self.results if result["status"] == status]


def run_check(check: Check) -> Run:
    __tracebackhide__ = True
    # In a wheel, and in an installation by CMake.
    prefixes = [each for each in (FOLDER, *FOLDER.parents[3:4]) if (each / _LIBRARY).exists()]
    if not prefixes:
        raise ImportError(NOT_INSTALLED)
    declared = Declarations(list(check.backends), [check.new_op] if check.new_op else [])
    with tempfile.TemporaryDirectory(prefix="jagbench-") as name:
        folder = Path(name).resolve()
        # The supervisor knows a plug-in by its file, but never runs it.
        plugin = folder / "caller.py"
        plugin.touch()
        command = [str(prefixes[0] / "bin/jagbench"), "check", "--json", f"--plugin={plugin}"]
        command += _flags(check, folder)
        worker = InProcessWorker(prefixes[0] / _LIBRARY, str(plugin), declared)
        status = _supervise(command, worker, folder)
        output = (folder / "output").read_text("utf-8")
        errors = (folder / "errors").read_text("utf-8", "replace").strip()
        if not output:
            raise _error_for(status, errors)
        document = json.loads(output)
        failures = [each for each in document["results"] if each["status"] == "failed"]
        shrunk = next((each for each in failures if "saved" in each), None)
        reasons = [shrunk["saved_reason"]] if shrunk else [each["reason"] for each in failures[:1]]
        return Run(
            document["results"],
            document["now_passing"],
            shrunk,
            json.loads(Path(shrunk["saved"]).read_text("utf-8")) if shrunk else None,
            worker.exception_in(reasons[0]) if reasons else None,
        )


def _supervise(command: list[str], worker: InProcessWorker, folder: Path) -> int:
    __tracebackhide__ = True
    ours, theirs = socket.socketpair()
    with ours, theirs, (folder / "output").open("w") as out, (folder / "errors").open("w") as err:
        supervisor = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            pass_fds=[theirs.fileno()],
            env=os.environ | {"JAGBENCH_CALLER_SOCKET": str(theirs.fileno())},
            # Ctrl-C is ours to act on, and at a breakpoint it ends nothing.
            start_new_session=True,
        )
        try:
            theirs.close()
            worker.serve(ours)
            return supervisor.wait()
        finally:
            supervisor.kill()
            supervisor.wait()


def _flags(check: Check, folder: Path) -> list[str]:
    def json_of(argument: str, value: object) -> str:
        try:
            return json.dumps(value)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{argument} may hold only what JSON can: {error}") from None

    def file_of(argument: str, value: object) -> str:
        if isinstance(value, str | os.PathLike):
            return os.fsdecode(value)
        (folder / argument).write_text(json_of(argument, _with_spelled_numbers(value)))
        return str(folder / argument)

    known = check.known_failures
    if isinstance(known, list | tuple):
        known = [{"case": entry} if isinstance(entry, str) else entry for entry in known]
    if check.save is not None:
        _require_folder(Path(check.save))
    flags = {
        "op": check.op,
        "backend": check.backends[0].name,
        "dtype": ",".join(check.dtypes) or None,
        "pass": ",".join(check.passes),
        "device": ",".join(check.devices),
        "accuracy": check.accuracy,
        "seed": check.seed,
        **_trial_flags(check),
        "save": os.fsdecode(folder if check.save is None else check.save),
        "known-failures": None if known is None else file_of("known_failures", known),
        "case": None if check.case is None else file_of("case", check.case),
    }
    words = [word for f, v in flags.items() if v is not None for word in (f"--{f}", str(v))]
    # A case has its own parameters.
    if check.params and check.case is None:
        for name, value in _with_spelled_numbers(check.params).items():
            words.append(f"--param={name}={json_of('params', value)}")
    return words


def _trial_flags(check: Check) -> dict[str, object]:
    """Leaves out the input layouts and thread counts that a function could not tell apart."""
    # A class may pack for itself, and the items of a list lie wherever the layout put them.
    if check.case is not None or not all(
        issubclass(kind, FunctionBackend) and kind.layout != "list" for kind in check.backends
    ):
        return {"threads": check.threads}
    if check.threads is None and any(kind.framework != "numpy" for kind in check.backends):
        # The harness pairs each layout with a thread count, so it takes all of them to vary that.
        return {}
    # The first is lent as it is, between guards. The second is packed anew, as the rest would be,
    # and leaves odd strides on dims of size 1. The third has values of its own.
    threads = 2 if check.threads is None else check.threads
    return {"layout": "packed,transposed,expanded", "threads": threads}


def _with_spelled_numbers(value: Any) -> Any:
    """JSON has no infinity or NaN, so jagbench reads those from strings."""
    if isinstance(value, Mapping):
        return {key: _with_spelled_numbers(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_spelled_numbers(each) for each in value]
    return str(value) if isinstance(value, float) and value - value != 0 else value


def _require_folder(folder: Path) -> None:
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"save must name a folder that can be written, and {folder} is not one")


def _error_for(status: int, errors: str) -> Exception:
    """For a command that checked nothing. A refusal names arguments in place of flags."""
    # Lines of progress may come first.
    text = errors.rpartition("\n")[2].removeprefix("jagbench: ")
    if status != _EXIT_BAD_INPUT:
        return RuntimeError(f"jagbench check ended with status {status}: {explain_loading(text)}")
    text = re.sub(r"^--plugin '.*?': ", "", text)
    text = re.sub(r"^--([\w-]+)", lambda flag: _ARGUMENT_OF_FLAG.get(flag[1], flag[1]), text)
    if text.startswith("unknown op"):
        text += ". For an op that another module declares, give its function as op"
    elif text.startswith("there is already a backend"):
        text += "; give another name"
    elif text.endswith("no case matches the flags"):
        text = (
            "nothing was checked: no case has this op with these dtypes and passes; give others. "
            "`jagbench list ops` says which ops have a backward pass"
        )
    return ValueError(text)
