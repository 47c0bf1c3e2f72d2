"""Runs what a plug-in declares of a new op: its counts, its reference and its backward."""

import importlib
import math
from collections.abc import Callable, Mapping
from typing import Any

from .._backend import UnsupportedError
from .._frameworks import Array
from .._new_op import Integers, NewOp
from . import dlpack
from .failures import RefusalError, headline
from .op_declaration import Declaration, named_by

#: With this many, the largest response is almost never far below the typical one.
_PERTURBATIONS = 8
#: Relative. Far above float64's own roundoff, and small enough for the response to be linear.
_STEP = 2.0**-26
#: The most random numbers that are drawn to move an input. A larger one repeats them, which is far
#: quicker. It is prime, so that the repeats do not line up with the input's rows.
_MOST_DRAWS = 65537

#: Calls a reference on some inputs, and gives its outputs.
_Evaluate = Callable[[Mapping[str, Array]], list[Array]]

#: The calls whose gradients have agreed with differences: the op, its parameters and the shapes.
_agreed: set[str] = set()


def describe(op: NewOp) -> dict[str, object]:
    """Refuses a declaration that the harness cannot make inputs for."""
    try:
        described = Declaration(op).to_json()
    except (TypeError, AttributeError) as error:
        raise RefusalError(f"the op {op.name!r} is malformed: {error}") from error
    for what in ("flops", "elements") if op.elements else ("flops",):
        count(op, what, 2, dict.fromkeys(_size_names(op), 3))
    return described


def _size_names(op: NewOp) -> set[str]:
    shapes = (each.shape if isinstance(each, Integers) else each for each in op.inputs.values())
    names = {size for shape in shapes for size in shape if isinstance(size, str)}
    return (names | set(op.sizes)) - {"L", "B"}


def count(op: NewOp, what: str, rows: int, sizes: Mapping[str, int]) -> float:
    function = getattr(op, what)
    try:
        known = {**dict.fromkeys(_size_names(op), 0), **sizes, "L": rows}
        total = float(function(**{name: known[name] for name in named_by(function, known)}))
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

    # A size that no input has is among them too, and is whole.
    return {name: typed(value, op.params.get(name, 1)) for name, value in params.items()}


class _Call:
    """One of an op's functions, with the parameters that it takes."""

    def __init__(self, op: NewOp, what: str, params: Mapping[str, Any]) -> None:
        self.function: Callable[..., Any] = getattr(op, what)
        self.label = f"the {what} of {op.name}"
        offered = ["grad_y", *op.inputs, *params]
        if what != "reference":
            self._takes = named_by(self.function, offered)
        else:
            sizes = [name for name in params if name not in op.params]
            self._takes = [*op.inputs, *op.params, *(sizes and named_by(self.function, sizes))]
        self._params = params

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        numpy = importlib.import_module("numpy")
        known = {**inputs, **self._params}
        try:
            # Copies, since it may work in place.
            result = self.function(
                **{k: known[k].copy() if k in inputs else known[k] for k in self._takes}
            )
        except (MemoryError, UnsupportedError):
            raise
        except Exception as error:
            # Or the backend whose case this is would get the blame.
            raise RuntimeError(f"{self.label} raised {headline(error)}") from error
        results = result if isinstance(result, tuple) else (result,)
        return [numpy.array(each, "float64") for each in results]


