"""torch-padded: one dense tensor, padded with zeros and masked wherever zeros would count."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import (
    PackedSequence,
    pack_padded_sequence,
    pad_packed_sequence,
    pad_sequence,
)

from .. import _layouts
from .._frameworks import framework_named
from .._problem import Operand, Problem
from . import attention, convolution, dense, models, paged, rotary
from .peer import Forward, Peer, Way, index, lengths_of
from .refusals import refusable

_ALONG = dense.ways_along(1)


def pad(problem: Problem, operand: Operand, items: Sequence[Tensor]) -> Tensor:
    if operand.grids is not None or not items:
        batch = _layouts.Batch(items)
        return _layouts.to_padded(
            framework_named("torch"), batch, operand, problem.device, 0
        ).values
    value = problem.params["ignore_index"] if operand.name == "target" else 0
    return pad_sequence(items, batch_first=True, padding_value=value)


def _lengths(problem: Problem, name: str) -> Tensor:
    """(B, 1)"""
    return index(problem, lengths_of(problem.inputs[name]))[:, None]


def _positions(problem: Problem, operand: Operand) -> Tensor:
    return torch.arange(max(lengths_of(operand), default=0), device=problem.device)


def _real(problem: Problem, name: str) -> Tensor:
    """(B, longest), false for padding."""
    return _positions(problem, problem.inputs[name]) < _lengths(problem, name)


def _is_full(problem: Problem, name: str) -> bool:
    return len(set(lengths_of(problem.inputs[name]))) <= 1


def _ignoring_padding(problem: Problem) -> Forward:
    """For the ops to which -inf adds nothing."""
    formula = _ALONG[problem.op](problem)
    if _is_full(problem, "x"):
        return formula
    padding = ~_real(problem, "x")[:, :, None]
    return lambda x: formula(x.masked_fill(padding, -math.inf))


def _mean(problem: Problem) -> Forward:
    lengths = _lengths(problem, "x")
    return lambda x: x.sum(1) / lengths


def _var(problem: Problem) -> Forward:
    mean, padding = _mean(problem), ~_real(problem, "x")[:, :, None]
    return lambda x: mean((x - mean(x)[:, None]).masked_fill_(padding, 0).square_())


def _key_mask(problem: Problem, name: str) -> Tensor | None:
    return None if _is_full(problem, name) else _real(problem, name)[:, None, None, :]


def _seen_keys(problem: Problem) -> Tensor | None:
    """(B, 1, queries or 1, keys), or None where attention needs no mask."""
    keys, window = attention.key_lengths(problem), attention.window_of(problem)
    if window is None and problem.params["causal"] and attention.is_square(problem):
        # Padding follows the real rows, so `is_causal` already hides it from them.
        return None
    columns = torch.arange(max(keys, default=0), device=problem.device)
    ends = index(problem, keys)[:, None]
    if attention.hides_later_keys(problem):
        ends = ends - _lengths(problem, "q") + _positions(problem, problem.inputs["q"]) + 1
    elif window is None and len(set(keys)) <= 1:
        return None
    ends = ends[:, None, :, None]
    return columns < ends if window is None else (columns < ends) & (columns >= ends - window)


def _attention(problem: Problem) -> Forward:
    pairs = list(zip(lengths_of(problem.inputs["q"]), attention.key_lengths(problem), strict=True))
    window = attention.window_of(problem)
    if window and len({keys - queries for queries, keys in pairs}) == 1:
        attend = attention.windowed(problem, window)
    else:
        attend = functools.partial(attention.formula(problem), mask=_seen_keys(problem))
    counts = [attention.blind_queries(problem.params["causal"], *pair) for pair in pairs]
    if not any(counts):
        return attend
    blind = _positions(problem, problem.inputs["q"]) < index(problem, counts)[:, None]
    return lambda q, k, v: attend(q, k, v).masked_fill(blind[:, :, None, None], 0)


def _paged_attention(problem: Problem) -> Forward:
    attend, slots = _attention(problem), paged.padded_slots(problem)
    return lambda q, k_cache, v_cache, pages, kv_lengths: attend(
        q, *slots.gather(pages[slots.items, slots.pages], k_cache, v_cache)
    )


def _encoder_layer(problem: Problem) -> Forward:
    formula, mask = models.encoder_layer(problem), _key_mask(problem, "x")
    return lambda x, **weights: formula(x, mask, **weights)


def embedding_bag(problem: Problem, sparse: bool = False) -> Forward:
    """F.embedding_bag could skip padding only if the table set a row aside for it."""
    mode, lengths = problem.params["mode"], _lengths(problem, "indices")
    padding, empty, divisors = ~_real(problem, "indices"), lengths == 0, lengths.clamp(min=1)

    def forward(indices: Tensor, table: Tensor) -> Tensor:
        rows = functional.embedding(indices, table, sparse=sparse)
        rows.masked_fill_(padding[:, :, None], -math.inf if mode == "max" else 0)
        if mode == "max":
            return rows.amax(1).masked_fill(empty, 0)
        return rows.sum(1) / divisors if mode == "mean" else rows.sum(1)

    return forward


def cross_entropy(problem: Problem) -> Forward:
    formula = dense.cross_entropy(problem)

    def forward(logits: Tensor, target: Tensor) -> Tensor:
        y = formula(logits.flatten(0, 1), target.flatten())
        return y.view(target.shape) if y.ndim else y

    return forward


def _lstm(problem: Problem) -> Forward:
    """Only a packed sequence gives the cell state after an item's own last step."""
    lengths = torch.tensor(lengths_of(problem.inputs["x"]), dtype=torch.int64)

    def forward(x: Tensor, **weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        data, steps, order, back = pack_padded_sequence(x, lengths, True, enforce_sorted=False)
        y, h, c = models.lstm(data, steps=steps, **weights)
        y, _ = pad_packed_sequence(PackedSequence(y, steps, order, back), batch_first=True)
        return y, h[back], c[back]

    return forward


def _cat(problem: Problem) -> Forward:
    positions = _positions(problem, problem.outputs["y"])

    def widened(part: Tensor) -> Tensor:
        spare = len(positions) - part.shape[1]
        return functional.pad(part, (0, 0, 0, spare)) if spare else part

    if problem.params["dim"] == "batch":
        return lambda x, other: torch.cat((widened(x), widened(other)))
    lengths = _lengths(problem, "x")
    first, second = (len(_positions(problem, problem.inputs[name])) for name in ("x", "other"))
    source = torch.where(positions < lengths, positions, positions - lengths + first)
    source = source.clamp_(max=first + second - 1)
    items = torch.arange(len(lengths), device=problem.device)[:, None]
    return lambda x, other: torch.cat((x, other), 1)[items, source]


#: Those that give each item's results apart, and so can be run bucket by bucket.
ITEM_WAYS: dict[str, Way] = {
    **dense.ROW_WAYS,
    **dense.PRODUCT_WAYS,
    **{op: _ALONG[op] for op in ("sum", "cumsum", "l2_norm")},
    "sentence_embedding": dense.sentence_embedding(_ALONG["sum"]),
    "mean": _mean,
    "var": _var,
    "max": _ignoring_padding,
    "softmax": _ignoring_padding,
    "attention": _attention,
    "paged_attention": _paged_attention,
    "rope": rotary.with_rotation(rotary.rope, rotary.padded_rotation),
    "encoder_layer": _encoder_layer,
    "decoder_layer": rotary.with_rotation(models.decoder_layer, rotary.padded_rotation),
    "expert_mlp": lambda _: models.gated_mlp,
    "causal_conv1d": lambda _: convolution.causal_conv1d,
    "conv2d": convolution.conv2d,
    "embedding_bag": embedding_bag,
    "lstm": _lstm,
}


class Padded(Peer):
    name = "torch-padded"
    layout = "padded"
    ways = ITEM_WAYS | {"cross_entropy": cross_entropy, "cat": _cat}

    @refusable
    def pack(self, name: str, batch: _layouts.Batch) -> Any:
        return pad(self.problem, self.problem.inputs[name], batch)


BACKENDS = [Padded]
