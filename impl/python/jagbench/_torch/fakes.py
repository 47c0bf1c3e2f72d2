"""What `flat.forward` would give, as tensors with no elements, for PyTorch to trace with."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from . import flat, shapes


def forward(call: flat.Call, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    given = flat.operands(call, tensors)
    first = given[call.inputs[0].name]
    if call.op == "from_padded":
        x = first.tensors[0]
        offsets = x.new_empty(x.shape[0] + 1, dtype=torch.int64)
        return [x.new_empty(_unknown_size(), x.shape[-1]), offsets]
    if first.form == "dense":
        raise ValueError(
            f"{call.op}: {call.inputs[0].name} is dense; give a list, a Packed or a nested tensor"
        )
    like = given["table" if call.op == "embedding_bag" else call.inputs[0].name].tensors[0]
    dtype = torch.float32 if call.op == "preprocess" else like.dtype
    return [like.new_empty(shape, dtype=dtype) for shape in _shapes(call, given)]


def _shapes(call: flat.Call, given: dict[str, flat.Operand]) -> list[tuple[Any, ...]]:
    first = given[call.inputs[0].name]
    is_list = first.form == "list"
    items = len(first.tensors) if is_list else first.tensors[1].shape[0] - 1
    if call.op == "bmm_nt":
        return list(zip(_lengths(first), _lengths(given["other"]), strict=True))
    if call.op == "conv2d":
        weight = given["weight"].tensors[0]
        return [_convolved(image.shape, weight.shape, call.params) for image in first.tensors]
    if call.op == "to_padded":
        return [(items, *_padded(first, call.params.get("length")))]
    rows = {
        name: tuple(each.tensors[0].shape[0 if each.form == "dense" else 1 :])
        for name, each in given.items()
    }
    found = []
    if shapes.keeps_lengths(call.op, call.params):
        # One by one, since the items of a pointwise op may differ in any dim.
        for tensor in first.tensors if is_list else first.tensors[:1]:
            own = rows | {call.inputs[0].name: tuple(tensor.shape[1:])}
            found.append((tensor.shape[0], *shapes.ROWS[call.op](own)))
    if call.op in shapes.DENSE:
        found += shapes.DENSE[call.op](items, rows, call.params)
    return found


def _lengths(batch: flat.Operand) -> list[Any]:
    if batch.form == "list":
        return [item.shape[0] for item in batch.tensors]
    return [_unknown_size() for _ in range(batch.tensors[1].shape[0] - 1)]


def _padded(batch: flat.Operand, length: Any) -> tuple[Any, ...]:
    if batch.form == "packed":
        return _unknown_size() if length is None else length, *batch.tensors[0].shape[1:]
    dims = zip(*(item.shape for item in batch.tensors), strict=True)
    longest, *others = (functools.reduce(torch.sym_max, sizes) for sizes in dims)
    return longest if length is None else length, *others


def _convolved(
    image: Sequence[Any], weight: Sequence[Any], params: dict[str, Any]
) -> tuple[Any, ...]:
    """Any shape will do for a call that the op refuses, so that it is the op that says why."""
    stride = torch.sym_max(params["stride"], 1)
    sides = zip(image[:2], weight[1:3], strict=False)
    places = [(side + 2 * params["padding"] - taps) // stride + 1 for side, taps in sides]
    return *(torch.sym_max(count, 1) for count in places), *weight[:1]


def _unknown_size() -> Any:
    """One that depends on elements, and so is known only when the graph runs."""
    return torch.library.get_ctx().new_dynamic_size()
