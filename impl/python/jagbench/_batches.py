"""The samplers that `advise` times, as a `batch_sampler`. docs/samplers.md gives their rules."""

import operator
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, SupportsIndex

from ._package import load_extension

Sampler = Literal["random", "sequential", "sorted", "grouped", "token-budget", "packed"]
Order = Literal["any", "shuffled", "given"]

_LONGEST = 1 << 36
_MOST_RANKS = 1 << 20
_LARGEST_SEED = (1 << 64) - 1


def _whole(name: str, value: SupportsIndex, least: int, most: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {number}")
    return number


def _as_int64(lengths: Iterable[SupportsIndex]) -> bytes:
    import numpy as np  # A worker imports this package, and may have no NumPy.

    array = np.asarray(lengths if hasattr(lengths, "__array__") else list(lengths))
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise TypeError(
            f"lengths must be one whole number an item, not {array.dtype} {array.shape}"
        )
    for item in (array.argmin(), array.argmax()) if array.size > 0 else ():
        _whole(f"the length of item {item}", int(array[item]), 0, _LONGEST)
    return array.astype(np.int64).tobytes()


class BatchSampler:
    """One rank's batches, as lists of indices. `jagbench.batches` makes it."""

    def __init__(
        self, lengths: bytes, sampler: str, size: int, order: str, ranks: int, rank: int, seed: int
    ) -> None:
        self._arguments = (lengths, sampler, size, order, ranks, rank, seed)
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the shuffle. Every rank must be given the same epoch."""
        load_extension()
        from . import _native

        epoch = _whole("epoch", epoch, 0, _LARGEST_SEED)
        self._items, self._offsets = _native.batches(*self._arguments, epoch)

    def __len__(self) -> int:
        return len(memoryview(self._offsets).cast("q")) - 1

    def __iter__(self) -> Iterator[list[int]]:
        items, offsets = (memoryview(each).cast("q") for each in (self._items, self._offsets))
        return (items[begin:end].tolist() for begin, end in pairwise(offsets))


def batches(
    lengths: Iterable[SupportsIndex],
    sampler: Sampler = "random",
    batch: int | None = None,
    tokens: int | None = None,
    ranks: int = 1,
    rank: int = 0,
    seed: int = 0,
    order: Order = "any",
) -> BatchSampler:
    """Batches of indices into `lengths`, fit for `DataLoader(batch_sampler=...)`.

    `token-budget` and `packed` take `tokens`, and the other samplers take `batch`, a count of
    items. Either is for one rank. Over all the ranks, an epoch has every item exactly once, and
    an item that is over the budget has a batch of its own.
    """
    load_extension()
    from . import _native

    sizes = [("batch", batch), ("tokens", tokens)]
    (name, size), (other, unwanted) = reversed(sizes) if _native.takes_tokens(sampler) else sizes
    if size is None or unwanted is not None:
        raise ValueError(f"the sampler '{sampler}' needs {name}=, and takes no {other}=")
    ranks = _whole("ranks", ranks, 1, _MOST_RANKS)
    return BatchSampler(
        _as_int64(lengths),
        sampler,
        _whole(name, size, 1, 1 << 53),
        order,
        ranks,
        _whole("rank", rank, 0, ranks - 1),
        _whole("seed", seed, 0, _LARGEST_SEED),
    )
