"""Checks and measures ways of batching variable-size tensors."""

from . import ops, testing
from ._backend import Backend, UnsupportedError, backend
from ._batches import BatchSampler, batches
from ._concatenation import Concatenation, cat
from ._layouts import Batch, Padded
from ._load import load
from ._new_op import op
from ._packed import Packed
from ._problem import Operand, Problem

__all__ = [
    "Backend",
    "Batch",
    "BatchSampler",
    "Concatenation",
    "Operand",
    "Packed",
    "Padded",
    "Problem",
    "UnsupportedError",
    "backend",
    "batches",
    "cat",
    "load",
    "op",
    "ops",
    "testing",
]
