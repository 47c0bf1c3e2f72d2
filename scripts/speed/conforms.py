"""Times `assert_conforms` on each of jagbench's own kernels, in one dtype. Exits 1 if one is slow.

Usage: python scripts/speed/conforms.py [OP ...], with jagbench installed in that Python.
"""

import functools
import sys
import time
from collections.abc import Callable
from typing import Any

import jagbench
from jagbench.testing import assert_conforms

MOST_SECONDS = 5
NOT_OPS = {"from_column", "from_offsets", "pack", "prepare", "unpack"}
#: The items of these are ragged in two dims, which offsets cannot describe.
ON_LISTS = {"bmm_nt", "conv2d", "preprocess", "resize", "to_padded"}


def kernel_of(op: str) -> Callable[..., Any]:
    kernel: Callable[..., Any] = getattr(jagbench.ops, op)

    @functools.wraps(kernel)
    def on_items(**arguments: Any) -> Any:
        if any(isinstance(each, list) and not each for each in arguments.values()):
            raise jagbench.UnsupportedError("an empty list does not say how wide its items are")
        return kernel(**arguments)

    return on_items if op in ON_LISTS else kernel


def seconds_for(op: str) -> float:
    start = time.perf_counter()
    assert_conforms(
        kernel_of(op),
        op,
        dtypes=["u8" if op == "preprocess" else "f32"],
        layout="list" if op in ON_LISTS else "packed",
    )
    return time.perf_counter() - start


def main() -> int:
    slowest = 0.0
    for op in sys.argv[1:] or sorted(set(jagbench.ops.__all__) - NOT_OPS):
        slowest = max(slowest, seconds := seconds_for(op))
        print(f"{op:20}{seconds:4.1f} s", flush=True)
    return 0 if slowest < MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
