"""Finds an item that reaches another's result, by the rules in docs/leaks.md."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _isolation_rounding as rounding
from ._isolation_calls import Caller, Item, Outputs, ResultsError
from ._isolation_items import (
    Variations,
    arrays_of,
    dtype_name,
    have_same_values,
    is_real_valued,
    length_of,
    nudged,
    resized,
)

#: Sets of other values that a change within rounding is studied on.
_TRIALS = 12
#: A batch that is repeated rounds differently, while its items keep their neighbours. A leak must
#: show with each of these counts, on new values.
_COPIES = (3, 8)
#: A step in a function magnifies a rounding without limit, which must not excuse every leak.
_MOST_MAGNIFICATION, _MOST_ROUNDING = 100, 0.1

Through = Literal["values", "length", "presence"]
#: What an output is compared with, as `Tolerance` names it.
_Against = Literal["alone", "neighbours"]


class UnsuitedError(ValueError):
    """Nothing can be said of this function on these items."""


class RandomError(UnsuitedError):
    """The function gives other results for the same batch."""


class Change(NamedTuple):
    """Of one of an item's outputs."""

    output: str
    #: For each row, as a share of its size. An output without rows has one.
    errors: Any
    has_rows: bool
    #: Set if the shape itself changed.
    shapes: str = ""

    @property
    def error(self) -> float:
        return float(self.errors.max(initial=0))


class Leak(NamedTuple):
    #: None if no item does it by itself.
    source: int | None
    target: int
    through: Through
    change: Change
    #: The rows that it reached, or None if the output has no rows.
    rows: list[int] | None
    #: Of the batch in which it showed.
    lengths: list[int]

    def __str__(self) -> str:
        source, its = f"item {self.source} reaches", "its"
        if self.source is None:
            source, its = "the other items reach", "their"
        how = {
            "values": f"through {its} values",
            "length": f"through {its} length only",
            "presence": "just by being in the batch",
        }[self.through]
        text = f"{source} item {self.target} {how}: the {self.change.output} "
        if self.change.shapes:
            return text + self.change.shapes
        if self.rows:
            text += f"changes from row {self.rows[0]} on ({len(self.rows)} of "
            text += f"{len(self.change.errors)} rows)"
        else:
            text += "changes"
        error = self.change.error
        return text + (f", by up to {error:.2g} of its size" if error < math.inf else "")


