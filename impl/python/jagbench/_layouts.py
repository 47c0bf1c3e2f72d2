"""The forms in which a backend can ask for its ragged inputs, and give its ragged outputs."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ._frameworks import Array, Framework
from ._packed import Packed
from ._problem import Operand
from ._wording import kind_of

LAYOUTS = ("packed", "padded", "list")


class WrongShapeError(Exception):
    """An output is not what the op gives. The cell is wrong, and not crashed."""


class Batch(list[Array]):
    """A ragged input as the harness has it: its items, with any strides.

    If they are cut from one array, item i is `values[offsets[i]:][: len(self[i])]`. Whatever lies
    between the items may be NaN. Otherwise `values` and `offsets` are None.
    """

    def __init__(
        self, items: Iterable[Array], values: Array = None, offsets: tuple[int, ...] | None = None
    ) -> None:
        super().__init__(items)
        self.values = values
        self.offsets = offsets


class PackedInput(Packed):
    """What a backend is given. Like `Padded`, it can be unpacked into its fields."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.values, self.offsets, self.longest))


class Padded(NamedTuple):
    #: Contiguous: (items, longest, ...). While it is checked the padding is NaN.
    values: Array
    #: int64, on the values' device: (items), or (items, dims) if several dims are ragged.
    lengths: Array


def packed_offsets(operand: Operand) -> tuple[int, ...]:
    """A batch with these is packed from its values alone, so its items need not be made."""
    return (0, *itertools.accumulate(operand.lengths or ()))


def whole_array(arrays: Framework, layout: str, held: Any, operand: Operand) -> Array:
    """The one array that holds a batch in the packed or the padded layout."""
    if layout == "packed":
        values = held.values if isinstance(held, Packed) else held
        _require_shape(arrays, values, (sum(operand.lengths or ()), *operand.shape), operand)
        return values
    values = held.values if isinstance(held, Padded) else held
    if operand.lengths:
        _require_shape(arrays, values, _padded_shape(operand), operand)
    return values


def to_packed(arrays: Framework, batch: Batch, operand: Operand, device: str) -> Packed:
    lengths, offsets = operand.lengths or (), packed_offsets(operand)
    if batch.offsets == offsets:
        values = arrays.contiguous(batch.values[: offsets[-1]])
    elif not batch:
        values = arrays.full((0, *operand.shape), 0, operand.dtype, device)
    elif operand.grids is None:
        values = arrays.concatenate(batch)
    else:
        values = arrays.concatenate(
            [item.reshape(rows, *operand.shape) for item, rows in zip(batch, lengths, strict=True)]
        )
    return PackedInput(values, arrays.index(offsets, device), max(lengths, default=0))


def from_packed(arrays: Framework, held: Packed | Array, operand: Operand) -> list[Array]:
    items = arrays.split(whole_array(arrays, "packed", held, operand), operand.lengths or ())
    if operand.grids is None:
        return items
    return [item.reshape(shape) for item, shape in zip(items, operand.item_shapes(), strict=True)]


def _padded_shape(operand: Operand) -> tuple[int, ...]:
    lengths = operand.lengths or ()
    sides = (
        map(max, zip(*operand.grids, strict=True)) if operand.grids else [max(lengths, default=0)]
    )
    return (len(lengths), *sides, *operand.shape)


def _real_parts(values: Array, operand: Operand) -> list[Array]:
    if operand.grids is None:
        return [values[i, :length] for i, length in enumerate(operand.lengths or ())]
    return [values[(i, *map(slice, grid))] for i, grid in enumerate(operand.grids)]


def to_padded(
    arrays: Framework, batch: Batch, operand: Operand, device: str, padding: float
) -> Padded:
    value = 0 if operand.dtype in ("i64", "u8") else padding
    values = arrays.full(_padded_shape(operand), value, operand.dtype, device)
    if batch.offsets is not None and batch.offsets == packed_offsets(operand):
        lengths = arrays.index(operand.lengths or (), device)
        is_real = arrays.arange(values.shape[1], device) < lengths[:, None]
        values[is_real] = batch.values[: batch.offsets[-1]]
        return Padded(values, lengths)
    for part, item in zip(_real_parts(values, operand), batch, strict=True):
        part[...] = item
    if not operand.grids:
        return Padded(values, arrays.index(operand.lengths or (), device))
    sizes = arrays.index([size for grid in operand.grids for size in grid], device)
    return Padded(values, sizes.reshape(len(batch), -1))


def from_padded(arrays: Framework, held: Padded | Array, operand: Operand) -> list[Array]:
    return _real_parts(whole_array(arrays, "padded", held, operand), operand)


def from_list(held: object, operand: Operand) -> list[Array]:
    if not isinstance(held, list | tuple):
        raise WrongShapeError(f"{operand.name} is {kind_of(held)}, not a list of items")
    return list(held)


def require_array(arrays: Framework, value: object, name: str) -> None:
    if not arrays.is_array(value):
        remedy = "; `framework` says which it must be" if hasattr(value, "__dlpack__") else ""
        raise WrongShapeError(f"{name} is {kind_of(value)}, not {arrays.array_noun}{remedy}")


def require_items(arrays: Framework, items: Sequence[object], name: str) -> None:
    # One of each type is enough, and a list can be long.
    kinds = list(map(type, items))
    for index in sorted(map(kinds.index, set(kinds))):
        require_array(arrays, items[index], f"{name}, item {index},")


def _require_shape(
    arrays: Framework, values: Array, shape: tuple[int, ...], operand: Operand
) -> None:
    require_array(arrays, values, operand.name)
    if tuple(values.shape) != shape:
        raise WrongShapeError(f"{operand.name} has the shape {tuple(values.shape)}, not {shape}")
