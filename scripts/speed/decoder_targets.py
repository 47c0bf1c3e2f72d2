"""Judges the sweeps of `scripts/speed-check DIR decoders`. Exits 1 if a target is missed."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from jagbench_reports.ranking import RankedProblem
from jagbench_reports.results import Measurement, Problem
from target import (
    Figures,
    Target,
    against_streams,
    judge,
    name_of,
    share_of_fma,
    share_of_stream,
    speedups,
    sweep_in,
)


def label(problem: Problem) -> str:
    """The op, and what else tells the problems of the decode sweep apart."""
    return f"{problem.op} {problem.sizes}" + (" window" if problem.has_window else "")


def medians(problems: list[RankedProblem], figure: Callable[[Measurement], float]) -> Figures:
    """Of `jagged`, over the rounds, for each label."""
    figures = defaultdict(list)
    for each in problems:
        figures[label(each.problem)].append(figure(each.measured["jagged"]))
    return {name: statistics.median(rounds) for name, rounds in figures.items()}


def serving(problems: list[RankedProblem]) -> Iterator[Target]:
    paged = [each for each in problems if each.problem.has_pages]
    shares = medians(paged, share_of_stream)
    yield Target("GB/s of paged decoding, over the read bandwidth", shares, least=0.8)
    times = medians(problems, lambda cell: cell.time_ns)
    costs = {name: times[name] / times[name.removeprefix("paged_")] for name in shares}
    yield Target("Its time, over that of the same keys unpaged", costs, most=1.15)
    peaks = medians(paged, lambda cell: cell.peak_bytes / cell.useful_bytes)
    yield Target("Its peak memory, over its inputs and output", peaks, most=1.05)
    gains = {
        label(each.problem): times[f"attention {each.problem.sizes}"] / times[label(each.problem)]
        for each in problems
        if each.problem.has_window
    }
    yield Target("The gain from a window of 256, on items of 4,096", gains, least=5)


def targets(folder: Path) -> Iterator[Target]:
    yield from serving([each for run in sorted(folder.glob("decode/*")) for each in sweep_in(run)])
    yield against_streams(sweep_in(folder / "rows"))
    layers = sweep_in(folder / "layers")
    yield Target("`jagged` over PyTorch's fastest way", speedups(layers), least=1)
    shares = {name_of(each): share_of_fma(each.measured["jagged"]) for each in layers}
    yield Target("Its GFLOP/s, over the multiply-add peak", shares, least=0.7)


if __name__ == "__main__":
    sys.exit(judge(targets))
