"""torch-foreach: the ops that have a call for a whole list."""

from typing import ClassVar

import torch
from torch import Tensor

from .._problem import Problem
from .loop import ListPeer
from .optimizer import adamw
from .peer import Forward, Way, dtype_named, is_per_item


def _binary(function: Forward) -> Way:
    def way(problem: Problem) -> Forward:
        if problem.inputs["other"].lengths is not None:
            return lambda x, other: list(function(x, other))
        if is_per_item(problem, "other"):
            return lambda x, other: list(function(x, other.unbind()))
        return lambda x, other: list(function(x, [other] * len(x)))

    return way


def _cast(problem: Problem) -> Forward:
    dtype = dtype_named(problem.params["to"])

    def forward(x: list[Tensor]) -> list[Tensor]:
        y = [torch.empty_like(item, dtype=dtype) for item in x]
        torch._foreach_copy_(y, x)
        return y

    return forward


def l2_norms(x: list[Tensor]) -> Tensor:
    return torch.stack(torch._foreach_norm(x))


class Foreach(ListPeer):
    name = "torch-foreach"
    ways: ClassVar[dict[str, Way]] = {
        "relu": lambda _: lambda x: list(torch._foreach_clamp_min(x, 0)),
        "sin": lambda _: lambda x: list(torch._foreach_sin(x)),
        "cos": lambda _: lambda x: list(torch._foreach_cos(x)),
        "exp": lambda _: lambda x: list(torch._foreach_exp(x)),
        "add": _binary(torch._foreach_add),
        "mul": _binary(torch._foreach_mul),
        "cast": _cast,
        "l2_norm": lambda _: l2_norms,
        "adamw": adamw(foreach=True),
    }

    @classmethod
    def why_unsupported(cls, problem: Problem) -> str | None:
        if problem.op == "relu" and problem.pass_ != "forward":
            return "there is no foreach ReLU, and the gradient of clamp_min at 0 is 1"
        return None


BACKENDS = [Foreach]
