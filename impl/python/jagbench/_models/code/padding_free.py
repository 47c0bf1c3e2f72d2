"""All the items in one row. Only attention needs to know where each ends."""

import itertools
from typing import Any, NamedTuple

import torch
import transformers

from .positions import restarted_positions


class Packing(NamedTuple):
    runs: list[tuple[int, int]]  # The count and the length of each run of equally long items.
    offsets: torch.Tensor  # Where each item starts and the last ends, as int32 on the device.


stock_attention = transformers.AttentionInterface()["sdpa"]


def packed_attention(module: Any, q: Any, k: Any, v: Any, *rest: Any, **options: Any) -> Any:
    """Takes (1, heads, tokens, size) and gives (1, tokens, heads, size), as transformers asks."""
    packing = options.pop("packing", None)
    if packing is None:
        return stock_attention(module, q, k, v, *rest, **options)
    options.pop("attention_mask", None)
    q, k, v = (x.squeeze(0).transpose(0, 1) for x in (q, k, v))
    causal = options.get("is_causal")
    causal = getattr(module, "is_causal", True) if causal is None else causal
    # A token sees those that are nearer than this.
    longest = packing.runs[0][1]
    window = min(options.get("sliding_window") or longest, longest)

    if q.is_cuda and not options.get("dropout"):
        fused = fused_attention(q, k, v, packing, causal, window, options.get("scaling"))
        if fused is not None:
            return fused[None], None
    sizes, results = [count * length for count, length in packing.runs], []
    for run, *parts in zip(packing.runs, *(x.split(sizes) for x in (q, k, v)), strict=True):
        near = None
        if run[1] > window:
            near = torch.ones(1, 1, run[1], run[1], dtype=torch.bool, device=q.device)
            near = near.triu_(1 - window).tril_(0 if causal else window - 1)
        batch = (x.unflatten(0, run).transpose(1, 2) for x in parts)
        results.append(stock_attention(module, *batch, near, **options)[0].flatten(0, 1))
    return torch.cat(results)[None], None


def fused_attention(
    q: Any, k: Any, v: Any, packing: Packing, causal: bool, window: int, scale: float | None
) -> torch.Tensor | None:
    """All the items in one call on a GPU, or None if PyTorch has no kernel for them."""
    size, longest = q.shape[-1], packing.runs[0][1]
    bounds = (packing.offsets, packing.offsets, longest, longest)
    if size % 8 or size > 128 or size != v.shape[-1] or torch.cuda.get_device_capability() < (8, 0):
        return None
    if q.element_size() == 2 and torch.__version__ >= "2.13":
        from torch.nn.attention.varlen import varlen_attn

        reach = window - 1 if window < longest else -1
        sides = (reach, 0 if causal else reach)
        return varlen_attn(q, k, v, *bounds, scale=scale, window_size=sides, enable_gqa=True)
    if q.element_size() == 8 or window < longest:
        return None
    if (group := q.shape[1] // k.shape[1]) > 1:
        k, v = (x.repeat_interleave(group, 1) for x in (k, v))
    for_backward = torch.is_grad_enabled()
    # The kernel that PyTorch's nested tensors call, which also takes float32.
    return torch.ops.aten._efficient_attention_forward(
        q[None], k[None], v[None], None, *bounds, 0.0, int(causal), for_backward, scale=scale
    )[0].squeeze(0)


# Calls without `packing` go through as before. Switching the model over for each call would not be
# safe among threads, nor under gradient checkpointing, which runs the layers again later.
transformers.AttentionInterface.register("sdpa", packed_attention)


def hidden_states(model: Any, items: list[torch.Tensor]) -> list[torch.Tensor]:
    if model.config._attn_implementation != "sdpa":
        raise ValueError("padding-free needs a model with attn_implementation='sdpa'")
    ids, lengths = torch.cat(items), [len(item) for item in items]
    runs = [(len(list(run)), length) for length, run in itertools.groupby(lengths)]
    offsets = torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32)
    states = model(
        input_ids=ids[None].to(model.device),
        position_ids=restarted_positions(model, ids, lengths)[None].to(model.device),
        # With this the model builds no mask, and any layer that is not told of the items fails.
        attention_mask=torch.empty(1, 1, 0, 0, dtype=torch.bool, device=model.device),
        use_cache=False,
        packing=Packing(runs, offsets.to(model.device)),
    )[0]
    return list(states.squeeze(0).split(lengths))
