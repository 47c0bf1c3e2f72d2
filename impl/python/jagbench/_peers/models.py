"""The dense formulas of the larger ops. Their inputs have a batch dim."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from .._problem import Problem
from .peer import Forward, lengths_of

#: As SDPA takes it, or a function that stands in for SDPA and has a mask of its own.
Mask: TypeAlias = Tensor | Callable[..., Tensor] | None


def is_square(problem: Problem) -> bool:
    """Whether each item has as many keys as queries, so that `is_causal` is end-aligned."""
    return lengths_of(problem.inputs["q"]) == lengths_of(problem.inputs["k"])


def _attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Mask, causal: bool = False, **options: object
) -> Tensor:
    q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    if mask is not None and not isinstance(mask, Tensor):
        return mask(q, k, v, **options).transpose(1, 2)
    y = functional.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, **options)
    return y.transpose(1, 2)


def attention(problem: Problem) -> Forward:
    """On (B, L, heads, E). A mask says which keys are seen, and replaces `causal`."""
    causal, scale = problem.params["causal"], problem.params["scale"]

    def forward(q: Tensor, k: Tensor, v: Tensor, mask: Mask = None) -> Tensor:
        # A branch, since under the compiler the comparison itself is symbolic and no bool.
        grouped = {"enable_gqa": True} if q.shape[2] != k.shape[2] else {}
        return _attend(q, k, v, mask, causal and mask is None, scale=scale, **grouped)

    return forward


def encoder_layer(problem: Problem) -> Forward:
    """From the building blocks, since nn.TransformerEncoderLayer takes no jagged tensor."""
    heads, eps = int(problem.params["heads"]), problem.params["eps"]

    def forward(x: Tensor, mask: Mask = None, **weights: Tensor) -> Tensor:
        def linear(name: str, rows: Tensor) -> Tensor:
            return functional.linear(rows, weights[f"{name}_weight"], weights.get(f"{name}_bias"))

        def norm(name: str, rows: Tensor) -> Tensor:
            weight, bias = weights[f"{name}_weight"], weights.get(f"{name}_bias")
            return functional.layer_norm(rows, weight.shape, weight, bias, eps)

        by_head = (heads, x.shape[-1] // heads)
        parts = linear("in", x).chunk(3, dim=-1)
        # Nested attention asks for contiguous inputs.
        q, k, v = ((p.contiguous() if p.is_nested else p).unflatten(-1, by_head) for p in parts)
        x = norm("norm1", x + linear("out", _attend(q, k, v, mask).flatten(-2)))
        return norm("norm2", x + linear("ff2", functional.gelu(linear("ff1", x))))

    return forward


def lstm(
    x: Tensor, w_ih: Tensor, w_hh: Tensor, bias: Tensor | None = None, steps: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The call that nn.LSTM makes: on (B, L, K), or on a PackedSequence's data and batch sizes."""
    items = x.shape[0] if steps is None else int(steps[0])
    zeros = w_hh.new_zeros(1, items, w_hh.shape[1])
    weights = [w_ih, w_hh] if bias is None else [w_ih, w_hh, bias, torch.zeros_like(bias)]
    # The state, weights, has_biases, layers, dropout, train and bidirectional.
    layer = ((zeros, zeros), weights, bias is not None, 1, 0.0, False, False)
    y, h, c = torch.lstm(x, *layer, True) if steps is None else torch.lstm(x, steps, *layer)
    return y, h[0], c[0]


def _interpolate(image: Tensor, size: Sequence[int], **options: object) -> Tensor:
    """From (B, H, W, C) to (B, C, h, w). It stays channels last, which has the fast u8 kernel."""
    planes = image.permute(0, 3, 1, 2)
    if image.dtype != torch.uint8 or not image.is_cuda:
        return functional.interpolate(planes, size, **options)
    # CUDA has no filters for u8.
    return functional.interpolate(planes.float(), size, **options).round_().clamp_(0, 255).byte()


def resize(problem: Problem) -> Forward:
    params = problem.params
    size = [int(side) for side in params["size"]]
    options = {"mode": params["mode"], "antialias": params["antialias"]}
    if params["mode"] == "nearest":
        options = {"mode": "nearest-exact"}
    return lambda image: _interpolate(image, size, **options).permute(0, 2, 3, 1)


def resize_and_crop(problem: Problem) -> Forward:
    """The first half of `preprocess`."""
    short, crop = int(problem.params["short"]), int(problem.params["crop"])

    def forward(image: Tensor) -> Tensor:
        size = [short * side // min(image.shape[1:3]) for side in image.shape[1:3]]
        top, left = (round((side - crop) / 2) for side in size)
        resized = _interpolate(image, size, mode="bilinear", antialias=True)
        return resized[:, :, top : top + crop, left : left + crop]

    return forward


def normalise(problem: Problem) -> Forward:
    """The second half, from u8 (B, C, crop, crop)."""
    mean, std = (
        torch.tensor([255 * value for value in problem.params[name]], device=problem.device)
        for name in ("mean", "std")
    )
    mean, std = mean[:, None, None], std[:, None, None]
    # Channels last would leave the vector loops three elements long.
    return lambda crops: crops.contiguous().float().sub_(mean).div_(std)
