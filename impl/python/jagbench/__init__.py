"""Checks and measures ways of batching variable-size tensors."""

from ._backend import Backend, UnsupportedError, backend
from ._layouts import Batch, Packed, Padded
from ._new_op import op
from ._problem import Operand, Problem

__all__ = [
    "Backend",
    "Batch",
    "Operand",
    "Packed",
    "Padded",
    "Problem",
    "UnsupportedError",
    "backend",
    "op",
]
