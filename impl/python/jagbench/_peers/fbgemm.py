"""fbgemm: the jagged operators of the fbgemm-gpu package, on packed values and offsets."""

import importlib
from typing import ClassVar

import torch
from torch import Tensor

from .._problem import Operand, Problem
from .packed import ValuesPeer
from .peer import Forward, Way, dtype_named, lengths_of, offsets_of

# Importing it registers its operators.
importlib.import_module("fbgemm_gpu")
_OPS = torch.ops.fbgemm


def _structure(problem: Problem, operand: Operand) -> tuple[Tensor, int]:
    """The offsets, and the rows of the longest item."""
    return offsets_of(problem, operand), max(lengths_of(operand), default=0)


def _with_dense(operator: Forward) -> Way:
    def way(problem: Problem) -> Forward:
        offsets, longest = _structure(problem, problem.inputs["x"])
        items = len(offsets) - 1
        return lambda x, other: operator(x, [offsets], other.expand(items, longest, -1))[0]

    return way


def _sum(problem: Problem) -> Forward:
    offsets, longest = _structure(problem, problem.inputs["x"])
    ones = offsets.new_ones(len(offsets) - 1, longest, dtype=dtype_named(problem.dtype))
    return lambda x: _OPS.batched_dense_vec_jagged_2d_mul(ones, x, offsets)


def _softmax(problem: Problem) -> Forward:
    offsets, longest = _structure(problem, problem.inputs["x"])
    return lambda x: _OPS.jagged_softmax(x, offsets, longest)[0]


def _bmm(problem: Problem) -> Forward:
    offsets, longest = _structure(problem, problem.inputs["x"])
    return lambda x, other: _OPS.jagged_dense_bmm(x, offsets, other, longest)[0]


def _bmm_tn(problem: Problem) -> Forward:
    offsets, longest = _structure(problem, problem.inputs["x"])
    return lambda x, other: _OPS.jagged_jagged_bmm(x, other, offsets, longest)


def _to_padded(problem: Problem) -> Forward:
    offsets, value = offsets_of(problem, problem.inputs["x"]), problem.params["value"]
    length = problem.outputs["y"].shape[1]
    return lambda x: _OPS.jagged_to_padded_dense(x, [offsets], [length], value)


def _from_padded(problem: Problem) -> Forward:
    y = problem.outputs["y"]
    offsets, total = offsets_of(problem, y), sum(lengths_of(y))
    return lambda x, lengths: _OPS.dense_to_jagged(x, [offsets], total)[0]


class Fbgemm(ValuesPeer):
    name = "fbgemm"
    ways: ClassVar[dict[str, Way]] = {
        "add": _with_dense(_OPS.jagged_dense_elementwise_add_jagged_output),
        "mul": _with_dense(_OPS.jagged_dense_elementwise_mul),
        "sum": _sum,
        "softmax": _softmax,
        "bmm": _bmm,
        "bmm_tn": _bmm_tn,
        "to_padded": _to_padded,
        "from_padded": _from_padded,
    }

    @classmethod
    def why_unsupported(cls, problem: Problem) -> str | None:
        if problem.op in ("add", "mul") and problem.inputs["other"].lengths is not None:
            return "FBGEMM's elementwise operators take one jagged operand and one dense"
        return super().why_unsupported(problem)


BACKENDS = [Fbgemm]
