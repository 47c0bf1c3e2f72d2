"""Attention by `scaled_dot_product_attention` (SDPA), on tensors of (B, L, heads, E)."""

import math
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from .._problem import Problem
from .peer import Forward, dtype_named, lengths_of

#: As SDPA takes it, or a function that stands in for SDPA and has a mask of its own.
Mask: TypeAlias = Tensor | Callable[..., Tensor] | None

#: The queries in one call under a window. Fewer waste less beside the band, but cost more calls.
_QUERIES_A_BLOCK = 256


def key_lengths(problem: Problem) -> tuple[int, ...]:
    if problem.op == "paged_attention":
        return problem.inputs["kv_lengths"].indices or ()
    return lengths_of(problem.inputs["k"])


def is_square(problem: Problem) -> bool:
    """Whether each item has as many keys as queries, so that `is_causal` is end-aligned."""
    return lengths_of(problem.inputs["q"]) == key_lengths(problem)


def hides_later_keys(problem: Problem) -> bool:
    """A single query comes after all its keys, so in decoding `causal` hides none."""
    return problem.params["causal"] and max(lengths_of(problem.inputs["q"]), default=0) > 1


def window_of(problem: Problem) -> int | None:
    """None unless it hides a key."""
    window = problem.params.get("window")
    return int(window) if window and window < max(key_lengths(problem), default=0) else None


def blind_queries(causal: bool, queries: int, keys: int) -> int:
    """How many of an item's first queries see no key. SDPA gives them 0 only if all is finite."""
    return max(queries - keys, 0) if causal or keys == 0 else 0


def additive(problem: Problem, seen: Tensor) -> Tensor:
    """A mask to add to the scores. SDPA would convert booleans in each call."""
    zero = torch.zeros((), dtype=dtype_named(problem.dtype), device=problem.device)
    return torch.where(seen, zero, -math.inf)


def attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Mask, causal: bool = False, scale: float | None = None
) -> Tensor:
    """A mask says which keys are seen, and replaces `causal`. Without one, `causal` needs as many
    keys as queries, or a single query."""
    q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    # A branch, since under the compiler the comparison itself is symbolic and no bool.
    grouped = {"enable_gqa": True} if q.shape[1] != k.shape[1] else {}
    if mask is not None and not isinstance(mask, Tensor):
        return mask(q, k, v, scale=scale, **grouped).transpose(1, 2)
    sdpa = functional.scaled_dot_product_attention
    if q.is_cpu and not q.is_nested and q.shape[3] != v.shape[3]:
        sdpa = _sdpa_at_one_width
    if q.is_nested or q.shape[2] != 1:
        y = sdpa(q, k, v, mask, is_causal=causal and mask is None, scale=scale, **grouped)
        return y.transpose(1, 2)
    # As queries of their group, its heads read its keys once and not once each.
    y = sdpa(q.squeeze(2).unflatten(1, (k.shape[1], -1)), k, v, mask, scale=scale)
    return y.flatten(1, 2).unsqueeze(1)


def _sdpa_at_one_width(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float | None, **options: bool
) -> Tensor:
    """The CPU's fused kernel takes one width, and the fallback is several times slower."""
    keys, values = q.shape[3], v.shape[3]
    if keys > values:
        v = functional.pad(v, (0, keys - values))
    else:
        q, k = (functional.pad(each, (0, values - keys)) for each in (q, k))
    scale = max(keys, 1) ** -0.5 if scale is None else scale
    y = functional.scaled_dot_product_attention(q, k, v, mask, scale=scale, **options)
    return y[..., :values]


def formula(problem: Problem) -> Forward:
    """It knows of no window, which is for the mask to hold."""
    causal, scale = problem.params["causal"], problem.params["scale"]
    return lambda q, k, v, mask=None: attend(q, k, v, mask, causal, scale)


def windowed(problem: Problem, window: int) -> Forward:
    """For items that all have the same number of keys more than queries.

    SDPA computes every score under a mask, so each block of queries gets only the keys near it.
    """
    in_block, rows = formula(problem), _QUERIES_A_BLOCK
    seen = torch.ones(rows, rows + window - 1, dtype=torch.bool, device=problem.device)
    band = additive(problem, seen.triu_().tril_(window - 1))

    def forward(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if q.shape[1] == k.shape[1] <= window:
            return in_block(q, k, v)
        parts, place = [], k.shape[1] - q.shape[1]
        for block in q.split(rows, 1):
            # The band's first column is this key, which may lie before the item.
            origin = place - (window - 1)
            place += block.shape[1]
            begin, end = max(origin, 0), max(place, 0)
            mask = band[: block.shape[1], begin - origin : end - origin]
            parts.append(in_block(block, k[:, begin:end], v[:, begin:end], mask))
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)

    return forward
