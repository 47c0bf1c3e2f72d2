"""Lends a framework's arrays to the extension, and runs one pass of an op on them."""

import operator
import os
import sys
from collections.abc import Collection, Mapping
from typing import Any

from ._frameworks import Array
from ._package import load_extension

_MOST_THREADS = 1024
_first_process = os.getpid()


def run(
    op: str,
    inputs: dict[str, Any],
    params: dict[str, Any],
    threads: int | None,
    *,
    on_tensors: bool,
    updated: Collection[str] = (),
    backward: bool = False,
    constants: Mapping[str, object] | None = None,
) -> dict[str, Any]:
    """Takes and gives the forms that `_native.call` describes. It records no gradient."""
    load_extension()
    from . import _native

    torch = sys.modules["torch"] if on_tensors else None
    if torch:
        inputs = {name: _lent(torch, value, op, name) for name, value in inputs.items()}
    if threads is None:
        threads = min(
            torch.get_num_threads() if torch else _native.default_threads(), _MOST_THREADS
        )
    first = next(iter(inputs.values()), None)
    backend = "foreach" if isinstance(first, tuple) and isinstance(first[0], list) else "jagged"
    return _native.call(
        backend,
        op,
        inputs,
        params,
        set(updated),
        on_tensors,
        _thread_count(threads),
        backward,
        dict(constants or {}),
    )


def _lent(torch: Any, value: Any, op: str, name: str) -> object:
    if not isinstance(value, tuple):
        return _capsule(torch, value, op, name)
    if isinstance(value[0], list):
        return [_capsule(torch, item, op, name) for item in value[0]], value[1]
    return tuple([_capsule(torch, part, op, name) for part in value])


def _capsule(torch: Any, tensor: Array, op: str, name: str) -> object:
    """Several times faster than `__dlpack__`, but it has none of that method's checks."""
    if not tensor.is_cpu:
        raise ValueError(f"{op}: {name} is on {tensor.device}, and jagbench.ops runs on the cpu")
    if tensor.is_nested:
        raise TypeError(f"{op}: {name} holds a nested tensor; give that tensor as the whole batch")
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
