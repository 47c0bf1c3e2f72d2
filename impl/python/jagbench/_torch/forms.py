"""Flattens a call on batches in any form, has PyTorch record it, and rebuilds its results.

`torch.compile` traces all of this file, so it reads no element and calls no compiled code.
"""

from collections.abc import Collection
from typing import Any

import torch

from .._concatenation import Concatenation
from .._package import load_extension
from .._packed import Packed, trimmed
from . import flat
from .autograd import JagbenchOp
from .shapes import GIVE_LISTS, keeps_lengths


def _differentiable_ops() -> set[str]:
    load_extension()
    from .. import _native

    return _native.differentiable_ops()


_DIFFERENTIABLE = tuple(_differentiable_ops())


def call_with_torch(
    op: str,
    inputs: dict[str, Any],
    params: dict[str, Any],
    threads: int | None,
    updated: Collection[str],
) -> Any:
    inputs = {
        name: trimmed(value) if isinstance(value, Packed) else value
        for name, value in inputs.items()
    }
    first = next(iter(inputs.values()))
    described, tensors, recorded = [], [], False
    for name, value in inputs.items():
        form, own = _flattened(value, f"{op}: {name}")
        described.append(flat.Input(name, form, len(own)))
        tensors += own
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in own):
            _require_backward(op, name)
            recorded = True
    if op == "to_padded" and isinstance(first, Packed) and first._longest is not None:
        # Otherwise the result's size would depend on elements, which a graph may break on.
        params = {"length": first.longest, **params} if torch.compiler.is_compiling() else params
    call = flat.Call(op, described, params, threads)
    results = _run(call, tensors, updated, recorded)
    if op == "from_padded":
        return Packed(results[0], results[1])
    if op in GIVE_LISTS:
        return [_moved(item, 0, _ragged_dim(first)) for item in results]
    if keeps_lengths(op, params):
        count = described[0].tensors if described[0].form == "list" else 1
        results = [_in_form_of(first, results[:count]), *results[count:]]
    return results[0] if len(results) == 1 else tuple(results)


def _require_backward(op: str, name: str) -> None:
    if op not in _DIFFERENTIABLE:
        raise ValueError(
            f"{op}: {name} requires a gradient, but {op} has no backward pass; "
            "detach it, or call under torch.no_grad()"
        )


def _run(
    call: flat.Call, tensors: list[torch.Tensor], updated: Collection[str], recorded: bool
) -> list[Any]:
    if torch.compiler.is_compiling():
        # Imported here because registering custom ops is slow.
        from .compiled import forward, update

        if not updated:
            return forward(call, tensors)
        update(call, tensors, updated)
        return []
    if recorded:
        return list(JagbenchOp.apply(call, *tensors))
    results = flat.forward(call, tensors, updated)
    for name, operand in flat.operands(call, tensors).items() if updated else ():
        if name in updated:
            written = operand.tensors if operand.form == "list" else operand.tensors[:1]
            torch.autograd.graph.increment_version(written)
    return results


def _ragged_dim(batch: Any) -> int:
    """Of an item, and of a nested tensor's values."""
    if isinstance(batch, Concatenation):
        return batch.dim
    dim: int = batch._ragged_idx - 1 if isinstance(batch, torch.Tensor) else 0
    return dim


def _moved(tensor: torch.Tensor, source: int, destination: int) -> torch.Tensor:
    return tensor if source == destination else tensor.movedim(source, destination)


def _flattened(value: Any, what: str) -> tuple[str, list[torch.Tensor]]:
    if isinstance(value, Packed):
        return "packed", [value.values, value.offsets]
    if isinstance(value, list):
        if not value and torch.compiler.is_compiling():
            raise ValueError(f"{what} is an empty list, which has no shape to trace; give a Packed")
        return "list", value
    if isinstance(value, Concatenation):
        return "list", [_moved(member, value.dim, 0) for member in value.members]
    if not value.is_nested:
        return "dense", [value]
    if value.layout != torch.jagged:
        raise TypeError(
            f"{what} is a nested tensor of the strided layout; "
            "make it with layout=torch.jagged, or give list(x.unbind())"
        )
    tensors = [_moved(value.values(), _ragged_dim(value), 0), value.offsets().long()]
    return "packed", tensors if value.lengths() is None else [*tensors, value.lengths().long()]


def _in_form_of(first: Any, tensors: list[torch.Tensor]) -> Any:
    if isinstance(first, Packed):
        return Packed(tensors[0], first.offsets, first._longest)
    if isinstance(first, list):
        return tensors
    # A loss for each row has no other dim.
    dim = _ragged_dim(first) if tensors[0].ndim > 1 else 0
    if isinstance(first, Concatenation):
        return Concatenation([_moved(item, 0, dim) for item in tensors], dim)
    # PyTorch takes two ragged dims for equal only if they come from the same offsets or lengths.
    return torch.nested.nested_tensor_from_jagged(
        _moved(tensors[0], 0, dim),
        first.offsets(),
        first.lengths(),
        jagged_dim=dim + 1,
        min_seqlen=first._maybe_min_seqlen,
        max_seqlen=first._maybe_max_seqlen,
    )
