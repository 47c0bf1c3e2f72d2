"""Assertions for your own tests, in the manner of `torch.testing`."""

from typing import TYPE_CHECKING

from ._conforms import Conformance, ConformanceError, assert_conforms, conformance_tests

if TYPE_CHECKING:
    from ._isolation import assert_isolated
else:

    def __getattr__(name: str) -> object:
        # It imports NumPy, which is slow to import, and which a worker's Python may lack.
        if name != "assert_isolated":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._isolation import assert_isolated

        return assert_isolated

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Conformance",
    "ConformanceError",
    "assert_conforms",
    "assert_isolated",
    "conformance_tests",
]
