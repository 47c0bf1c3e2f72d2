"""Compares a way of batching with each item run alone."""

import contextlib
import copy
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._arrays import framework_of
from .._wording import kind_of
from ..testing._isolation_calls import Caller
from ..testing._isolation_rounding import GRADIENT_FACTOR, NOISE_FACTOR, TOLERANCES
from ..testing._isolation_search import Leak, RandomError, Search, UnsuitedError
from .model import Forward, Model, differentiable, leaves

#: All but the longest fit in one block-masked row, with room left over. Two are equally long.
_OWN_LENGTHS = (9, 32, 1, 5, 9, 3)
#: For a model that refuses those, when there is no data to take lengths from.
_LONGER_LENGTHS = (256, 400, 320)
#: Of a large batch, about this many evenly spread items are run alone.
_SPREAD_ITEMS = 6
#: Of a gradient, at most this many evenly spread elements are kept.
_MOST_ELEMENTS = 1 << 18


class WrongError(Exception):
    """The way does not give the model's results. The message is one line."""


class UncheckableError(Exception):
    """The model has no results to compare with. The message is one line."""


class _Outcome(NamedTuple):
    results: list[list[Any]]  # The arrays of each item.
    gradients: list[Any]  # Of each parameter.


@dataclass
class _Reference:
    items: list[Any]
    outcome: _Outcome
    #: How far rounding moves the results and the gradients. It is measured only if it matters.
    noise: tuple[float, float] | None = None


