"""A batch held as one array of rows, and the offsets at which its items start."""

import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from ._arrays import framework_of, is_compiling
from ._frameworks import Array
from ._wording import kind_of

_Arithmetic = Callable[[Any, Any], Any]


class Packed:
    """Item i is `values[offsets[i] : offsets[i + 1]]`, and `len` counts the items.

    `+`, `-`, `*` and `/` work on the elements, with a number, one row, or a `Packed` of the same
    lengths.
    """

    #: Makes `array + packed` ours to compute, and not NumPy's.
    __array_ufunc__ = None

    def __init__(self, values: Array, offsets: Array, longest: int | None = None) -> None:
        self._values = values
        self._offsets = offsets
        self._longest = longest

    @property
    def values(self) -> Array:
        """All the rows, one item after another. A plug-in's are contiguous."""
        return self._values

    @property
    def offsets(self) -> Array:
        """int64, on the values' device."""
        return self._offsets

    @property
    def longest(self) -> int:
        """The rows of the longest item."""
        if self._longest is not None:
            return self._longest
        longest: int = _lengths(self).max().item() if len(self) > 0 else 0
        return longest

    def with_values(self, values: Array) -> "Packed":
        """The same items with other rows, as from a reshape or any function of each row."""
        if framework_of(values) != framework_of(self._values):
            raise TypeError(
                f"with_values: values is {kind_of(values)}, not a "
                f"{type(self._values).__name__}; use ops.from_offsets(values, x.offsets)"
            )
        if values.ndim == 0 or values.shape[0] != self._values.shape[0]:
            raise ValueError(
                f"with_values: values has the shape {tuple(values.shape)}; "
                f"keep the batch's {self._values.shape[0]} rows as its first dim"
            )
        return Packed(values, self._offsets, self._longest)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __repr__(self) -> str:
        return f"Packed(values={self.values!r}, offsets={self.offsets!r}, longest={self.longest})"

    def _refuse(self, *_arguments: object, **_options: object) -> NoReturn:
        raise TypeError(
            "a Packed is neither a sequence nor an array; take its items with ops.unpack(x), "
            "or its fields as x.values, x.offsets and x.longest"
        )

    if not TYPE_CHECKING:
        # Items or fields could be meant, and with three items the wrong guess would go unnoticed.
        __iter__ = __getitem__ = __array__ = _refuse

    @classmethod
    def __torch_function__(
        cls, function: Any, _types: object, arguments: Any = (), options: Any = None
    ) -> "Packed":
        """`torch.compile` finds `tensor + packed` here, and never tries `__radd__`."""
        tensor = sys.modules["torch"].Tensor
        for methods, reflected in (
            ((tensor.add, tensor.__add__), cls.__radd__),
            ((tensor.sub, tensor.__sub__), cls.__rsub__),
            ((tensor.mul, tensor.__mul__), cls.__rmul__),
            ((tensor.div, tensor.__truediv__), cls.__rtruediv__),
        ):
            if (function is methods[0] or function is methods[1]) and not options:
                return reflected(arguments[1], arguments[0])
        raise TypeError(
            f"PyTorch's {function.__name__} does not take a Packed; give it x.values, and put the "
            "result back with x.with_values"
        )

    def __add__(self, other: "Packed | Array") -> "Packed":
        return _combined(self, other, operator.add)

    def __radd__(self, other: Array) -> "Packed":
        return _combined(self, other, operator.add)

    def __sub__(self, other: "Packed | Array") -> "Packed":
        return _combined(self, other, operator.sub)

    def __rsub__(self, other: Array) -> "Packed":
        return _combined(self, other, lambda ours, theirs: theirs - ours)

    def __mul__(self, other: "Packed | Array") -> "Packed":
        return _combined(self, other, operator.mul)

    def __rmul__(self, other: Array) -> "Packed":
        return _combined(self, other, operator.mul)

    def __truediv__(self, other: "Packed | Array") -> "Packed":
        return _combined(self, other, operator.truediv)

    def __rtruediv__(self, other: Array) -> "Packed":
        return _combined(self, other, lambda ours, theirs: theirs / ours)

    def __neg__(self) -> "Packed":
        return self.with_values(-self._values)


def trimmed(batch: Packed) -> Packed:
    """A view without the rows before the first item and after the last.

    A compiled graph cannot read the offsets while it is traced, and so keeps those rows.
    """
    if is_compiling() or batch.offsets.ndim != 1 or len(batch.offsets) == 0:
        return batch
    first, last, rows = int(batch.offsets[0]), int(batch.offsets[-1]), len(batch.values)
    # Offsets that are out of range are left for the kernels to refuse.
    if (first, last) == (0, rows) or not 0 <= first <= last <= rows:
        return batch
    return Packed(batch.values[first:last], batch.offsets - first, batch._longest)


def _lengths(batch: Packed) -> Array:
    return batch.offsets[1:] - batch.offsets[:-1]


def _combined(batch: Packed, other: Packed | Array, arithmetic: _Arithmetic) -> Packed:
    batch = trimmed(batch)
    if isinstance(other, Packed):
        other = trimmed(other)
        _require_alike(batch, other)
    elif framework_of(other) is not None:
        if other.ndim >= batch.values.ndim:
            raise ValueError(
                f"an array of the shape {tuple(other.shape)} is not one row of this Packed; give "
                "x.with_values(array) for all its rows, or use ops.add or ops.mul for a row an item"
            )
    elif not hasattr(other, "__float__"):
        remedy = "ops.pack it" if isinstance(other, list) else "use ops.add or ops.mul"
        raise TypeError(f"a Packed has no arithmetic with {kind_of(other)}; {remedy}")
    if is_compiling() and framework_of(batch.values) == "torch":
        return batch.with_values(_combined_in_graph(batch, other, arithmetic))
    operand = other.values if isinstance(other, Packed) else other
    return batch.with_values(arithmetic(batch.values, operand))


def _combined_in_graph(batch: Packed, other: Packed | Array, arithmetic: _Arithmetic) -> Array:
    """The rows outside the items are still there. They count as ones, since a NaN or a 0 among them
    would reach the gradient of a row that all share."""
    torch = sys.modules["torch"]
    rows = torch.arange(len(batch.values), device=batch.values.device)
    inside = (rows >= batch.offsets[0]) & (rows < batch.offsets[-1])
    inside = inside.reshape(-1, *[1] * (batch.values.ndim - 1))
    if isinstance(other, Packed):
        values = other.values
        if other.offsets is not batch.offsets:
            values = values[(rows - batch.offsets[0] + other.offsets[0]).clamp(0, len(values) - 1)]
        other = torch.where(inside, values, 1)
    return torch.where(inside, arithmetic(torch.where(inside, batch.values, 1), other), 0)


def _require_alike(first: Packed, second: Packed) -> None:
    if framework_of(first.values) != framework_of(second.values):
        raise TypeError("Packed: NumPy arrays and PyTorch tensors cannot be mixed")
    if first.values.ndim != second.values.ndim:
        raise ValueError(
            f"the two Packed have rows of the shapes {tuple(first.values.shape[1:])} and "
            f"{tuple(second.values.shape[1:])}; give them the same number of dims with with_values"
        )
    if first.offsets is second.offsets:
        return
    problem = "the two Packed differ in their offsets; arithmetic needs items of the same lengths"
    if first.offsets.shape != second.offsets.shape:
        raise ValueError(problem)
    agree = (_lengths(first) == _lengths(second)).all()
    if is_compiling():
        sys.modules["torch"]._assert_async(agree, problem)
    elif not agree:
        raise ValueError(problem)
