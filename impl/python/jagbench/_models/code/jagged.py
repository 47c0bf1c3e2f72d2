"""A BERT's own weights through jagbench's CPU kernels, with no padding."""

import itertools
import operator
import weakref
from typing import Any

import torch

import jagbench

from .positions import restarted_positions

# What a layer calls its q, k and v, and then its other parts, in the order of ROLES.
ROLES = ("out", "norm1", "ff1", "ff2", "norm2")
BERT_PARTS = """attention.self.query attention.self.key attention.self.value attention.output.dense
    attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm"""
DISTILBERT_PARTS = """attention.q_lin attention.k_lin attention.v_lin attention.out_lin
    sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm"""

# By layer, for as long as the layer lives.
PREPARED: "weakref.WeakKeyDictionary[Any, Matrices]" = weakref.WeakKeyDictionary()


class Matrices:
    """A layer's matrices, packed once, and what shows whether the layer still has them."""

    def __init__(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *others: torch.Tensor):
        self.stamps = stamps_of([q, k, v, *others])
        plain = [each.detach() for each in (q, k, v, *others)]
        # A write through `.data` leaves no stamp, so the first row and column are compared too.
        self.edges = [edge for each in plain for edge in (each[0], each[:, 0])]
        self.seen = torch.cat(self.edges)
        joined = zip(("in", "out", "ff1", "ff2"), (torch.cat(plain[:3]), *plain[3:]), strict=True)
        self.weights = {f"{role}_weight": jagbench.ops.prepare(each) for role, each in joined}

    def are(self, matrices: list[torch.Tensor]) -> bool:
        return stamps_of(matrices) == self.stamps and torch.cat(self.edges).equal(self.seen)


def stamps_of(tensors: list[torch.Tensor]) -> list[tuple[int, int]]:
    """They differ once a tensor has been replaced, converted, or written in place."""
    return [(each.data_ptr(), 0 if each.is_inference() else each._version) for each in tensors]


def weights_of(layer: Any, names: str) -> dict[str, Any]:
    parts = operator.attrgetter(*names.split())(layer)
    if any(type(part) not in (torch.nn.Linear, torch.nn.LayerNorm) for part in parts):
        raise ValueError("jagbench's kernels need plain layers: merge any adapter first")
    q, k, v, out, norm1, ff1, ff2, norm2 = parts
    matrices = [part.weight for part in (q, k, v, out, ff1, ff2)]
    if layer not in PREPARED or not PREPARED[layer].are(matrices):
        PREPARED[layer] = Matrices(*matrices)
    return PREPARED[layer].weights | {
        "in_bias": torch.cat((q.bias, k.bias, v.bias)),
        **{f"{role}_bias": part.bias for role, part in zip(ROLES, parts[3:], strict=True)},
        "norm1_weight": norm1.weight,
        "norm2_weight": norm2.weight,
        "eps": norm2.eps,
    }


def hidden_states(model: Any, items: list[torch.Tensor]) -> list[torch.Tensor]:
    if model.training:
        raise ValueError("jagbench's kernels have no dropout or gradients: call model.eval()")
    ids, lengths = torch.cat(items), [len(item) for item in items]
    positions = restarted_positions(model, ids, lengths)
    values = model.embeddings(input_ids=ids[None], position_ids=positions[None])[0]
    if hasattr(model, "embeddings_project"):  # ELECTRA's embeddings may be narrower.
        values = model.embeddings_project(values)
    batch = jagbench.ops.from_offsets(values, [0, *itertools.accumulate(lengths)])
    distilled, heads = hasattr(model, "transformer"), model.config.num_attention_heads
    for layer in (model.transformer if distilled else model.encoder).layer:
        weights = weights_of(layer, DISTILBERT_PARTS if distilled else BERT_PARTS)
        batch = jagbench.ops.encoder_layer(batch, heads=heads, **weights)
    return list(batch.values.split(lengths))
