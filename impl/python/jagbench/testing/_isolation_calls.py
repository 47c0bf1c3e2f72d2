"""Calls the function under test on copies of the items, and keeps copies of what it gives."""

import contextlib
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import framework_of
from .._wording import kind_of
from ._isolation_items import as_numpy, copied, dtype_name, is_real_valued, mapped, parts_of

#: A parameter's gradient is summed down to this many numbers. A prime does not keep to columns.
_FOLDED_SIZE = 4093


class Item(NamedTuple):
    value: Any
    #: Of the random weights of its result, in the sum that a backward pass starts from.
    seed: int


class Output(NamedTuple):
    values: Any  # In float64.
    #: None for whole numbers, which nothing rounds.
    dtype: str | None
    is_gradient: bool = False


#: An item's outputs, by what a message calls them.
Outputs = dict[str, Output]


class ResultsError(TypeError):
    """The function does not give one result for each item."""


class Caller:
    def __init__(
        self,
        forward: Callable[[list[Any]], Any],
        input_gradients: bool = False,
        parameters: Sequence[Any] = (),
    ) -> None:
        self._forward = forward
        self._input_gradients = input_gradients
        self._parameters = list(parameters)

    def __call__(self, batch: Sequence[Item]) -> list[Outputs]:
        wants_gradients = self._input_gradients or bool(self._parameters)
        with sys.modules["torch"].enable_grad() if wants_gradients else contextlib.nullcontext():
            inputs = [item.value for item in batch]
            if self._input_gradients:
                inputs = [mapped(value, _tracked) for value in inputs]
            copies = [copied(value, keep_graph=self._input_gradients) for value in inputs]
            results = _listed(self._forward(copies), len(batch))
            outputs = [
                {f"result{path}": _output(part) for path, part in parts_of(result).items()}
                for result in results
            ]
            if wants_gradients:
                sums = [_weighted_sum(x, item.seed) for x, item in zip(results, batch, strict=True)]
                self._add_gradients(inputs, sums, outputs)
        return outputs

    def _add_gradients(self, inputs: list[Any], sums: list[Any], outputs: list[Outputs]) -> None:
        tracked = [
            (outputs[i], f"gradient{path}", part)
            for i, value in enumerate(inputs)
            for path, part in parts_of(value).items()
            if self._input_gradients and getattr(part, "requires_grad", False)
        ]
        found = _gradients(sum(sums), [part for _, _, part in tracked])
        for (owner, name, _), gradient in zip(tracked, found, strict=True):
            owner[name] = _output(gradient)._replace(is_gradient=True)
        if not self._parameters:
            return
        coarsest = min(self._parameters, key=lambda each: each.element_size())
        for owner, total in zip(outputs, sums, strict=True):
            # As one array, since a gradient that should be 0 is all rounding.
            folded = np.concatenate([_folded(x) for x in _gradients(total, self._parameters)])
            owner["gradient of the parameters"] = Output(folded, dtype_name(coarsest), True)


def can_have_gradient(part: Any) -> bool:
    return framework_of(part) == "torch" and is_real_valued(part)


def _tracked(_path: str, part: Any) -> Any:
    return part.detach().clone().requires_grad_() if can_have_gradient(part) else part


def _listed(results: Any, count: int) -> list[Any]:
    remedy = "it must return a list with one result for each item"
    is_listable = hasattr(results, "__iter__") and getattr(results, "ndim", 1) > 0
    if not is_listable or isinstance(results, Mapping | str):
        raise ResultsError(f"forward returned {kind_of(results)}; {remedy}")
    listed = list(results.unbind() if framework_of(results) == "torch" else results)
    if len(listed) != count:
        raise ResultsError(f"forward returned {len(listed)} results for {count} items; {remedy}")
    return listed


def _output(part: Any) -> Output:
    if isinstance(part, np.generic):
        array, dtype = np.asarray(part), dtype_name(part)
    elif isinstance(part, int | float | complex):
        # Python's floats are wide, whatever they were computed in.
        array, dtype = np.asarray(part), "float32"
    elif framework_of(part):
        array, dtype = as_numpy(part), dtype_name(part)
    else:
        array, dtype = np.asarray(None), ""
    if array.dtype.kind not in "biufc":
        raise ResultsError(
            f"forward returned {kind_of(part)} that holds no numbers; a result must be an "
            "array or a number, or a tuple, list or dict of them"
        )
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], axis=-1)
    return Output(array.astype(np.float64), dtype if array.dtype.kind == "f" else None)


def _weighted_sum(result: Any, seed: int) -> Any:
    """With random weights, as a plain sum of normalised rows has hardly any gradient."""
    torch = sys.modules["torch"]
    generator, total = torch.Generator().manual_seed(seed), torch.zeros(())
    for part in parts_of(result).values():
        if getattr(part, "requires_grad", False):
            weights = torch.randn(part.shape, generator=generator).to(part)
            total = total + (part * weights).real.sum()
    return total


def _gradients(total: Any, tensors: list[Any]) -> list[Any]:
    torch, found = sys.modules["torch"], [None] * len(tensors)
    if tensors and total.requires_grad:
        found = torch.autograd.grad(total, tensors, retain_graph=True, allow_unused=True)
    pairs = zip(tensors, found, strict=True)
    return [torch.zeros_like(tensor) if each is None else each for tensor, each in pairs]


def _folded(gradient: Any) -> Any:
    flat = _output(gradient).values.ravel()
    rows = max(math.ceil(len(flat) / _FOLDED_SIZE), 1)
    return np.pad(flat, (0, -len(flat) % _FOLDED_SIZE * (rows > 1))).reshape(rows, -1).sum(axis=0)
