"""What `assert_conforms` says when it fails."""

import itertools
import textwrap
import traceback
from collections.abc import Mapping
from typing import Any

import numpy

from .._backend import FunctionBackend
from ._conforms_arguments import Check
from ._conforms_run import Result, Run

_MOST_LISTED = 5
_MOST_ITEMS_SHOWN = 6
_MOST_ELEMENTS_SHOWN = 48
#: In characters.
_LONGEST_CASE_SHOWN = 1200


def describe_failures(check: Check, run: Run) -> str:
    failures = run.with_status("failed")
    first = run.shrunk or failures[0]
    ran = len(run.results) - len(run.with_status("unsupported"))
    trial = (
        f", input layout {first['layout']}, threads {first['threads']}" if "layout" in first else ""
    )
    # The traceback is shown once: as the error's cause, or else with the smallest case.
    whole = run.exception is None
    lines = [
        f"{check.label} failed {len(failures)} of {ran} cases of {check.op}.",
        "",
        f"{first['case']!r}{trial}:",
        _indented(first["reason"], whole and run.shrunk is None),
    ]
    if run.shrunk_case is not None:
        lines += ["Shrunk to:", *_case_lines(run.shrunk_case)]
        lines += [_indented(first["saved_reason"], whole), _how_to_replay(check, run)]
    others = [repr(result["case"]) for result in failures if result is not first]
    if others:
        lines += ["", "Also failed:", *(f"  {name}" for name in others[:_MOST_LISTED])]
    if len(others) > _MOST_LISTED:
        lines.append(f"  and {len(others) - _MOST_LISTED} more")
    wrong_type = isinstance(run.exception, TypeError | AttributeError)
    if check.uses_numpy and wrong_type and not run.with_status("passed"):
        lines += ["", 'It was given NumPy\'s arrays. For tensors, give framework="torch".']
    return "\n".join(lines)


def why_uncallable(check: Check, run: Run) -> str | None:
    """If the call itself raised TypeError, before any of the function had run."""
    if not isinstance(run.exception, TypeError):
        return None
    *_, (frame, _line) = traceback.walk_tb(run.exception.__traceback__)
    if frame.f_code is not FunctionBackend.run.__code__:
        return None
    problem = frame.f_locals["self"].problem
    return (
        f"function must take the inputs of {check.op} by name, which here are "
        f"{', '.join(problem.inputs)}, and any other argument needs a default"
        + (f" unless it is one of {', '.join(problem.params)}" if problem.params else "")
    )


def why_unchecked(check: Check, run: Run) -> str | None:
    """Each dtype, pass and device that was asked for needs a case that passed."""
    # An empty name stands for any.
    asked = itertools.product(check.dtypes or [""], check.passes, check.devices)
    for dtype, pass_, device in [("", "", "")] if check.case is not None else asked:
        wanted = {"dtype": dtype, "pass": pass_, "device": device}
        results = [r for r in run.results if all(v in ("", r[k]) for k, v in wanted.items())]
        if not any(result["status"] == "passed" for result in results):
            where = " ".join(filter(None, (check.op, dtype, pass_, device and f"on {device}")))
            return f"{check.label} passed no case of {where}: {_why_none_passed(results)}"
    return None


def _why_none_passed(results: list[Result]) -> str:
    if not results:
        return "the op has none, so leave that out of dtypes or passes"
    if any(result["status"] == "waived" for result in results):
        return "known_failures lists every one that ran"
    return f"all are unsupported ({results[0]['reason']})"


def _indented(reason: str, whole: bool) -> str:
    return textwrap.indent(reason if whole else reason.partition("\n")[0], "  ")


def _case_lines(case: Mapping[str, Any]) -> list[str]:
    lines = []
    for name, value in case["inputs"].items():
        if "items" not in value:
            lines.append(_assignment(name, value))
            continue
        items = value["items"]
        shown = enumerate(items[:_MOST_ITEMS_SHOWN])
        lines += [_assignment(f"{name}[{number}]", item) for number, item in shown]
        if not 0 < len(items) <= _MOST_ITEMS_SHOWN:
            lines.append(f"  {name} has {len(items)} items")
    return lines + [f"  {name} = {value!r}" for name, value in case["params"].items()]


def _assignment(name: str, tensor: Mapping[str, Any]) -> str:
    head = f"  {name} = "
    array = numpy.array(tensor["data"], int if tensor.get("dtype") == "i64" else float)
    elements = numpy.array2string(
        array.reshape(tensor["shape"]),
        separator=", ",
        prefix=head,
        threshold=_MOST_ELEMENTS_SHOWN,
        edgeitems=2,
    )
    return f"{head}{elements}, of shape {array.reshape(tensor['shape']).shape}"


def _how_to_replay(check: Check, run: Run) -> str:
    assert run.shrunk is not None
    if check.save is not None:
        return f"To run only that, add case={run.shrunk['saved']!r}"
    if len(text := repr(run.shrunk_case)) <= _LONGEST_CASE_SHOWN:
        return f"To run only that, add case={text}"
    return "To keep that as a case file, add save=FOLDER. The error's attribute case has it too."
