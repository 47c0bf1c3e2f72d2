"""Offsets and lengths at the addresses that the last execution's had, as on a caching allocator.

A plan that is kept by address is then stale every time, and not only when malloc happens to agree.
"""

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any

#: Each block, and a reference to the view of it that an array holds. None unless it is turned on.
_blocks: list[tuple[Any, weakref.ref[Any]]] | None = None


def recycle(on: bool) -> None:
    """Turning it off forgets the blocks."""
    global _blocks
    _blocks = (_blocks or []) if on else None


def recycled(values: Sequence[int]) -> Any:
    """A buffer of `values` as int64, in the oldest block that no array holds; or None if off."""
    if _blocks is None or not values:
        return None
    kind = ctypes.c_int64 * len(values)
    free = (i for i, (block, view) in enumerate(_blocks) if type(block) is kind and view() is None)
    place = next(free, len(_blocks))
    block = _blocks[place][0] if place < len(_blocks) else kind()
    view = kind.from_buffer(block)
    view[:] = list(values)
    _blocks[place : place + 1] = [(block, weakref.ref(view))]
    return view
