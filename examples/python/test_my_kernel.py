"""Checks a kernel from pytest: `pytest test_my_kernel.py`."""

from typing import Any

import numpy as np

import jagbench
from jagbench.testing import assert_conforms, conformance_tests


def segment_max(x: jagbench.Packed, empty: float = -np.inf) -> Any:
    """Each item's maximum over its rows."""
    starts, ends = x.offsets[:-1], x.offsets[1:]
    out = np.full((len(starts), x.values.shape[1]), empty, x.values.dtype)
    out[starts < ends] = np.maximum.reduceat(x.values, starts[starts < ends])
    return out


# One test for each of f64, f32 and f16.
test_segment_max = conformance_tests(segment_max, op="max")


def test_zero_is_wrong_only_for_empty_items() -> None:
    known = ["*empty*", "*random batch*", "*over a thousand items*"]
    assert_conforms(lambda x: segment_max(x, 0), op="max", dtypes=["f32"], known_failures=known)
