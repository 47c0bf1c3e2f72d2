"""Holds `advise` to measured epochs, on ten pairs of a model or an op and a data set.

Usage: python scripts/speed/advice.py [NUMBER...], with jagbench[models] installed in that Python.
It exits 1 unless nine plans in ten are within 10% of the best, and their epochs within 25%.
"""

import csv
import json
import os
import random
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from bisect import bisect
from collections import defaultdict
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import jagbench

WORKLOADS = Path(__file__).resolve().parents[2] / "suites/workloads"
MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
MOST_OVER_BEST = 1.1
MOST_ERROR = 0.25
RIVAL_BACKENDS = 3
BATCHES_AN_EPOCH = 6
ROUNDS = 3


class Pair(NamedTuple):
    subject: str
    data: str
    budget: int = 15
    longest: int = 1 << 30
    every: int = 1  # A measured epoch takes many times its own length, so data may be thinned.

    @property
    def is_model(self) -> bool:
        return "/" in self.subject


class Plan(NamedTuple):
    backend: str
    sampler: Any
    batch: int | None
    tokens: int | None

    def batches(self, lengths: list[int]) -> list[list[int]]:
        return list(jagbench.batches(lengths, self.sampler, self.batch, self.tokens))

    def __str__(self) -> str:
        return f"{self.backend}, {self.sampler} {self.batch or self.tokens}"


PAIRS = [
    Pair("softmax", "ud-ewt"),
    Pair("encoder_layer", "squad-bert", every=8),
    Pair("attention", "azure-conv", every=16),
    Pair("attention", "rare-long"),
    Pair("sum", "cora-degree"),
    Pair("lstm", "amazon-video"),
    Pair("layer_norm", "librispeech"),
    Pair(MINI_LM, "ud-ewt", budget=45),
    Pair(MINI_LM, "proteins-nodes", budget=45, longest=512, every=3),
    Pair("distilbert/distilgpt2", "amazon-video", budget=45, every=2),
]


def run(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "jagbench", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def lengths_of(pair: Pair) -> list[int]:
    if pair.data == "rare-long":
        return [90 + item % 21 for item in range(1000)] + [3000] * 3
    rows = csv.DictReader((WORKLOADS / f"{pair.data}.csv").read_text().splitlines())
    lengths = [int(row["length"]) for row in rows for _ in range(int(row["count"]))]
    return [min(length, pair.longest) for length in lengths[:: -pair.every]]


def write_sizes(path: Path, lengths: list[int]) -> Path:
    path.write_text("\n".join(map(str, ["length", *lengths])))
    return path


def rivals_in(advice: dict[str, Any]) -> list[Plan]:
    """The advised plan, the best of the next backends, and its own at other sizes."""
    plans = [Plan(*(each[key] for key in Plan._fields)) for each in advice["plans"] if each["fits"]]
    first = plans[0]
    backends = list(dict.fromkeys(plan.backend for plan in plans))[:RIVAL_BACKENDS]
    rivals = [next(plan for plan in plans if plan.backend == backend) for backend in backends]
    for factor in (0.25, 4):
        batch, tokens = (size and int(size * factor) for size in first[2:])
        rivals += [plan for plan in plans if plan == first._replace(batch=batch, tokens=tokens)]
    return rivals


def op_epochs(pair: Pair, lengths: list[int], plans: list[Plan], folder: Path) -> list[float]:
    """Each from batches that are drawn in proportion to their work, as a sweep measures them."""
    weights: dict[tuple[int, Path], float] = defaultdict(float)
    for number, plan in enumerate(plans):
        batches = [[lengths[item] for item in batch] for batch in plan.batches(lengths)]

        def work(batch: list[int], plan: Plan = plan) -> float:
            computed = [max(batch)] * len(batch) if plan.backend == "padded" else batch
            return sum(
                rows + rows * rows * (pair.subject == "attention") / 100 for rows in computed
            )

        batches.sort(key=work)
        ends = list(accumulate(map(work, batches)))
        for draw in range(BATCHES_AN_EPOCH):
            place = bisect(ends, ends[-1] * (draw + 0.5) / BATCHES_AN_EPOCH)
            sizes = write_sizes(folder / f"{number}-{place}.csv", batches[place])
            weights[number, sizes] += ends[-1] / work(batches[place]) / BATCHES_AN_EPOCH
    grids = [{"sizes": str(sizes), "backend": plans[number].backend} for number, sizes in weights]
    random.Random(0).shuffle(grids)  # The machine's drift then favours no plan.
    spec = {"op": pair.subject, "batch": "all", "timing": "end-to-end", "min_time": 0.05}
    (folder / "spec.json").write_text(json.dumps(spec | {"grids": grids}))
    cells = run("sweep", folder / "spec.json", "--out", folder / "run")["cells"]
    times = {Path(cell["sizes"]).name: cell["time_ns"] for cell in cells}
    epochs = [0.0] * len(plans)
    for (number, sizes), weight in weights.items():
        epochs[number] += weight * times[sizes.name]
    return epochs


def model_epochs(pair: Pair, lengths: list[int], plans: list[Plan], folder: Path) -> list[float]:
    """The median of whole epochs, through the code that `--code` hands over."""
    import torch

    modules = {}
    for backend in {plan.backend for plan in plans}:
        code = folder.parent / f"{Path(pair.subject).name}-{backend}.py"
        if not code.exists():
            only = ("--backend", backend, "--baseline", backend, "--code", code, "--budget", 1)
            run("advise", "--model", pair.subject, "--sizes", "ud-ewt", *only)
        modules[backend] = runpy.run_path(str(code))
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    model = modules[plans[0].backend]["load_model"]()
    items = [torch.randint(1000, 20_000, (length,)) for length in lengths]

    def epoch_ns(plan: Plan) -> int:
        start = time.perf_counter_ns()
        for batch in plan.batches(lengths):
            modules[plan.backend]["forward"](model, [items[item] for item in batch])
        return time.perf_counter_ns() - start

    rounds = [list(map(epoch_ns, plans)) for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def holds(pair: Pair, folder: Path) -> bool:
    lengths = lengths_of(pair)
    subject = ("--model" if pair.is_model else "--op", pair.subject)
    sizes = write_sizes(folder / "sizes.csv", lengths)
    advice = run("advise", *subject, "--sizes", sizes, "--budget", pair.budget)
    plans = rivals_in(advice)
    epochs = (model_epochs if pair.is_model else op_epochs)(pair, lengths, plans, folder)
    over_best, error = epochs[0] / min(epochs), advice["plan"]["epoch_ns"] / epochs[0] - 1
    print(
        f"{pair.subject} on {pair.data}: {over_best:.2f} times the best, predicted {error:+.0%},"
        f" {'decided' if advice['decided'] else 'undecided'}"
        f" in {advice['measured']['seconds']:.0f} s",
        *(f"  {epoch / 1e6:10.2f} ms  {plan}" for plan, epoch in zip(plans, epochs, strict=True)),
        sep="\n",
        flush=True,
    )
    return bool(over_best <= MOST_OVER_BEST and abs(error) <= MOST_ERROR)


def main(numbers: list[str]) -> int:
    pairs = [PAIRS[int(number) - 1] for number in numbers] or PAIRS
    with tempfile.TemporaryDirectory() as root:
        held = sum(holds(pair, Path(tempfile.mkdtemp(dir=root))) for pair in pairs)
    print(f"{held} of {len(pairs)} hold.")
    return 0 if held >= 0.9 * len(pairs) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
