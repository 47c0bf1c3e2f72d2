"""The op `attention`, as dense calls that need no padding."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._frameworks import Array
from .graph import Attention, Value
from .operands import Operands, not_too_many

#: The queries in one call under a mask. Fewer waste less beside the band, but cost more calls.
_QUERIES_A_BLOCK = 256


class _Block(NamedTuple):
    """Each array is (items, rows, heads, E)."""

    q: Array
    k: Array
    v: Array
    y: Array
    causal: bool = False
    #: Whether it needs a mask for the causal band, whose last query sees the last key.
    banded: bool = False


def _blocks(group: _Block, window: int | None) -> Iterator[_Block]:
    """Queries that see no key are left out, and so their results stay 0."""
    q, k, v, y, causal, _ = group
    queries, keys = q.shape[1], k.shape[1]
    if queries == 0 or keys == 0:
        return
    reach = window or keys
    if reach >= keys and (not causal or queries in (1, keys)):
        yield group._replace(causal=causal and queries > 1)
        return
    # An engine computes every score under a mask, so each block gets only the keys that it sees.
    for item in range(len(q)):
        for first in range(max(queries - keys, 0), queries, _QUERIES_A_BLOCK):
            end = min(first + _QUERIES_A_BLOCK, queries)
            own = np.s_[item : item + 1, first:end]
            seen = np.s_[
                item : item + 1, max(first + keys - queries + 1 - reach, 0) : end + keys - queries
            ]
            yield _Block(q[own], k[seen], v[seen], y[own], banded=end - first > 1)


def attention(operands: Operands) -> None:
    graph, params = operands.graph, operands.problem.params
    window = int(params["window"]) if params.get("window") else None

    @functools.cache
    def band(queries: int, keys: int) -> Value:
        age = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
        seen = (age >= 0) & (age < (window or keys))
        return graph.constant(np.where(seen, 0, -np.inf).astype(np.float32))

    def joined_heads(array: Array) -> Array:
        return array.reshape(*array.shape[:2], -1)

    groups = (_Block(q, k, v, y, params["causal"]) for q, k, v, y in operands.groups(*"qkvy"))
    for block in not_too_many([block for group in groups for block in _blocks(group, window)]):
        items, queries, heads, key_size = block.q.shape
        _, keys, kv_heads, value_size = block.v.shape
        scale = key_size**-0.5 if params["scale"] is None else float(params["scale"])
        mask = band(queries, keys) if block.banded else None
        call = Attention(
            items, queries, keys, heads, kv_heads, key_size, value_size, scale, block.causal, mask
        )
        q, k, v = (graph.input(joined_heads(each)) for each in block[:3])
        graph.output(graph.attend(q, k, v, call), joined_heads(block.y))
