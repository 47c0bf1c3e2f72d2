"""Reads Arrow and Awkward arrays as NumPy's, without copying where their layout allows."""

import sys
from typing import Any

from ._frameworks import Array
from ._packed import Packed


def is_column(value: object) -> bool:
    speaks_arrow = hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")
    return speaks_arrow or _is_awkward(value)


def _is_awkward(value: object) -> bool:
    awkward = sys.modules.get("awkward")
    return awkward is not None and isinstance(value, (awkward.Array, awkward.contents.Content))


def packed_of(column: Any, what: str) -> Packed:
    """Each list is an item. `what` names the argument in errors."""
    import numpy as np

    lists = _one_chunk(column, what)
    if not _is_list(lists.type):
        raise TypeError(f"{what} holds {lists.type}; give one column whose entries are lists")
    _refuse_nulls(lists, what, "lists", "drop them, or fill them with []")
    lengths = _lengths(lists)
    offsets = np.zeros(len(lengths) + 1, "int64")
    np.cumsum(lengths, out=offsets[1:])
    return Packed(_rows(lists.flatten(), what), offsets, int(lengths.max(initial=0)))


def array_of(column: Any, what: str) -> Array:
    """Each entry is a row: a number, or lists of one size."""
    return _rows(_one_chunk(column, what), what)


def _one_chunk(column: Any, what: str) -> Any:
    import pyarrow as pa

    if _is_awkward(column):
        column = sys.modules["awkward"].to_arrow(column, extensionarray=False)
    if isinstance(column, pa.Table | pa.RecordBatch):
        raise TypeError(f"{what} is a table; give one of its columns, as table[name]")
    if hasattr(column, "__arrow_c_array__"):
        return pa.array(column)
    chunked = pa.chunked_array(column)
    filled = [chunk for chunk in chunked.chunks if len(chunk) > 0]
    if len(filled) == 1:
        return filled[0]
    if pa.types.is_list(chunked.type):
        # Together, the chunks may have more rows than 32-bit offsets can count.
        chunked = chunked.cast(pa.large_list(chunked.type.value_field))
    return chunked.combine_chunks()


def _is_list(kind: Any) -> bool:
    from pyarrow import types

    is_view = types.is_list_view(kind) or types.is_large_list_view(kind)
    is_plain = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return bool(is_view or is_plain)


def _lengths(lists: Any) -> Array:
    return lists.value_lengths().to_numpy()


def _refuse_nulls(array: Any, what: str, kind: str, remedy: str) -> None:
    if array.null_count > 0:
        raise ValueError(f"{what} has null {kind} ({array.null_count} of {len(array)}); {remedy}")


def _rows(entries: Any, what: str) -> Array:
    import pyarrow as pa

    kind = entries.type
    _refuse_nulls(entries, what, "values", "drop them, or fill them with a number")
    if isinstance(kind, pa.FixedShapeTensorType):
        return entries.to_numpy_ndarray()
    if _is_list(kind):
        widths = _lengths(entries)
        width = getattr(kind, "list_size", int(widths.max(initial=0)))
        if (widths != width).any():
            raise ValueError(
                f"{what} has rows of {widths.min()} to {width} values; only the outer lists may "
                "vary in length, so pad or flatten the inner ones"
            )
        inner = _rows(entries.flatten(), what)
        return inner.reshape(len(entries), width, *inner.shape[1:])
    if pa.types.is_integer(kind) and kind != pa.uint8():
        # The kernels' indices are i64. The cast refuses a value that does not fit.
        return entries.cast(pa.int64()).to_numpy()
    if pa.types.is_floating(kind) or kind == pa.uint8():
        return entries.to_numpy()
    raise TypeError(f"{what} holds values of the type {kind}; pick or cast a field of numbers")
