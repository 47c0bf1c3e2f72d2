"""Calls a function of a user's file."""

import contextlib
import functools
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .settings import DEVICE, DTYPE, FUNCTION, MODEL, ONE_AT_A_TIME, TRAIN


@functools.cache
def load_model() -> Any:
    """The model's file as a module, set up as it was timed."""
    # Last, so that a file beside it cannot hide a package.
    sys.path.append(str(Path(MODEL).parent))
    spec = importlib.util.spec_from_file_location(f"jagbench_model_{Path(MODEL).stem}", MODEL)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if hasattr(module, "setup"):
        module.setup(device=DEVICE, dtype=DTYPE, train=TRAIN)
    return module


def forward(items: Sequence[Any]) -> list[Any]:
    """Each item's result."""
    function, torch = getattr(load_model(), FUNCTION), sys.modules.get("torch")
    with torch.no_grad() if torch and not TRAIN else contextlib.nullcontext():
        if ONE_AT_A_TIME:
            return [result for item in items for result in function([item])]
        return list(function(list(items)))
