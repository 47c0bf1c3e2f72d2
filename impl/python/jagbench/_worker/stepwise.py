"""Finds how far a reference's results move when each of its NumPy steps is rounded.

That is the yardstick of the ordinary grade for a declared op. Real rounding would give one draw of
each element's error, which may be near 0 by luck. So each step's result is moved at random instead,
many times over, and the spread is taken.
"""

import contextlib
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._frameworks import Array

_TRIES = 16
#: A real rounding errs by about 0.42 roundoffs in the mean, and a try by 1. So this is 12 standard
#: deviations, which allows for a spread that is estimated from so few tries.
_MARGIN = 5.0
#: The move that stands for the dtype's roundoff. It is small enough for the response to be linear,
#: and the move of a step in f32 is still far above float64's own roundoff.
_MOVE = 2.0**-24
_EXACT = {np.negative, np.positive, np.absolute, np.maximum, np.minimum, np.sign, np.floor, np.ceil}


@dataclass(frozen=True)
class Precision:
    #: Of the dtype, in which whatever is computed from the inputs is kept.
    roundoff: float
    #: Of f32, or of f64. Positions, angles and other tables that owe nothing to the inputs have it.
    table_roundoff: float
    smallest_normal: float
    #: Whether steps move by the dtype's real roundoff, so that a result which is far from linear in
    #: them shows it. In 16 bits a softmax of large logits can jump, and its gradient with it.
    full_size: bool = False

    @property
    def move(self) -> float:
        return max(_MOVE, self.roundoff) if self.full_size else _MOVE


class _Rounder:
    def __init__(self, precision: Precision) -> None:
        self._precision = precision
        self._random = np.random.default_rng(0)

    def round(self, value: Any, *, from_inputs: bool) -> Any:
        """Moves a step's result, and marks it so that the steps which use it are rounded too."""
        if isinstance(value, tuple | list):
            return type(value)(self.round(each, from_inputs=from_inputs) for each in value)
        if not _is_real(value):
            return self.mark(value, from_inputs=from_inputs)
        array, precision = np.asarray(value), self._precision
        size = np.where(np.isfinite(array), abs(array), 0)
        if from_inputs:
            size = np.where(size > 0, np.maximum(size, precision.smallest_normal), 0)
        else:
            size = size * (precision.table_roundoff / precision.roundoff)
        # Uniform, with a variance of 1.
        noise = (self._random.random(array.shape, np.float32) - 0.5) * 12**0.5
        return self.mark(np.asarray(array + precision.move * size * noise), from_inputs=from_inputs)

    def mark(self, value: Any, *, from_inputs: bool) -> Any:
        if type(value) in (tuple, list):
            return type(value)(self.mark(each, from_inputs=from_inputs) for each in value)
        if not isinstance(value, np.ndarray):
            return value
        marked = value.view(_Stepped)
        marked.rounder, marked.from_inputs = self, from_inputs
        return marked

    def apply(
        self, function: Any, arguments: Sequence[Any], options: Mapping[str, Any], *, exact: bool
    ) -> Any:
        from_inputs = _is_from_inputs([*arguments, *options.values()])

        def plain(value: Any) -> Any:
            if type(value) in (tuple, list):
                return type(value)(map(plain, value))
            if from_inputs and not exact and _is_real(value) and not _is_from_inputs(value):
                # A table is rounded to the dtype where it meets the inputs.
                value = self.round(value, from_inputs=True)
            return np.asarray(value) if isinstance(value, _Stepped) else value

        targets = options.get("out")
        targets = targets if isinstance(targets, tuple) or targets is None else (targets,)
        given = {name: plain(value) for name, value in options.items() if name != "out"}
        if targets is not None:
            outs = tuple(None if each is None else np.asarray(each) for each in targets)
            given["out"] = outs if isinstance(options["out"], tuple) else outs[0]
        result = function(*map(plain, arguments), **given)
        result = (self.mark if exact else self.round)(result, from_inputs=from_inputs)
        if targets is None or len(targets) != 1 or targets[0] is None:
            return result
        np.asarray(targets[0])[...] = result
        if isinstance(targets[0], _Stepped):
            targets[0].from_inputs = from_inputs
        return targets[0]


