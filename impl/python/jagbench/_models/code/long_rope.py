"""Follows a way, for a model whose rotary frequencies depend on the longest item in a call."""

from typing import Any

import torch

from .settings import hidden_states

hidden_states_together = hidden_states


def hidden_states(model: Any, items: list[torch.Tensor]) -> list[torch.Tensor]:  # type: ignore[no-redef]
    """One long item would change the rotary frequencies of all, so the short ones run apart."""
    limit = model.config.get_text_config().rope_parameters["original_max_position_embeddings"]
    long = sum(len(item) > limit for item in items)
    groups = filter(None, (items[:long], items[long:]))
    return [states for group in groups for states in hidden_states_together(model, group)]
