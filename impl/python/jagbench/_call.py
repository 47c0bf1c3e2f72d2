"""Runs an op on batches in any form, and gives its results the form of the first."""

import sys
from collections.abc import Collection
from typing import Any

from . import _columns
from ._arrays import framework_of, is_compiling, shared_framework
from ._concatenation import Concatenation
from ._extension import run
from ._frameworks import Array
from ._packed import Packed
from ._prepared import Prepared


def if_set(**params: Any) -> dict[str, Any]:
    """For the parameters whose default is None, which `call` takes only by their absence."""
    return {name: value for name, value in params.items() if value is not None}


def call(
    op: str,
    inputs: dict[str, Any],
    threads: int | None,
    /,
    updated: Collection[str] = (),
    **params: Any,
) -> Any:
    """The op's one output, or a tuple. Inputs that are None are left out."""
    for name, value in params.items():
        if value is None:
            raise TypeError(f"{op}: {name} cannot be None; leave it out for its default")
    given, arrays, frameworks = {}, {}, set()
    for name, value in inputs.items():
        if value is not None:
            what = f"{op}: {name}"
            if name in updated and isinstance(value, Prepared):
                raise TypeError(f"{what} is prepared, and would be updated in place")
            given[name], arrays[name] = _with_arrays(value, what)
            frameworks.add(shared_framework(arrays[name], what))
    on_tensors = "torch" in frameworks
    if on_tensors and "numpy" in frameworks:
        name = next(each for each in arrays if shared_framework(arrays[each], op) == "numpy")
        is_prepared = isinstance(inputs[name], Prepared)
        remedy = (
            "convert it before you prepare it"
            if is_prepared
            else "convert its values with torch.tensor"
        )
        raise TypeError(
            f"{op}: NumPy arrays and PyTorch tensors cannot be mixed, and {name} is read as "
            f"NumPy's; {remedy}, or the tensors with .numpy()"
        )
    if on_tensors and _involves_torch(op, arrays):
        # Imported here because it imports PyTorch.
        from ._torch.forms import call_with_torch

        return call_with_torch(op, given, params, threads, updated)
    lent = {name: _for_extension(value) for name, value in given.items()}
    constants = {
        name: each._constant for name, each in inputs.items() if isinstance(each, Prepared)
    }
    outputs = run(
        op, lent, params, threads, on_tensors=on_tensors, updated=updated, constants=constants
    )
    for name in updated if on_tensors else ():
        # So that autograd notices if it has saved one of them.
        for tensor in arrays[name][:1] if isinstance(given[name], Packed) else arrays[name]:
            sys.modules["torch"].autograd.graph.increment_version(tensor)
    first = next(iter(given.values()))
    results = [_in_form_of(first, output, op) for output in outputs.values()]
    return results[0] if len(results) == 1 else tuple(results)


def _with_arrays(value: object, what: str) -> tuple[object, list[Array]]:
    """The input in a form that we hold, and the arrays in it."""
    if isinstance(value, Packed):
        return value, [value.values, value.offsets]
    if isinstance(value, Prepared):
        return value._values, [value._values]
    if isinstance(value, list):
        items = list(value)
        return items, items
    if isinstance(value, Concatenation):
        return value, value.members
    if isinstance(value, tuple):
        raise TypeError(
            f"{what} is a tuple, which could be items or values and offsets; "
            "give list(items) or ops.from_offsets(values, offsets)"
        )
    if framework_of(value) is None and _columns.is_column(value):
        return _with_arrays(_columns.packed_of(value, what), what)
    return value, [value]


def _involves_torch(op: str, arrays: dict[str, list[Array]]) -> bool:
    """Whether the call needs more of PyTorch than the memory of its tensors."""
    if is_compiling():
        return True
    torch = sys.modules["torch"]
    forward_ad = torch.autograd.forward_ad
    for name, tensors in arrays.items() if forward_ad._current_level >= 0 else ():
        if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
            raise ValueError(
                f"{op}: {name} has a tangent, but jagbench.ops has no forward mode; "
                "use the backward pass"
            )
    recording = torch.is_grad_enabled()
    for tensors in arrays.values():
        if tensors and tensors[0].is_nested:
            return True
        for tensor in tensors if recording else ():
            if tensor.requires_grad:
                return True
    return False


def _for_extension(value: object) -> object:
    if isinstance(value, Packed):
        return value.values, value.offsets
    if isinstance(value, Concatenation):
        return value.members, value.dim
    return (value, 0) if isinstance(value, list) else value


def _in_form_of(first: object, output: Any, op: str) -> object:
    if isinstance(output, tuple):
        values, offsets, longest = output
        # With as many rows, the offsets are equal. Shared, they need not be compared in `x + y`.
        if isinstance(first, Packed) and values.shape[0] == first.values.shape[0]:
            offsets = first.offsets
        return Packed(values, offsets, longest)
    if isinstance(first, Concatenation) and isinstance(output, list) and op != "bmm_nt":
        return Concatenation(output, first.dim)
    return output
