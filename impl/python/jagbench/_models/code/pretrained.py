"""What every way of running a Hugging Face model has around it."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from .settings import DEVICE, DTYPE, MAX_LENGTH, MODEL, TRAIN, hidden_states


def load_model() -> Any:
    """The model as it was timed. One that you load yourself will do as well."""
    model = transformers.AutoModel.from_pretrained(
        MODEL,
        dtype=getattr(torch, DTYPE),
        trust_remote_code=False,
        weights_only=True,
        # A config could name kernels to download.
        attn_implementation=None,
        experts_implementation=None,
    )
    return model.to(DEVICE).train(TRAIN)


def tokenize(texts: Sequence[str]) -> list[torch.Tensor]:
    """Each text's token ids, cut at the model's limit."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, trust_remote_code=False)
    encoded = tokenizer(list(texts), truncation=MAX_LENGTH is not None, max_length=MAX_LENGTH)
    return [torch.tensor(ids, dtype=torch.long) for ids in encoded["input_ids"]]


def forward(model: Any, items: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Each item's last hidden states, as (tokens, width). An item is a vector of token ids."""
    model = model.base_model
    lengths = [len(item) for item in items]
    order = sorted((i for i, length in enumerate(lengths) if length), key=lambda i: -lengths[i])
    with torch.set_grad_enabled(TRAIN and torch.is_grad_enabled()):
        states = hidden_states(model, [items[i] for i in order]) if order else []
    found = dict(zip(order, states, strict=True))
    width = states[0].shape[-1] if states else model.config.get_text_config().hidden_size
    return [
        found[i] if length else torch.empty(0, width, dtype=model.dtype, device=model.device)
        for i, length in enumerate(lengths)
    ]
