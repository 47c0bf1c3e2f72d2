"""Takes items apart, and makes others like them that a function should accept as well."""

import copy
import dataclasses
import functools
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from .._arrays import framework_of


def mapped(value: Any, change: Callable[[str, Any], Any], path: str = "") -> Any:
    """`value` with `change(path, part)` for each part that is no tuple, list, dict or dataclass."""
    if isinstance(value, Mapping):
        # A copy keeps the class, such as a tokenizer's BatchEncoding.
        mapping = copy.copy(value) if isinstance(value, MutableMapping) else {}
        for key, part in value.items():
            mapping[key] = mapped(part, change, f"{path}[{key!r}]")
        return mapping
    if isinstance(value, list | tuple):
        parts = [mapped(part, change, f"{path}[{i}]") for i, part in enumerate(value)]
        return getattr(value, "_make", type(value))(parts)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        record = copy.copy(value)
        for name in (field.name for field in dataclasses.fields(value)):
            object.__setattr__(record, name, mapped(getattr(value, name), change, f"{path}.{name}"))
        return record
    return change(path, value)


def parts_of(value: Any, path: str = "") -> dict[str, Any]:
    """What `mapped` would change, by its path, leaving out any None."""
    if isinstance(value, Mapping):
        inner = {f"[{key!r}]": part for key, part in value.items()}
    elif isinstance(value, list | tuple):
        inner = {f"[{i}]": part for i, part in enumerate(value)}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        inner = {f".{each.name}": getattr(value, each.name) for each in dataclasses.fields(value)}
    else:
        return {} if value is None else {path: value}
    return {at: x for step, part in inner.items() for at, x in parts_of(part, path + step).items()}


def arrays_of(value: Any) -> dict[str, Any]:
    return {path: part for path, part in parts_of(value).items() if framework_of(part)}


def copied(item: Any, keep_graph: bool = False) -> Any:
    """Only with `keep_graph` do gradients flow from the copy to the item."""

    def copy_of(_path: str, part: Any) -> Any:
        if framework_of(part) != "torch":
            return copy.deepcopy(part)
        return (
            part.clone() if keep_graph else part.detach().clone().requires_grad_(part.requires_grad)
        )

    return mapped(item, copy_of)


def length_of(item: Any) -> int:
    """The rows of its first array that has any axis. A number counts as one row."""
    return next((len(array) for array in arrays_of(item).values() if array.ndim), 1)


def resized(item: Any, length: int) -> Any:
    """Cut short, or made longer by repeating its rows. It must have some."""
    rows = length_of(item)

    def resize(_path: str, part: Any) -> Any:
        has_rows = framework_of(part) and part.ndim and len(part) == rows
        return part[[row % rows for row in range(length)]] if has_rows else part

    return mapped(item, resize)


def dtype_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def is_real_valued(array: Any) -> bool:
    """As opposed to ids, flags and texts."""
    return "float" in dtype_name(array) or "complex" in dtype_name(array)


def as_numpy(array: Any) -> Any:
    """A copy on the host. Real numbers are widened, since NumPy has no bfloat16."""
    wide = "complex128" if "complex" in dtype_name(array) else "float64"
    if framework_of(array) == "torch":
        host = array.detach().cpu().to_dense().resolve_conj()
        wanted = getattr(sys.modules["torch"], wide) if is_real_valued(array) else host.dtype
        return host.to(wanted).numpy().copy()
    return np.array(array, dtype=wide if is_real_valued(array) else None)


def with_values(item: Any, values: Mapping[str, Any]) -> Any:
    """The arrays at those paths are replaced. Each keeps its dtype, device and strides."""

    def fill(path: str, part: Any) -> Any:
        if path not in values:
            return part
        if framework_of(part) == "torch":
            new = part.detach().clone().copy_(sys.modules["torch"].tensor(values[path]))
            return new.requires_grad_(part.requires_grad)
        new = copy.deepcopy(part)
        new[...] = values[path]
        return new

    return mapped(item, fill)


def nudged(item: Any) -> Any:
    """Its real numbers are a little smaller, so that all arithmetic on them rounds anew."""
    new = {}
    for path, array in arrays_of(item).items():
        if is_real_valued(array):
            new[path] = as_numpy(array) * (1 - max(1e-3, 3 * _roundoff_of(array)))
    return with_values(item, new)


def _roundoff_of(array: Any) -> float:
    library = sys.modules["torch"] if framework_of(array) == "torch" else np
    return float(library.finfo(array.dtype).eps)


