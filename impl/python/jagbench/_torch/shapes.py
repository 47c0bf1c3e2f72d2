"""The shapes of each op's outputs, in sizes that may be symbolic.

The ops' own rules cannot take such sizes. They still check the inputs, when the graph runs.
"""

from collections.abc import Callable
from typing import Any

#: Of each input: a dense one's shape, or the shape of one row of a batch.
Shapes = dict[str, tuple[Any, ...]]
_Params = dict[str, Any]

_ELEMENTWISE = ("relu", "gelu", "silu", "sin", "cos", "exp", "chain", "add", "mul")
_LAYERS = ("layer_norm", "rms_norm", "encoder_layer", "decoder_layer", "expert_mlp")
_SAME_SHAPE = (*_ELEMENTWISE, *_LAYERS, "cumsum", "softmax", "rope", "causal_conv1d")
_REDUCTIONS = ("sum", "mean", "max", "var", "sentence_embedding")

#: The shape of a row of the first output, where that has the first input's lengths.
ROWS: dict[str, Callable[[Shapes], tuple[Any, ...]]] = {
    **dict.fromkeys(_SAME_SHAPE, lambda shapes: shapes["x"]),
    "linear": lambda shapes: shapes["weight"][:1],
    "bmm": lambda shapes: shapes["other"][-1:],
    "attention": lambda shapes: (*shapes["q"][:1], *shapes["v"][1:]),
    "paged_attention": lambda shapes: shapes["q"],
    "cross_entropy": lambda _: (),
    "lstm": lambda shapes: shapes["w_hh"][-1:],
}

#: The dense outputs, given the number of items too. Those that depend on lengths are not here.
DENSE: dict[str, Callable[[Any, Shapes, _Params], list[tuple[Any, ...]]]] = {
    **dict.fromkeys(_REDUCTIONS, lambda items, shapes, _: [(items, *shapes["x"])]),
    "l2_norm": lambda items, *_: [(items,)],
    "bmm_tn": lambda items, shapes, _: [(items, *shapes["x"], *shapes["other"])],
    "embedding_bag": lambda items, shapes, _: [(items, *shapes["table"][1:])],
    "cross_entropy": lambda _, __, params: [] if keeps_lengths("cross_entropy", params) else [()],
    "lstm": lambda items, shapes, _: [(items, *shapes["w_hh"][-1:])] * 2,
    "resize": lambda items, shapes, params: [(items, *params["size"], *shapes["image"][-1:])],
    "preprocess": lambda items, shapes, params: [
        (items, *shapes["image"][-1:], params["crop"], params["crop"])
    ],
}

#: The ops whose items differ in two dims, which only a list can hold.
GIVE_LISTS = ("bmm_nt", "conv2d")


def keeps_lengths(op: str, params: _Params) -> bool:
    """Whether the first output is a batch with the first input's lengths."""
    return op in ROWS and (op != "cross_entropy" or params["reduction"] == "none")
