"""What the formulas ask of an engine: a graph of fixed shapes, on arrays that never move."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from ..._frameworks import Array
from ..._problem import Problem

#: A tensor in the engine's graph. It is f32, whatever the problem's dtype.
Value = Any


class Affine(NamedTuple):
    """Of a linear layer, a norm or a convolution."""

    weight: Value
    bias: Value | None = None


class Attention(NamedTuple):
    """One dense call."""

    items: int
    queries: int
    keys: int
    heads: int
    groups: int
    key_size: int
    value_size: int
    scale: float
    #: Only with as many queries as keys, and no mask.
    causal: bool = False
    #: (queries, keys), to add to the scores.
    mask: Value | None = None


class Graph(abc.ABC):
    """Each method is a step for which an engine has a fused op, or a pattern that it fuses."""

    #: What the engine raises if it will not compile or run a graph.
    refusals: ClassVar[tuple[type[Exception], ...]]

    def __init__(self, problem: Problem, design: str) -> None:
        self.problem, self.design = problem, design

    @classmethod
    def designs(cls, problem: Problem) -> Sequence[str]:
        """The ways to build the problem's graph that may be the fastest. The first suits small
        problems."""
        return ("plain",)

    @abc.abstractmethod
    def input(self, array: Array) -> Value:
        """Every call reads this contiguous array where it lies."""

    @abc.abstractmethod
    def constant(self, array: Array) -> Value:
        """Of f32. The engine may pack it once."""

    @abc.abstractmethod
    def output(self, value: Value, array: Array) -> None:
        """Every call writes into this contiguous array, which has the value's shape."""

    @abc.abstractmethod
    def compile(self) -> Callable[[], object]:
        """The call. It does not keep the inputs and outputs alive."""

    @abc.abstractmethod
    def reshape(self, x: Value, shape: Sequence[int]) -> Value: ...

    @abc.abstractmethod
    def split(self, x: Value, rows: Sequence[int]) -> Sequence[Value]: ...

    @abc.abstractmethod
    def concatenate(self, parts: Sequence[Value]) -> Value: ...

    @abc.abstractmethod
    def add(self, x: Value, other: Value) -> Value: ...

    @abc.abstractmethod
    def product(self, x: Value, other: Value, transposed: str = "nn") -> Value:
        """`transposed` has an n or a t for each of the two, as in BLAS."""

    @abc.abstractmethod
    def linear(self, x: Value, layer: Affine) -> Value: ...

    @abc.abstractmethod
    def linear_gelu(self, x: Value, layer: Affine) -> Value: ...

    @abc.abstractmethod
    def layer_norm(self, x: Value, norm: Affine) -> Value:
        """With the problem's `eps`, as is `rms_norm`."""

    @abc.abstractmethod
    def rms_norm(self, x: Value, weight: Value) -> Value: ...

    @abc.abstractmethod
    def gated(self, gate: Value, up: Value) -> Value:
        """silu(gate) · up."""

    @abc.abstractmethod
    def rotate(self, x: Value, heads: int, positions: Array, angles: Array) -> Value:
        """Takes (rows, heads · E), each row's position, and each position's E / 2 angles. The
        result has the same elements in any shape."""

    @abc.abstractmethod
    def attend(self, q: Value, k: Value, v: Value, call: Attention) -> Value:
        """Each of these, and the result, is (items, rows, heads · E)."""

    @abc.abstractmethod
    def convolve(self, images: Value, filters: Affine, stride: int, padding: int) -> Value:
        """All have their channels last."""

    def grouped_linear(self, x: Value, weights: Value, rows: Sequence[int]) -> Value:
        """Only for the design "grouped". The weights are (items, N, K)."""
        raise NotImplementedError
