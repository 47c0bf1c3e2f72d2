"""An engine as a backend: its first call compiles the batch's graph, and later ones run it."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from ..._backend import Backend, UnsupportedError
from ..._frameworks import Array
from ..._layouts import Batch
from ..._problem import Operand, Problem
from .formulas import FORMULAS
from .graph import Graph
from .operands import Operands
from .rows import Rows, zeros

Call = Callable[[], object]

#: Below so many elements of output, the first design is taken untried. It keeps `check` short.
_LEAST_ELEMENTS_TO_TRY = 1 << 16
#: A design is tried for at least so many calls and so many seconds, and its best time counts.
_TRIAL_CALLS, _TRIAL_SECONDS = 2, 0.05
_LONGEST_REASON = 300
_OUT_OF_MEMORY = ("bad_alloc", "failed to allocate")


def _least_seconds(call: Call) -> float:
    times: list[float] = []
    while len(times) < _TRIAL_CALLS or sum(times) < _TRIAL_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


class Engine(Backend):
    graph: ClassVar[type[Graph]]
    ops = tuple(FORMULAS)
    dtypes = ("f32", "bf16", "f16")
    op_options = ("window", "value_dim")
    _takes_bits = True
    _why_not_end_to_end = "it compiles a graph for the batch's sizes, which only --timing op allows"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._formula = FORMULAS[problem.op]
        self._rows = Rows(problem, sort=self._formula.sorts)
        self._call: Call | None = None

    @classmethod
    def _warm_up(cls, threads: int) -> None:
        """Modules that the measured call imported would be taken off its peak, at a flat rate."""
        x, weight = Operand("x", "f32", (1,), (1,)), Operand("weight", "f32", (1, 1))
        inputs = {"x": x, "weight": weight}
        backend = cls(Problem("linear", "forward", "f32", "cpu", threads, 1, {}, inputs, {"y": x}))
        backend.plan()
        backend.run(**{name: zeros((1, 1), "f32") for name in inputs})

    def pack(self, name: str, batch: Batch) -> Array:
        values = self._rows.allocate(self.problem.inputs[name])
        for place, item in zip(self.unpack(name, values), batch, strict=True):
            place[...] = item
        return values

    def unpack(self, name: str, held: Array) -> Sequence[Array]:
        return self._rows.items(self.problem.operand(name), held)

    def plan(self) -> None:
        self._y = self._rows.allocate(self.problem.outputs["y"])

    def run(self, **inputs: Array) -> Array:
        """The inputs of every call are the same arrays, so they are bound once."""
        if self._call is None:
            self._arrays = inputs | {"y": self._y}
            self._call = self._fastest_call(self._arrays)
        self._call()
        return self._y

    def _fastest_call(self, arrays: Mapping[str, Array]) -> Call:
        inputs = self.problem.inputs.values()
        has_rows = all(any(each.lengths) for each in inputs if each.lengths is not None)
        if self._y.size == 0 or not has_rows:
            return lambda: None
        if any(0 in each.shape for each in inputs):
            raise UnsupportedError("it takes no input with a dim of 0")
        first, *others = self.graph.designs(self.problem)
        if not others or self._y.size < _LEAST_ELEMENTS_TO_TRY:
            return self._compile(first, arrays)
        # One at a time, since two that were held at once would add to the peak memory.
        seconds, best = min((self._try(design, arrays), design) for design in others)
        call = self._compile(first, arrays)
        if _least_seconds(call) <= seconds:
            return call
        del call
        return self._compile(best, arrays)

    def _try(self, design: str, arrays: Mapping[str, Array]) -> float:
        try:
            return _least_seconds(self._compile(design, arrays))
        except UnsupportedError:
            return math.inf

    def _compile(self, design: str, arrays: Mapping[str, Array]) -> Call:
        graph = self.graph(self.problem, design)
        try:
            self._formula.build(Operands(graph, self._rows, arrays))
            call = graph.compile()
            # A kernel may look at its arguments only now.
            call()
        except graph.refusals as error:
            text = " ".join(str(error).split())
            if any(words in text.lower() for words in _OUT_OF_MEMORY):
                raise MemoryError(text) from error
            # What comes first is where in the engine's source it was raised.
            raise UnsupportedError(text[-_LONGEST_REASON:]) from error
        return call
