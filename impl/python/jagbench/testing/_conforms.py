"""`jagbench check` as an assertion on a function."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ._conforms_arguments import Check, Kernel, KnownFailures, check_of


class ConformanceError(AssertionError):
    """A function failed a case, or ran none."""

    #: The first failure that could be shrunk, as a case file holds it.
    case: dict[str, Any] | None = None
    #: The results of the cases that failed, as `jagbench check --json` gives them.
    failures: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True)
class Conformance:
    """How many cases ended in each way, and the lowest grade among those that passed."""

    passed: int
    unsupported: int
    waived: int
    accuracy: Literal["ordinary", "tight"]


def assert_conforms(
    function: Kernel,
    op: str | Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    framework: str | None = None,
    layout: str | None = None,
    dtypes: Sequence[str] | None = None,
    passes: Sequence[str] | None = None,
    devices: Sequence[str] | None = None,
    op_options: Sequence[str] | None = None,
    params: Mapping[str, Any] | None = None,
    accuracy: str = "ordinary",
    seed: int = 0,
    threads: int | None = None,
    max_size: int | None = None,
    known_failures: KnownFailures | None = None,
    case: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    save: str | os.PathLike[str] | None = None,
) -> Conformance:
    """Runs the cases of `jagbench check` on `function`, in this process and on this thread.

    `function` may also be a subclass of `jagbench.Backend`, or a dict of functions by their pass.
    `op` is a name, or a function that `jagbench.op` has decorated. The arguments from `name` to
    `op_options` are those of `jagbench.backend`. They default to what `function` was declared
    with, and otherwise to that decorator's defaults.

    `params` are given to every case, and `threads` replaces the usual 1, 2 and 7. `max_size` makes
    a case unsupported if it has more items than that, or any dim that is longer. `known_failures`
    is a file for `--known-failures`, or a list of its entries or of case names. `case` is a case or
    a case file, to run in place of the generated ones. `save` is a folder for the shrunk case.

    Raises ConformanceError, which is an AssertionError, if a case fails or if none passes.
    """
    __tracebackhide__ = True
    check = check_of(
        function,
        op,
        sys._getframe(1).f_globals,
        name=name,
        framework=framework,
        layout=layout,
        dtypes=dtypes,
        passes=passes,
        devices=devices,
        op_options=op_options,
        params=params,
        accuracy=accuracy,
        seed=seed,
        threads=threads,
        max_size=max_size,
        known_failures=known_failures,
        case=case,
        save=save,
    )
    return _require_conformance(check)


def conformance_tests(
    function: Kernel, op: str | Callable[..., Any] | None = None, **arguments: Any
) -> Callable[..., None]:
    """A pytest test for each dtype and pass. Assign it to a name that starts with `test_`.

    The arguments are those of `assert_conforms`. Unless `dtypes` are given or declared, they are
    the framework's float types.
    """
    __tracebackhide__ = True
    import pytest

    if "case" in arguments:
        raise TypeError("case has one dtype and one pass, so give it to assert_conforms instead")
    check = check_of(function, op, sys._getframe(1).f_globals, **arguments)
    parts = check.parts()

    @pytest.mark.parametrize(("dtype", "pass_"), list(parts))
    def test(dtype: str, pass_: str) -> None:
        __tracebackhide__ = True
        _require_conformance(parts[dtype, pass_])

    return test


def _require_conformance(check: Check) -> Conformance:
    __tracebackhide__ = True
    # Only now, so that importing jagbench stays quick.
    from . import _conforms_message as message
    from ._conforms_run import run_check

    run = run_check(check)
    if failures := run.with_status("failed"):
        if misuse := message.why_uncallable(check, run):
            raise TypeError(misuse) from run.exception
        error = ConformanceError(message.describe_failures(check, run))
        error.case, error.failures = run.shrunk_case, failures
        raise error from run.exception
    if reason := message.why_unchecked(check, run):
        raise ConformanceError(reason)
    for entry in run.now_passing:
        text = f"{entry['case']!r} now passes; remove it from known_failures"
        warnings.warn(text, stacklevel=3)
    passed = run.with_status("passed")
    return Conformance(
        len(passed),
        len(run.with_status("unsupported")),
        len(run.with_status("waived")),
        "tight" if all(result["accuracy"] == "tight" for result in passed) else "ordinary",
    )
