"""torch-packed's encoder layer: the fast path for strided nested tensors."""

import functools
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._layouts import Batch
from .._problem import Problem
from .peer import Forward, Peer, Way
from .refusals import refusable

_PREFIXES = {
    "in": "self_attn.in_proj_",
    "out": "self_attn.out_proj.",
    "ff1": "linear1.",
    "ff2": "linear2.",
    "norm1": "norm1.",
    "norm2": "norm2.",
}


@functools.cache
def _layer(width: int, heads: int, hidden: int, eps: float, bias: bool) -> Any:
    """It has no weights of its own. A user has built it before any batch comes."""
    return torch.nn.TransformerEncoderLayer(
        width, heads, hidden, 0.0, "gelu", eps, batch_first=True, bias=bias, device="meta"
    ).eval()


def _biases(problem: Problem) -> int:
    return sum(f"{name}_bias" in problem.inputs for name in _PREFIXES)


def _encoder_layer(problem: Problem) -> Forward:
    hidden, width = problem.inputs["ff1_weight"].shape
    heads, eps = int(problem.params["heads"]), problem.params["eps"]
    layer = _layer(width, heads, hidden, eps, _biases(problem) > 0)

    def forward(x: Tensor, **weights: Tensor) -> Tensor:
        named = {}
        for name, tensor in weights.items():
            stage, _, kind = name.partition("_")
            named[_PREFIXES[stage] + kind] = tensor
        return torch.func.functional_call(layer, named, (x,))

    return forward


class StridedEncoder(Peer):
    name = "torch-packed"
    # The fast path pads within its attention.
    layout = "padded"
    ways: ClassVar[dict[str, Way]] = {"encoder_layer": _encoder_layer}

    @classmethod
    def why_unsupported(cls, problem: Problem) -> str | None:
        if 0 < _biases(problem) < len(_PREFIXES):
            return "nn.TransformerEncoderLayer has all of its biases or none"
        return None

    @refusable
    def pack(self, name: str, batch: Batch) -> Tensor:
        return torch.nested.as_nested_tensor([item.contiguous() for item in batch])

    @refusable
    def unpack(self, name: str, held: Tensor) -> list[Tensor]:
        return list(held.unbind())
