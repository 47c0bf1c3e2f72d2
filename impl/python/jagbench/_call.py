"""Runs an op of the extension on a framework's arrays."""

import operator
import os
import sys
from collections.abc import Collection
from typing import Any

from ._arrays import shared_framework
from ._concatenation import Concatenation
from ._frameworks import Array
from ._layouts import Packed
from ._package import load_extension

_MOST_THREADS = 1024
_first_process = os.getpid()


def call(
    op: str,
    inputs: dict[str, Any],
    threads: int | None,
    /,
    updated: Collection[str] = (),
    **params: Any,
) -> Any:
    """The op's one output, or a tuple. Inputs and parameters that are None are left out."""
    load_extension()
    from . import _native

    inputs = {name: value for name, value in inputs.items() if value is not None}
    arrays = {name: _arrays_in(value, f"{op}: {name}") for name, value in inputs.items()}
    frameworks = {shared_framework(each, f"{op}: {name}") for name, each in arrays.items()}
    if {"numpy", "torch"} <= frameworks:
        raise TypeError(f"{op}: NumPy arrays and PyTorch tensors cannot be mixed")
    torch = sys.modules["torch"] if "torch" in frameworks else None
    lent = {
        name: [_capsule(torch, tensor, op, name) for tensor in each] if torch else each
        for name, each in arrays.items()
    }
    if threads is None:
        threads = min(
            torch.get_num_threads() if torch else _native.default_threads(), _MOST_THREADS
        )
    first = next(iter(inputs.values()), None)
    outputs = _native.call(
        "foreach" if isinstance(first, list | Concatenation) else "jagged",
        op,
        {name: _for_extension(value, lent[name]) for name, value in inputs.items()},
        {name: value for name, value in params.items() if value is not None},
        set(updated),
        torch is not None,
        _thread_count(threads),
    )
    for name in updated if torch else ():
        # So that autograd notices if it has saved one of them.
        for tensor in arrays[name][:1] if isinstance(inputs[name], Packed) else arrays[name]:
            sys.modules["torch"].autograd.graph.increment_version(tensor)
    results = tuple(Packed(*output) if isinstance(output, tuple) else output for output in outputs)
    if isinstance(first, Concatenation) and op != "bmm_nt":
        results = tuple(Concatenation(r, first.dim) if isinstance(r, list) else r for r in results)
    return results[0] if len(results) == 1 else results


def _arrays_in(value: object, what: str) -> list[Array]:
    if isinstance(value, Packed):
        return [value.values, value.offsets]
    if isinstance(value, Concatenation):
        return value.members
    if isinstance(value, tuple):
        raise TypeError(
            f"{what} is a tuple, which could be items or values and offsets; "
            "give list(items) or ops.from_offsets(values, offsets)"
        )
    return list(value) if isinstance(value, list) else [value]


def _for_extension(value: object, arrays: list[Array]) -> object:
    if isinstance(value, Packed):
        return tuple(arrays)
    if isinstance(value, Concatenation):
        return arrays, value.dim
    return (arrays, 0) if isinstance(value, list) else arrays[0]


def _capsule(torch: Any, tensor: Array, op: str, name: str) -> object:
    """Several times faster than `__dlpack__`, but it has none of that method's checks."""
    if not tensor.is_cpu:
        raise ValueError(f"{op}: {name} is on {tensor.device}, and jagbench.ops runs on the cpu")
    if tensor.is_nested:
        raise TypeError(f"{op}: {name} is nested; give ops.from_offsets(x.values(), x.offsets())")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{op}: {name} requires a gradient, which jagbench.ops does not record; "
            "detach it, or call under torch.no_grad()"
        )
    if tensor.is_neg():
        raise ValueError(f"{op}: {name} is a lazy negation; give its resolve_neg()")
    try:
        if tensor.data_ptr() == 0 and tensor.numel() > 0:
            raise RuntimeError("it has no memory of its own")
        return torch.to_dlpack(tensor)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{op}: {name} is not a plain dense tensor: {error}") from error


def _thread_count(threads: int) -> int:
    if not 1 <= operator.index(threads) <= _MOST_THREADS:
        raise ValueError(f"threads must be from 1 to {_MOST_THREADS}, not {threads}")
    # After a fork, libgomp waits for ever for threads that only the parent has.
    return operator.index(threads) if os.getpid() == _first_process else 1
