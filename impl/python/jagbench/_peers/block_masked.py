"""torch-block-masked: items bin-packed into rows of one width, with a block-diagonal mask."""

import bisect
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._layouts import Batch
from .._problem import Problem
from . import dense, models, padded
from .peer import Peer, Way, dtype_named, index, is_per_item, lengths_of
from .refusals import refusable


def best_fit_decreasing(lengths: Sequence[int]) -> list[list[int]]:
    """The items of each bin, by the rule of impl/core/bin_packing.h, as wide as the longest.

    The peers run in a Python that need not have jagbench's compiled module.
    """
    width = max(lengths, default=0)
    bins: list[list[int]] = []
    # The room that each bin has left, rising. Of equal ones, the last to be filled comes first.
    rooms: list[int] = []
    owners: list[list[int]] = []
    for item in sorted(range(len(lengths)), key=lambda item: -lengths[item]):
        place = bisect.bisect_left(rooms, lengths[item])
        if place < len(rooms):
            room, members = rooms.pop(place), owners.pop(place)
        else:
            room, members = width, []
            bins.append(members)
        members.append(item)
        place = bisect.bisect_left(rooms, room - lengths[item])
        rooms.insert(place, room - lengths[item])
        owners.insert(place, members)
    return [sorted(members) for members in bins]


class Bins:
    """Where each item lies. A bin has its items in the batch's order, and then padding."""

    def __init__(self, lengths: Sequence[int]) -> None:
        members = best_fit_decreasing(lengths)
        self.count, self.width = len(members), max(lengths, default=0)
        #: Through all the bins, the item that each run of rows holds, or None for padding.
        self.holders = [item for items in members for item in (*items, None)]
        real = ([lengths[item] for item in items] for items in members)
        self._runs_by_bin = [[*rows, self.width - sum(rows)] for rows in real]
        self.runs = [rows for runs in self._runs_by_bin for rows in runs]

    def split(self, values: Tensor) -> list[Tensor]:
        """A view of each run of (bins, width, ...), which may have any strides."""
        bins = zip(values.unbind(), self._runs_by_bin, strict=True)
        return [run for rows, runs in bins for run in rows.split_with_sizes(runs)]

    def run_numbers(self, problem: Problem) -> Tensor:
        """(bins, width). Padding has a number too, so that no row is left with no key to see."""
        runs, shape = index(problem, self.runs), (self.count, self.width)
        return torch.repeat_interleave(runs, output_size=math.prod(shape)).view(shape)


def dense_mask(problem: Problem, bins: Bins) -> models.Mask:
    """(bins, 1, width, width), to add to the scores. SDPA would convert booleans each call."""
    numbers = bins.run_numbers(problem)
    seen = numbers[:, :, None] == numbers[:, None, :]
    if problem.params.get("causal"):
        seen.tril_()
    zero = torch.zeros((), dtype=dtype_named(problem.dtype), device=problem.device)
    return torch.where(seen, zero, -math.inf)[:, None]


def flex_mask(problem: Problem, bins: Bins) -> models.Mask:
    """FlexAttention, which skips the blocks that its BlockMask wholly hides."""
    # Only now, since importing the compiler takes seconds.
    from .compiled import flex_functions

    create_block_mask, flex_attention = flex_functions()
    numbers = bins.run_numbers(problem)

    def in_item(bin_: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return numbers[bin_, query] == numbers[bin_, key]

    def earlier_in_item(bin_: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return in_item(bin_, head, query, key) & (key <= query)

    sees = earlier_in_item if problem.params.get("causal") else in_item
    mask = create_block_mask(sees, bins.count, None, bins.width, bins.width, problem.device)
    return lambda q, k, v, **options: flex_attention(q, k, v, block_mask=mask, **options)


#: These also take a `mask`.
_ATTENDING: dict[str, Way] = {"attention": models.attention, "encoder_layer": models.encoder_layer}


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
        "cross_entropy": padded.cross_entropy,
    }

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._bins = Bins(lengths_of(next(iter(problem.inputs.values()))))

    @classmethod
    def why_unsupported(cls, problem: Problem) -> str | None:
        if any(is_per_item(problem, name) for name in problem.inputs):
            return "a bin holds several items, so a row for each item does not broadcast over it"
        if problem.op == "attention" and not models.is_square(problem):
            return "it needs an item to have as many keys as queries"
        return None

    @refusable
    def pack(self, name: str, batch: Batch) -> Tensor:
        problem, bins, operand = self.problem, self._bins, self.problem.inputs[name]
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
        operand, bins = self.problem.operand(name), self._bins
        views = dict(zip(bins.holders, bins.split(held), strict=True))
        if operand.grids is None:
            return [views[item] for item in range(len(lengths_of(operand)))]
        return [views[item].view(shape) for item, shape in enumerate(operand.item_shapes())]

    @refusable
    def plan(self) -> None:
        super().plan()
        if self.problem.op not in _ATTENDING:
            return
        make_mask = dense_mask if self.problem.device == "cpu" else flex_mask
        formula, mask = self._forward, make_mask(self.problem, self._bins)
        self._forward = lambda **inputs: formula(mask=mask, **inputs)

    def run(self, **inputs: Any) -> Any:
        result = super().run(**inputs)
        # A mask hides any finite value, but turns another item's NaN or infinity into a NaN.
        if self.problem.op in _ATTENDING and _has_nan(result):
            return _ItemByItem(self.problem, self._bins).run(**inputs)
        return result


class _ItemByItem(Peer):
    """The same layout, with a call for each run of rows and no mask."""

    def __init__(self, problem: Problem, bins: Bins) -> None:
        super().__init__(problem)
        formula = _ATTENDING[problem.op](problem)

        def forward(**inputs: Tensor) -> Tensor:
            ragged = [name for name in inputs if problem.inputs[name].lengths is not None]
            runs = {name: bins.split(inputs[name]) for name in ragged}
            results = [
                formula(**inputs | {name: runs[name][run][None] for name in ragged})[0]
                for run, rows in enumerate(bins.runs)
                if rows
            ]
            return torch.cat(results).unflatten(0, (bins.count, bins.width))

        self._forward = forward


BACKENDS = [BlockMasked]
