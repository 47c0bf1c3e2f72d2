"""One item at a time."""

from typing import Any

import torch


def hidden_states(model: Any, items: list[torch.Tensor]) -> list[torch.Tensor]:
    return [
        model(input_ids=item[None].to(model.device), use_cache=False)[0].squeeze(0)
        for item in items
    ]
