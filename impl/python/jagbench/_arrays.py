"""Tells whose an array is, without importing any framework."""

import sys

from ._wording import kind_of


def framework_of(value: object) -> str | None:
    for name, array_type in (("numpy", "ndarray"), ("torch", "Tensor")):
        if isinstance(value, getattr(sys.modules.get(name), array_type, ())):
            return name
    return None


def shared_framework(arrays: list[object], what: str) -> str | None:
    """None if there are no arrays."""
    samples = {type(array): array for array in arrays}
    names = set()
    for kind, sample in samples.items():
        name = framework_of(sample)
        if name is None:
            raise TypeError(f"{what}: {kind_of(sample)} is not a NumPy array or a PyTorch tensor")
        if name == "numpy" and kind.__module__.startswith("numpy.ma"):
            raise TypeError(f"{what}: the mask of a masked array would be ignored")
        names.add(name)
    if len(names) > 1:
        raise TypeError(f"{what}: NumPy arrays and PyTorch tensors cannot be mixed")
    return names.pop() if names else None


def is_compiling() -> bool:
    """Whether PyTorch is tracing the caller, in which case no element can be read."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_compiling()
