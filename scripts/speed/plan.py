"""Times the plan that `advise` writes for all-MiniLM-L6-v2 against sorted batches in transformers.

Usage: python scripts/speed/plan.py, with jagbench[models] installed in that Python.
It exits 1 unless the results agree and the plan is twice as fast.
"""

import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

# isort: split
# After PyTorch, since conda's build of that needs a newer libstdc++ than pip's Arrow would load.
import pyarrow as pa
import pyarrow.parquet as pq
from corpus import MODEL, corpus

import jagbench

PARAGRAPHS = 1024
ROUNDS = 3
LEAST_GAIN = 2
MOST_DIFFERENCE = 1e-4


def advised_plan(texts: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table({"text": texts}), Path(folder, "texts.parquet"))
        flags = f"--sizes texts.parquet --column text --model {MODEL} --budget 120 --code plan.py"
        command = [sys.executable, "-m", "jagbench", "advise", *flags.split()]
        subprocess.run(command, cwd=folder, check=True)
        return runpy.run_path(f"{folder}/plan.py")


def padded_forward(model: Any, items: list[Any]) -> list[Any]:
    ids = torch.nn.utils.rnn.pad_sequence(items, batch_first=True)
    mask = torch.arange(ids.shape[1]) < torch.tensor([len(item) for item in items])[:, None]
    with torch.inference_mode():
        states = model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
    return [rows[: len(item)] for rows, item in zip(states, items, strict=True)]


def main() -> int:
    plan = advised_plan(texts := corpus(PARAGRAPHS))
    model, items = plan["load_model"](), plan["tokenize"](texts)
    lengths = [len(item) for item in items]

    def epoch(batches: Iterable[list[int]], forward: Callable[..., Any]) -> tuple[float, Any]:
        results: dict[int, Any] = {}
        start = time.perf_counter()
        for batch in batches:
            results |= dict(zip(batch, forward(model, [items[i] for i in batch]), strict=True))
        return time.perf_counter() - start, torch.cat([results[i] for i in range(len(items))])

    gains, difference = [], 0.0
    for _ in range(ROUNDS):
        stock_s, expected = epoch(jagbench.batches(lengths, "sorted", batch=32), padded_forward)
        plan_s, actual = epoch(plan["batches"](lengths), plan["forward"])
        gains.append(stock_s / plan_s)
        difference = max(difference, float((actual - expected).abs().max()))
        print(f"{sum(lengths)} tokens: sorted {stock_s:.2f} s, the plan {plan_s:.2f} s")
    gain = statistics.median(gains)
    print(f"The plan is {gain:.2f} times as fast, and differs by at most {difference:.1e}.")
    return 0 if gain >= LEAST_GAIN and difference <= MOST_DIFFERENCE else 1


if __name__ == "__main__":
    sys.exit(main())
