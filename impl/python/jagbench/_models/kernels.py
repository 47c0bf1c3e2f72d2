"""Finds a jagbench that has compiled kernels, which one in a checkout does not."""

import importlib.machinery
import importlib.util
import sys
from types import ModuleType

import torch

from .._worker.failures import headline


def package_with_kernels() -> ModuleType | str:
    """This package, or the one that is installed in this Python, or else why there is none."""
    ours = sys.modules["jagbench"]
    problem = _why_no_kernels(ours)
    if problem is None:
        return ours
    found = importlib.machinery.PathFinder.find_spec("jagbench")
    if found is not None and found.origin not in (None, ours.__file__):
        spec = importlib.util.spec_from_file_location("installed_jagbench", found.origin)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[spec.name] = installed = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(installed)
        problem = _why_no_kernels(installed)
        if problem is None:
            return installed
    advice = f"it needs jagbench's compiled kernels: pip install jagbench in {sys.executable}"
    return f"{advice} ({problem})" if problem else advice


def _why_no_kernels(package: ModuleType) -> str | None:
    """Empty if it simply has none."""
    if importlib.util.find_spec(f"{package.__name__}._native") is None:
        return ""
    try:
        package.ops.relu([torch.zeros(1, 1)])
    except ImportError as error:
        return headline(error)
    return None
