"""The few array calls that differ between the frameworks that a backend may be written in."""

import functools
import importlib
from collections.abc import Sequence
from typing import Any, Protocol

from ._recycling import recycled

#: A numpy.ndarray or a torch.Tensor.
Array = Any

_DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "bf16": "bfloat16",
    "f16": "float16",
    "i64": "int64",
    "u8": "uint8",
}


class Framework(Protocol):
    #: What messages call one of its arrays.
    array_noun: str

    def is_array(self, value: object) -> bool: ...
    def full(self, shape: Sequence[int], value: float, dtype: str, device: str) -> Array: ...
    def index(self, values: Sequence[int], device: str) -> Array: ...
    def arange(self, count: int, device: str) -> Array: ...
    def concatenate(self, arrays: Sequence[Array]) -> Array: ...
    def split(self, array: Array, lengths: Sequence[int]) -> list[Array]: ...
    def start_alike(self, first: Array, second: Array) -> bool: ...
    def contiguous(self, array: Array) -> Array: ...


class NumPy:
    array_noun = "a NumPy array"

    def __init__(self) -> None:
        self.module = importlib.import_module("numpy")

    def is_array(self, value: object) -> bool:
        return isinstance(value, self.module.ndarray | self.module.generic)

    def full(self, shape: Sequence[int], value: float, dtype: str, device: str) -> Array:
        return self.module.full(shape, value, _DTYPES[dtype])

    def index(self, values: Sequence[int], device: str) -> Array:
        if (buffer := recycled(values)) is not None:
            return self.module.frombuffer(buffer, "int64")
        return self.module.array(values, "int64")

    def arange(self, count: int, device: str) -> Array:
        return self.module.arange(count)

    def concatenate(self, arrays: Sequence[Array]) -> Array:
        # It keeps the arrays' order in memory.
        return self.contiguous(self.module.concatenate(arrays))

    def split(self, array: Array, lengths: Sequence[int]) -> list[Array]:
        ends = self.module.cumsum(lengths).tolist()
        return [array[end - length : end] for end, length in zip(ends, lengths, strict=True)]

    def start_alike(self, first: Array, second: Array) -> bool:
        return first is second or bool(first.ctypes.data == second.ctypes.data)

    def contiguous(self, array: Array) -> Array:
        return self.module.asarray(array, order="C")


class Torch:
    array_noun = "a PyTorch tensor"

    def __init__(self) -> None:
        self.module = importlib.import_module("torch")

    def dtype(self, name: str) -> Any:
        return getattr(self.module, _DTYPES[name])

    def is_array(self, value: object) -> bool:
        return isinstance(value, self.module.Tensor)

    def full(self, shape: Sequence[int], value: float, dtype: str, device: str) -> Array:
        return self.module.full(shape, value, dtype=self.dtype(dtype), device=device)

    def index(self, values: Sequence[int], device: str) -> Array:
        # On a GPU, PyTorch's own allocator gives freed addresses out again.
        if device == "cpu" and (buffer := recycled(values)) is not None:
            return self.module.frombuffer(buffer, dtype=self.module.int64)
        return self.module.tensor(values, dtype=self.module.int64, device=device)

    def arange(self, count: int, device: str) -> Array:
        return self.module.arange(count, device=device)

    def concatenate(self, arrays: Sequence[Array]) -> Array:
        return self.module.cat(arrays).contiguous()

    def split(self, array: Array, lengths: Sequence[int]) -> list[Array]:
        return list(array.split(lengths)) if lengths else []

    def start_alike(self, first: Array, second: Array) -> bool:
        return first is second or bool(first.data_ptr() == second.data_ptr())

    def contiguous(self, array: Array) -> Array:
        return array.contiguous()


FRAMEWORKS: dict[str, type[NumPy] | type[Torch]] = {"numpy": NumPy, "torch": Torch}


@functools.cache
def framework_named(name: str) -> Framework:
    """Imports it."""
    return FRAMEWORKS[name]()