class _Stepped(np.ndarray[Any, Any]):
    """An array whose every NumPy operation is a rounded step. A sum or a product is one step."""

    rounder: _Rounder
    from_inputs: bool

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, _Stepped):
            self.rounder, self.from_inputs = source.rounder, source.from_inputs

    def __array_ufunc__(self, ufunc: Any, method: Any, *arguments: Any, **options: Any) -> Any:
        exact = ufunc in _EXACT or method == "at"
        return self.rounder.apply(getattr(ufunc, method), arguments, options, exact=exact)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        exact = function.__name__ not in _ARITHMETIC
        return self.rounder.apply(function, arguments, options, exact=exact)

    def __setitem__(self, index: Any, value: Any) -> None:
        np.asarray(self)[index] = value
        self.from_inputs |= _is_from_inputs(value)


#: NumPy's functions that compute. Its others only move elements, or are ufuncs.
_ARITHMETIC = {
    *("sum", "nansum", "cumsum", "prod", "cumprod", "mean", "nanmean", "average", "var", "std"),
    *("dot", "vdot", "inner", "outer", "einsum", "tensordot", "kron", "cross", "trace", "norm"),
    *("convolve", "correlate", "diff", "interp", "polyval", "solve", "inv", "linspace", "logspace"),
}


def _is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.floating) and value.dtype.kind == "f"


def _is_from_inputs(value: Any) -> bool:
    if type(value) in (tuple, list):
        return any(map(_is_from_inputs, value))
    return isinstance(value, _Stepped) and value.from_inputs


class _SteppedNumPy:
    """Stands in for the module, so that arrays which start from `np.arange` are marked too."""

    def __init__(self, rounder: _Rounder) -> None:
        self._rounder = rounder

    def __getattr__(self, name: str) -> Any:
        found = getattr(np, name)
        is_function = callable(found) and not isinstance(found, type | np.ufunc)
        return _stepped_function(found, self._rounder) if is_function else found


def _stepped_function(function: Callable[..., Any], rounder: _Rounder) -> Callable[..., Any]:
    exact = getattr(function, "__name__", "") not in _ARITHMETIC
    return lambda *arguments, **options: rounder.apply(function, arguments, options, exact=exact)


@contextlib.contextmanager
def _with_stepped_numpy(reference: Callable[..., Any], rounder: _Rounder) -> Iterator[None]:
    names: dict[str, Any] = getattr(reference, "__globals__", {})
    replaced: dict[str, Any] = {k: v for k, v in names.items() if v is np or v is np.arange}
    for name, value in replaced.items():
        is_module = isinstance(value, types.ModuleType)
        names[name] = _SteppedNumPy(rounder) if is_module else _stepped_function(value, rounder)
    try:
        yield
    finally:
        names.update(replaced)


def step_errors(
    reference: Callable[..., Any],
    evaluate: Callable[[Mapping[str, Array]], list[Array]],
    inputs: Mapping[str, Array],
    precision: Precision,
) -> list[Array]:
    """For each element of each output, what rounding the steps may add to its error.

    `evaluate` calls `reference` on copies of some inputs, and gives its outputs.
    """
    values = evaluate(inputs)
    squares = [np.zeros_like(value) for value in values]
    rounder = _Rounder(precision)
    with _with_stepped_numpy(reference, rounder):
        for _ in range(_TRIES):
            # What comes of integers alone, such as the angles of positions, is a table.
            marked = {k: rounder.mark(v, from_inputs=_is_real(v)) for k, v in inputs.items()}
            for total, value, moved in zip(squares, values, evaluate(marked), strict=True):
                total += np.nan_to_num((moved - value) / precision.move, posinf=0, neginf=0) ** 2
    return [_MARGIN * precision.roundoff * np.sqrt(total / _TRIES) for total in squares]
