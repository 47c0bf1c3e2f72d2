"""Runs what a plug-in declares of a new op: its counts and its reference."""

import importlib
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._backend import UnsupportedError
from .._frameworks import Array
from .._new_op import NewOp
from . import dlpack
from .failures import RefusalError, headline

#: With this many, the largest response is almost never far below the typical one.
_PERTURBATIONS = 8
#: Relative. Far above float64's own roundoff, and small enough for the response to be linear.
_STEP = 2.0**-26
_MOST_DIMS = 5

#: Calls a reference on some inputs, and gives its outputs.
_Evaluate = Callable[[Mapping[str, Array]], list[Array]]


def describe(op: NewOp) -> dict[str, object]:
    """Refuses a declaration that the harness cannot make inputs for."""
    try:
        _require_valid(op)
    except (TypeError, AttributeError) as error:
        raise RefusalError(f"the op {op.name!r} is malformed: {error}") from error
    for what in ("flops", "elements") if op.elements else ("flops",):
        count(op, what, 2, dict.fromkeys(_named_sizes(op.inputs), 3))
    return {
        "name": op.name,
        "summary": op.summary,
        "inputs": list(op.inputs.items()),
        "outputs": list(op.outputs.items()),
        "params": dict(op.params),
        "roundoffs": op.roundoffs,
        "counts_elements": op.elements is not None,
    }


def _named_sizes(shapes: Mapping[str, Sequence[str | int]]) -> set[str]:
    return {size for shape in shapes.values() for size in shape if isinstance(size, str)} - {
        "L",
        "B",
    }


def _require_valid(op: NewOp) -> None:
    def require(holds: bool, demand: str) -> None:
        if not holds:
            raise RefusalError(f"the op {op.name!r}: {demand}")

    require(isinstance(op.name, str), "its name must be a string")
    require(bool(op.inputs) and bool(op.outputs), "it needs an input and an output")
    require(0 <= op.roundoffs < math.inf, "roundoffs must be finite, and at least 0")
    names = [*op.inputs, *op.outputs, *op.params]
    for name in names:
        require(name.isidentifier(), f"{name!r} is not a Python name")
        require(names.count(name) == 1, f"{name!r} names two things")
    for name, shape in {**op.inputs, **op.outputs}.items():
        require(isinstance(shape, tuple | list), f"the shape of {name} must be a tuple")
        require(len(shape) <= _MOST_DIMS, f"{name} has more than {_MOST_DIMS} dims")
        require(not {"L", "B"} & set(shape[1:]), f"{name} has L or B after its first dim")
        for size in shape:
            is_size = (
                size.isidentifier() if isinstance(size, str) else type(size) is int and size > 0
            )
            require(is_size, f"{name} has the size {size!r}")
    for name, value in op.params.items():
        values = value if isinstance(value, list | tuple) else [] if value is None else [value]
        numbers = all(isinstance(each, int | float) and math.isfinite(each) for each in values)
        is_plain = numbers or all(isinstance(each, str) for each in values)
        require(is_plain, f"the parameter {name} must hold finite numbers, a bool or strings")
    first, shape = next(iter(op.inputs.items()))
    require("L" in shape, f"its first input, {first}, must start with L")
    for name, shape in op.outputs.items():
        require("L" in shape or "B" in shape, f"the output {name} must start with L or B")
    for size in _named_sizes(op.outputs) - _named_sizes(op.inputs):
        require(False, f"no input has the size {size}")


def count(op: NewOp, what: str, rows: int, sizes: Mapping[str, int]) -> float:
    function = getattr(op, what)
    try:
        takes = inspect.signature(function).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in takes.values())
        known = {**dict.fromkeys(_named_sizes(op.inputs), 0), **sizes, "L": rows}
        total = float(function(**{k: v for k, v in known.items() if takes_any or k in takes}))
    except Exception as error:
        raise RefusalError(f"{what} of {op.name}, at L = {rows}: {headline(error)}") from error
    if not 0 <= total < math.inf:
        raise RefusalError(f"{what} of {op.name}, at L = {rows}, is {total}")
    return total


