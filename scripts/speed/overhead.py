"""Measures the supervisor's time and memory over 10,000 tiny cells. Exits 1 on a missed target.

Usage: python3 scripts/speed/overhead.py JAGBENCH
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CELLS = 10_000
BACKENDS = 5
MOST_MS_A_CELL = 20
MOST_GROWTH = 1.1


def usage_of(pid: int) -> tuple[float, float]:
    """Its own processor seconds, without its workers', and its resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def timed_ms(folder: Path) -> float:
    """In the samples of all of a run's cells."""
    with (folder / "results.jsonl").open(encoding="utf-8") as lines:
        cells = map(json.loads, lines)
        return sum(sum(cell["samples_ns"]) * cell["calls_per_sample"] for cell in cells) / 1e6


def main(program: str) -> int:
    seeds = ",".join(map(str, range(CELLS // BACKENDS)))
    tiny = ["--op=sum", "--dim=4", "--batch=4", "--threads=1", "--min-time=0.001"]
    readings = []
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "sweep", *tiny, f"--seed={seeds}", f"--out={folder}"]
        start = time.monotonic()
        with subprocess.Popen(command) as sweep:
            while sweep.poll() is None:
                readings.append(usage_of(sweep.pid))
                time.sleep(1)
        wall_ms = 1e3 * (time.monotonic() - start) / CELLS
        if sweep.returncode != 0:
            return 1
        sampled_ms = timed_ms(Path(folder)) / CELLS
    own_ms = 1e3 * readings[-1][0] / CELLS
    early, most = readings[len(readings) // 20][1], max(megabytes for _, megabytes in readings)
    print(f"A cell took {wall_ms:.1f} ms, of which {sampled_ms:.1f} ms were its samples.")
    print(f"The supervisor worked for {own_ms:.1f} ms.")
    print(f"It held {early:.1f} MB after a twentieth of the time, and {most:.1f} MB at most.")
    return 0 if own_ms < MOST_MS_A_CELL and most < MOST_GROWTH * early else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
