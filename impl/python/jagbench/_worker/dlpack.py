"""Arrays to and from the C++ worker, as the addresses of DLPack's managed tensors."""

import ctypes
import functools
import importlib
from collections.abc import Iterable, Sequence
from itertools import repeat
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

#: An import is slow even when it has been done.
_module = functools.cache(importlib.import_module)


def _python_api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_capsule, _pointer, _text = ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p
_new_capsule = _python_api("PyCapsule_New", _capsule, _pointer, _text, _pointer)
_name_of = _python_api("PyCapsule_GetName", _text, _capsule)
_pointer_in = _python_api("PyCapsule_GetPointer", _pointer, _capsule, _text)
_rename = _python_api("PyCapsule_SetName", ctypes.c_int, _capsule, _text)


class _HostTensor:
    __slots__ = ("_unversioned", "_versioned")

    def __init__(self, unversioned: int, versioned: int) -> None:
        self._unversioned, self._versioned = unversioned, versioned

    def __dlpack__(self, max_version: tuple[int, int] | None = None, **_: object) -> object:
        if max_version is not None and max_version[0] >= 1:
            return _new_capsule(self._versioned, _VERSIONED, None)
        return _new_capsule(self._unversioned, _UNVERSIONED, None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU, 0


def _relabel(addresses: Iterable[int], name: bytes, old: bytes, new: bytes) -> None:
    for address in addresses:
        dtype = address + _DTYPE_OFFSETS[name]
        if ctypes.string_at(dtype, len(old)) == old:
            ctypes.memmove(dtype, new, len(new))


def borrow_each(
    framework: str, unversioned: Sequence[int], versioned: Sequence[int]
) -> list[Array]:
    """A batch may have 70,000 items, so each step goes over all of them in one `map`."""
    if framework == BITS:
        _relabel(unversioned, _UNVERSIONED, _BF16, _UINT16)
        _relabel(versioned, _VERSIONED, _BF16, _UINT16)
    if framework == "torch":
        offers = map(_new_capsule, unversioned, repeat(_UNVERSIONED), repeat(None))
        return list(map(_module("torch").from_dlpack, offers))
    return list(map(_module("numpy").from_dlpack, map(_HostTensor, unversioned, versioned)))


def borrow(framework: str, addresses: Addresses) -> Array:
    return borrow_each(framework, addresses[:1], addresses[1:])[0]


def _numpy_capsule(array: Array) -> object:
    flags = array.flags
    # The C++ tensor has no negative strides, and the unversioned description no read-only flag.
    if not flags.writeable or (not flags.c_contiguous and min(array.strides) < 0):
        array = array.copy()
    return array.__dlpack__()


def lend_each(framework: str, arrays: Sequence[Array]) -> tuple[list[int], list[bool]]:
    """The addresses, and whether each is versioned. Whoever gets them must delete them."""
    if framework == "torch":
        # DLPack would drop a negation that PyTorch has only noted.
        to_capsule = _module("torch.utils.dlpack").to_dlpack
        capsules = [to_capsule(array.detach().resolve_neg()) for array in arrays]
    else:
        capsules = list(map(_numpy_capsule, map(_module("numpy").asarray, arrays)))
    # One exporter made them all.
    name = _name_of(capsules[0]) if capsules else _UNVERSIONED
    addresses = list(map(_pointer_in, capsules, repeat(name)))
    for capsule in capsules:
        _rename(capsule, _USED[name])
    if framework == BITS:
        _relabel(addresses, name, _UINT16, _BF16)
    return addresses, [name == _VERSIONED] * len(addresses)


def lend(framework: str, array: Array) -> tuple[int, bool]:
    (address,), (is_versioned,) = lend_each(framework, [array])
    return address, is_versioned
