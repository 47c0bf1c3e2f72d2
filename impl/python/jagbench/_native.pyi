from typing import Any

def call(
    backend: str,
    op: str,
    inputs: dict[str, Any],
    params: dict[str, Any],
    updated: set[str],
    torch: bool,
    threads: int,
    backward: bool,
    constants: dict[str, object],
    /,
) -> dict[str, Any]:
    """An input is an array, (values, offsets[, lengths]), or (a list of items, their ragged dim).

    An output is an array, (values, offsets, longest), or a list. Those in `updated` are left out.
    `constants` has what `new_constant` gave, for each dense input whose elements never change.
    """

def new_constant() -> object:
    """Keeps what kernels make of one weight. Every call must give it the same elements."""

def constant_bytes(constant: object, /) -> int: ...
def differentiable_ops() -> set[str]: ...
def default_threads() -> int: ...
def takes_tokens(sampler: str, /) -> bool: ...
def batches(
    lengths: bytes,
    sampler: str,
    size: int,
    order: str,
    ranks: int,
    rank: int,
    seed: int,
    epoch: int,
    /,
) -> tuple[bytes, bytes]:
    """That rank's items, and the offsets of its batches among them. All bytes hold int64."""
