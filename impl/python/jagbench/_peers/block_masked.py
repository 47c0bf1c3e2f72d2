"""torch-block-masked: items bin-packed into rows of one width, with a block-diagonal mask."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._layouts import Batch
from .._models.code.block_masked import fill_rows
from .._problem import Problem
from . import attention, convolution, dense, models, padded, rotary
from .loop import Loop
from .peer import Peer, Way, dtype_named, index, is_per_item, lengths_of
from .refusals import refusable


def members_of_bins(lengths: Sequence[int]) -> list[list[int]]:
    """The items of each bin, as impl/core/bin_packing.h chooses them, in the batch's order."""
    order = sorted(range(len(lengths)), key=lambda item: -lengths[item])
    rows = fill_rows([lengths[item] for item in order])
    return [sorted(order[place] for place in row) for row in rows]


class Bins:
    """Where each item lies. A bin has its items, and then padding up to the fullest's width."""

    def __init__(self, members: Sequence[Sequence[int]], lengths: Sequence[int]) -> None:
        real = [[lengths[item] for item in items] for items in members]
        self.count, self.width = len(members), max(map(sum, real), default=0)
        #: Through all the bins, the item that each run of rows holds, or None for padding.
        self.holders = [item for items in members for item in (*items, None)]
        self._runs_by_bin = [[*rows, self.width - sum(rows)] for rows in real]
        self.runs = [rows for runs in self._runs_by_bin for rows in runs]

    def split(self, values: Tensor) -> list[Tensor]:
        """A view of each run of (bins, width, ...), which may have any strides."""
        bins = zip(values.unbind(), self._runs_by_bin, strict=True)
        return [run for rows, runs in bins for run in rows.split_with_sizes(runs)]

    def starts(self, problem: Problem) -> Tensor:
        """Of each run, within its bin."""
        sums = (itertools.accumulate(runs[:-1], initial=0) for runs in self._runs_by_bin)
        return index(problem, list(itertools.chain.from_iterable(sums)))

    def by_row(self, problem: Problem, by_run: Tensor) -> Tensor:
        """(bins, width): the value of each row's run."""
        runs, shape = index(problem, self.runs), (self.count, self.width)
        return by_run.repeat_interleave(runs, output_size=math.prod(shape)).view(shape)

    def positions(self, problem: Problem) -> Tensor:
        """(bins, width): each row's place in its run."""
        columns = torch.arange(self.width, device=problem.device)
        return columns - self.by_row(problem, self.starts(problem))


def _key_spans(problem: Problem, queries: Bins, keys: Bins) -> tuple[Tensor, Tensor]:
    """(bins, width): where in its bin the keys that each query sees begin, and where they end.

    Padding attends to padding, like one more item.
    """
    starts = keys.starts(problem)
    begin = queries.by_row(problem, starts)
    end = queries.by_row(problem, starts + index(problem, keys.runs))
    if problem.params.get("causal", problem.op == "decoder_layer"):
        rows = queries.by_row(problem, index(problem, queries.runs))
        end = end - (rows - 1 - queries.positions(problem))
    if window := problem.params.get("window"):
        begin = begin.maximum(end - int(window))
    return begin, end


def dense_mask(problem: Problem, queries: Bins, keys: Bins) -> attention.Mask:
    """(bins, 1, queries, keys)"""
    begin, end = (each[:, None, :, None] for each in _key_spans(problem, queries, keys))
    columns = torch.arange(keys.width, device=problem.device)
    return attention.additive(problem, (begin <= columns).logical_and_(columns < end))


