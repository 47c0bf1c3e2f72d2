"""Times all-MiniLM-L6-v2 through jagbench's kernels against ONNX Runtime with sorted batches.

Usage: python scripts/speed/minilm.py [PARAGRAPHS], with jagbench[models,engines] installed in that
Python. Both sides go from token ids to normalised embeddings, in f32 and on PyTorch's number of
threads. It exits 1 unless the embeddings agree and the kernels are 1.5 times as fast.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
import transformers
from corpus import MODEL, corpus
from huggingface_hub import hf_hub_download

import jagbench
from jagbench._models.code import jagged

# This turns ONNX Runtime's telemetry off, and so comes before any other import of it.
from jagbench._peers.engines.onnx_session import SLOWER_FUSIONS, session_options

# isort: split
import onnx
import onnxruntime
from onnxruntime.transformers.optimizer import optimize_model

ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
PARAGRAPHS = 384
#: As sentence-transformers cuts this model's texts.
MOST_TOKENS = 256
ROUNDS = 5
LEAST_GAIN = 1.5
MOST_DIFFERENCE = 1e-5
BATCH_SIZES = (1, 2, 4, 8, 16, 32)
TOKEN_BUDGETS = (512, 2048, 8192)

#: From items' token ids to their embeddings, which are the sums of their rows until normalised.
Forward = Callable[[list[Any]], Any]
#: Embeds every item.
Epoch = Callable[[], Any]


def with_plain_norms(fused: Any) -> Any:
    """The model with each SkipLayerNormalization taken apart, which some CPUs run faster."""
    nodes = []
    for node in fused.graph.node:
        if node.op_type != "SkipLayerNormalization":
            nodes.append(node)
            continue
        total, skip, weight, bias, *more = node.input
        for term in (*more, skip):
            nodes.append(onnx.helper.make_node("Add", [total, term], [total := f"{total}+"]))
        nodes.append(
            onnx.helper.make_node("LayerNormalization", [total, weight, bias], node.output[:1])
        )
        nodes[-1].attribute.extend(node.attribute)
    model = onnx.ModelProto()
    model.CopyFrom(fused)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def in_onnx_runtime(model: Any) -> Forward:
    session = onnxruntime.InferenceSession(
        model.SerializeToString(),
        session_options(torch.get_num_threads()),
        ["CPUExecutionProvider"],
        disabled_optimizers=SLOWER_FUSIONS,
    )

    def forward(items: list[Any]) -> Any:
        lengths = np.array([len(item) for item in items])
        real = np.arange(lengths.max()) < lengths[:, None]
        ids, types = np.zeros((2, *real.shape), np.int64)
        ids[real] = np.concatenate(items)
        feeds = {"input_ids": ids, "attention_mask": real.astype(np.int64), "token_type_ids": types}
        (states,) = session.run(None, feeds)
        return [rows[:length].sum(0) for rows, length in zip(states, lengths, strict=True)]

    return forward


def in_jagbench(model: Any) -> Forward:
    def forward(items: list[Any]) -> Any:
        with torch.inference_mode():
            states = jagged.hidden_states(model, list(map(torch.from_numpy, items)))
        return [rows.numpy().sum(0) for rows in states]

    return forward


def embed(forward: Forward, items: list[Any], batches: Iterable[list[int]]) -> Any:
    sums: dict[int, Any] = {}
    for batch in batches:
        sums.update(zip(batch, forward([items[i] for i in batch]), strict=True))
    joined = np.stack([sums[i] for i in range(len(items))])
    return joined / np.linalg.norm(joined, axis=1, keepdims=True)


def timed(epoch: Epoch) -> tuple[float, Any]:
    start = time.perf_counter()
    embeddings = epoch()
    return time.perf_counter() - start, embeddings


def fastest(what: str, epochs: Mapping[Any, Epoch]) -> Any:
    seconds = {choice: timed(epoch)[0] for choice, epoch in epochs.items()}
    print(f"{what}:", ", ".join(f"{choice} {each:.2f} s" for choice, each in seconds.items()))
    return min(seconds, key=seconds.__getitem__)


def epoch_of(forward: Forward, items: list[Any], sampler: Any, **size: Any) -> Epoch:
    batches = list(jagbench.batches(map(len, items), sampler, **size))
    # The first call packs weights and grows pools.
    forward([items[i] for i in batches[0]])
    return functools.partial(embed, forward, items, batches)


def best_of_onnx_runtime(items: list[Any], config: Any) -> Epoch:
    exported = onnx.load(hf_hub_download(ONNX_MODEL, "onnx/model.onnx"))
    sizes = config.num_attention_heads, config.hidden_size
    fused = optimize_model(exported, "bert", *sizes, opt_level=0).model
    graphs = {"fused": in_onnx_runtime(fused), "plain": in_onnx_runtime(with_plain_norms(fused))}
    epochs = {name: epoch_of(each, items, "sorted", batch=8) for name, each in graphs.items()}
    forward = graphs[fastest("ONNX Runtime by its norms", epochs)]
    by_size = {size: epoch_of(forward, items, "sorted", batch=size) for size in BATCH_SIZES}
    return by_size[fastest("ONNX Runtime by items a batch", by_size)]


def best_of_jagbench(items: list[Any], model: Any) -> Epoch:
    forward = in_jagbench(model)
    epochs = {size: epoch_of(forward, items, "packed", tokens=size) for size in TOKEN_BUDGETS}
    return epochs[fastest("jagbench by tokens a batch", epochs)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paragraphs", type=int, nargs="?", default=PARAGRAPHS)
    texts = corpus(parser.parse_args().paragraphs)
    model = transformers.AutoModel.from_pretrained(MODEL, dtype=torch.float32).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    encoded = tokenizer(texts, truncation=True, max_length=MOST_TOKENS)["input_ids"]
    items = [np.array(ids, np.int64) for ids in encoded]
    print(f"{len(items)} texts, {sum(map(len, items))} tokens, {torch.get_num_threads()} threads")
    theirs, ours = best_of_onnx_runtime(items, model.config), best_of_jagbench(items, model)

    gains, differences = [], []
    for _ in range(ROUNDS):
        (their_s, expected), (our_s, actual) = timed(theirs), timed(ours)
        gains.append(their_s / our_s)
        differences.append(np.abs(actual - expected).max())
        print(f"ONNX Runtime {onnxruntime.__version__} {their_s:.2f} s, jagbench {our_s:.2f} s")
    # NumPy's maximum keeps a NaN, which then fails the comparison.
    gain, difference = statistics.median(gains), np.max(differences)
    print(
        f"jagbench is {gain:.2f} times as fast, against a target of {LEAST_GAIN}. "
        f"The embeddings differ by at most {difference:.1e}."
    )
    return 0 if gain >= LEAST_GAIN and difference <= MOST_DIFFERENCE else 1


if __name__ == "__main__":
    sys.exit(main())
