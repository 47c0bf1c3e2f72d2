"""torch-packed: what an expert writes by hand, mostly on packed values and offsets."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pack_sequence

from .._layouts import Batch
from .._problem import Problem
from . import dense, models, segments
from .foreach import l2_norms
from .optimizer import adamw
from .peer import Forward, Peer, Way, is_per_item, lengths_of, offsets_of
from .refusals import recent, refusable
from .segments import Segments
from .strided import StridedEncoder


def _binary(problem: Problem) -> Forward:
    formula = dense.ROW_WAYS[problem.op](problem)
    if not is_per_item(problem, "other"):
        return formula
    owners = Segments(problem, problem.inputs["x"]).owners
    return lambda x, other: formula(x, other.squeeze(1).index_select(0, owners))


def _grouped(problem: Problem) -> Forward:
    product = recent("torch.nn.functional", "grouped_mm")
    ends = offsets_of(problem, problem.inputs["x"])[1:].int()
    if problem.op == "bmm_tn":
        return lambda x, other: product(x.T, other, offs=ends)
    return lambda x, other: product(x, other, offs=ends)


def _attention(problem: Problem) -> Forward:
    attend = recent("torch.nn.attention.varlen", "varlen_attn")
    queries, keys = problem.inputs["q"], problem.inputs["k"]
    offsets = [offsets_of(problem, operand).int() for operand in (queries, keys)]
    longest = [max(lengths_of(operand), default=0) for operand in (queries, keys)]
    # Only those that are needed, since early versions lack them.
    options: dict[str, Any] = {}
    if problem.params["causal"]:
        options["window_size"] = (-1, 0)
    if problem.params["scale"] is not None:
        options["scale"] = problem.params["scale"]
    if queries.shape != keys.shape:
        options["enable_gqa"] = True
    return lambda q, k, v: attend(q, k, v, *offsets, *longest, **options)


def _embedding_bag(problem: Problem) -> Forward:
    starts, mode = offsets_of(problem, problem.inputs["indices"])[:-1], problem.params["mode"]
    return lambda indices, table: functional.embedding_bag(indices, table, starts, mode=mode)


def _lstm(problem: Problem) -> Forward:
    """A packed sequence is time-major, so its order is found once by packing the rows' numbers."""
    rows = Segments(problem, problem.inputs["x"]).rows
    numbers = rows.split(lengths_of(problem.inputs["x"]))
    by_step, steps, _, items_back = pack_sequence(numbers, enforce_sorted=False)
    rows_back = torch.empty_like(rows).index_copy_(0, by_step, rows)

    def forward(x: Tensor, **weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        y, h, c = models.lstm(x.index_select(0, by_step), steps=steps, **weights)
        return y.index_select(0, rows_back), h[items_back], c[items_back]

    return forward


def _padded_places(rows: Segments, length: int) -> Tensor:
    return rows.places(torch.arange(rows.items, device=rows.problem.device) * length)


def _to_padded(problem: Problem) -> Forward:
    shape, value = problem.outputs["y"].shape, problem.params["value"]
    places = _padded_places(Segments(problem, problem.inputs["x"]), shape[1])

    def forward(x: Tensor) -> Tensor:
        y = x.new_full(shape, value)
        y.flatten(0, 1).index_copy_(0, places, x)
        return y

    return forward


def _from_padded(problem: Problem) -> Forward:
    places = _padded_places(Segments(problem, problem.outputs["y"]), problem.inputs["x"].shape[1])
    return lambda x, lengths: x.flatten(0, 1).index_select(0, places)


def _cat(problem: Problem) -> Forward:
    if problem.params["dim"] == "batch":
        return lambda x, other: torch.cat((x, other))
    first, second = (Segments(problem, problem.inputs[name]) for name in ("x", "other"))
    x_places = first.places(first.offsets[:-1] + second.offsets[:-1])
    other_places = second.places(first.offsets[1:] + second.offsets[:-1])

    def forward(x: Tensor, other: Tensor) -> Tensor:
        y = x.new_empty(first.total + second.total, x.shape[1])
        return y.index_copy_(0, x_places, x).index_copy_(0, other_places, other)

    return forward


class ValuesPeer(Peer):
    """A ragged operand is its packed values alone."""

    @refusable
    def pack(self, name: str, batch: Batch) -> Tensor:
        return super().pack(name, batch).values

    @classmethod
    def why_unsupported(cls, problem: Problem) -> str | None:
        if problem.op == "to_padded" and problem.inputs["x"].grids is not None:
            return "it pads one ragged dim, and these items have two"
        return None


class Packed(ValuesPeer):
    name = "torch-packed"
    ways: ClassVar[dict[str, Way]] = {
        **dense.ROW_WAYS,
        **segments.WAYS,
        "sentence_embedding": dense.sentence_embedding(segments.WAYS["sum"]),
        "add": _binary,
        "mul": _binary,
        "bmm": _grouped,
        "bmm_tn": _grouped,
        "attention": _attention,
        "embedding_bag": _embedding_bag,
        "cross_entropy": dense.cross_entropy,
        "lstm": _lstm,
        "to_padded": _to_padded,
        "from_padded": _from_padded,
        "cat": _cat,
    }


class Fused(Peer):
    """A model's parameters stay apart. The fused kernel needs them contiguous."""

    name = "torch-packed"
    layout = "list"
    ways: ClassVar[dict[str, Way]] = {"adamw": adamw(fused=True), "l2_norm": lambda _: l2_norms}


BACKENDS = [Packed, Fused, StridedEncoder]
