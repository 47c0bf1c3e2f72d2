"""Judges the sweeps of scripts/speed-check, in the folder given. Exits 1 if a target is missed."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from jagbench_reports.ranking import RankedProblem
from target import (
    Figures,
    Target,
    judge,
    name_of,
    share_of_fma,
    speedups,
    sweep_in,
)


def against_peers(peers: list[RankedProblem], others: list[RankedProblem]) -> Iterator[Target]:
    means = {
        f"t{threads}": statistics.geometric_mean(
            speedups([each for each in peers if each.problem.threads == threads]).values()
        )
        for threads in (2, 1)
    }
    yield Target("`jagged` over PyTorch's fastest way, geometric mean", means, least=2)
    yield Target("The same, top of each interval", speedups(peers, upper_end=True), least=0.95)
    yield Target("The same in `bf16`, backward and other ops", speedups(others), least=1)
    for ours in ("padded", "loop"):
        ratios = {
            name_of(each): each.measured[ours].time_ns / each.measured[f"torch-{ours}"].time_ns
            for each in peers
            if {ours, f"torch-{ours}"} <= each.measured.keys()
        }
        yield Target(f"Time of `{ours}` over `torch-{ours}`'s", ratios, most=1.1)


def against_gemm(peers: list[RankedProblem], gemm: list[RankedProblem]) -> Iterator[Target]:
    dense = {each.problem.threads: share_of_fma(each.measured["torch-packed"]) for each in gemm}
    shares: dict[tuple[str, str], Figures] = defaultdict(dict)
    by_threads, gains = {}, {}
    for each in peers:
        op, sizes, threads = each.problem.op, each.problem.sizes, each.problem.threads
        if op in ("linear", "attention", "encoder_layer"):
            share = share_of_fma(each.measured["jagged"]) / dense[threads]
            shares[op, sizes][name_of(each)] = by_threads[op, sizes, threads] = share
    linear: Figures = {}
    models: Figures = {}
    for (op, sizes), figures in shares.items():
        gains[f"{op} {sizes}"] = by_threads[op, sizes, 2] / by_threads[op, sizes, 1]
        if op == "linear":
            linear |= figures
        elif sizes.startswith("wikipedia"):
            models |= figures
    yield Target("GFLOP/s of `linear` over the dense GEMM's", linear, least=0.9)
    yield Target("The same for `attention` and `encoder_layer` on Wikipedia", models, least=0.75)
    yield Target("Their gain from a second thread, over the GEMM's", gains, least=0.9)


def median_times(rounds: list[list[RankedProblem]]) -> Iterator[tuple[RankedProblem, float]]:
    """Each problem of a sweep that was run several times, with jagged's median time."""
    times = defaultdict(list)
    for rankings in rounds:
        for each in rankings:
            times[each.problem].append(each.measured["jagged"].time_ns)
    for each in rounds[0] if rounds else []:
        yield each, statistics.median(times[each.problem])


def across_fills(rounds: list[list[RankedProblem]]) -> Target:
    times = defaultdict(list)
    for each, time_ns in median_times(rounds):
        times[each.problem.op].append(time_ns)
    spreads = {op: max(own) / min(own) for op, own in times.items()}
    return Target("Slowest fill over fastest, from 1 to 0.02", spreads, most=1.3)


def tenfold(rounds: list[list[RankedProblem]]) -> Target:
    cells = {
        (each.problem.op, each.batch.items, each.batch.rows): {
            "time": time_ns,
            "memory": each.measured["jagged"].peak_bytes,
        }
        for each, time_ns in median_times(rounds)
        if each.batch
    }
    costs = {}
    for (op, items, rows), small in cells.items():
        for what, times in (("rows", 1), ("items", 10)):
            for kind, large in cells.get((op, times * items, 10 * rows), {}).items():
                if large and (before := small[kind]):
                    costs[f"{op} {kind} by {what}"] = large / before
    return Target("Cost of 10 times the rows or the items", costs, most=12)


def targets(folder: Path) -> Iterator[Target]:
    def sweep(name: str) -> list[RankedProblem]:
        return sweep_in(folder / name)

    def rounds(name: str) -> list[list[RankedProblem]]:
        return [sweep(f"{name}/{each.name}") for each in sorted(folder.glob(f"{name}/*"))]

    # The rest of that sweep is for the engines' targets.
    peers = [each for each in sweep("peers") if each.problem.batch == "all"]
    yield from against_peers(peers, sweep("others"))
    yield from against_gemm(peers, sweep("gemm"))
    yield across_fills(rounds("fill"))
    yield tenfold(rounds("growth"))
    times = {each.problem.op: each.measured["jagged"].time_ns / 1000 for each in sweep("tiny")}
    yield Target("Microseconds for a planned call on 1,024 elements", times, most=2)


if __name__ == "__main__":
    sys.exit(judge(targets))
