"""Judges the sweeps of `scripts/speed-check DIR engines`. Exits 1 if a target is missed."""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from jagbench_reports.ranking import RankedProblem
from target import (
    ENGINES,
    Target,
    against_streams,
    judge,
    name_of,
    share_of_fma,
    speedups,
    sweep_in,
)

LAYERS = ("linear", "encoder_layer", "decoder_layer")


def against_engines(peers: list[RankedProblem]) -> Iterator[Target]:
    for dtype, least in (("f32", 1.5), ("bf16", 2)):
        layers = [
            each
            for each in peers
            if (each.problem.op, each.problem.dtype) == ("encoder_layer", dtype)
        ]
        gains = speedups(layers, among=ENGINES).values()
        mean = {dtype: statistics.geometric_mean(gains)} if gains else {}
        yield Target(f"`encoder_layer` over the best engine in `{dtype}`, mean", mean, least=least)
    yield Target(
        "`jagged` over the best of all peers, in each problem", speedups(peers), least=0.95
    )


def against_ceiling(products: list[RankedProblem]) -> Iterator[Target]:
    wide, short = {}, {}
    for each in products:
        share = share_of_fma(each.measured["jagged"])
        if each.problem.op in LAYERS and each.problem.dtype == "f32":
            wide[name_of(each)] = share
        elif each.problem.sizes == "constant":
            short[name_of(each)] = share
    yield Target("Wide layers' share of the FLOP ceiling", wide, least=0.85)
    yield Target("The same for `attention` on items of 10 rows", short, least=0.3)


def against_f32(products: list[RankedProblem]) -> Iterator[Target]:
    """Nothing on a CPU whose ceiling in bf16 is that of f32."""
    cells = {
        (each.problem.op, each.problem.sizes, each.problem["dim"], each.problem.dtype): each
        for each in products
    }
    gains, ceilings = {}, []
    for (op, sizes, dim, dtype), each in cells.items():
        if dtype == "bf16":
            half, single = each.measured["jagged"], cells[op, sizes, dim, "f32"].measured["jagged"]
            gains[name_of(each)] = single.time_ns / half.time_ns
            ceilings.append((half.ceiling_gflop_per_s or 0) / (single.ceiling_gflop_per_s or 1))
    if statistics.median(ceilings) > 1.5:
        yield Target("`bf16` over `f32`", gains, least=1.6)


def targets(folder: Path) -> Iterator[Target]:
    yield from against_engines(sweep_in(folder / "peers"))
    products = sweep_in(folder / "products")
    yield from against_ceiling(products)
    yield from against_f32(products)
    yield against_streams(sweep_in(folder / "streams"))


if __name__ == "__main__":
    sys.exit(judge(targets))
