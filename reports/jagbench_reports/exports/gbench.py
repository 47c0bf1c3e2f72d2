"""Google Benchmark's JSON. A round is a repetition, so that its U test has samples."""

import json
import statistics
from collections.abc import Iterator, Mapping

from ..results import FAILURES, Cell, Measurement, Run

Row = dict[str, object]


def gbench(run: Run, cells: Mapping[str, Cell]) -> str:
    rows = []
    for index, (name, cell) in enumerate(cells.items()):
        shared = {
            "name": name,
            "family_index": index,
            "per_family_instance_index": 0,
            "run_name": name,
            "run_type": "iteration",
            # Google's are copies of the benchmark that run at once, not the workers of one call.
            "threads": 1,
        }
        own = _measured(name, cell, cell.measured) if cell.measured else [_unmeasured(cell)]
        if cell.measured and cell.measured.accuracy != "tight":
            shared["label"] = f"{cell.measured.accuracy} accuracy"
        rows += [shared | row for row in own]
    document = {"context": _context(run), "benchmarks": rows}
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _context(run: Run) -> Row:
    return _known(
        date=run.created,
        host_name=run.machine.host,
        executable="jagbench",
        num_cpus=run.machine.cores,
        caches=[],
        library_build_type="debug" if (run.build.type or "").lower() == "debug" else "release",
        json_schema_version=1,
        cpu=run.machine.cpu,
        simd=run.machine.simd,
        card=run.machine.gpu.name if run.machine.gpu else None,
        jagbench_version=run.build.version,
        jagbench_commit=run.build.commit,
    )


def _measured(name: str, cell: Cell, measured: Measurement) -> Iterator[Row]:
    samples = measured.samples_ns
    for index, sample in enumerate(samples):
        yield {
            "repetitions": len(samples),
            "repetition_index": index,
            "iterations": measured.calls_per_sample,
            **_times(sample),
            **_counters(cell, measured, sample),
        }
    if len(samples) < 2:
        return
    mean, deviation = statistics.fmean(samples), statistics.stdev(samples)
    aggregates = {
        "mean": _times(mean) | _counters(cell, measured, mean),
        "median": _times(measured.time_ns) | _counters(cell, measured, measured.time_ns),
        "stddev": _times(deviation),
        "cv": _times(deviation / mean),
    }
    for aggregate, figures in aggregates.items():
        yield {
            "name": f"{name}_{aggregate}",
            "run_type": "aggregate",
            "repetitions": len(samples),
            "aggregate_name": aggregate,
            "aggregate_unit": "percentage" if aggregate == "cv" else "time",
            "iterations": len(samples),
            **figures,
        }


def _unmeasured(cell: Cell) -> Row:
    message = ": ".join(filter(None, [cell.status, cell.reason.partition("\n")[0]]))
    failed = cell.status in FAILURES
    flag, words = ("error_occurred", "error_message") if failed else ("skipped", "skip_message")
    return {
        "repetitions": 1,
        "repetition_index": 0,
        flag: True,
        words: message,
        "iterations": 0,
        # compare.py needs times on every row and ignores the flags, but pairs only rows of one
        # unit. In nanoseconds, a cell that had begun to crash would read as 100% faster.
        **_times(0, unit="s"),
    }


def _times(value: float, unit: str = "ns") -> Row:
    # Only wall time is measured, and the tools need both keys.
    return {"real_time": value, "cpu_time": value, "time_unit": unit}


def _counters(cell: Cell, measured: Measurement, time_ns: float) -> Row:
    speed = measured.time_ns / time_ns
    return _known(
        items_per_second=measured.rows_per_s * speed,
        bytes_per_second=measured.gb_per_s * 1e9 * speed,
        peak_bytes=measured.peak_bytes,
        fill=cell.batch.fill if cell.batch else None,
    )


def _known(**values: object) -> Row:
    return {key: value for key, value in values.items() if value is not None}
