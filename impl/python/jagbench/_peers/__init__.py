"""Other libraries' ways of batching, as backends. Importing this imports none of the libraries."""

import importlib
import importlib.util
from collections.abc import Collection
from typing import NamedTuple

from .._backend import Backend

#: What stands for a plug-in's file, as in harness/model/catalog.h. PyTorch's peers share a worker,
#: and each engine has its own.
IN_TORCH, _ENGINE_PREFIX = "peers", "peers:"


class _Entry(NamedTuple):
    #: The module here whose BACKENDS has the peer's classes.
    module: str
    #: As `BatchLayout` in impl/backends/backend.h names it.
    layout: str
    summary: str
    packages: tuple[str, ...] = ("torch",)
    worker: str = IN_TORCH


def _engine(name: str, module: str, title: str, *more_packages: str) -> dict[str, _Entry]:
    summary = f"{title} on packed rows, with a graph that is compiled for the batch"
    packages = (name, *more_packages, "numpy")
    return {name: _Entry(f"engines.{module}", "packed", summary, packages, _ENGINE_PREFIX + name)}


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
    **_engine("onnxruntime", "onnx_runtime", "ONNX Runtime", "onnx"),
    **_engine("openvino", "open_vino", "OpenVINO"),
}
WORKERS = {entry.worker for entry in _PEERS.values()}


def installed(worker: str = IN_TORCH) -> dict[str, _Entry]:
    """That worker's peers whose packages are there."""
    return {
        name: entry
        for name, entry in _PEERS.items()
        if entry.worker == worker and all(map(importlib.util.find_spec, entry.packages))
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
