"""torch-njt: the jagged nested tensor, through its documented calls and with no workaround."""

import itertools
import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._layouts import Batch
from .._problem import Problem
from . import dense, models
from .optimizer import adamw
from .peer import Forward, Peer, Way, index, lengths_of, offsets_of
from .refusals import refusable

# The first logs a page for each refusal, and the second a deprecation within PyTorch itself.
for _logger in ("torch.nested._internal.sdpa", "torch.fx._symbolic_trace"):
    logging.getLogger(_logger).setLevel(logging.ERROR)


def _embedding_bag(problem: Problem) -> Forward:
    mode = problem.params["mode"]
    return lambda indices, table: functional.embedding_bag(indices, table, mode=mode)


def _cross_entropy(problem: Problem) -> Forward:
    formula = dense.cross_entropy(problem)
    return lambda logits, target: formula(logits.transpose(1, 2), target)


def _to_padded(problem: Problem) -> Forward:
    value, length = problem.params["value"], problem.params["length"]

    def forward(x: Tensor) -> Tensor:
        size = None if length is None else (x.shape[0], int(length), *x.shape[2:])
        return torch.nested.to_padded_tensor(x, value, size)

    return forward


def _from_padded(x: Tensor, lengths: Tensor) -> Tensor:
    return torch.nested.narrow(x, 1, 0, lengths, layout=torch.jagged).contiguous()


def _cat(problem: Problem) -> Forward:
    dim = 0 if problem.params["dim"] == "batch" else 1
    return lambda x, other: torch.cat((x, other), dim)


_FORMULAS: dict[str, Way] = {
    **dense.ROW_WAYS,
    **dense.PRODUCT_WAYS,
    **dense.ways_along(1),
    "attention": models.attention,
    "encoder_layer": models.encoder_layer,
    "embedding_bag": _embedding_bag,
    "cross_entropy": _cross_entropy,
    "lstm": lambda _: models.lstm,
    "resize": models.resize,
    "to_padded": _to_padded,
    "from_padded": lambda _: _from_padded,
    "cat": _cat,
}


def ways_through(wrap: Callable[[Way], Way]) -> dict[str, Way]:
    ways = {op: wrap(formula) for op, formula in _FORMULAS.items()}
    return ways | {"sentence_embedding": dense.sentence_embedding(ways["sum"])}


def _adamw(problem: Problem) -> Forward:
    step = adamw(tensors=1)(problem)
    return lambda **inputs: step(**{name: [nested] for name, nested in inputs.items()})


class Nested(Peer):
    name = "torch-njt"
    ways = ways_through(lambda way: way) | {"adamw": _adamw}

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        #: Nested tensors have the same shape only if they share these very tensors.
        self._structures: dict[object, tuple[Tensor, Tensor | None]] = {}
        #: The harness's own views of inputs that are not copied. `unbind` refuses some offsets that
        #: an op takes, and the op would then go unchecked.
        self._given: dict[str, Batch] = {}

    @classmethod
    def why_unsupported(cls, problem: Problem) -> str | None:
        if problem.op == "attention" and problem.params["causal"] and not models.is_square(problem):
            return "is_causal is not end-aligned, and nested attention takes no mask"
        return None

    @refusable
    def pack(self, name: str, batch: Batch) -> Tensor:
        operand = self.problem.inputs[name]
        rows = lengths_of(operand)
        if operand.grids is not None or (batch.values is None and not batch):
            return self._from_list(operand.grids, batch)
        if batch.values is not None:
            self._given[name] = batch
        if (rows, batch.offsets) not in self._structures:
            self._structures[rows, batch.offsets] = self._structure(name, batch.offsets)
        return torch.nested.nested_tensor_from_jagged(
            torch.cat(batch) if batch.values is None else batch.values,
            *self._structures[rows, batch.offsets],
            min_seqlen=min(rows, default=0),
            max_seqlen=max(rows, default=0),
        )

    def _from_list(self, grids: object, batch: Batch) -> Tensor:
        """PyTorch finds which dim is ragged, and refuses if several are."""
        found = torch.nested.as_nested_tensor(list(batch), layout=torch.jagged)
        offsets, _ = self._structures.setdefault(grids, (found.offsets(), None))
        if offsets is found.offsets():
            return found
        dim = next(i for i, size in enumerate(found.shape) if not isinstance(size, int))
        return torch.nested.nested_tensor_from_jagged(found.values(), offsets, jagged_dim=dim)

    def _structure(self, name: str, starts: tuple[int, ...] | None) -> tuple[Tensor, Tensor | None]:
        """Offsets, and lengths if there are holes between the items."""
        problem, operand = self.problem, self.problem.inputs[name]
        if starts is None:
            return offsets_of(problem, operand), None
        rows = lengths_of(operand)
        holes = rows != tuple(end - start for start, end in itertools.pairwise(starts))
        return index(problem, starts), index(problem, rows) if holes else None

    @refusable
    def unpack(self, name: str, held: Any) -> list[Tensor]:
        return list(self._given[name] if name in self._given else held.unbind())


BACKENDS = [Nested]
