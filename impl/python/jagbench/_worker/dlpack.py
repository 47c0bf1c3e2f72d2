"""Arrays to and from the C++ worker, as the addresses of DLPack's managed tensors."""

import ctypes
import functools
import importlib
from collections.abc import Sequence
from typing import Any

from .._frameworks import Array

#: The addresses of an unversioned and a versioned description of one tensor.
Addresses = Sequence[int]

# A capsule keeps the pointer to its name, so these must never be freed.
_UNVERSIONED, _VERSIONED = b"dltensor", b"dltensor_versioned"
_USED = {_UNVERSIONED: b"used_dltensor", _VERSIONED: b"used_dltensor_versioned"}
_CPU = 1

#: In place of a framework: NumPy, with each bf16 as the uint16 of its bits.
BITS = "bits"
#: A DLDataType is a code, the bits and the lanes. This is where it lies in each description.
_UINT16, _BF16 = b"\x01\x10\x01\x00", b"\x04\x10\x01\x00"
_DTYPE_OFFSETS = {_UNVERSIONED: 20, _VERSIONED: 52}

#: Each item of a batch needs its framework, and an import is slow even when it has been done.
_module = functools.cache(importlib.import_module)


def _python_api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_capsule, _pointer, _text = ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p
_new_capsule = _python_api("PyCapsule_New", _capsule, _pointer, _text, _pointer)
_name_of = _python_api("PyCapsule_GetName", _text, _capsule)
_pointer_in = _python_api("PyCapsule_GetPointer", _pointer, _capsule, _text)
_rename = _python_api("PyCapsule_SetName", ctypes.c_int, _capsule, _text)


class _HostTensor:
    def __init__(self, addresses: Addresses) -> None:
        self._addresses = addresses

    def __dlpack__(self, max_version: tuple[int, int] | None = None, **_: object) -> object:
        if max_version is not None and max_version[0] >= 1:
            return _new_capsule(self._addresses[1], _VERSIONED, None)
        return _new_capsule(self._addresses[0], _UNVERSIONED, None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU, 0


def _relabel(address: int, name: bytes, old: bytes, new: bytes) -> None:
    dtype = address + _DTYPE_OFFSETS[name]
    if ctypes.string_at(dtype, len(old)) == old:
        ctypes.memmove(dtype, new, len(new))


def borrow(framework: str, addresses: Addresses) -> Array:
    if framework == BITS:
        for address, name in zip(addresses, (_UNVERSIONED, _VERSIONED), strict=True):
            _relabel(address, name, _BF16, _UINT16)
        framework = "numpy"
    module = _module(framework)
    if framework == "torch":
        return module.from_dlpack(_new_capsule(addresses[0], _UNVERSIONED, None))
    return module.from_dlpack(_HostTensor(addresses))


def _numpy_capsule(value: Array) -> object:
    array = _module("numpy").asarray(value)
    # The C++ tensor has no negative strides, and the unversioned description no read-only flag.
    if not array.flags.writeable or min(array.strides, default=0) < 0:
        array = array.copy()
    return array.__dlpack__()


def lend(framework: str, array: Array) -> tuple[int, bool]:
    """The address, and whether it is versioned. Whoever gets it must delete it."""
    if framework == "torch":
        capsule = _module("torch.utils.dlpack").to_dlpack(array.detach())
    else:
        capsule = _numpy_capsule(array)
    name = _name_of(capsule)
    address = _pointer_in(capsule, name)
    _rename(capsule, _USED[name])
    if framework == BITS:
        _relabel(address, name, _UINT16, _BF16)
    return address, name == _VERSIONED
