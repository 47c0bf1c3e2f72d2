"""Positions for items that share a row."""

from typing import Any

import torch


def restarted_positions(model: Any, ids: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    """The position that each token has in its item alone. `ids` has the items end to end."""
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    # RoBERTa and its kin count from after their padding token, and do not count that token.
    padding = getattr(table, "padding_idx", None)
    counted = torch.ones_like(ids) if padding is None else (ids != padding).long()
    sizes = torch.tensor(lengths, device=ids.device)
    before = counted.cumsum(0) - counted
    positions = before - before[sizes.cumsum(0) - sizes].repeat_interleave(sizes)
    return positions if padding is None else (positions + 1) * counted + padding
