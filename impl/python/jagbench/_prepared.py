"""Weights that never change, so that the kernels pack them only once."""

import sys
import weakref
from typing import Any

from ._arrays import is_compiling, shared_framework
from ._frameworks import Array
from ._package import load_extension

#: By the address of their tensors. Autograd and a compiled graph carry nothing but the tensor.
_by_address: "weakref.WeakValueDictionary[int, Prepared]" = weakref.WeakValueDictionary()


class Prepared:
    """A copy of a weight, and what the kernels have made of it. `ops.prepare` makes one."""

    __slots__ = ("__weakref__", "_constant", "_values")

    def __init__(self, weight: Array) -> None:
        if is_compiling():
            raise RuntimeError("prepare: call it once outside torch.compile, and use the result")
        is_tensor = shared_framework([weight], "prepare: weight") == "torch"
        load_extension()
        from . import _native

        #: Never handed out, since a write to it would leave the packed forms stale.
        self._values: Array = _copy_of_tensor(weight) if is_tensor else _copy_of_array(weight)
        self._constant = _native.new_constant()
        if is_tensor:
            _by_address[self._values.data_ptr()] = self

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._values.shape)

    @property
    def dtype(self) -> Any:
        """NumPy's or PyTorch's."""
        return self._values.dtype

    @property
    def nbytes(self) -> int:
        """Of the copy, and of the packed forms that calls have made so far."""
        from . import _native

        return int(self._values.nbytes) + _native.constant_bytes(self._constant)

    def __array__(self, *_: object, **__: object) -> Any:
        # NumPy would otherwise make an array of this one object.
        raise TypeError("a Prepared does not give its values back; keep the weight if you need it")

    def __repr__(self) -> str:
        return f"Prepared(shape={self.shape}, dtype={self.dtype})"

    def __reduce__(self) -> tuple[Any, ...]:
        # A packed form suits only this CPU, so it is made again. The copy is for multiprocessing,
        # which would move the tensor to memory that others can write.
        values = self._values
        return Prepared, (values.clone() if hasattr(values, "clone") else values,)


def prepare(weight: Array | Prepared) -> Prepared:
    """A copy of a dense weight, which the ops pack at its first use and not in every call.

    It goes wherever the weight would. Later changes to `weight` do not reach it.
    """
    return weight if isinstance(weight, Prepared) else Prepared(weight)


def constant_of(tensor: Array) -> object | None:
    """The packed forms of the Prepared whose very tensor this is, if there is one."""
    try:
        address = tensor.data_ptr()
    except RuntimeError:
        # It has no memory, which `run` refuses with a better message.
        return None
    prepared = _by_address.get(address)
    if prepared is None or prepared.dtype != tensor.dtype:
        return None
    return prepared._constant if prepared._values.is_set_to(tensor) else None


def _copy_of_array(weight: Array) -> Array:
    copy = sys.modules["numpy"].array(weight, order="C")
    copy.flags.writeable = False
    return copy


def _copy_of_tensor(weight: Array) -> Array:
    torch = sys.modules["torch"]
    if weight.requires_grad:
        raise ValueError(
            "prepare: weight requires a gradient, which its copy would never get; "
            "give weight.detach(), or give the op the weight itself to train it"
        )
    if not weight.is_cpu:
        raise ValueError(f"prepare: weight is on {weight.device}, and jagbench.ops runs on the cpu")
    if weight.is_nested or weight.layout != torch.strided:
        raise TypeError("prepare: weight is not a plain dense tensor")
    # Autograd could not save a tensor that was made in inference mode.
    with torch.inference_mode(False):
        return weight.detach().clone(memory_format=torch.contiguous_format)
