"""`causal_conv1d` and `conv2d`, on dense batches and on packed rows. Channels stay last."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .._problem import Problem
from .peer import Forward, index

#: Below about this many elements, a call of oneDNN costs more than a pass for each tap.
_FEWEST_ELEMENTS_TO_CONVOLVE = 2**17
#: Few enough for their patches to stay in the cache.
_PIXELS_A_PRODUCT = 2048


def causal_conv1d(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """On (B, L, D)."""
    width, taps = weight.shape
    if _suits_a_pass_a_tap(x, taps):
        return _tap_by_tap(x, weight, bias)
    # conv1d would copy to channels first, and take ten times as long.
    planes = x.unsqueeze(1).permute(0, 3, 1, 2)
    y = functional.conv2d(planes, weight[:, None, None], bias, padding=(0, taps - 1), groups=width)
    return y[:, :, 0, : x.shape[1]].transpose(1, 2)


def _suits_a_pass_a_tap(x: Tensor, taps: int) -> bool:
    # PyTorch refuses to convolve no rows, and has no fast convolution in f64.
    if x.numel() == 0 or x.dtype == torch.float64:
        return True
    is_small = x.numel() < _FEWEST_ELEMENTS_TO_CONVOLVE or x.shape[1] < taps
    # In 16 bits each pass would round.
    return bool(is_small and x.dtype == torch.float32)


def _tap_by_tap(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    own, *earlier = weight.T.contiguous().unbind()[::-1]
    y = x * own if bias is None else torch.addcmul(bias, x, own)
    for shift, tap in enumerate(earlier, 1):
        y[:, shift:].addcmul_(x[:, :-shift], tap)
    return y


def packed_causal_conv1d(problem: Problem, lengths: Sequence[int]) -> Forward:
    """On (rows, D). One call filters all the rows as if they were one item.

    Only an item's first W - 1 rows then see the item before, and they are computed again.
    """
    rows = index(problem, [length for length in lengths if length])[:, None]
    firsts = torch.arange(problem.inputs["weight"].shape[1] - 1, device=problem.device)
    # An item that has fewer rows repeats its last one.
    heads = (rows.cumsum(0) - rows + firsts.minimum(rows - 1))[1:]
    real = (firsts < rows)[1:].flatten().nonzero().squeeze(1)
    places = heads.flatten()[real]

    def forward(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        y = causal_conv1d(x.unsqueeze(0), weight, bias).squeeze(0)
        if len(places) == 0:
            return y
        again = causal_conv1d(x[heads], weight, bias).flatten(0, 1)
        return y.index_copy_(0, places, again.index_select(0, real))

    return forward


def _stride_and_padding(problem: Problem) -> tuple[int, int]:
    return int(problem.params["stride"]), int(problem.params["padding"])


def conv2d(problem: Problem) -> Forward:
    """On (B, H, W, C). A canvas that is padded with zeros needs no mask."""
    stride, padding = _stride_and_padding(problem)

    def forward(image: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        planes, filters = image.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2)
        return functional.conv2d(planes, filters, bias, stride, padding).permute(0, 2, 3, 1)

    return forward


def _patches(problem: Problem) -> Tensor:
    """(output pixels, taps): the packed pixel under each tap, or for padding the one after all."""
    stride, padding = _stride_and_padding(problem)
    _, high, wide, _ = problem.inputs["weight"].shape
    grids = problem.inputs["image"].grids or ()
    sizes = [height * width for height, width in grids]
    pixels = torch.arange(sum(sizes), device=problem.device)
    found = [pixels.new_empty(0, high * wide)]
    for own, grid in zip(pixels.split(sizes), grids, strict=True):
        framed = functional.pad(own.view(grid), (padding,) * 4, value=len(pixels))
        found.append(
            framed.unfold(0, high, stride).unfold(1, wide, stride).reshape(-1, high * wide)
        )
    return torch.cat(found)


def packed_conv2d(problem: Problem) -> Forward:
    """On (pixels, C): the patches of all the images are gathered, and multiplied by the filters."""
    patches, padded = _patches(problem), problem.params["padding"] > 0
    blocks = patches.split(_PIXELS_A_PRODUCT)

    def forward(image: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        pixels = torch.cat((image, image.new_zeros(1, image.shape[1]))) if padded else image
        filters, y = weight.flatten(1).T, image.new_empty(len(patches), len(weight))
        for block, out in zip(blocks, y.split(_PIXELS_A_PRODUCT), strict=True):
            rows = functional.embedding(block, pixels).flatten(1)
            if bias is None:
                torch.mm(rows, filters, out=out)
            else:
                torch.addmm(bias, rows, filters, out=out)
        return y

    return forward
