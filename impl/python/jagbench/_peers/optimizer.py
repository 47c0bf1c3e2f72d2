"""AdamW, as torch.optim.AdamW's step calls it."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw as functional_adamw

from .._problem import Problem
from .peer import Forward, Way, lengths_of


def adamw(*, foreach: bool = False, fused: bool = False, tensors: int | None = None) -> Way:
    """On lists of `tensors` each, which by default is one for each item."""

    def way(problem: Problem) -> Forward:
        options = dict(problem.params)
        done = options.pop("step") - 1
        count = len(lengths_of(problem.inputs["param"])) if tensors is None else tensors
        # Only the fused kernel reads its counters on the device.
        counters = torch.empty(count, device=problem.device if fused else "cpu")
        steps = list(counters.unbind())
        options |= {"foreach": foreach, "fused": fused, "amsgrad": False, "maximize": False}

        def forward(
            param: list[Tensor], grad: list[Tensor], exp_avg: list[Tensor], exp_avg_sq: list[Tensor]
        ) -> None:
            # Each call advances them, and each must be the same step.
            counters.fill_(done)
            functional_adamw(param, grad, exp_avg, exp_avg_sq, [], steps, **options)

        return forward

    return way
