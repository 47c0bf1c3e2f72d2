"""Made-up histories, and the rates in docs/history.md: run this with `reports/` on PYTHONPATH."""

import math
import random

from jagbench_reports.history.steps import find_shifts

CELLS = 20
# The standard deviations of log time, of each cell alone and of all cells of a run together.
NOISES = {
    "2%": {"own": 0.02},
    "10%": {"own": 0.1},
    "10%, mostly shared": {"own": 0.04, "shared": 0.092},
    "2%, with outliers": {"own": 0.02, "outliers": 0.05},
    "5%, drifting": {"own": 0.02, "shared": 0.046, "memory": 0.7},
}


def flat_series(generator, runs, own, shared=0.0, outliers=0.0, memory=0.0):
    """`outliers` of the points are 30% slow; `memory` correlates a run with the one before."""
    machine = [generator.gauss(0, shared)]
    while len(machine) < runs:
        fresh = generator.gauss(0, shared * math.sqrt(1 - memory**2))
        machine.append(memory * machine[-1] + fresh)

    def time(level):
        slow = 1.3 if generator.random() < outliers else 1
        return 1e6 * slow * math.exp(level + generator.gauss(0, own))

    return [[time(level) for level in machine] for _ in range(CELLS)]


def false_marks(noise, runs, trials):
    """The shares of flat histories with any step, and with any unconfirmed change."""
    steps = unconfirmed = 0
    for seed in range(trials):
        found = find_shifts(flat_series(random.Random(seed), runs, **NOISES[noise]))
        steps += any(shift.confirmed for each in found for shift in each)
        unconfirmed += any(not shift.confirmed for each in found for shift in each)
    return steps / trials, unconfirmed / trials


def true_marks(noise, runs, ratio, trials):
    """The shares of steps, midway in one cell, that are found, and found at the right run."""
    found = placed = 0
    for seed in range(trials):
        series = flat_series(random.Random(seed), runs, **NOISES[noise])
        series[0][runs // 2 :] = [ratio * time for time in series[0][runs // 2 :]]
        shifts = [s for s in find_shifts(series)[0] if s.confirmed and s.after > s.before]
        found += bool(shifts)
        placed += any(shift.position == runs // 2 for shift in shifts)
    return found / trials, placed / trials


if __name__ == "__main__":
    for noise in NOISES:
        for runs in (5, 20, 100):
            rates = [false_marks(noise, runs, 200)]
            rates += [true_marks(noise, runs, ratio, 100) for ratio in (1.2, 1.5)]
            print(noise, runs, *(f"{a:.1%} ({b:.1%})" for a, b in rates), sep=" | ")
