"""Tries `advise`'s choices on batches that it did not time. Exits 1 unless 9 of 10 hold.

Usage: python3 scripts/speed/advice.py JAGBENCH
"""

import csv
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

WORKLOADS = Path(__file__).resolve().parents[2] / "suites/workloads"
# Workload, op and items in a batch.
PAIRS = [
    ("ud-ewt", "softmax", 256),
    ("ud-ewt", "encoder_layer", 64),
    ("wikipedia-bert", "attention", 32),
    ("squad-bert", "linear", 32),
    ("proteins-nodes", "sum", 256),
    ("cora-degree", "max", 1024),
    ("amazon-video", "embedding_bag", 512),
    ("amazon-video", "lstm", 64),
    ("librispeech", "layer_norm", 16),
    ("azure-conv", "gelu", 16),
]
BUDGET_S = 15
FRESH_BATCHES = 4
MOST_OVER_BEST = 1.1


def run(program: str, *arguments: object) -> dict[str, Any]:
    command = [program, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def lengths_of(workload: str) -> list[int]:
    lines = (WORKLOADS / f"{workload}.csv").read_text().splitlines()
    rows = csv.DictReader(line for line in lines if not line.startswith("#"))
    return [int(row["length"]) for row in rows for _ in range(int(row["count"]))]


def fresh_times(program: str, workload: str, op: str, items: int) -> Counter[str]:
    """Each backend's total over some random batches, as a sweep measures them."""
    draws = random.Random(f"{workload} {op}")
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.txt") for number in range(FRESH_BATCHES)]
        for file in files:
            file.write_text("\n".join(map(str, draws.choices(lengths_of(workload), k=items))))
        sizes = ("--sizes", ",".join(map(str, files)), "--batch", "all")
        for cell in run(program, "sweep", "--op", op, *sizes, "--out", f"{folder}/run")["cells"]:
            totals[cell["backend"]] += round(cell["time_ns"])
    return totals


def main(program: str) -> int:
    held = 0
    for workload, op, items in PAIRS:
        question = ("--sizes", workload, "--op", op, "--batch", items, "--budget", BUDGET_S)
        advice = run(program, "advise", *question)
        times = fresh_times(program, workload, op, items)
        best = min(times, key=times.__getitem__)
        over_best = times[advice["backend"]] / times[best]
        held += over_best <= MOST_OVER_BEST
        print(
            f"{op} on {workload}: {advice['backend']} takes {over_best:.2f} times {best}'s time;"
            f" {'extrapolated' if advice['extrapolated'] else 'measured'}"
            f" in {advice['measured']['seconds']:.0f} s, noise {advice['noise']:.2f}",
            flush=True,
        )
    print(f"{held} of {len(PAIRS)} choices are within 10% of the best.")
    return 0 if held >= len(PAIRS) - 1 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
