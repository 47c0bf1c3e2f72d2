"""Every item padded to the longest."""

from typing import Any

import torch

from .causal import is_causal


def hidden_states(model: Any, items: list[torch.Tensor]) -> list[torch.Tensor]:
    lengths = [len(item) for item in items]
    width = lengths[0]
    ids = torch.nn.utils.rnn.pad_sequence(items, batch_first=True).to(model.device)
    # No token of a decoder sees the padding after it, and attention is faster without a mask.
    mask = None
    if lengths[-1] < width and not is_causal(model):
        mask = (torch.arange(width) < torch.tensor(lengths)[:, None]).long().to(model.device)
    states = model(input_ids=ids, attention_mask=mask, use_cache=False)[0]
    # One split, since the gradient of each slice would be as large as the whole batch.
    pieces = [size for length in lengths for size in (length, width - length)]
    return list(states.flatten(0, 1).split(pieces)[::2])
