"""A problem's arrays, as a formula puts them into a graph."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from ..._backend import UnsupportedError
from ..._frameworks import Array
from .graph import Affine, Graph, Value
from .rows import Rows, as_f32

Part = TypeVar("Part")

#: A graph has nodes for each part of a batch, and the time to compile it grows faster than they do.
_MOST_PARTS = 2048


def not_too_many(parts: Sequence[Part]) -> Sequence[Part]:
    if len(parts) > _MOST_PARTS:
        raise UnsupportedError(
            f"its graph would have {len(parts)} parts, and over {_MOST_PARTS} take too long to "
            "compile"
        )
    return parts


class Operands:
    def __init__(self, graph: Graph, rows: Rows, arrays: Mapping[str, Array]) -> None:
        self.graph, self.problem, self.rows, self.arrays = graph, graph.problem, rows, arrays

    def value(self, name: str, part: Array = None) -> Value:
        """The input, or a view of it. Only the view of a constant need not be contiguous."""
        array = self.arrays[name] if part is None else part
        if name in self.problem.constants:
            return self.graph.constant(np.ascontiguousarray(as_f32(array)))
        return self.graph.input(array)

    def affine(self, prefix: str = "", part: slice = slice(None)) -> Affine:
        """From the inputs that are named `prefix` and then weight or bias."""
        names = [name for name in (f"{prefix}weight", f"{prefix}bias") if name in self.arrays]
        return Affine(*(self.value(name, self.arrays[name][part]) for name in names))

    def groups(self, *names: str) -> Sequence[tuple[Array, ...]]:
        """For each group of items, its view of each operand. A dense one has an entry an item."""

        def views(name: str) -> Array:
            operand, array = self.problem.operand(name), self.arrays[name]
            return array[:, None] if operand.lengths is None else self.rows.groups(operand, array)

        return not_too_many(list(zip(*map(views, names), strict=True)))
