"""PyTorch's own ways of batching, as backends. Importing this does not import PyTorch."""

import importlib
import importlib.util
from collections.abc import Collection
from typing import NamedTuple

from .._backend import Backend


class _Entry(NamedTuple):
    #: The module here whose BACKENDS has the peer's classes.
    module: str
    #: As `BatchLayout` in impl/backends/backend.h names it.
    layout: str
    summary: str
    packages: tuple[str, ...] = ("torch",)


_PEERS = {
    "torch-padded": _Entry("padded", "padded", "PyTorch on one padded tensor, with masks"),
    "torch-bucketed": _Entry(
        "bucketed", "bucketed", "PyTorch on items sorted by length and padded by bucket"
    ),
    "torch-loop": _Entry("loop", "per-item", "PyTorch on one item at a time"),
    "torch-foreach": _Entry("foreach", "list", "PyTorch's foreach calls on a list"),
    "torch-njt": _Entry("nested", "packed", "PyTorch's jagged nested tensor"),
    "torch-njt-compiled": _Entry(
        "compiled", "packed", "PyTorch's jagged nested tensor under torch.compile"
    ),
    "torch-packed": _Entry("packed", "packed", "PyTorch by hand, on packed values and offsets"),
    "torch-block-masked": _Entry(
        "block_masked", "block-masked", "PyTorch on bin-packed rows, with a block-diagonal mask"
    ),
    "fbgemm": _Entry("fbgemm", "packed", "FBGEMM's jagged operators", ("torch", "fbgemm_gpu")),
}


def installed() -> dict[str, _Entry]:
    """The peers whose packages are there."""
    return {
        name: entry
        for name, entry in _PEERS.items()
        if all(map(importlib.util.find_spec, entry.packages))
    }


def backends(names: Collection[str]) -> list[type[Backend]]:
    found: list[type[Backend]] = []
    for name, entry in _PEERS.items():
        if name in names:
            for peer in importlib.import_module(f".{entry.module}", __name__).BACKENDS:
                peer.summary = entry.summary
                found.append(peer)
    return found


def versions(names: Collection[str]) -> dict[str, str]:
    """Of the packages that these peers run on."""
    packages = [p for name, entry in _PEERS.items() if name in names for p in entry.packages]
    return {package: str(importlib.import_module(package).__version__) for package in packages}
