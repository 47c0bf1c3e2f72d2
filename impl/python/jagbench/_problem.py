"""One call of an op, without its elements."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Operand:
    """An input or an output."""

    name: str
    dtype: str
    #: Of a dense operand, its shape. Of a ragged one, that of a row.
    shape: tuple[int, ...]
    #: Each item's rows, or None for a dense operand. Several ragged dims count as their product.
    lengths: tuple[int, ...] | None = None
    #: Only where several dims are ragged, as in images: each item's sizes in those.
    grids: tuple[tuple[int, ...], ...] | None = None
    #: Only of a dense i64 vector, such as `kv_lengths`: its elements. They are part of the problem
    #: and never change between calls, so a plan may depend on them.
    indices: tuple[int, ...] | None = None

    def item_shapes(self) -> list[tuple[int, ...]]:
        if self.grids is not None:
            return [(*grid, *self.shape) for grid in self.grids]
        return [(length, *self.shape) for length in self.lengths or ()]


@dataclass(frozen=True)
class Problem:
    op: str
    #: "forward", "backward" or "train".
    pass_: str
    dtype: str
    device: str
    threads: int
    #: The most buckets that a backend which buckets should use.
    buckets: int
    params: Mapping[str, Any]
    #: Both in the op's order. An output with an input's name is that input, updated in place.
    inputs: Mapping[str, Operand]
    outputs: Mapping[str, Operand]
    #: The inputs whose elements never change on this problem: the weights, under `--weights
    #: constant`. `run` still gets them.
    constants: frozenset[str] = frozenset()
    #: A place for what the backend makes of those. It outlasts the backend, which end-to-end timing
    #: makes anew for each call.
    prepared: dict[Any, Any] = field(default_factory=dict, compare=False, repr=False)

    def operand(self, name: str) -> Operand:
        return self.inputs[name] if name in self.inputs else self.outputs[name]