def have_same_values(one: Any, other: Any) -> bool:
    """Parts that are not arrays cannot be compared, and items that have only those may differ."""
    ours, theirs = arrays_of(one), arrays_of(other)
    if not ours or ours.keys() != theirs.keys():
        return False
    return all(
        np.array_equal(as_numpy(array), as_numpy(theirs[path]), equal_nan=is_real_valued(array))
        for path, array in ours.items()
    )


class Variations:
    """Gives items other values of the same shapes, made from those that the items have."""

    def __init__(self, items: Sequence[Any], seed: int) -> None:
        self._items = items
        self._random = np.random.default_rng(seed)
        self._pools: dict[tuple[str, tuple[int, ...]], Any] = {}

    @functools.cached_property
    def _values(self) -> list[dict[str, Any]]:
        return [{at: as_numpy(x) for at, x in arrays_of(item).items()} for item in self._items]

    def of(self, index: int) -> Any:
        """The item is unchanged if no other values are known to be valid."""
        item = self._items[index]
        own = {path: array for path, array in self._values[index].items() if array.size}
        new = {path: self._blend(path, x) for path, x in own.items() if is_real_valued(x)}
        whole = {path: array for path, array in own.items() if path not in new}
        ids = [path for path in whole if not self._is_structure(path)]
        if len(own) > 1:
            # These may index the item's other arrays, where another item's would be out of range.
            pools = {path: np.unique(whole[path]) for path in ids}
            new |= {path: self._draw(own[path], x) for path, x in pools.items() if len(x) > 1}
        for path in sorted(whole, key=lambda path: path not in ids):
            if not new and len(pool := self._pool(path, whole[path])) > 1:
                new[path] = self._draw(whole[path], pool)
        return with_values(item, new)

    def jittered(self, index: int) -> Any:
        """Its real numbers are off by about one rounding."""
        new = {}
        for path, array in arrays_of(self._items[index]).items():
            if is_real_valued(array):
                noise = self._random.standard_normal(tuple(array.shape))
                new[path] = self._values[index][path] * (1 + _roundoff_of(array) * noise)
        return with_values(self._items[index], new)

    def _seen(self, path: str) -> list[Any]:
        return [each[path] for each in self._values if path in each and each[path].size]

    def _is_structure(self, path: str) -> bool:
        """Whether it looks like a mask or like positions, which a function may trust."""
        seen = [array.ravel() for array in self._seen(path)]
        if seen[0].dtype.kind not in "biu":
            return False
        is_mask = all(((array == 0) | (array == 1)).all() for array in seen)
        return is_mask or all((x == seen[0][0] + np.arange(len(x))).all() for x in seen)

    def _pool(self, path: str, like: Any) -> Any:
        """The distinct rows at that path in all the items. Whole rows keep what is true of each
        column. If they differ in shape or are all alike, it has the distinct elements instead."""
        row = like.shape[1:]
        if (path, row) not in self._pools:
            seen = [np.atleast_1d(array) for array in self._seen(path)]
            if is_real_valued(like):
                seen = [np.where(np.isfinite(array), array, 0) for array in seen]
            pool = None
            if all(array.shape[1:] == row for array in seen):
                pool = np.concatenate(seen)
                distinct = {each.tobytes(): i for i, each in enumerate(pool)}
                pool = pool[list(distinct.values())]
            if pool is None or (len(pool) < 2 and not is_real_valued(like)):
                pool = np.unique(np.concatenate([array.ravel() for array in seen]))
            self._pools[path, row] = pool
        return self._pools[path, row]

    def _draw(self, array: Any, pool: Any) -> Any:
        """Each row or element becomes another from the pool."""
        units = array.reshape(-1, *pool.shape[1:])
        picks = self._random.integers(len(pool), size=len(units))
        same = (pool[picks] == units).reshape(len(units), -1).all(axis=1)
        return pool[(picks + same) % len(pool)].reshape(array.shape)

    def _blend(self, path: str, array: Any) -> Any:
        """Moves each row towards another, which keeps signs, ranges and sums of probabilities."""
        pool, array = self._pool(path, array), np.where(np.isfinite(array), array, 0)
        if len(pool) < 2:
            return (array if array.any() else 1) * self._random.uniform(0.25, 0.75, array.shape)
        share = self._random.uniform(0.6, 1, array.shape[:1] + (1,) * (array.ndim - 1))
        return array * (1 - share) + self._draw(array, pool) * share
