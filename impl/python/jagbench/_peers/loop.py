"""torch-loop: a dense call for each item of a list."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from .._layouts import Batch
from .._problem import Problem
from . import attention, convolution, dense, models, paged, rotary
from .optimizer import adamw
from .peer import Forward, Peer, Way, dtype_named, index, is_per_item, lengths_of, result_of


def _each(item_way: Way, join: Callable[[list[Tensor]], Any] | None = None) -> Way:
    """By default a dense output is stacked, and a ragged one is left as a list."""

    def way(problem: Problem) -> Forward:
        formula = item_way(problem)
        ragged = [name for name, operand in problem.inputs.items() if operand.lengths is not None]
        # These come first among a formula's arguments, so `map` can pass them by position.
        own = [name for name in problem.inputs if name in ragged or is_per_item(problem, name)]
        own = [name for name in own if name != "grad_y"]
        joined = join or (torch.stack if result_of(problem).lengths is None else None)

        def forward(**inputs: Any) -> Any:
            columns = [inputs.pop(n) if n in ragged else inputs.pop(n).unbind() for n in own]
            items = list(map(functools.partial(formula, **inputs) if inputs else formula, *columns))
            return joined(items) if joined else items

        return forward

    return way


def _attention(problem: Problem) -> Forward:
    formula, causal = attention.formula(problem), problem.params["causal"]

    def under_mask(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        queries, keys, mask = q.shape[1], k.shape[1], None
        if causal and queries not in (1, keys):
            mask = q.new_ones(queries, keys, dtype=torch.bool).tril_(keys - queries)
        return formula(q, k, v, mask)

    window = attention.window_of(problem)
    attend = attention.windowed(problem, window) if window else under_mask

    def item(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        # Only four dims reach the fused kernels.
        y = attend(q.unsqueeze(0), k.unsqueeze(0), v.unsqueeze(0)).squeeze(0)
        blind = attention.blind_queries(causal, q.shape[0], k.shape[0])
        return torch.cat((torch.zeros_like(y[:blind]), y[blind:])) if blind else y

    return item


def _paged_attention(problem: Problem) -> Forward:
    attend, size = _attention(problem), paged.page_size(problem)
    lengths = attention.key_lengths(problem)

    def forward(
        q: list[Tensor], k_cache: Tensor, v_cache: Tensor, pages: list[Tensor], kv_lengths: Tensor
    ) -> list[Tensor]:
        def item(queries: Tensor, own: Tensor, keys: int) -> Tensor:
            used = own[: (keys + size - 1) // size]
            k, v = (each.index_select(0, used).flatten(0, 1)[:keys] for each in (k_cache, v_cache))
            return attend(queries, k, v)

        return list(map(item, q, pages, lengths))

    return forward


def _rope(problem: Problem) -> Forward:
    rotations = rotary.item_rotations(problem)
    return lambda x, start=None: list(map(rotary.Rotation.turn, rotations, x))


def _decoder_layer(problem: Problem) -> Forward:
    formula, rotations = models.decoder_layer(problem), rotary.item_rotations(problem)
    return lambda x, **weights: [
        formula(item.unsqueeze(0), rotation, **weights).squeeze(0)
        for item, rotation in zip(x, rotations, strict=True)
    ]


def _as_batch_of_one(batch_way: Way) -> Way:
    def item_way(problem: Problem) -> Forward:
        formula = batch_way(problem)
        return lambda item, **weights: formula(item.unsqueeze(0), **weights).squeeze(0)

    return _each(item_way)


def _embedding_bag(problem: Problem) -> Forward:
    start, mode = index(problem, [0]), problem.params["mode"]
    # Otherwise each item would have a gradient as large as the table.
    sparse = problem.pass_ != "forward" and mode != "max"
    return lambda indices, table: functional.embedding_bag(
        indices, table, start, mode=mode, sparse=sparse
    )


def _lstm(x: list[Tensor], **weights: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
    results = [models.lstm(item.unsqueeze(0), **weights) for item in x]
    y, h, c = ([result[i] for result in results] for i in range(3))
    return [item.squeeze(0) for item in y], torch.cat(h), torch.cat(c)


def _images(batch_way: Way) -> Way:
    def item_way(problem: Problem) -> Forward:
        formula = batch_way(problem)
        return lambda image: formula(image.unsqueeze(0))

    return _each(item_way, torch.cat)


def _preprocess(problem: Problem) -> Forward:
    crops, normalise = _images(models.resize_and_crop)(problem), models.normalise(problem)
    return lambda image: normalise(crops(image=image))


def _to_padded(problem: Problem) -> Forward:
    value, shape = problem.params["value"], problem.outputs["y"].shape
    if problem.inputs["x"].grids is None and problem.params["length"] is None:
        return lambda x: pad_sequence(x, batch_first=True, padding_value=value)
    dtype = dtype_named(problem.outputs["y"].dtype)

    def forward(x: list[Tensor]) -> Tensor:
        y = torch.full(shape, value, dtype=dtype, device=problem.device)
        for slot, item in zip(y, x, strict=True):
            slot[tuple(map(slice, item.shape))] = item
        return y

    return forward


def _from_padded(problem: Problem) -> Forward:
    rows = lengths_of(problem.outputs["y"])
    return lambda x, lengths: [item[:count].clone() for item, count in zip(x, rows, strict=True)]


def _cat(problem: Problem) -> Forward:
    if problem.params["dim"] == "batch":
        return lambda x, other: [item.clone() for item in x + other]
    return lambda x, other: [torch.cat(pair) for pair in zip(x, other, strict=True)]


_ITEM_WAYS = dense.ROW_WAYS | dense.PRODUCT_WAYS | dense.ways_along(0)


class ListPeer(Peer):
    """Takes the items as they lie, whatever their strides."""

    layout = "list"

    def pack(self, name: str, batch: Batch) -> list[Tensor]:
        return list(batch)


class Loop(ListPeer):
    name = "torch-loop"
    ways = {op: _each(way) for op, way in _ITEM_WAYS.items()} | {
        "sentence_embedding": dense.sentence_embedding(_each(_ITEM_WAYS["sum"])),
        "attention": _each(_attention),
        "paged_attention": _paged_attention,
        "rope": _rope,
        "encoder_layer": _as_batch_of_one(models.encoder_layer),
        "decoder_layer": _decoder_layer,
        "expert_mlp": _each(lambda _: models.gated_mlp),
        "causal_conv1d": _as_batch_of_one(lambda _: convolution.causal_conv1d),
        "conv2d": _as_batch_of_one(convolution.conv2d),
        "embedding_bag": _each(_embedding_bag, torch.cat),
        "cross_entropy": dense.cross_entropy_of_parts,
        "lstm": lambda _: _lstm,
        "adamw": adamw(),
        "resize": _images(models.resize),
        "preprocess": _preprocess,
        "to_padded": _to_padded,
        "from_padded": _from_padded,
        "cat": _cat,
    }


BACKENDS = [Loop]
