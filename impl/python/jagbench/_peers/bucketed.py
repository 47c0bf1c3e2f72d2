"""torch-bucketed: torch-padded on each of a few groups of items of like length."""

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._frameworks import framework_named
from .._layouts import Batch, from_padded
from .._problem import Operand, Problem
from . import attention, dense, padded
from .peer import Forward, Peer, index, is_per_item, lengths_of, result_of
from .refusals import refusable

_QUADRATIC = ("attention", "bmm_nt")


def _best_cut(costs: Sequence[int], begin: int, end: int) -> tuple[int, int]:
    """The most that one cut of these rising costs saves, and where it is."""
    cuts = range(begin + 1, end)
    savings = (((cut - begin) * (costs[end - 1] - costs[cut - 1]), cut) for cut in cuts)
    return max(savings, default=(0, begin))


def buckets_of(costs: Sequence[int], most: int) -> list[list[int]]:
    """Groups of items, by making the cut that saves most padding again and again."""
    order = sorted(range(len(costs)), key=costs.__getitem__)
    rising = [costs[item] for item in order]
    spans = {(0, len(order)): _best_cut(rising, 0, len(order))}
    while len(spans) < most:
        (begin, end), (saving, cut) = max(spans.items(), key=lambda span: span[1])
        if saving == 0:
            break
        del spans[begin, end]
        spans |= {span: _best_cut(rising, *span) for span in ((begin, cut), (cut, end))}
    return [order[begin:end] for begin, end in sorted(spans)]


def _narrowed(operands: Mapping[str, Operand], items: Sequence[int]) -> dict[str, Operand]:
    def chosen(values: tuple[Any, ...] | None) -> Any:
        return values and tuple(values[item] for item in items)

    return {
        name: dataclasses.replace(
            whole,
            lengths=chosen(whole.lengths),
            grids=chosen(whole.grids),
            indices=chosen(whole.indices),
        )
        for name, whole in operands.items()
    }


def _costs(problem: Problem) -> Sequence[int]:
    lengths = lengths_of(next(iter(problem.inputs.values())))
    if problem.op == "paged_attention":
        # In decoding, only the keys differ from item to item.
        return list(map(operator.mul, lengths, attention.key_lengths(problem)))
    return [length**2 for length in lengths] if problem.op in _QUADRATIC else lengths


def _cross_entropy(problem: Problem) -> Forward:
    if dense.has_loss_a_row(problem):
        return padded.cross_entropy(problem)
    formula = dense.cross_entropy_of_parts(problem)
    return lambda logits, target: formula(
        [part.flatten(0, 1) for part in logits], [part.flatten() for part in target]
    )


def _embedding_bag(problem: Problem) -> Forward:
    # Otherwise each bucket would have a gradient as large as the table.
    return padded.embedding_bag(problem, sparse=True)


class Bucketed(Peer):
    """A ragged operand is a list of padded tensors. A dense one stays in the batch's order."""

    name = "torch-bucketed"
    ways = padded.ITEM_WAYS | {"embedding_bag": _embedding_bag, "cross_entropy": _cross_entropy}

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._buckets = buckets_of(_costs(problem), problem.buckets)
        # Only their ragged operands and their indices are narrowed.
        self._problems = [
            dataclasses.replace(
                problem,
                inputs=_narrowed(problem.inputs, items),
                outputs=_narrowed(problem.outputs, items),
            )
            for items in self._buckets
        ]

    @refusable
    def pack(self, name: str, batch: Batch) -> list[Tensor]:
        return [
            padded.pad(part, part.inputs[name], [batch[item] for item in items])
            for part, items in zip(self._problems, self._buckets, strict=True)
        ]

    def unpack(self, name: str, held: list[Tensor]) -> list[Tensor]:
        views: dict[int, Tensor] = {}
        for part, items, values in zip(self._problems, self._buckets, held, strict=True):
            real = from_padded(framework_named("torch"), values, part.operand(name))
            views.update(zip(items, real, strict=True))
        return [views[item] for item in range(len(views))]

    @refusable
    def plan(self) -> None:
        problem, way = self.problem, self.ways[self.problem.op]
        if problem.op == "cross_entropy" and not dense.has_loss_a_row(problem):
            self._forward = way(problem)
            return
        self._parts = [way(part) for part in self._problems]
        self._order = index(problem, [item for items in self._buckets for item in items])
        self._back = self._order.argsort()
        self._forward = self._by_bucket

    def _by_bucket(self, **inputs: Any) -> Any:
        columns = {name: self._shares(name, held) for name, held in inputs.items()}
        results = [
            forward(**{name: column[bucket] for name, column in columns.items()})
            for bucket, forward in enumerate(self._parts)
        ]
        if self.problem.op == "lstm":
            y, h, c = map(list, zip(*results, strict=True))
            return y, self._in_order(h), self._in_order(c)
        return results if result_of(self.problem).lengths is not None else self._in_order(results)

    def _shares(self, name: str, held: Any) -> Sequence[Tensor]:
        if isinstance(held, list):
            return held
        if not is_per_item(self.problem, name):
            return [held] * len(self._buckets)
        return list(held.index_select(0, self._order).split(list(map(len, self._buckets))))

    def _in_order(self, parts: list[Tensor]) -> Tensor:
        return torch.cat(parts).index_select(0, self._back)


BACKENDS = [Bucketed]
