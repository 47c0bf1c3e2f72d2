"""The usual ways of packing a Hugging Face model, as training scripts have them. Many leak."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import transformers

from .code.block_masked import block_mask
from .code.positions import restarted_positions
from .model import Packing

#: From the model and the items to the keyword arguments of one call.
_Inputs = Callable[[Any, list[torch.Tensor]], dict[str, Any]]


def _concatenated(_model: Any, items: list[torch.Tensor]) -> dict[str, Any]:
    return {"input_ids": torch.cat(items)[None]}


def _collated(_model: Any, items: list[torch.Tensor]) -> dict[str, Any]:
    batch = transformers.DataCollatorWithFlattening()([{"input_ids": item} for item in items])
    # The labels are for a head, and the model is run without one.
    return {name: value for name, value in batch.items() if name != "labels"}


def _with_positions(model: Any, items: list[torch.Tensor]) -> dict[str, Any]:
    ids = torch.cat(items)
    positions = restarted_positions(model, ids, [len(item) for item in items])
    return {"input_ids": ids[None], "position_ids": positions[None]}


def _with_ones(model: Any, items: list[torch.Tensor]) -> dict[str, Any]:
    inputs = _with_positions(model, items)
    return inputs | {"attention_mask": torch.ones_like(inputs["input_ids"])}


def _without_cache(model: Any, items: list[torch.Tensor]) -> dict[str, Any]:
    return _with_positions(model, items) | {"use_cache": False}


def _with_block_mask(model: Any, items: list[torch.Tensor]) -> dict[str, Any]:
    owners = torch.repeat_interleave(torch.tensor([len(item) for item in items]))
    mask = block_mask(model, owners[None].to(model.device))
    return _with_positions(model, items) | {"attention_mask": mask}


def _padded(side: str, model: Any, items: list[torch.Tensor]) -> dict[str, Any]:
    pad = functools.partial(torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side=side)
    # RoBERTa and its kin know their padding by its id.
    filler = getattr(model.config.get_text_config(), "pad_token_id", None) or 0
    return {
        "input_ids": pad(items, padding_value=max(filler, 0)),
        "attention_mask": pad([torch.ones_like(item) for item in items]),
    }


_USUAL: dict[str, tuple[_Inputs, str]] = {
    "concatenated": (_concatenated, "one row of ids, and nothing else"),
    "collator": (_collated, "DataCollatorWithFlattening's output, with the model's defaults"),
    "positions-ones": (_with_ones, "one row, position ids and a mask of ones"),
    "positions-no-cache": (_without_cache, "one row, position ids and use_cache=False"),
    "positions-block-mask": (_with_block_mask, "one row, position ids and a block mask"),
    "right-padded": (functools.partial(_padded, "right"), "padding on the right, with its mask"),
    "left-padded": (functools.partial(_padded, "left"), "padding on the left, with its mask"),
}


def usual_packings(model: Any, train: bool) -> dict[str, Packing]:
    return {
        name: Packing(how, functools.partial(_hidden_states, model, train, inputs))
        for name, (inputs, how) in _USUAL.items()
    }


def _hidden_states(model: Any, train: bool, inputs: _Inputs, items: list[Any]) -> list[Any]:
    given = {
        name: value.to(model.device) if isinstance(value, torch.Tensor) else value
        for name, value in inputs(model, items).items()
    }
    with torch.set_grad_enabled(train):
        states = model(**given)[0]
    # One row has no padding.
    tokens = states[0] if len(states) == 1 else states[given["attention_mask"].bool()]
    return list(tokens.split([len(item) for item in items]))