def flex_mask(problem: Problem, queries: Bins, keys: Bins) -> attention.Mask:
    """FlexAttention, which skips the blocks that its BlockMask wholly hides."""
    # Only now, since importing the compiler takes seconds.
    from .compiled import flex_functions

    create_block_mask, flex_attention = flex_functions()
    begin, end = _key_spans(problem, queries, keys)

    def sees(bin_: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (begin[bin_, query] <= key) & (key < end[bin_, query])

    mask = create_block_mask(sees, queries.count, None, queries.width, keys.width, problem.device)
    return lambda q, k, v, **options: flex_attention(q, k, v, block_mask=mask, **options)


#: These also take a `mask`.
_ATTENDING: dict[str, Way] = {
    "attention": attention.formula,
    "encoder_layer": models.encoder_layer,
    "decoder_layer": models.decoder_layer,
}


def _has_nan(result: Tensor | dict[str, Tensor]) -> bool:
    tensors = result.values() if isinstance(result, dict) else [result]
    peaks = [tensor.detach().amax() for tensor in tensors if tensor.numel()]
    return bool(peaks) and bool(torch.stack(peaks).isnan().any())


class BlockMasked(Peer):
    """A ragged operand is one tensor, (bins, width, ...)."""

    name = "torch-block-masked"
    ways: ClassVar[dict[str, Way]] = {
        **dense.ROW_WAYS,
        **_ATTENDING,
        "rope": rotary.rope,
        "causal_conv1d": lambda _: convolution.causal_conv1d,
        "cross_entropy": padded.cross_entropy,
    }

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._first = next(iter(problem.inputs))
        lengths = lengths_of(problem.inputs[self._first])
        # An item's keys go into the bin that its queries are in.
        members = members_of_bins(lengths)
        self._bins_for = functools.cache(lambda lengths: Bins(members, lengths))

    def bins_of(self, name: str) -> Bins:
        return self._bins_for(lengths_of(self.problem.operand(name)))

    @classmethod
    def why_unsupported(cls, problem: Problem) -> str | None:
        if "other" in problem.inputs and is_per_item(problem, "other"):
            return "a bin holds several items, so a row for each item does not broadcast over it"
        return None

    @refusable
    def pack(self, name: str, batch: Batch) -> Tensor:
        problem, bins, operand = self.problem, self.bins_of(name), self.problem.inputs[name]
        padding = torch.full(
            (),
            problem.params["ignore_index"] if name == "target" else 0,
            dtype=dtype_named(operand.dtype),
            device=problem.device,
        )
        items: Sequence[Tensor] = batch
        if operand.grids is not None:
            sizes = zip(batch, lengths_of(operand), strict=True)
            items = [item.reshape(rows, *operand.shape) for item, rows in sizes]
        values = padding.new_empty(bins.count * bins.width, *operand.shape)
        parts = [
            padding.expand(rows, *operand.shape) if item is None else items[item]
            for item, rows in zip(bins.holders, bins.runs, strict=True)
            if rows
        ]
        if parts:
            torch.cat(parts, out=values)
        return values.view(bins.count, bins.width, *operand.shape)

    def unpack(self, name: str, held: Tensor) -> list[Tensor]:
        operand, bins = self.problem.operand(name), self.bins_of(name)
        views = dict(zip(bins.holders, bins.split(held), strict=True))
        if operand.grids is None:
            return [views[item] for item in range(len(lengths_of(operand)))]
        return [views[item].view(shape) for item, shape in enumerate(operand.item_shapes())]

    @refusable
    def plan(self) -> None:
        super().plan()
        problem, bins = self.problem, self.bins_of(self._first)
        if problem.op == "causal_conv1d":
            formula = convolution.packed_causal_conv1d(problem, bins.runs)
            self._forward = lambda x, **weights: formula(x.flatten(0, 1), **weights).view(x.shape)
        if problem.op in ("rope", "decoder_layer"):
            starts = rotary.starts_of(problem)
            firsts = starts[index(problem, [item or 0 for item in bins.holders])]
            positions = bins.positions(problem) + bins.by_row(problem, firsts)
            rotation = rotary.rotation_at(problem, positions)
            self._forward = functools.partial(self._forward, rotation=rotation)
        if problem.op in _ATTENDING:
            make_mask = dense_mask if problem.device == "cpu" else flex_mask
            keys = self.bins_of("k") if "k" in problem.inputs else bins
            self._forward = functools.partial(self._forward, mask=make_mask(problem, bins, keys))

    def run(self, **inputs: Any) -> Any:
        result = super().run(**inputs)
        # A mask hides any finite value, but turns another item's NaN or infinity into a NaN.
        if self.problem.op in _ATTENDING and _has_nan(result):
            return _ItemByItem(self).run(**inputs)
        return result


class _ItemByItem(Peer):
    """torch-loop on the items of another peer's bins, with its results put back in those."""

    def __init__(self, binned: BlockMasked) -> None:
        problem = binned.problem
        super().__init__(problem)
        loop = Loop.ways[problem.op](problem)

        def forward(**inputs: Tensor) -> Tensor:
            ragged = [name for name in inputs if problem.inputs[name].lengths is not None]
            y = loop(**inputs | {name: binned.unpack(name, inputs[name]) for name in ragged})
            bins, zero = binned.bins_of(ragged[0]), y[0].new_zeros(())
            runs = [
                zero.expand(rows, *y[0].shape[1:]) if item is None else y[item]
                for item, rows in zip(bins.holders, bins.runs, strict=True)
            ]
            return torch.cat(runs).unflatten(0, (bins.count, bins.width))

        self._forward = forward


BACKENDS = [BlockMasked]
