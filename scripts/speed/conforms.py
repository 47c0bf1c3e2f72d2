"""Times `assert_conforms` on each of jagbench's own kernels, for each pass and dtype.

It exits with 1 if a check is slow. Run it in a Python that has jagbench and PyTorch.
"""

import argparse
import inspect
import itertools
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

import jagbench
from jagbench.testing import assert_conforms

MOST_SECONDS = 5
PASSES = ["forward", "backward", "train"]
DTYPES = ["f32", "f64", "bf16", "f16", "u8"]
NOT_OPS = {"from_column", "from_offsets", "pack", "prepare", "unpack"}
#: The items of these are ragged in two dims, which offsets cannot describe.
ON_LISTS = {"bmm_nt", "conv2d", "preprocess", "resize", "to_padded"}


def values_of(held: Any) -> Any:
    return held.values if isinstance(held, jagbench.Packed) else held


def backend_of(op: str) -> type[jagbench.Backend]:
    """The op as a model would call it, with its gradients from autograd."""
    kernel: Callable[..., Any] = getattr(jagbench.ops, op)
    keywords = inspect.signature(kernel).parameters

    class Kernel(jagbench.Backend):
        name, ops, framework = "own", (op,), "torch"
        layout = "list" if op in ON_LISTS else "packed"
        op_options = ("approximate", "reduction", "value_dim", "window")

        def run(self, grad_y: Any = None, **inputs: Any) -> Any:
            if any(isinstance(each, list) and not each for each in inputs.values()):
                raise jagbench.UnsupportedError("an empty list does not say how wide its items are")
            params = {name: each for name, each in self.problem.params.items() if name in keywords}
            if grad_y is None:
                return kernel(**inputs, **params)
            leaves = {
                f"grad_{name}": values_of(held).requires_grad_()
                for name, held in inputs.items()
                if f"grad_{name}" in self.problem.outputs
            }
            y = values_of(kernel(**inputs, **params))
            gradients = torch.autograd.grad(y, list(leaves.values()), values_of(grad_y))
            outputs = dict(zip(leaves, gradients, strict=True), y=y.detach())
            return {name: outputs[name] for name in self.problem.outputs}

    return Kernel


def seconds_for(op: str, pass_: str, dtype: str) -> float | None:
    """None if the op does not have that pass in that dtype."""
    start = time.perf_counter()
    try:
        assert_conforms(backend_of(op), op, passes=[pass_], dtypes=[dtype])
    except ValueError as error:
        if "nothing was checked" not in str(error):
            raise
        return None
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=sorted(set(jagbench.ops.__all__) - NOT_OPS))
    parser.add_argument("--passes", nargs="+", choices=PASSES, default=PASSES)
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES)
    arguments = parser.parse_args()
    print(f"{'seconds':30}" + "".join(f"{dtype:>6}" for dtype in arguments.dtypes))
    slowest = 0.0
    for op, pass_ in itertools.product(arguments.ops, arguments.passes):
        row = [seconds_for(op, pass_, dtype) for dtype in arguments.dtypes]
        if any(row):
            slowest = max(slowest, *filter(None, row))
            cells = "".join(f"{each:6.1f}" if each else " " * 6 for each in row)
            print(f"{op:20}{pass_:10}{cells}", flush=True)
    return 0 if slowest < MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
