"""A BERT's own weights through jagbench's CPU kernels, with no padding."""

import itertools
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


def aligned(weight: torch.Tensor) -> torch.Tensor:
    """Moves, once, a weight that a file left at an odd address. Each call would copy it."""
    if weight.data_ptr() % weight.element_size():
        with torch.inference_mode(weight.is_inference()):
            weight.data = weight.data.clone()
    return weight


def weights_of(layer: Any, names: str) -> dict[str, Any]:
    """Joining q, k and v costs little, so no copy is kept that could go stale."""
    parts = [layer.get_submodule(name) for name in names.split()]
    if any(type(part) not in (torch.nn.Linear, torch.nn.LayerNorm) for part in parts):
        raise ValueError("jagbench's kernels need plain layers: merge any adapter first")
    weights = {"eps": parts[-1].eps}
    for kind in ("weight", "bias"):
        q, k, v, *others = (aligned(getattr(part, kind)) for part in parts)
        weights[f"in_{kind}"] = torch.cat((q, k, v))
        weights |= {f"{role}_{kind}": each for role, each in zip(ROLES, others, strict=True)}
    return weights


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
