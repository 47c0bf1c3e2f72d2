"""Assertions for your own tests, in the manner of `torch.testing`."""

from ._conforms import Conformance, ConformanceError, assert_conforms, conformance_tests
from ._isolation import assert_isolated

__all__ = [
    "Conformance",
    "ConformanceError",
    "assert_conforms",
    "assert_isolated",
    "conformance_tests",
]