def reference(op: NewOp, request: Mapping[str, Any], params: Mapping[str, Any]) -> object:
    """For each output of one item: its values, the scale of their errors, and those of its steps.

    The scale is an element's own size, plus how far it moves when every input moves by a random
    fraction of its size. So a small result of large terms gets the room that those explain. The
    request says whether the last two are wanted, and whether the outputs are the gradients.
    For `mean_over` the answer is the item's count.
    """
    numpy = importlib.import_module("numpy")
    inputs = {
        name: dlpack.borrow("numpy", addresses) for name, addresses in request["inputs"].items()
    }
    for name in inputs:
        if isinstance(op.inputs.get(name), Integers):
            inputs[name] = inputs[name].astype("int64")
    call = _Call(op, request["function"], params)
    if request["function"] == "mean_over":
        counts = call(inputs)
        if len(counts) != 1 or counts[0].shape != () or not 0 <= counts[0] < math.inf:
            raise ValueError(f"{call.label} must give one finite number from 0 up, not {counts}")
        return float(counts[0])

    def evaluate(given: Mapping[str, Array]) -> list[Array]:
        outputs = call(given)
        got, wanted = [each.shape for each in outputs], list(map(tuple, request["shapes"]))
        if got != wanted:
            raise ValueError(f"{call.label} gave the shapes {got}, not {wanted}")
        return outputs

    is_backward = request["function"] == "backward"
    with numpy.errstate(all="ignore"):
        answers = [evaluate(inputs)]
        if not request["values_only"]:
            answers.append(_scales(evaluate, inputs, answers[0]))
        if "roundoffs" in request:
            answers.append(_steps(call, evaluate, inputs, request, answers))
        if is_backward and not request["values_only"]:
            _require_agreement(op, params, evaluate, inputs)
            # Where an inf or a NaN spreads to depends on the order of the chain rule's products, so
            # nothing is asked of such an item. The other items must still be right.
            if not all(numpy.isfinite(each).all() for each in answers[0]):
                answers[1] = [numpy.full(each.shape, -1.0) for each in answers[0]]
    return [[dlpack.lend("numpy", each) for each in parts] for parts in zip(*answers, strict=True)]


def _require_agreement(
    op: NewOp, params: Mapping[str, Any], gradients: _Evaluate, inputs: Mapping[str, Array]
) -> None:
    differences = importlib.import_module(".differences", __package__)
    floats = {k: inputs[k] for k, shape in op.inputs.items() if not isinstance(shape, Integers)}
    # Integers are told apart by their ends, since one such as -100 may take a path of its own.
    ends = [(v.min(), v.max()) for v in inputs.values() if v.dtype.kind == "i" and v.size]
    key = repr((op.name, params, [each.shape for each in inputs.values()], ends))
    if key in _agreed or not differences.suits(floats):
        return
    forward = _Call(op, "reference", params)
    found = differences.disagreement(
        lambda moved: forward({**inputs, **moved})[0],
        lambda moved, grad_y: gradients({**inputs, **moved, "grad_y": grad_y}),
        floats,
    )
    if found is not None:
        raise ValueError(f"the backward of {op.name} is not the gradient of its reference: {found}")
    _agreed.add(key)


def _scales(evaluate: _Evaluate, inputs: Mapping[str, Array], values: list[Array]) -> list[Array]:
    numpy = importlib.import_module("numpy")
    random = numpy.random.default_rng(0)

    def move(array: Array) -> Array:
        if array.dtype.kind != "f":
            return array
        if array.size <= _MOST_DRAWS:
            return array * (1 + _STEP * random.standard_normal(array.shape))
        return array * numpy.resize(1 + _STEP * random.standard_normal(_MOST_DRAWS), array.shape)

    responses = [numpy.zeros_like(value) for value in values]
    for _ in range(_PERTURBATIONS):
        moved = {name: move(array) for name, array in inputs.items()}
        for response, value, result in zip(responses, values, evaluate(moved), strict=True):
            change = abs(result - value)
            numpy.fmax(response, change, out=response, where=change < math.inf)
    return [
        abs(value) + response / _STEP for value, response in zip(values, responses, strict=True)
    ]


def _steps(
    call: _Call,
    evaluate: _Evaluate,
    inputs: Mapping[str, Array],
    request: Mapping[str, Any],
    answers: list[list[Array]],
) -> list[Array]:
    numpy = importlib.import_module("numpy")
    stepwise = importlib.import_module(".stepwise", __package__)
    roundoff, table_roundoff = request["roundoffs"]
    precision = stepwise.Precision(
        roundoff,
        table_roundoff,
        request["smallest_normal"],
        full_size=request["function"] == "backward",
    )
    # A reference that leaves NumPy, for PyTorch or SciPy, shows few of its steps or none. Rounding
    # a first step moves a result about as rounding the inputs does, so that much is always allowed.
    least = [2 * roundoff * scale for scale in answers[1]]
    try:
        errors = stepwise.step_errors(call.function, evaluate, inputs, precision)
    except (RuntimeError, ValueError):
        # It has just worked on plain arrays, so it is the marked ones that it cannot take.
        return least
    return [numpy.maximum(*pair) for pair in zip(errors, least, strict=True)]
