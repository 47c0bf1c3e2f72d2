"""Prints the time and the size of reports of 5,000 made-up cells, for docs/report.md."""

import itertools
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jagbench_reports.results import STRATEGIES
from synthetic import at_fill, cell, write_run

REPORTS = Path(__file__).parents[3] / "reports"


def grid(ops, sources, timings=("op",)):
    return [
        {"op": f"op{op}", "timing": timing} | source
        for op, source, timing in itertools.product(range(ops), sources, timings)
    ]


def fills(count):
    return [at_fill(round(0.01 ** (i / count), 5)) for i in range(count)]


def files(count):
    return [{"sizes": f"file{i}.csv", "sizes_kind": "file", "fill": 0.5} for i in range(count)]


SHAPES = {
    "250 ops, 4 fills": grid(250, fills(4)),
    "40 ops, 25 fills": grid(40, fills(25)),
    "1 op, 1,000 fills": grid(1, fills(1000)),
    "25 ops, 10 fills and 10 files, both timings": grid(
        25, fills(10) + files(10), ("op", "end-to-end")
    ),
    "1 op, 1,000 files": grid(1, files(1000)),
    "1 op, 2,500 files, two backends": grid(1, files(2500)),
    "1 op, 5,000 files, one backend": grid(1, files(5000)),
}


def cells(problems):
    generator = random.Random(0)
    for problem, backend in itertools.product(problems, STRATEGIES[: 5000 // len(problems)]):
        waste = 1 / problem["fill"] if backend == "padded" else generator.uniform(1, 1.5)
        samples = sorted(1e6 * waste * generator.uniform(0.9, 1.1) for _ in range(30))
        padding = int(16e6 * (waste - 1))
        yield cell(
            backend,
            samples[15],
            samples_ns=generator.sample(samples, 30),
            size_quantiles=sorted(generator.randrange(512) for _ in range(64)),
            peak_bytes=16_001_000 + padding,
            padding_bytes=padding,
            workspace_bytes=1000,
            ceiling_gb_per_s=generator.uniform(20, 40),
            ceiling_gflop_per_s=150,
            **problem,
        )


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    print("| 5,000 cells as | Plots | Time | CPU time | Size |\n|---|--:|--:|--:|--:|")
    for name, problems in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            write_run(Path(folder), list(cells(problems)))
            start, used = time.monotonic(), processor_seconds()
            subprocess.run([sys.executable, REPORTS, folder], check=True, stdout=subprocess.DEVNULL)
            took, used = time.monotonic() - start, processor_seconds() - used
            html = (Path(folder) / "report.html").read_bytes()
        plots, size = html.count(b"<img "), len(html) / 1e6
        print(f"| {name} | {plots} | {took:.0f} s | {used:.0f} s | {size:.1f} MB |", flush=True)


if __name__ == "__main__":
    main()
