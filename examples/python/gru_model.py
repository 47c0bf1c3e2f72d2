"""A recurrent model over frames of audio features, for `jagbench advise --model`."""

from typing import Any

import torch
from torch.nn.utils import rnn

FEATURES = 80
gru = torch.nn.GRU(FEATURES, 256, num_layers=2, batch_first=True)


def setup(device: str, dtype: str, train: bool) -> None:
    gru.to(device, getattr(torch, dtype)).train(train)


def item(length: int) -> torch.Tensor:
    return torch.randn(length, FEATURES)


def like_weights(frames: Any) -> Any:
    return frames.to(gru.weight_ih_l0.device, gru.weight_ih_l0.dtype)


def padded(items: list[torch.Tensor]) -> list[torch.Tensor]:
    """It runs in one direction only, so the padding after an item cannot reach it."""
    states, _ = gru(like_weights(rnn.pad_sequence(items, batch_first=True)))
    return [row[: len(frames)] for row, frames in zip(states.unbind(), items, strict=True)]


def jagged(items: list[torch.Tensor]) -> list[torch.Tensor]:
    states, _ = gru(like_weights(rnn.pack_sequence(items, enforce_sorted=False)))
    rows, lengths = rnn.pad_packed_sequence(states, batch_first=True)
    return [row[:length] for row, length in zip(rows.unbind(), lengths.tolist(), strict=True)]
