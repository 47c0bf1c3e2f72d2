"""Arrays joined along one dim without copying."""

import bisect
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator
from types import EllipsisType
from typing import Any, SupportsIndex

from ._arrays import framework_of, shared_framework
from ._frameworks import Array
from ._wording import kind_of

Index = SupportsIndex | slice | EllipsisType


class Concatenation:
    """What `cat` gives. It keeps its members alive, and shows later writes to them."""

    def __init__(self, tensors: Iterable[Array], dim: int = 0) -> None:
        members = list(tensors)
        self._framework = shared_framework(members, "cat")
        if self._framework is None:
            raise ValueError("cat: there must be at least one tensor")
        first = members[0]
        if not -first.ndim <= operator.index(dim) < first.ndim:
            raise ValueError(f"cat: a tensor of the shape {tuple(first.shape)} has no dim {dim}")
        self._dim: int = operator.index(dim) % first.ndim
        wanted = self._what_must_agree(first)
        for number, member in enumerate(members):
            if self._what_must_agree(member) != wanted:
                raise ValueError(
                    f"cat: item {number} is {_described(member)}, which cannot be joined to "
                    f"{_described(first)} along dim {dim}"
                )
        self._members = members
        self._starts = [0, *itertools.accumulate(member.shape[self._dim] for member in members)]

    def _what_must_agree(self, member: Array) -> object:
        others = member.shape[: self._dim], member.shape[self._dim + 1 :]
        return member.ndim, others, member.dtype, getattr(member, "device", None)

    @property
    def members(self) -> list[Array]:
        return list(self._members)

    @property
    def dim(self) -> int:
        """The joined dim, never negative."""
        return self._dim

    @property
    def shape(self) -> tuple[int, ...]:
        """As if the members had been copied into one array."""
        shape = self._members[0].shape
        return (*shape[: self._dim], self._starts[-1], *shape[self._dim + 1 :])

    @property
    def dtype(self) -> Any:
        return self._members[0].dtype

    def materialise(self) -> Array:
        """The copy that an ordinary concatenation makes."""
        if self._framework == "torch":
            return sys.modules["torch"].cat(self._members, self._dim)
        return sys.modules["numpy"].concatenate(self._members, self._dim)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a Concatenation cannot become one array without a copy")
        return sys.modules["numpy"].asarray(self.materialise(), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return (
            f"Concatenation(shape={self.shape}, dtype={self.dtype}, dim={self._dim}, "
            f"members={len(self._members)})"
        )

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Any:
        """Takes integers, slices and `...`, and never copies.

        An integer in the joined dim gives a view of one member. Anything else gives a
        Concatenation, without the members that a slice of that dim takes nothing from.
        """
        indices = _one_for_each_dim(key, len(self.shape))
        before, joined, after = indices[: self._dim], indices[self._dim], indices[self._dim + 1 :]
        size = self._starts[-1]
        if isinstance(joined, int):
            if not -size <= joined < size:
                raise IndexError(f"dim {self._dim} of {self.shape} has no entry {joined}")
            number = self._member_at(joined % size)
            return self._members[number][(*before, joined % size - self._starts[number], *after)]
        if joined == slice(None):
            parts: Iterable[tuple[Array, slice]] = [(member, joined) for member in self._members]
        else:
            parts = list(self._parts(range(size)[joined])) or [(self._members[0], slice(0))]
        return Concatenation(
            (member[(*before, part, *after)] for member, part in parts),
            sum(isinstance(index, slice) for index in before),
        )

    def _member_at(self, entry: int) -> int:
        return bisect.bisect_right(self._starts, entry) - 1

    def _parts(self, entries: range) -> Iterator[tuple[Array, slice]]:
        step = entries.step
        while entries:
            number = self._member_at(entries[0])
            start, end = self._starts[number : number + 2]
            count = min(len(entries), len(range(entries[0], end if step > 0 else start - 1, step)))
            first = entries[0] - start
            stop = first + count * step
            yield self._members[number], slice(first, stop if stop >= 0 else None, step)
            entries = entries[count:]


def cat(tensors: Iterable[Array], dim: int = 0) -> Concatenation:
    """Joins NumPy arrays or PyTorch tensors along `dim` without copying any element."""
    return Concatenation(tensors, dim)


def _described(array: Array) -> str:
    place = f" on {array.device}" if framework_of(array) == "torch" else ""
    return f"{array.dtype} {tuple(array.shape)}{place}"


def _one_for_each_dim(key: Index | tuple[Index, ...], rank: int) -> list[int | slice]:
    given = key if isinstance(key, tuple) else (key,)
    ellipses = sum(index is ... for index in given)
    spare = rank - (len(given) - ellipses)
    if ellipses > 1 or spare < 0:
        raise IndexError(f"too many indices for {rank} dims")
    indices: list[int | slice] = []
    for index in given if ellipses else (*given, ...):
        if isinstance(index, EllipsisType):
            indices += [slice(None)] * spare
        elif isinstance(index, slice):
            indices.append(index)
        elif _is_integer(index):
            indices.append(operator.index(index))
        else:
            raise TypeError(
                f"a Concatenation is indexed by integers, slices and ..., not by "
                f"{kind_of(index)}; materialise() it for other indexing"
            )
    return indices


def _is_integer(index: object) -> bool:
    # A mask, or a tensor of one element, would convert, but means something else as an index.
    is_mask = isinstance(index, bool) or "bool" in str(getattr(index, "dtype", ""))
    return isinstance(index, SupportsIndex) and not is_mask and getattr(index, "ndim", 0) == 0
