"""torch-njt-compiled: torch-njt's calls under torch.compile. The first run compiles."""

import functools
import logging
import sys
import warnings

import torch
import torch._dynamo.config
import torch._functorch.config
import torch._inductor.config

from .._problem import Problem
from .nested import Nested, ways_through
from .peer import Forward, Way
from .refusals import recent

# Dtypes, ranks, strides and sizes of 0 or 1 each need code of their own, and a check has many.
torch._dynamo.config.cache_size_limit = sys.maxsize
torch._dynamo.config.accumulated_cache_size_limit = sys.maxsize
# A backward pass that reuses the tape's memory can run only once.
torch._functorch.config.donated_buffer = False
# A pool of compilers would outlive a worker that is killed, and compete with what is timed.
torch._inductor.config.compile_threads = 1
# It cannot make a key of a nested tensor, and prints a traceback each time that it tries.
torch._functorch.config.enable_autograd_cache = False
# Each comes with an error that says the same.
warnings.filterwarnings("ignore", r"Error detected in \w+Backward")
logging.getLogger("torch._subclasses.fake_tensor").setLevel(logging.CRITICAL)

_compiled: dict[str, Forward] = {}


def _compiling(way: Way) -> Way:
    def compiled_way(problem: Problem) -> Forward:
        key = repr((problem.op, problem.device, problem.params))
        if key not in _compiled:
            # A whole graph or an error: never eager code under this name.
            _compiled[key] = torch.compile(way(problem), dynamic=True, fullgraph=True)
        return _compiled[key]

    return compiled_way


@functools.cache
def flex_functions() -> tuple[Forward, Forward]:
    """`create_block_mask` and `flex_attention`. Uncompiled, they make every query-key pair."""
    module = "torch.nn.attention.flex_attention"
    return (
        torch.compile(recent(module, "create_block_mask")),
        torch.compile(recent(module, "flex_attention"), fullgraph=True),
    )


class Compiled(Nested):
    name = "torch-njt-compiled"
    ways = ways_through(_compiling)


BACKENDS = [Compiled]
