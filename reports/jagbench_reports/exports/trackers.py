"""The formats of services that keep a history. Neither has a way to say that a cell failed."""

import json
from collections.abc import Mapping

from .. import text
from ..results import Cell, Measurement, Run


def github_action_benchmark(run: Run, cells: Mapping[str, Cell]) -> str:
    """For its tool `customSmallerIsBetter`."""
    entries = [
        {
            "name": name,
            # Never scaled to suit the value, since the action compares bare numbers.
            "unit": "ns",
            "value": cell.measured.time_ns,
            "range": f"± {_reach(cell.measured):.1f}",
            "extra": _tooltip(run, cell.measured),
        }
        for name, cell in cells.items()
        if cell.measured
    ]
    return json.dumps(entries, indent=2, allow_nan=False) + "\n"


def bencher(_: Run, cells: Mapping[str, Cell]) -> str:
    benchmarks = {name: _measures(cell.measured) for name, cell in cells.items() if cell.measured}
    return json.dumps(benchmarks, indent=2, allow_nan=False) + "\n"


def _reach(measured: Measurement) -> float:
    """The longer side of the interval."""
    return max(measured.time_high_ns - measured.time_ns, measured.time_ns - measured.time_low_ns)


def _tooltip(run: Run, measured: Measurement) -> str:
    low, high = text.duration(measured.time_low_ns), text.duration(measured.time_high_ns)
    lines = [
        f"95% interval: {low} to {high}",
        f"peak memory: {text.size(measured.peak_bytes)}",
        None if measured.accuracy == "tight" else f"accuracy: {measured.accuracy}",
        run.machine.cpu,
        run.machine.gpu.name if run.machine.gpu else None,
    ]
    return "\n".join(filter(None, lines))


def _measures(measured: Measurement) -> dict[str, dict[str, float]]:
    # Bencher's built-in latency is in nanoseconds.
    return {
        "latency": {
            "value": measured.time_ns,
            "lower_value": measured.time_low_ns,
            "upper_value": measured.time_high_ns,
        },
        "peak-bytes": {"value": measured.peak_bytes},
    }