class Search:
    def __init__(
        self,
        call: Caller,
        items: Sequence[Any],
        *,
        seed: int = 0,
        vary: Callable[[int], Any] | None = None,
        exact: bool = False,
        tolerance: rounding.Tolerance | None = None,
        jittered: Callable[[], contextlib.AbstractContextManager[None]] | None = None,
        routes: bool = True,
    ) -> None:
        """`vary` gives the item of that index with other values. Under `jittered` the function's
        own numbers are off by a rounding, for items such as ids that cannot be. `routes` is False
        if it is known that no item's values can sway how another's arithmetic is rounded."""
        self._call, self._vary, self._exact, self._jittered = call, vary, exact, jittered
        self._routes = routes
        self._variations = Variations(items, seed)
        self._seeds = itertools.count(seed)
        self._items = [Item(value, next(self._seeds)) for value in items]
        self._lengths = [length_of(value) for value in items]
        self.outputs = call(self._items)
        self._has_responded = False
        self._noise: float | None = None

        dtypes = [dtype_name(x) for x in arrays_of(list(items)).values() if is_real_valued(x)]
        dtypes += [x.dtype for each in self.outputs for x in each.values() if x.dtype]
        self._tolerance = tolerance or rounding.tolerance_for(dtypes)
        self._usual_sizes: dict[str, float] = {}
        self._with_rows: set[str] = set()
        for name in {name for each in self.outputs for name in each}:
            self._describe(name)

    def leak(self, faint: bool = True) -> Leak | None:
        """Raises UnsuitedError rather than pass a function that it could not have failed."""
        self._require_repeatable()
        found = self.leak_of_values(faint) or self._leak_of_shapes()
        if found is None and not self._has_responded and not self._has_unlike_rows():
            raise UnsuitedError(
                "no result of forward changed with its own item's values, so no leak could show; "
                "check that it uses its argument, and that its results are not constant or NaN"
            )
        return found

    def leak_of_values(self, faint: bool = True) -> Leak | None:
        """Changes some items' values and watches the others. The shapes stay the same, and so does
        most rounding. `faint` studies a change that is small enough to be rounding."""
        others = [self.varied(index) for index in range(len(self._items))]
        suspect: tuple[float, set[int]] = (0, set())
        for changed in _halves(len(others)):
            after = self._call_with({index: others[index] for index in changed})
            for index, outputs in enumerate(after):
                changes = self._changes(outputs, self.outputs[index])
                if index in changed:
                    self._has_responded |= any(change.error for change in changes)
                elif change := self._beyond(changes, "neighbours"):
                    self._require_repeatable()
                    return self._trace_values(index, change, others, changed)
                elif (error := max((each.error for each in changes), default=0)) > suspect[0]:
                    suspect = (error, changed)
        return self._faint_leak(suspect[1]) if faint and suspect[0] else None

    def varied(self, index: int) -> Item:
        value = self._vary(index) if self._vary else self._variations.of(index)
        if self._vary and have_same_values(value, self._items[index].value):
            value = self._variations.of(index)
        return Item(value, next(self._seeds))

    def _describe(self, name: str) -> None:
        """Decides whether the first axis of that output is rows, and how large it usually is."""
        pairs = zip(self.outputs, self._lengths, strict=True)
        found = [(each[name].values, length) for each, length in pairs if name in each]
        sizes = [size for array, _ in found if (size := rounding.size_of(array))]
        self._usual_sizes[name] = float(np.median(sizes or [0]))
        if all(array.ndim for array, _ in found) and (
            all(len(array) == length for array, length in found)
            or len({len(array) for array, _ in found}) > 1
        ):
            self._with_rows.add(name)

    def _has_unlike_rows(self) -> bool:
        """As positions have, which depend on no values and can still fail to restart."""
        rows = (self._matrix(x, name) for x in self.outputs for name in self._with_rows & x.keys())
        return any((each[1:] > each[:-1]).any() or (each[1:] < each[:-1]).any() for each in rows)

    def _matrix(self, outputs: Outputs, name: str) -> Any:
        values = outputs[name].values
        if name in self._with_rows and values.ndim:
            return values.reshape(len(values), math.prod(values.shape[1:]))
        return values.reshape(1, -1)

    def _changes(self, found: Outputs, expected: Outputs) -> list[Change]:
        changes = []
        for name in expected | found:
            shapes = [
                each[name].values.shape if name in each else None for each in (found, expected)
            ]
            if shapes[0] != shapes[1]:
                text = f"has the shape {shapes[0]} instead of {shapes[1]}"
                changes.append(Change(name, np.array([np.inf]), False, text))
                continue
            # An output that happens to be near 0 has the rounding of the terms that cancelled.
            size = max(rounding.size_of(expected[name].values), self._usual_sizes.get(name, 0))
            matrices = [self._matrix(each, name) for each in (found, expected)]
            errors = rounding.row_errors(matrices[0], matrices[1], size)
            if expected[name].dtype is None:
                errors = np.where(errors > 0, np.inf, 0)
            changes.append(Change(name, errors, name in self._with_rows))
        return changes

    def _limit(self, change: Change, against: _Against) -> float:
        """The largest error in that output that is put down to rounding."""
        if self._exact:
            return 0
        allowed: float = getattr(self._tolerance, against)
        if against == "neighbours" and not self._routes:
            return min(allowed, rounding.TOLERANCES["f32"].neighbours)
        if any(x[change.output].is_gradient for x in self.outputs if change.output in x):
            allowed *= rounding.GRADIENT_FACTOR
        if change.error <= allowed:
            return allowed
        noise = rounding.NOISE_FACTOR * self._magnified_rounding()
        if self._jittered is None:
            noise = min(noise, _MOST_MAGNIFICATION * allowed, _MOST_ROUNDING)
        return max(allowed, noise)

    def _beyond(self, changes: list[Change], against: _Against) -> Change | None:
        return next((each for each in changes if each.error > self._limit(each, against)), None)

    def _magnified_rounding(self) -> float:
        """How far the results move when the inputs are off by one rounding."""
        if self._noise is None:
            self._noise, batch = 0, self._items
            # A function may refuse such inputs, and then gets no allowance.
            with contextlib.suppress(Exception), (self._jittered or contextlib.nullcontext)():
                if self._jittered is None:
                    batch = [
                        Item(self._variations.jittered(i), x.seed) for i, x in enumerate(batch)
                    ]
                pairs = zip(self._call(batch), self.outputs, strict=True)
                errors = [change.error for pair in pairs for change in self._changes(*pair)]
                self._noise = max(filter(math.isfinite, errors), default=0)
        return self._noise

    def _require_repeatable(self) -> None:
        """Atomic sums may differ by rounding, and anything more is chance or a kept state."""
        for pair in zip(self._call(self._items), self.outputs, strict=True):
            error = max((change.error for change in self._changes(*pair)), default=0)
            if error > self._tolerance.alone:
                raise RandomError(
                    "forward gives different results for the same batch, so a leak cannot be told "
                    "from chance; turn off dropout, as model.eval() does, and whatever else is "
                    "random or is kept between calls"
                )
            if error and self._exact:
                raise AssertionError(
                    f"forward is not exact: the same batch twice differs by {error:.2g} of its size"
                )

    def _call_with(self, others: dict[int, Item]) -> list[Outputs]:
        try:
            return self._call([others.get(i, item) for i, item in enumerate(self._items)])
        except (ResultsError, MemoryError):
            raise
        except Exception as error:
            if self._vary:
                raise
            raise UnsuitedError(
                f"forward raised {type(error).__name__} when the items had other values; give "
                "vary=, a function from an item to a valid one of the same shapes"
            ) from error

    def _leak(
        self,
        source: int | None,
        target: int,
        through: Through,
        change: Change,
        limit: float,
        lengths: list[int] | None = None,
    ) -> Leak:
        rows = np.flatnonzero(change.errors > limit).tolist() if change.has_rows else None
        return Leak(source, target, through, change, rows, lengths or self._lengths)

    def _trace_values(
        self, target: int, change: Change, others: list[Item], changed: set[int]
    ) -> Leak:
        for source in _nearest_first(changed, target):
            after = self._call_with({source: others[source]})[target]
            if own := self._beyond(self._changes(after, self.outputs[target]), "neighbours"):
                return self._leak(source, target, "values", own, self._limit(own, "neighbours"))
        return self._leak(None, target, "values", change, self._limit(change, "neighbours"))

    def _faint_leak(self, changed: set[int]) -> Leak | None:
        watched = [index for index in range(len(self._items)) if index not in changed]
        found = self._follower(changed, watched, _COPIES[0])
        found = found and self._follower(changed, [found.target], _COPIES[1])
        if found is None or len(changed) == 1:
            return found
        sources = _nearest_first(changed, found.target)
        traced = (self._follower({source}, [found.target], _COPIES[0]) for source in sources)
        return next(filter(None, traced), found)

    def _follower(self, changed: set[int], watched: list[int], copies: int) -> Leak | None:
        """An item whose result follows the changed items' values, however faintly.

        Those values may only sway the rounding: by choosing a row's kernels, as among experts, or
        through a term that cancels, such as the batch's maximum. A larger batch of slightly other
        numbers rounds otherwise, whereas a leak moves the row the same way again. If the function
        takes no such batch, only a new result in every trial counts as a leak."""
        # The first keeps the given values, since there may be only one other valid set.
        trials = [{i: self.varied(i) for i in changed if number} for number in range(_TRIALS)]
        results = [self._call_with(trial) for trial in trials]
        repeats: list[list[Outputs]] | None = None
        for target, name in ((i, name) for i in watched for name in self.outputs[i]):
            changes = [self._changes(each[target], self.outputs[target]) for each in results]
            own = [change for each in changes for change in each if change.output == name]
            if any(change.shapes for change in own):
                continue
            versions = np.stack([self._matrix(each[target], name) for each in results])
            if not len(rows := rounding.restless_rows(versions)):
                continue
            if repeats is None:
                repeats = self._repeated(trials, copies)
            if repeats:
                places = range(target, len(repeats[0]), len(self._items))
                again = (np.stack([self._matrix(x[i], name) for x in repeats]) for i in places)
                follows = any(
                    x.shape == versions.shape and rounding.move_alike(versions[:, rows], x[:, rows])
                    for x in again
                )
            else:
                twice = self._changes(self._call_with(trials[0])[target], results[0][target])
                is_steady = not any(change.error for change in twice)
                follows = is_steady and rounding.count_versions(versions).max() == _TRIALS
            if follows:
                errors = np.zeros(versions.shape[1])
                errors[rows] = np.max([change.errors[rows] for change in own], axis=0)
                source = min(changed) if len(changed) == 1 else None
                return self._leak(source, target, "values", own[0]._replace(errors=errors), 0)
        return None

    def _repeated(self, trials: list[dict[int, Item]], copies: int) -> list[list[Outputs]]:
        """Empty if the function takes no batch so large."""
        batches = ([trial.get(i, item) for i, item in enumerate(self._items)] for trial in trials)
        with contextlib.suppress(Exception):
            return [
                self._call([Item(nudged(x.value), x.seed) for x in batch] * copies)
                for batch in batches
            ]
        return []

    def _leak_of_shapes(self) -> Leak | None:
        found = self._against_alone(self._items, self.outputs)
        filled = [index for index, length in enumerate(self._lengths) if length]
        if found is None and len({self._lengths[index] for index in filled}) == 1:
            # Equal lengths need no padding, and so would hide what padding does.
            for item in _of_other_lengths(self._items[filled[0]]):
                batch = [item if i == filled[0] else x for i, x in enumerate(self._items)]
                if (outputs := self._attempt(batch)) and self._attempt([item]):
                    return self._against_alone(batch, outputs)
        if found is None and self._exact:
            for target, moved in enumerate(self._call(self._items[::-1])[::-1]):
                if change := self._beyond(self._changes(moved, self.outputs[target]), "alone"):
                    return self._leak(None, target, "presence", change, 0)
        return found

    def _attempt(self, batch: list[Item]) -> list[Outputs] | None:
        """For a batch that the function has every right to refuse."""
        with contextlib.suppress(Exception):
            return self._call(batch)
        return None

    def _against_alone(self, batch: list[Item], outputs: list[Outputs]) -> Leak | None:
        for target, item in enumerate(batch):
            # Many functions cannot take a batch that has no rows at all.
            alone = self._call([item]) if length_of(item.value) else self._attempt([item])
            changes = self._changes(outputs[target], alone[0]) if alone else []
            if alone and (change := self._beyond(changes, "alone")):
                self._require_repeatable()
                return self._trace_shapes(batch, target, alone[0], change)
        return None

    def _trace_shapes(self, batch: list[Item], target: int, alone: Outputs, change: Change) -> Leak:
        """Looks for one item that changes the target when the two are a batch by themselves."""
        lengths = [length_of(item.value) for item in batch]

        def beside(source: int, item: Item) -> Outputs | None:
            pair = self._attempt([item, batch[target]][:: 1 if source < target else -1])
            return pair[source < target] if pair else None

        def differ(found: Outputs | None, expected: Outputs) -> Change | None:
            return self._beyond(self._changes(found, expected), "alone") if found else None

        for source in _nearest_first(set(range(len(batch))) - {target}, target):
            paired = beside(source, batch[source])
            if paired and (own := differ(paired, alone)):
                others = (beside(source, item) for item in _of_other_lengths(batch[source]))
                through: Through = (
                    "length" if any(differ(x, paired) for x in others) else "presence"
                )
                return self._leak(source, target, through, own, self._limit(own, "alone"), lengths)
        return self._leak(None, target, "presence", change, self._limit(change, "alone"), lengths)


def _halves(count: int) -> Iterator[set[int]]:
    """Any two items differ in a bit of their numbers, so each is in a half without the other."""
    for bit, side in itertools.product(range((count - 1).bit_length()), (0, 1)):
        yield {index for index in range(count) if index >> bit & 1 == side}


def _nearest_first(sources: set[int], target: int) -> list[int]:
    return sorted(sources, key=lambda source: (abs(source - target), source))


def _of_other_lengths(item: Item) -> Iterator[Item]:
    """Shorter comes first, since a longer one may pass a model's limit."""
    length = length_of(item.value)
    for other in dict.fromkeys((length // 2, length - 1, 2 * length)):
        if other > 0:
            yield item._replace(value=resized(item.value, other))
