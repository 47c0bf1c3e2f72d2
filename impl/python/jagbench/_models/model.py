"""What checking and timing need of a model, wherever it comes from."""

import contextlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from .source import Source

#: From a batch's items to their results.
Forward = Callable[[list[Any]], list[Any]]

_DTYPES = {"f64": "float64", "f32": "float32", "bf16": "bfloat16", "f16": "float16"}


class Request(NamedTuple):
    model: str
    device: str
    dtype: str
    train: bool
    threads: int
    seed: int

    def settings(self) -> dict[str, object]:
        """The constants that the code of every way starts with."""
        dtype = _DTYPES[self.dtype]
        return {"MODEL": self.model, "DEVICE": self.device, "DTYPE": dtype, "TRAIN": self.train}


class Priors(NamedTuple):
    """Rough costs of the pass that was asked for, which the harness corrects by measuring."""

    flops_a_row: float
    flops_a_pair: float
    bytes_a_row: float


@dataclass
class Way:
    layout: str
    source: Source
    unsupported: str | None = None


class Packing(NamedTuple):
    """A way that `jagbench leaks` tries, and that `advise` would never hand over."""

    how: str
    forward: Forward


class Model(ABC):
    request: Request
    ways: dict[str, Way]
    packings: Mapping[str, Packing] = MappingProxyType({})
    max_length: int | None
    weight_bytes: int
    priors: Priors
    #: The path of a tokenizer.json.
    tokenizer: str | None = None
    #: The PyTorch modules that make it up, and the tensors that training gives gradients.
    modules: Sequence[Any] = ()
    parameters: Sequence[Any] = ()
    #: Whether an item's arithmetic is the same, to the bit, whatever values the other items have.
    is_exact = False
    #: Whether the ways are the user's, so that an exception is a fault and not a limit of ours.
    is_users = False

    @abstractmethod
    def items(self, lengths: Sequence[int], seed: int) -> list[Any]:
        """With random values, which are the same for the same seed."""

    @abstractmethod
    def forward_of(self, way: str) -> Forward:
        """Runs that way's source."""

    @abstractmethod
    def alone(self, items: list[Any]) -> list[Any]:
        """The results that every way must give."""

    @abstractmethod
    def explain(self, error: BaseException) -> str:
        """In one line."""

    def jittered(self) -> contextlib.AbstractContextManager[None]:
        """Meanwhile the inputs are off by a rounding, which shows how far that carries."""
        return contextlib.nullcontext()

    def narrowed(self) -> contextlib.AbstractContextManager[None]:
        """Meanwhile short items meet any rule that is otherwise only for long ones."""
        return contextlib.nullcontext()

    def drop_gradients(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @contextlib.contextmanager
    def without_dropout(self) -> Iterator[None]:
        """Batch norm keeps its mode, as in training it mixes items. So do recurrent layers, since
        cuDNN has no backward pass for them otherwise, and their dropout is set to 0 instead."""
        changes = []
        for part in (part for module in self.modules for part in module.modules()):
            layers = sys.modules["torch"].nn.modules
            if isinstance(part, layers.RNNBase):
                changes.append((part, "dropout", 0.0))
            elif not isinstance(part, layers.batchnorm._BatchNorm):
                changes.append((part, "training", False))
        with changed(changes):
            yield


@contextlib.contextmanager
def changed(changes: Sequence[tuple[object, str, object]]) -> Iterator[None]:
    """Gives each owner's attribute a value for a while."""
    before = [(owner, name, getattr(owner, name)) for owner, name, _ in changes]
    try:
        for change in changes:
            setattr(*change)
        yield
    finally:
        for change in before:
            setattr(*change)


def leaves(value: Any) -> list[Any]:
    """The arrays and numbers in a result, which may be a tuple, a list or a dict of them."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in leaves(part)]
    return [] if value is None else [value]


def differentiable(results: list[Any]) -> list[Any]:
    """The tensors among the results that a backward pass can start from."""
    tensors = [leaf for leaf in leaves(results) if getattr(leaf, "requires_grad", False)]
    if not tensors:
        raise ValueError("no result is a tensor that requires a gradient")
    return tensors


def bytes_of(tensors: Sequence[Any]) -> int:
    """Of arrays or tensors, counting a shared one once."""
    return sum({id(tensor): int(tensor.nbytes) for tensor in tensors}.values())
