"""What a plug-in declares an op of its own with."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._backend import Function, add_declaration

Shape = Sequence[str | int]


@dataclass(frozen=True)
class Integers:
    """An input of int64, whose elements are at least `low` and less than `below`."""

    shape: Shape
    _: KW_ONLY
    #: A number, or the name of a size.
    below: int | str
    low: int = 0
    #: One more value that it may hold, such as the -100 of a target that is ignored.
    also: int | None = None


@dataclass(frozen=True)
class Size:
    """A named size. With a `default` it is an axis of sweeps, and otherwise it follows the dim."""

    default: int | None = None
    _: KW_ONLY
    #: A number, such as 2 for an even size, or the name of another size.
    multiple_of: int | str = 1
    #: The name of another size.
    divides: str | None = None


@dataclass(frozen=True, kw_only=True)
class NewOp:
    name: str
    summary: str
    inputs: Mapping[str, Shape | Integers]
    outputs: Mapping[str, Shape]
    sizes: Mapping[str, Size | int]
    second_length: str | None
    params: Mapping[str, Any]
    other_params: Sequence[Mapping[str, Any]]
    flops: Callable[..., float]
    elements: Callable[..., float] | None
    roundoffs: float
    reference: Callable[..., Any]
    mean_over: Callable[..., Any] | None
    backward: Callable[..., Any] | None
    backward_flops: float


def _others_than(params: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Nothing tells which other whole numbers or names would be valid."""
    if not isinstance(params, Mapping):
        return []  # The declaration is refused when it is loaded.
    flipped = [{name: not value} for name, value in params.items() if isinstance(value, bool)]
    halved = {name: x / 2 for name, x in params.items() if isinstance(x, float) and x / 2 != x}
    return [*flipped, halved] if halved else flipped


def op(
    name: str,
    *,
    inputs: Mapping[str, Shape | Integers],
    outputs: Mapping[str, Shape],
    flops: Callable[..., float],
    elements: Callable[..., float] | None = None,
    params: Mapping[str, Any] | None = None,
    roundoffs: float = 32,
    sizes: Mapping[str, Size | int] | None = None,
    second_length: str | None = None,
    mean_over: Callable[..., Any] | None = None,
    backward: Callable[..., Any] | None = None,
    backward_flops: float = 2,
    other_params: Sequence[Mapping[str, Any]] | None = None,
) -> Callable[[Function], Function]:
    """Makes a function the reference of a new op, and leaves it as it is.

    The function gets one item's inputs as float64 NumPy arrays, or as int64 if they are `Integers`,
    and `params`, all by name. It gives that item's one output, or all of them in a tuple.

    A shape that starts with "L", or with the name in `second_length`, is ragged. One that starts
    with "B" has an entry for each item, and any other is shared by all items. Its other sizes are
    numbers, or names such as "D". `sizes` gives a name a `Size`, or only its default.

    A shared output is the sum of what the function gives for each item. If there is `mean_over`,
    which counts something in one item from the inputs that it names, it is divided by the total.

    `backward` gets `grad_y`, and the inputs and parameters that it names. It gives the gradient of
    the function's first output for each float input. It is itself checked by finite differences.

    `flops` gives one item's operations, from those of its lengths and sizes that it names.
    `backward_flops` is those of the backward pass, as a multiple of them. `elements` gives how many
    an item reads and writes in the same way, which sets the op's bytes. By default each input is
    read once, and each output written once.

    `roundoffs` is how many a correct kernel may be off by, apart from those of a long sum.

    `other_params` lists the settings that `check` tries beside the defaults. Without it, each bool
    is flipped in turn, and the floats are halved together.
    """

    def declare(function: Function) -> Function:
        add_declaration(
            NewOp(
                name=name,
                summary=(inspect.getdoc(function) or "").partition("\n")[0],
                inputs=inputs,
                outputs=outputs,
                sizes=sizes or {},
                second_length=second_length,
                params=params or {},
                other_params=_others_than(params or {}) if other_params is None else other_params,
                flops=flops,
                elements=elements,
                roundoffs=roundoffs,
                reference=function,
                mean_over=mean_over,
                backward=backward,
                backward_flops=backward_flops,
            ),
        )
        return function

    return declare
