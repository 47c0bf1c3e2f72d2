"""Finds the arrays that a plug-in's objects hold, and where their memory lies."""

import bisect
import collections
import functools
import gc
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .._frameworks import Array
from .._problem import Operand, Problem

#: From its first byte to the one after its last.
Span = tuple[int, int]

_LEAVES = (int, float, str, bytes, type(None), Problem, Operand, types.FrameType, types.CodeType)
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_OURS = Path(__file__).resolve().parent.parent


@functools.cache
def _is_users_file(file: str | None) -> bool:
    return file is not None and not any(map(Path(file).is_relative_to, (_OURS, *_INSTALLED)))


def _is_users_module(module: object) -> bool:
    return _is_users_file(getattr(module, "__dict__", {}).get("__file__"))


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _used_by(function: types.FunctionType) -> Iterator[object]:
    """Not all the globals of its module, since those may be another backend's."""
    yield from (function.__closure__, function.__defaults__, function.__kwdefaults__)
    yield vars(function)
    if not _is_users_file(function.__code__.co_filename):
        return
    names = _names_in(function.__code__)
    for value in (function.__globals__[name] for name in names & function.__globals__.keys()):
        yield value
        if isinstance(value, types.ModuleType) and _is_users_module(value):
            yield from (vars(value)[name] for name in names & vars(value).keys())


def _held_by(value: object) -> Iterable[object]:
    if isinstance(value, types.FunctionType):
        return _used_by(value)
    if isinstance(value, type):
        # The class of a decorated function is made by us.
        owners = (
            each for each in value.__mro__ if "_function" in vars(each) or _is_users_class(each)
        )
        return [attribute for each in owners for attribute in vars(each).values()]
    if isinstance(value, types.ModuleType):
        return ()
    return gc.get_referents(value)


def _is_users_class(kind: type) -> bool:
    return _is_users_module(sys.modules.get(kind.__module__))


def _array_types() -> tuple[type, ...]:
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    return (*([numpy.ndarray] if numpy else ()), *([torch.Tensor] if torch else ()))


def arrays_in(*roots: object) -> Iterator[Array]:
    """The nearest first. No code of the plug-in's runs."""
    array_types = _array_types()
    waiting = collections.deque(roots)
    # The objects are kept, or a temporary one's id could be used again.
    seen: dict[int, object] = {}
    while waiting:
        value = waiting.popleft()
        kind = type(value)
        if issubclass(kind, _LEAVES) or id(value) in seen:
            continue
        seen[id(value)] = value
        if not issubclass(kind, array_types):
            waiting.extend(_held_by(value))
            continue
        if kind not in array_types:
            # A nested tensor keeps its values in an attribute.
            waiting.extend(getattr(value, "__dict__", {}).values())
        if (plain := _plain(value)) is not None:
            yield plain


def _plain(array: Any) -> Array:
    """A view that has none of a subclass's behaviour. None if it has no memory of its own."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(array, numpy.ndarray):
        return None if array.dtype.hasobject else numpy.ndarray.view(array, numpy.ndarray)
    torch = sys.modules["torch"]
    if type(array) not in (torch.Tensor, torch.nn.Parameter) or array.layout != torch.strided:
        return None
    return (array.values() if array.is_nested else array).detach()


def span_of(array: Array) -> Span:
    """Of all the memory that it keeps alive."""
    if hasattr(array, "untyped_storage"):
        storage = array.untyped_storage()
        return storage.data_ptr(), storage.data_ptr() + storage.nbytes()
    while isinstance(array.base, type(array)):
        array = array.base
    start = array.__array_interface__["data"][0]
    if array.size == 0:
        return start, start
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    low = start + sum(reach for reach in reaches if reach < 0)
    return low, start + sum(reach for reach in reaches if reach > 0) + array.itemsize


class Spans:
    """The memory of some arrays, counted once however many views it has."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        self._spans: list[Span] = []
        for low, high in sorted(set(map(span_of, arrays))):
            if self._spans and low < self._spans[-1][1]:
                self._spans[-1] = self._spans[-1][0], max(high, self._spans[-1][1])
            elif low < high:
                self._spans.append((low, high))

    def __iter__(self) -> Iterator[Span]:
        return iter(self._spans)

    def meets(self, span: Span) -> bool:
        before = bisect.bisect_left(self._spans, (span[1], 0))
        return before > 0 and self._spans[before - 1][1] > span[0]
