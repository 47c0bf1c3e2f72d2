"""What a plug-in declares an op of its own with."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._backend import Function, add_declaration

Shape = Sequence[str | int]


@dataclass(frozen=True)
class NewOp:
    name: str
    summary: str
    inputs: Mapping[str, Shape]
    outputs: Mapping[str, Shape]
    params: Mapping[str, Any]
    flops: Callable[..., float]
    elements: Callable[..., float] | None
    roundoffs: float
    reference: Callable[..., Any]


def op(
    name: str,
    *,
    inputs: Mapping[str, Shape],
    outputs: Mapping[str, Shape],
    flops: Callable[..., float],
    elements: Callable[..., float] | None = None,
    params: Mapping[str, Any] | None = None,
    roundoffs: float = 32,
) -> Callable[[Function], Function]:
    """Makes a function the reference of a new op, and leaves it as it is.

    The function gets one item's inputs as float64 NumPy arrays, and `params`, all by name. It gives
    that item's one output, or all of them in a tuple.

    A shape that starts with "L" is ragged, one that starts with "B" has an entry for each item, and
    any other is shared by all items. Its other sizes are numbers, or names such as "D".

    `flops` gives one item's operations, from those of L and the named sizes that it names.
    `elements` gives how many it reads and writes in the same way, which sets the op's bytes. By
    default each input is read once, and each output written once.

    `roundoffs` is how many a correct kernel may be off by, apart from those of a long sum.
    """

    def declare(function: Function) -> Function:
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        add_declaration(
            NewOp(
                name, summary, inputs, outputs, params or {}, flops, elements, roundoffs, function
            ),
        )
        return function

    return declare