def typed_params(op: NewOp, params: Mapping[str, Any]) -> dict[str, Any]:
    """The harness has only floats. A whole one is an int again where its default is."""

    def typed(value: Any, default: Any) -> Any:
        if isinstance(value, list) and default:
            return [typed(each, default[0]) for each in value]
        if isinstance(value, bool | str | list | None):
            return value
        return int(value) if type(default) is int and float(value).is_integer() else float(value)

    return {name: typed(value, op.params[name]) for name, value in params.items()}


def reference(
    op: NewOp, request: Mapping[str, Any], params: Mapping[str, Any]
) -> list[list[tuple[int, bool]]]:
    """For each output of one item: its values, the scale of their errors, and those of its steps.

    The scale is an element's own size, plus how far it moves when every input moves by a random
    fraction of its size. So a small result of large terms gets the room that those explain. The
    request says whether the last two are wanted.
    """
    numpy = importlib.import_module("numpy")
    inputs = {
        name: dlpack.borrow("numpy", addresses) for name, addresses in request["inputs"].items()
    }

    def evaluate(given: Mapping[str, Array]) -> list[Array]:
        try:
            result = op.reference(**given, **params)
        except (MemoryError, UnsupportedError):
            raise
        except Exception as error:
            # Or the backend whose case this is would get the blame.
            raise RuntimeError(f"the reference of {op.name} raised {headline(error)}") from error
        results = result if isinstance(result, tuple) else (result,)
        outputs = [numpy.array(each, "float64") for each in results]
        got, wanted = [each.shape for each in outputs], list(map(tuple, request["shapes"]))
        if got != wanted:
            raise ValueError(f"the reference of {op.name} gave the shapes {got}, not {wanted}")
        return outputs

    with numpy.errstate(all="ignore"):
        # Copies, since a reference may work in place.
        answers = [evaluate({name: array.copy() for name, array in inputs.items()})]
        if not request["values_only"]:
            answers.append(_scales(evaluate, inputs, answers[0]))
        if "roundoffs" in request:
            answers.append(_steps(op, evaluate, inputs, request, answers))
    return [[dlpack.lend("numpy", each) for each in parts] for parts in zip(*answers, strict=True)]


def _scales(evaluate: _Evaluate, inputs: Mapping[str, Array], values: list[Array]) -> list[Array]:
    numpy = importlib.import_module("numpy")
    random = numpy.random.default_rng(0)
    responses = [numpy.zeros_like(value) for value in values]
    for _ in range(_PERTURBATIONS):
        moved = {k: v * (1 + _STEP * random.standard_normal(v.shape)) for k, v in inputs.items()}
        for response, value, result in zip(responses, values, evaluate(moved), strict=True):
            change = numpy.nan_to_num(abs(result - value) / _STEP, posinf=0)
            numpy.maximum(response, change, out=response)
    return [abs(value) + response for value, response in zip(values, responses, strict=True)]


def _steps(
    op: NewOp,
    evaluate: _Evaluate,
    inputs: Mapping[str, Array],
    request: Mapping[str, Any],
    answers: list[list[Array]],
) -> list[Array]:
    numpy = importlib.import_module("numpy")
    stepwise = importlib.import_module(".stepwise", __package__)
    roundoff, table_roundoff = request["roundoffs"]
    precision = stepwise.Precision(roundoff, table_roundoff, request["smallest_normal"])
    # A reference that leaves NumPy, for PyTorch or SciPy, shows few of its steps or none. Rounding
    # a first step moves a result about as rounding the inputs does, so that much is always allowed.
    least = [2 * roundoff * scale for scale in answers[1]]
    try:
        errors = stepwise.step_errors(op.reference, evaluate, inputs, precision)
    except (RuntimeError, ValueError):
        # It has just worked on plain arrays, so it is the marked ones that it cannot take.
        return least
    return [numpy.maximum(*pair) for pair in zip(errors, least, strict=True)]
