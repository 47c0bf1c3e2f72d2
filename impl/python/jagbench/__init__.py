"""Checks and measures ways of batching variable-size tensors."""

from . import ops, testing
from ._backend import Backend, UnsupportedError, backend
from ._batches import BatchSampler, batches
from ._concatenation import Concatenation, cat
from ._layouts import Batch, Padded
from ._load import load
from ._new_op import Integers, Size, op
from ._packed import Packed
from ._prepared import Prepared
from ._problem import Operand, Problem

__all__ = [
    "Backend",
    "Batch",
    "BatchSampler",
    "Concatenation",
    "Integers",
    "Operand",
    "Packed",
    "Padded",
    "Prepared",
    "Problem",
    "Size",
    "UnsupportedError",
    "backend",
    "batches",
    "cat",
    "load",
    "op",
    "ops",
    "testing",
]
