"""Vets what a plug-in declares of a new op, and puts it in the form that the harness reads."""

import graphlib
import inspect
import math
from collections.abc import Callable, Iterable
from typing import Any

from .._new_op import Integers, NewOp, Shape, Size
from .failures import RefusalError

_MOST_DIMS = 5
_LARGEST_SIZE = 2**30
#: The harness makes up integers as float64, which is exact up to here.
_LARGEST_INTEGER = 2**53


def named_by(function: Callable[..., Any], names: Iterable[str]) -> list[str]:
    """Those of `names` that `function` takes."""
    takes = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in takes.values())
    return [name for name in names if takes_any or name in takes]


def _is_count(value: object) -> bool:
    return type(value) is int and 0 < value <= _LARGEST_SIZE


class Declaration:
    """Raises RefusalError for an op that the harness cannot make inputs for."""

    def __init__(self, op: NewOp) -> None:
        self._op = op
        self._leading = ("L", "B", op.second_length)
        self._ranges = {k: v for k, v in op.inputs.items() if isinstance(v, Integers)}
        self._inputs = {k: v.shape if isinstance(v, Integers) else v for k, v in op.inputs.items()}
        self._sizes = {k: v if isinstance(v, Size) else Size(v) for k, v in op.sizes.items()}
        self._vet_names()
        self._vet_shapes()
        self._of_inputs = self._named_in(self._inputs.values())
        self._size_names = list(dict.fromkeys([*self._of_inputs, *self._sizes]))
        self._vet_sizes()
        self._vet_ranges()
        self._vet_functions()

    def to_json(self) -> dict[str, object]:
        op = self._op
        # A problem cannot tell these sizes from its inputs, so they travel as its parameters.
        of_no_input = {k: v.default for k, v in self._sizes.items() if k not in self._of_inputs}
        return {
            "name": op.name,
            "summary": op.summary,
            "inputs": list(self._inputs.items()),
            "outputs": list(op.outputs.items()),
            "ranges": {
                name: {"low": each.low, "high": each.below, "also": each.also}
                for name, each in self._ranges.items()
            },
            "sizes": self._rules(),
            "second_length": op.second_length or "",
            "params": {**op.params, **of_no_input},
            "other_params": self._other_params(),
            "roundoffs": op.roundoffs,
            "counts_elements": op.elements is not None,
            "mean_over_takes": named_by(op.mean_over, self._inputs) if op.mean_over else None,
            "backward": op.backward is not None,
            "backward_flops": op.backward_flops,
        }

    def _require(self, holds: bool, demand: str) -> None:
        if not holds:
            raise RefusalError(f"the op {self._op.name!r}: {demand}")

    def _other_params(self) -> list[dict[str, object]]:
        given = self._op.other_params
        is_valid = isinstance(given, list | tuple) and all(
            isinstance(each, dict) and each and each.keys() <= self._op.params.keys()
            for each in given
        )
        self._require(is_valid, "other_params must be a list of dicts, whose keys are in params")
        return list(map(dict, given))

    def _named_in(self, shapes: Iterable[Shape]) -> list[str]:
        names = (size for shape in shapes for size in shape if isinstance(size, str))
        return [name for name in dict.fromkeys(names) if name not in self._leading]

    def _is_shared(self, shape: Shape) -> bool:
        return not shape or shape[0] not in self._leading

    def _rules(self) -> list[dict[str, object]]:
        """One for each named size, after those of the sizes that divide it."""
        divisors: dict[str, list[int | str]] = {name: [] for name in self._size_names}
        least = dict.fromkeys(self._sizes, 1)
        for name, size in self._sizes.items():
            divisors[name].append(size.multiple_of)
            if size.divides is not None:
                divisors[size.divides].append(name)
            if isinstance(size.multiple_of, str):
                least.setdefault(size.multiple_of, 1)
        for each in self._ranges.values():
            if isinstance(each.below, str):
                least[each.below] = max(least.get(each.below, 1), each.low + 1)
        sorter = graphlib.TopologicalSorter(
            {
                name: [each for each in all_ if isinstance(each, str)]
                for name, all_ in divisors.items()
            }
        )
        try:
            order = list(sorter.static_order())
        except graphlib.CycleError as error:
            circle = " divides ".join(error.args[1])
            self._require(False, f"in sizes, {circle}; give equal sizes one name")
        return [
            {
                "name": name,
                "default": self._sizes.get(name, Size()).default,
                "least": least.get(name, 0),
                "divisors": divisors[name],
            }
            for name in order
        ]

    def _vet_names(self) -> None:
        op, require = self._op, self._require
        require(isinstance(op.name, str), "its name must be a string")
        require(bool(op.inputs) and bool(op.outputs), "it needs an input and an output")
        names = [*op.inputs, *op.outputs, *op.params, *op.sizes]
        if op.backward is not None:
            names += [f"grad_{name}" for name in dict.fromkeys(["y", *op.inputs])]
            require("y" not in op.inputs, "with backward, no input may be called y; rename it")
        for name in names:
            require(name.isidentifier(), f"{name!r} is not a Python name")
            require(names.count(name) == 1, f"{name!r} names two things")
        second = op.second_length
        require(
            second is None
            or (isinstance(second, str) and second.isidentifier() and second not in ("L", "B")),
            f"second_length must be a name other than L and B, such as 'S', not {second!r}",
        )
        for name, value in op.params.items():
            values = value if isinstance(value, list | tuple) else [] if value is None else [value]
            numbers = all(isinstance(each, int | float) and math.isfinite(each) for each in values)
            is_plain = numbers or all(isinstance(each, str) for each in values)
            require(is_plain, f"the parameter {name} must hold finite numbers, a bool or strings")

    def _vet_shapes(self) -> None:
        op, require = self._op, self._require
        for name, shape in op.outputs.items():
            require(
                not isinstance(shape, Integers),
                f"the output {name} must be of floats; give only its shape",
            )
        for name, shape in {**self._inputs, **op.outputs}.items():
            require(isinstance(shape, tuple | list), f"the shape of {name} must be a tuple")
            require(len(shape) <= _MOST_DIMS, f"{name} has more than {_MOST_DIMS} dims")
            for size in shape:
                is_size = (
                    size.isidentifier() if isinstance(size, str) else type(size) is int and size > 0
                )
                require(is_size, f"{name} has the size {size!r}")
            for size in shape[1:]:
                require(
                    size not in self._leading,
                    f"{name} has {size} after its first dim, which alone may vary by item",
                )
        first, shape = next(iter(self._inputs.items()))
        require("L" in shape, f"its first input, {first}, must start with L")
        require(
            len(self._ranges) < len(op.inputs),
            "all its inputs are Integers; it needs one of floats, to have a dtype",
        )
        second = op.second_length
        require(
            second is None or any(second in shape for shape in self._inputs.values()),
            f"second_length is {second!r}, so the shape of some input must start with that",
        )

    def _vet_sizes(self) -> None:
        require = self._require
        for name in self._named_in(self._op.outputs.values()):
            require(
                name in self._size_names,
                f"no input has the size {name}; give it a default in sizes",
            )
        for name, size in self._sizes.items():
            require(
                name not in self._leading,
                f"sizes has {name}, which comes from the batch; leave it out",
            )
            require(
                size.default is None or _is_count(size.default),
                f"in sizes, the default of {name} must be an int from 1, not {size.default!r}",
            )
            require(
                size.default is not None or name in self._of_inputs,
                f"no input has the size {name}; give it a default in sizes",
            )
            others = [other for other in self._size_names if other != name]
            choice = f"another size ({', '.join(others) or 'there is none'})"
            require(
                _is_count(size.multiple_of) or size.multiple_of in others,
                f"in sizes, multiple_of of {name} must be an int from 1 or {choice}, "
                f"not {size.multiple_of!r}",
            )
            require(
                size.divides is None or size.divides in others,
                f"in sizes, divides of {name} must name {choice}, not {size.divides!r}",
            )
        defaults: dict[Any, int | None] = {k: v.default for k, v in self._sizes.items()}
        for name, size in self._sizes.items():
            for part, whole in ((size.multiple_of, name), (name, size.divides)):
                step, value = (
                    part if isinstance(part, int) else defaults.get(part),
                    defaults.get(whole),
                )
                require(
                    not (step and value and value % step),
                    f"in sizes, the default of {whole} must be a multiple of {step}, not {value}",
                )

    def _vet_ranges(self) -> None:
        for name, each in self._ranges.items():
            numbers = {"low": each.low, "also": 0 if each.also is None else each.also}
            if isinstance(each.below, str):
                self._require(
                    each.below in self._size_names,
                    f"below of {name} is {each.below!r}, which is no size of the whole batch; "
                    "give a number, or a name from a shape or from sizes",
                )
            else:
                numbers["below"] = each.below
            for what, number in numbers.items():
                self._require(
                    type(number) is int and abs(number) <= _LARGEST_INTEGER,
                    f"{what} of {name} must be an int of at most 53 bits, not {number!r}",
                )
            self._require(
                isinstance(each.below, str) or each.low < each.below,
                f"{name} has no values; make below greater than low",
            )

    def _vet_functions(self) -> None:
        op, require = self._op, self._require
        require(0 <= op.roundoffs < math.inf, "roundoffs must be finite, and at least 0")
        require(0 <= op.backward_flops < math.inf, "backward_flops must be finite, and at least 0")
        known = [*op.inputs, *op.params, *(k for k in self._sizes if k not in self._of_inputs)]
        for what, function, names, gives in (
            ("backward", op.backward, ["grad_y", *known], "one item's gradients"),
            ("mean_over", op.mean_over, known, "one item's count"),
        ):
            if function is None:
                continue
            require(
                callable(function),
                f"{what} must be a function that gives {gives}, not {function!r}",
            )
            try:
                inspect.signature(function).bind(**dict.fromkeys(named_by(function, names)))
            except TypeError as error:
                require(False, f"{what} may take only {', '.join(names)}, by name: {error}")
        if op.mean_over is None:
            return
        shared = [self._is_shared(shape) for shape in op.outputs.values()]
        require(
            any(shared),
            "mean_over needs an output over the whole batch, such as one of the shape ()",
        )
        require(
            shared[0] or op.backward is None,
            "with backward, mean_over needs the first output to be the one over the whole batch",
        )
