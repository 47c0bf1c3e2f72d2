"""The engines' layout: packed rows, with the items in an order of the peer's choosing."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..._frameworks import Array
from ..._problem import Operand, Problem

#: NumPy has no bf16, so such an array holds its elements' bits.
_STORAGE = {"f32": np.float32, "f16": np.float16, "bf16": np.uint16}
#: In bytes. NumPy's own 16 would split every other vector across two cache lines.
_ALIGNMENT = 64


def zeros(shape: Sequence[int], dtype: str) -> Array:
    size = math.prod(shape) * np.dtype(_STORAGE[dtype]).itemsize
    room = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    return room[start : start + size].view(_STORAGE[dtype]).reshape(shape)


def as_f32(array: Array) -> Array:
    if array.dtype == _STORAGE["bf16"]:
        return (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float32, copy=False)


class Rows:
    """Says where each item lies in the one array that holds a ragged operand.

    Sorted items of the same sizes lie side by side, and so are a dense batch with no padding. There
    are no more such groups than the longest item has rows, so a call for each costs little.
    """

    def __init__(self, problem: Problem, *, sort: bool) -> None:
        ragged = [each for each in problem.inputs.values() if each.lengths is not None]
        sizes = list(zip(*(each.item_shapes() for each in ragged), strict=True))
        self._order = list(range(len(sizes)))
        self._counts = [1] * len(sizes)
        if sort:
            self._order.sort(key=sizes.__getitem__)
            runs = itertools.groupby(self._order, sizes.__getitem__)
            self._counts = [len(list(run)) for _, run in runs]

    def allocate(self, operand: Operand) -> Array:
        rows = () if operand.lengths is None else (sum(operand.lengths),)
        return zeros((*rows, *operand.shape), operand.dtype)

    def items(self, operand: Operand, values: Array) -> list[Array]:
        """Views, in the batch's order."""
        members = (item for group in self.groups(operand, values) for item in group)
        views = dict(zip(self._order, members, strict=True))
        return [views[item] for item in range(len(views))]

    def groups(self, operand: Operand, values: Array) -> Iterator[Array]:
        """Views with a leading dim of items. Unless they are sorted, each item is a group."""
        lengths, shapes = operand.lengths or (), operand.item_shapes()
        row = 0
        for item, count in self._firsts():
            end = row + count * lengths[item]
            yield values[row:end].reshape(count, *shapes[item])
            row = end

    def group_sizes(self, operand: Operand) -> list[tuple[int, int]]:
        """The items and the length of each group that has rows."""
        lengths = operand.lengths or ()
        return [(count, lengths[item]) for item, count in self._firsts() if lengths[item]]

    def _firsts(self) -> Iterator[tuple[int, int]]:
        """Each group's first item, and its number of items."""
        places = itertools.accumulate(self._counts, initial=0)
        for count, place in zip(self._counts, places, strict=False):
            yield self._order[place], count
