"""torch-njt: the jagged nested tensor, through its documented calls and with no workaround."""

import functools
import itertools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._layouts import Batch
from .._problem import Problem
from . import attention, dense, models, paged, rotary
from .optimizer import adamw
from .peer import Forward, Peer, Way, index, lengths_of, offsets_of
from .refusals import refusable
from .segments import Segments

# The first logs a page for each refusal, and the second a deprecation within PyTorch itself.
for _logger in ("torch.nested._internal.sdpa", "torch.fx._symbolic_trace"):
    logging.getLogger(_logger).setLevel(logging.ERROR)


_ATTENTIONS = ("attention", "paged_attention")


def _extremes(lengths: Sequence[int]) -> dict[str, int]:
    """Without these, PyTorch would read them from the offsets."""
    return {"min_seqlen": min(lengths, default=0), "max_seqlen": max(lengths, default=0)}


def _paged_attention(problem: Problem) -> Forward:
    scale = problem.params["scale"]

    def forward(
        q: Tensor, k_cache: Tensor, v_cache: Tensor, pages: Tensor, kv_lengths: Tensor, **plan: Any
    ) -> Tensor:
        slots = plan["slots"]
        numbers = pages.values()[pages.offsets()[slots.items] + slots.pages]
        k, v = (
            torch.nested.nested_tensor_from_jagged(rows, **plan["keys"])
            for rows in slots.gather(numbers, k_cache, v_cache)
        )
        return attention.attend(q, k, v, None, plan["causal"], scale)

    return forward


def _attention(problem: Problem) -> Forward:
    scale = problem.params["scale"]
    return lambda q, k, v, causal: attention.attend(q, k, v, None, causal, scale)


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


#: There are no convolutions: PyTorch's run over the packed values, and so across items.
_FORMULAS: dict[str, Way] = {
    **dense.ROW_WAYS,
    **dense.PRODUCT_WAYS,
    **dense.ways_along(1),
    "attention": _attention,
    "paged_attention": _paged_attention,
    "rope": rotary.rope,
    "encoder_layer": models.encoder_layer,
    "decoder_layer": models.decoder_layer,
    "expert_mlp": lambda _: models.gated_mlp,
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
        self._packed: dict[str, Tensor] = {}

    @classmethod
    def why_unsupported(cls, problem: Problem) -> str | None:
        if problem.op not in _ATTENTIONS:
            return None
        if attention.window_of(problem):
            return "a window needs a mask, and nested attention takes none"
        if attention.hides_later_keys(problem) and not attention.is_square(problem):
            return "is_causal is not end-aligned, and nested attention takes no mask"
        return None

    @refusable
    def plan(self) -> None:
        super().plan()
        self._forward = functools.partial(self._forward, **self._planned())

    def _planned(self) -> dict[str, Any]:
        """A formula's arguments that depend on sizes. They are not compiled into it."""
        problem = self.problem
        if problem.op in ("rope", "decoder_layer"):
            return {
                "rotation": rotary.Rotation(*map(self._like_x, rotary.packed_rotation(problem)))
            }
        if problem.op not in _ATTENTIONS:
            return {}
        planned: dict[str, Any] = {"causal": attention.hides_later_keys(problem)}
        if problem.op == "paged_attention":
            keys = attention.key_lengths(problem)
            planned["slots"] = paged.packed_slots(problem)
            planned["keys"] = {"offsets": paged.keys_of(problem).offsets, **_extremes(keys)}
        return planned

    def _like_x(self, rows: Tensor) -> Tensor:
        """Packed rows as a nested tensor that has the shape of `x`, and so its holes."""
        x, operand = self._packed["x"], self.problem.inputs["x"]
        values = rows.new_zeros(len(x.values()), *rows.shape[1:])
        values[Segments(self.problem, operand).places(x.offsets()[:-1])] = rows
        return torch.nested.nested_tensor_from_jagged(
            values, x.offsets(), x.lengths(), **_extremes(lengths_of(operand))
        )

    @refusable
    def pack(self, name: str, batch: Batch) -> Tensor:
        self._packed[name] = self._nested(name, batch)
        return self._packed[name]

    def _nested(self, name: str, batch: Batch) -> Tensor:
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
            **_extremes(rows),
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
