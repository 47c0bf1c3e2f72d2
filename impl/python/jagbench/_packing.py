"""Makes a `Packed` from a batch in another form, and takes one apart. All keep gradients."""

import itertools
import operator
import sys
from collections.abc import Sequence
from typing import Any

from . import _columns
from ._arrays import framework_of, is_compiling, shared_framework
from ._concatenation import Concatenation
from ._frameworks import Array, framework_named
from ._packed import Packed
from ._wording import kind_of

_NOT_INTEGERS = "from_offsets: offsets must be a vector of integers"


def from_offsets(values: Array, offsets: Array | Sequence[int]) -> Packed:
    """The batch whose item i is `values[offsets[i] : offsets[i + 1]]`. `values` is not copied."""
    if framework_of(values) is None and _columns.is_column(values):
        values = _columns.array_of(values, "from_offsets: values")
    framework = shared_framework([values], "from_offsets: values") or "numpy"
    if framework == "torch" and values.is_nested:
        raise TypeError("from_offsets: values is nested; give it to the op as it is")
    if framework == "torch" and is_compiling():
        return Packed(values, _traced_offsets(offsets))
    starts = _integers(offsets)
    if not starts or values.ndim == 0:
        raise ValueError("from_offsets: there must be at least one offset, and values with rows")
    rows = len(values)
    for number, (before, start) in enumerate(itertools.pairwise([0, *starts])):
        if not before <= start <= rows:
            raise ValueError(
                f"from_offsets: offset {number} is {start}, outside [{before}, {rows}]"
            )
    longest = max((end - start for start, end in itertools.pairwise(starts)), default=0)
    index = framework_named(framework).index(starts, getattr(values, "device", "cpu"))
    return Packed(values, index, longest)


def _integers(offsets: Any) -> list[int]:
    try:
        starts = offsets.tolist() if hasattr(offsets, "tolist") else offsets
        return [operator.index(start) for start in starts]
    except TypeError as error:
        raise TypeError(_NOT_INTEGERS) from error


def _traced_offsets(offsets: Array | Sequence[int]) -> Array:
    """Their values are checked by the first op that runs on them."""
    torch = sys.modules["torch"]
    index = offsets if isinstance(offsets, torch.Tensor) else torch.tensor(offsets)
    if index.ndim != 1 or index.is_floating_point():
        raise TypeError(_NOT_INTEGERS)
    return index.long()


def from_column(column: Any) -> Packed:
    """An Arrow or Awkward column of lists, as NumPy arrays. Each list is an item."""
    if not _columns.is_column(column):
        raise TypeError(f"from_column: column is {kind_of(column)}; give an Arrow or Awkward array")
    return _columns.packed_of(column, "from_column: column")


def pack(items: Sequence[Array]) -> Packed:
    """Copies one or more items, or those of a nested tensor, into one array."""
    members = list(items)
    starts = [0]
    values = Concatenation(members).materialise()
    for item in members:
        starts.append(starts[-1] + item.shape[0])
    return from_offsets(values, starts)


def unpack(batch: Packed) -> list[Array]:
    """The items, as views."""
    if not isinstance(batch, Packed):
        raise TypeError(
            f"unpack: batch is {kind_of(batch)}, not a Packed; "
            "a nested tensor has unbind(), and a Concatenation has members"
        )
    values, starts = batch.values, batch.offsets.tolist()
    if not getattr(values, "requires_grad", False) and not is_compiling():
        return [values[start:end] for start, end in itertools.pairwise(starts)]
    # The gradient of each slice would be as large as all the values. One split has one gradient.
    bounds = [0, *starts, values.shape[0]]
    return list(values.split([end - start for start, end in itertools.pairwise(bounds)])[1:-1])
