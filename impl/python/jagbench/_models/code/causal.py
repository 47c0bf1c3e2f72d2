"""Tells decoders from encoders."""

from typing import Any


def is_causal(model: Any) -> bool:
    """Whether a token sees only those before it, as the model's attention layers declare."""
    flags = (module.is_causal for module in model.modules() if hasattr(module, "is_causal"))
    return bool(getattr(model.config, "is_causal", True) and next(flags, False))
