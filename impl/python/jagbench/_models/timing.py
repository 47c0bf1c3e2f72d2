"""Times one batch as an epoch would meet it: once, and not warmed up."""

import itertools
import sys
import time
from typing import NamedTuple

from .memory import CpuPeak, GpuPeak
from .model import Model, differentiable

#: Reading the CPU's peak first empties the heap. A call this long hardly notices.
_LONG_CALL_NS = 1e9
_MOST_SAMPLES = 1000


class Timing(NamedTuple):
    samples_ns: list[int]
    peak_bytes: int | None


class Timer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._seeds = itertools.count(model.request.seed + 2)
        #: The least that each way has taken for a row that it computes.
        self._row_ns: dict[str, float] = {}

    def time(self, way: str, lengths: list[int], seconds: float, read_memory: bool) -> Timing:
        end = time.monotonic() + seconds
        is_padded = self._model.ways[way].layout == "padded"
        rows = max(len(lengths) * max(lengths, default=0) if is_padded else sum(lengths), 1)
        on_gpu = self._model.request.device == "cuda"
        samples, peak = [], None
        if read_memory and (on_gpu or rows * self._row_ns.get(way, 0) > _LONG_CALL_NS):
            elapsed, peak = self._call(way, lengths, read_memory=True)
            read_memory = False
            if on_gpu or elapsed > _LONG_CALL_NS / 2:
                samples.append(elapsed)
        while not samples or (time.monotonic() < end and len(samples) < _MOST_SAMPLES):
            samples.append(self._call(way, lengths, read_memory=False)[0])
        if read_memory:
            peak = self.peak_bytes(way, lengths)
        self._row_ns[way] = min(min(samples) / rows, self._row_ns.get(way, float("inf")))
        return Timing(samples, peak)

    def peak_bytes(self, way: str, lengths: list[int]) -> int | None:
        return self._call(way, lengths, read_memory=True)[1]

    def _call(self, way: str, lengths: list[int], read_memory: bool) -> tuple[int, int | None]:
        model, torch = self._model, sys.modules.get("torch")
        forward, items = model.forward_of(way), model.items(lengths, next(self._seeds))
        meter: CpuPeak | GpuPeak | None = None
        if read_memory:
            on_gpu = model.request.device == "cuda"
            meter = GpuPeak() if on_gpu else CpuPeak(model.weight_bytes)
        try:
            _wait_for_gpu()
            start = time.perf_counter_ns()
            results = forward(items)
            if torch and model.request.train and any(lengths):
                values = torch.cat([each.flatten() for each in differentiable(results)])
                values.square().mean().backward()
                del values
            del results
            _wait_for_gpu()
            return time.perf_counter_ns() - start, meter.read() if meter else None
        finally:
            model.drop_gradients()


def _wait_for_gpu() -> None:
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()
