"""Assertions for your own tests, in the manner of `torch.testing`."""

from ._conforms import Conformance, ConformanceError, assert_conforms, conformance_tests

__all__ = ["Conformance", "ConformanceError", "assert_conforms", "conformance_tests"]
