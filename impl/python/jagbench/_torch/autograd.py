"""Records an op for autograd outside `torch.compile`, at a fraction of a custom op's cost."""

# PyTorch has no types here, since it is optional.
# mypy: disallow-subclassing-any=False

from collections.abc import Sequence
from typing import Any, NoReturn

import torch

from . import flat


def refuse_second_derivative(op: str) -> NoReturn:
    raise RuntimeError(
        f"{op}: jagbench.ops has no second derivative, so a gradient that create_graph=True "
        "gave cannot be differentiated; use PyTorch's own op there, or detach that gradient"
    )


class JagbenchOp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: flat.Call, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.call = call
        ctx.save_for_backward(*tensors)
        return tuple(flat.forward(call, tensors))

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        needed, tensors = ctx.needs_input_grad[1:], ctx.saved_tensors
        if torch.is_grad_enabled():
            found = JagbenchGradient.apply(ctx.call, needed, *tensors, *grads)
        else:
            found = flat.backward(ctx.call, tensors, grads, needed)
        return None, *flat.spread(found, needed)


class JagbenchGradient(torch.autograd.Function):
    """Makes gradients depend on the op's inputs, so that differentiating them raises an error.

    `once_differentiable` looks only at the incoming gradients. If those are constants, as under a
    gradient penalty, it lets the second derivative be 0.
    """

    @staticmethod
    def forward(
        ctx: Any, call: flat.Call, needed: Sequence[bool], *both: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        ctx.op = call.op
        return tuple(flat.backward(call, both[: len(needed)], both[len(needed) :], needed))

    @staticmethod
    def backward(ctx: Any, *_grads: torch.Tensor) -> NoReturn:
        refuse_second_derivative(ctx.op)