class Checker:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._tolerance = TOLERANCES[model.request.dtype]
        self._references: dict[tuple[tuple[int, ...], bool], _Reference] = {}

    def check(self, way: str, lengths: list[int]) -> None:
        """Raises WrongError, UncheckableError, or whatever the way raises."""
        model, forward = self._model, self._model.forward_of(way)
        given = tuple(length for length in lengths if length)
        with model.without_dropout():
            with model.narrowed():
                own = self._own_lengths(given)
                with self._searching(forward, own) as search:
                    # To tell a fainter leak from rounding would take much of the time budget.
                    if leak := search.leak_of_values(faint=False):
                        raise WrongError(f"it leaks between items: {leak}")
                self._require_same(forward, self._reference(own, is_own=True), own)
            if given:
                self._require_same(forward, self._reference(given, is_own=False), given)

    def find_leak(self, way: str) -> Leak | None:
        """Raises as `check` does, for a way that keeps items apart and is wrong all the same."""
        model, forward = self._model, self._model.forward_of(way)
        with model.without_dropout(), model.narrowed():
            own = self._lengths_for_leaks()
            with self._searching(forward, own) as search:
                if leak := search.leak():
                    return leak
            self._require_same(forward, self._reference(own, is_own=True), own)
        return None

    def largest_difference(self, way: str) -> float | None:
        """Of any number in the results from that of the item alone, if it is finite."""
        with self._model.without_dropout(), self._model.narrowed():
            reference = self._reference(self._lengths_for_leaks(), is_own=True)
            outcome = self._run(self._model.forward_of(way), reference.items, backward=False)
        found, expected = leaves(outcome.results), leaves(reference.outcome.results)
        if [array.shape for array in found] != [array.shape for array in expected]:
            return None
        with np.errstate(invalid="ignore"):
            gaps = [np.where(a == b, 0, abs(a - b)) for a, b in zip(found, expected, strict=True)]
        largest = float(np.max([gap.max(initial=0) for gap in gaps]))
        return largest if np.isfinite(largest) else None

    def _lengths_for_leaks(self) -> tuple[int, ...]:
        limit = self._model.max_length
        return self._own_lengths(tuple(min(each, limit or each) for each in _LONGER_LENGTHS))

    def check_some_items(self, way: str, lengths: list[int]) -> None:
        """For a batch too large to run item by item. A fault of size shows at its ends, or in its
        longest item."""
        model, count = self._model, len(lengths)
        places = {*range(0, count, -(-count // _SPREAD_ITEMS)), count - 1}
        places |= {lengths.index(max(lengths)), lengths.index(min(lengths))}
        some = sorted(place for place in places if lengths[place])
        items = model.items(lengths, model.request.seed)
        own, kept = tuple(lengths[i] for i in some), [items[i] for i in some]

        def among_the_rest(_items: list[Any]) -> list[Any]:
            results = _results_of(model.forward_of(way), items)
            return [results[i] for i in some]

        if some:
            with model.without_dropout():
                reference = _Reference(kept, self._run(model.alone, kept, backward=False))
                self._require_same(among_the_rest, reference, own, backward=False)

    def _own_lengths(self, given: tuple[int, ...]) -> tuple[int, ...]:
        """A user's model may refuse ours, and then gets the given ones with the shortest again."""
        own = tuple(min(length, self._model.max_length or length) for length in _OWN_LENGTHS)
        try:
            self._reference(own, is_own=True)
        except Exception:
            if not given:
                raise
            own = (*given, min(given), min(given))
            self._reference(own, is_own=True)
        return own

    def _reference(self, lengths: tuple[int, ...], is_own: bool) -> _Reference:
        if (lengths, is_own) not in self._references:
            items = self._model.items(lengths, self._model.request.seed)
            outcome = self._run(self._model.alone, items)
            if _has_nan(outcome):
                raise UncheckableError("the model gives NaN for an item alone; try a wider --dtype")
            self._references[lengths, is_own] = _Reference(items, outcome)
        return self._references[lengths, is_own]

    def _run(self, forward: Forward, items: list[Any], backward: bool = True) -> _Outcome:
        results = _results_of(forward, items)
        arrays = [[_array(leaf) for leaf in leaves(result)] for result in results]
        if not leaves(arrays):
            raise WrongError("its results hold no arrays or numbers")
        gradients = self._gradients(results) if backward and self._model.request.train else []
        return _Outcome(arrays, gradients)

    def _gradients(self, results: list[Any]) -> list[Any]:
        """Of a sum with random weights, as a plain sum of normalised rows hardly has any."""
        torch, parameters = sys.modules["torch"], self._model.parameters
        generator, outputs = torch.Generator().manual_seed(0), differentiable(results)
        weights = [torch.randn(each.shape, generator=generator).to(each) for each in outputs]
        found = torch.autograd.grad(outputs, parameters, weights, allow_unused=True)
        gradients = []
        for parameter, gradient in zip(parameters, found, strict=True):
            whole = torch.zeros_like(parameter) if gradient is None else gradient.to_dense()
            # An odd step does not keep to the same few columns.
            gradients.append(_array(whole.flatten()[:: whole.numel() // _MOST_ELEMENTS | 1]))
        return gradients

    @contextlib.contextmanager
    def _searching(self, forward: Forward, lengths: tuple[int, ...]) -> Iterator[Search]:
        """The search of `assert_isolated`, with what is known here of the model."""
        model, reference = self._model, self._reference(lengths, is_own=True)
        seeds = itertools.count(model.request.seed + 1)

        def checked(items: list[Any]) -> list[Any]:
            arrays = self._run(forward, items, backward=False).results
            return [each[0] if len(each) == 1 else each for each in arrays]

        try:
            search = Search(
                Caller(checked),
                reference.items,
                seed=model.request.seed,
                vary=lambda index: model.items([lengths[index]], next(seeds))[0],
                tolerance=self._tolerance,
                jittered=None if model.is_users else model.jittered,
                routes=not model.is_exact,
            )
            if _has_nan([[x.values for x in each.values()] for each in search.outputs]):
                raise WrongError("it gives NaN, where the items alone do not")
            yield search
        except RandomError:
            self._require_repeatable(reference, lengths)
            raise WrongError("it gives different results for the same batch") from None
        except UnsuitedError as error:
            raise UncheckableError(str(error)) from None

    def _require_same(
        self,
        forward: Forward,
        reference: _Reference,
        lengths: tuple[int, ...],
        backward: bool = True,
    ) -> None:
        found, expected = self._run(forward, reference.items, backward), reference.outcome
        errors = _item_errors(found.results, expected.results, lengths)
        error, length = max(zip(errors, lengths, strict=True))
        allowed = self._tolerance.alone
        if error > allowed and error > NOISE_FACTOR * self._noise(reference, lengths)[0]:
            self._require_repeatable(reference, lengths)
            raise WrongError(
                f"an item of length {length} differs from the same item alone by {error:.2g} of "
                "its size; its positions, its mask or its padding may be wrong"
            )
        error = max(_errors(found.gradients, expected.gradients), default=0)
        allowed *= GRADIENT_FACTOR
        if error > allowed and error > NOISE_FACTOR * self._noise(reference, lengths)[1]:
            raise WrongError(
                f"a gradient differs from that of the items alone by {error:.2g} of its size"
            )

    def _noise(self, reference: _Reference, lengths: tuple[int, ...]) -> tuple[float, float]:
        if reference.noise is None:
            with self._model.jittered():
                expected = reference.outcome
                found = self._run(self._model.alone, reference.items, bool(expected.gradients))
            reference.noise = (
                max(_item_errors(found.results, expected.results, lengths)),
                max(_errors(found.gradients, expected.gradients), default=0),
            )
            self._require_repeatable(reference, lengths)
        return reference.noise

    def _require_repeatable(self, reference: _Reference, lengths: tuple[int, ...]) -> None:
        again = self._run(self._model.alone, reference.items, backward=False).results
        if max(_item_errors(again, reference.outcome.results, lengths)) > self._tolerance.alone:
            raise UncheckableError(
                "the model gives different results for the same item, so no way can be checked; "
                "turn off whatever is random in it"
            )


def _results_of(forward: Forward, items: list[Any]) -> list[Any]:
    # A user's function may write to its items.
    results = forward(copy.deepcopy(items))
    if len(results) != len(items):
        raise WrongError(f"it gives {len(results)} results for {len(items)} items")
    return results


def _array(value: Any) -> Any:
    """A copy, since a way may give views of a buffer that it uses again."""
    if framework_of(value) == "torch":
        value = value.detach().cpu().double().numpy()
    try:
        return np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise WrongError(f"a result is {kind_of(value)}, not an array or a number") from None


def _item_errors(
    found: list[list[Any]], expected: list[list[Any]], lengths: tuple[int, ...]
) -> list[float]:
    """The worst of each item's arrays."""
    for ours, theirs, length in zip(found, expected, lengths, strict=True):
        shapes = [", ".join(str(array.shape) for array in each) for each in (ours, theirs)]
        if shapes[0] != shapes[1]:
            raise WrongError(f"an item of length {length} gives {shapes[0]}, not {shapes[1]}")
    errors = iter(_errors(leaves(found), leaves(expected)))
    return [max((next(errors) for _ in arrays), default=0) for arrays in expected]


def _errors(found: list[Any], expected: list[Any]) -> list[float]:
    """What should be 0, as the gradient of a key's bias, is all rounding. So no array counts as
    much smaller than is usual among them."""
    sizes = [_size(np.where(np.isfinite(array), array, 0)) for array in expected]
    least = max(0.1 * float(np.median([size for size in sizes if size] or [0])), 1e-300)
    with np.errstate(invalid="ignore"):
        gaps = [_size(np.where(a == b, 0, a - b)) for a, b in zip(found, expected, strict=True)]
    errors = (gap / max(size, least) for gap, size in zip(gaps, sizes, strict=True))
    return [np.inf if np.isnan(error) else error for error in errors]


def _has_nan(arrays: Any) -> bool:
    return any(np.isnan(array).any() for array in leaves(arrays))


def _size(array: Any) -> float:
    return float(np.sqrt(np.square(array).sum() / max(array.size, 1)))
