"""jagbench.ops on NumPy arrays, against NumPy on each item alone."""

import gc
import json
import math
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

from driver import PATIENCE_S

LENGTHS = (3, 1, 17, 6)
FORMS = ("list", "packed", "cat")


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def batch(*row, lengths=LENGTHS, seed=0):
    generator = np.random.default_rng(seed)
    return [generator.standard_normal((length, *row)) for length in lengths]


def in_form(jb, form, items):
    return {"list": list, "packed": jb.ops.pack, "cat": jb.cat}[form](items)


def items_of(jb, form, result):
    assert type(result) is {"list": list, "packed": jb.Packed, "cat": jb.Concatenation}[form]
    return {"list": list, "packed": jb.ops.unpack, "cat": lambda c: c.members}[form](result)


def assert_close(got, wanted):
    for one, other in zip(got, wanted, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-11, atol=1e-12, strict=True)


def softmax(x, axis=0):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def normalised(x, eps):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + eps)


def attention(q, k, v, scale, causal=False):
    scores = np.einsum("lhe,mhe->hlm", q, k) * scale
    if causal:
        scores = np.where(np.tri(len(q), len(k), len(k) - len(q)), scores, -np.inf)
    return np.einsum("hlm,mhe->lhe", softmax(scores, 2), v)


W, B, ROW = random(5, 8), random(5), random(8)
#: The op, its other arguments, its parameters, and what it gives for one item.
TO_BATCH = [
    ("relu", (), {}, lambda x: np.maximum(x, 0)),
    ("gelu", (), {}, gelu),
    ("silu", (), {}, lambda x: x * sigmoid(x)),
    ("sin", (), {}, np.sin),
    ("cos", (), {}, np.cos),
    ("exp", (), {}, np.exp),
    ("chain", (("cos", "exp"),), {}, lambda x: np.exp(np.cos(x))),
    ("add", (ROW,), {}, lambda x: x + ROW),
    ("mul", (ROW,), {}, lambda x: x * ROW),
    ("cumsum", (), {}, lambda x: x.cumsum(0)),
    ("softmax", (), {}, softmax),
    ("layer_norm", (ROW,), {}, lambda x: normalised(x, 1e-5) * ROW),
    ("layer_norm", (ROW, -ROW), {"eps": np.float32(2)}, lambda x: normalised(x, 2) * ROW - ROW),
    ("linear", (W,), {}, lambda x: x @ W.T),
    ("linear", (np.asfortranarray(W), B), {}, lambda x: x @ W.T + B),
    ("bmm", (np.stack([W.T] * 4),), {}, lambda x: x @ W.T),
]
TO_DENSE = [
    ("sum", {}, lambda x: x.sum(0)),
    ("mean", {}, lambda x: x.mean(0)),
    ("max", {}, lambda x: x.max(0)),
    ("var", {}, lambda x: x.var(0)),
    ("sentence_embedding", {}, lambda x: x.sum(0) / math.sqrt(len(x))),
    ("l2_norm", {}, np.linalg.norm),
    ("to_padded", {}, lambda x: np.pad(x, [(0, 17 - len(x)), (0, 0)])),
    (
        "to_padded",
        {"value": -1, "length": 20},
        lambda x: np.pad(x, [(0, 20 - len(x)), (0, 0)], constant_values=-1),
    ),
]


def test_every_op_that_makes_sense_has_a_function(jb, installed):
    listing = subprocess.check_output([installed / "bin/jagbench", "list", "ops", "--json"])
    names = {op["name"] for op in json.loads(listing)}
    assert names - set(jb.ops.__all__) == {"cast", "cat", "transfer"}


@pytest.mark.parametrize("form", FORMS)
class TestEachForm:
    @pytest.mark.parametrize(("op", "arguments", "params", "reference"), TO_BATCH)
    def test_ragged_results(self, jb, form, op, arguments, params, reference):
        x = batch(8)
        got = getattr(jb.ops, op)(in_form(jb, form, x), *arguments, **params)
        assert_close(items_of(jb, form, got), map(reference, x))

    @pytest.mark.parametrize(("op", "params", "reference"), TO_DENSE)
    def test_dense_results(self, jb, form, op, params, reference):
        x = batch(8)
        got = getattr(jb.ops, op)(in_form(jb, form, x), **params)
        assert_close([got], [np.stack([reference(item) for item in x])])

    @pytest.mark.parametrize("second", FORMS)
    def test_two_batches_in_any_forms(self, jb, form, second):
        x, y = batch(8), batch(8, seed=1)
        both, pairs = (in_form(jb, form, x), in_form(jb, second, y)), list(zip(x, y, strict=True))
        assert_close(items_of(jb, form, jb.ops.add(*both)), [a + b for a, b in pairs])
        assert_close(jb.ops.bmm_tn(*both), [a.T @ b for a, b in pairs])
        products = items_of(jb, "list", jb.ops.bmm_nt(*both))
        assert_close(products, [a @ b.T for a, b in pairs])

    @pytest.mark.parametrize("params", [{}, {"causal": True, "scale": 0.3}])
    def test_attention(self, jb, form, params):
        keys = [length + 2 for length in LENGTHS]
        qkv = batch(2, 4), batch(2, 4, lengths=keys, seed=1), batch(2, 4, lengths=keys, seed=2)
        got = jb.ops.attention(*(in_form(jb, form, each) for each in qkv), **params)
        wanted = [attention(*item, **{"scale": 0.5} | params) for item in zip(*qkv, strict=True)]
        assert_close(items_of(jb, form, got), wanted)

    def test_encoder_layer(self, jb, form):
        shapes = {"in": (24, 8), "out": (8, 8), "ff1": (6, 8), "ff2": (8, 6)}
        generator, p = np.random.default_rng(1), {}
        for name, shape in (shapes | {"norm1": (8,), "norm2": (8,)}).items():
            p[f"{name}_weight"] = generator.standard_normal(shape) / 3
            p[f"{name}_bias"] = generator.standard_normal(shape[0])

        def layer(name, x):
            weight = p[f"{name}_weight"]
            y = x @ weight.T if name in shapes else normalised(x, 0.1) * weight
            return y + p[f"{name}_bias"]

        def reference(x):
            q, k, v = layer("in", x).reshape(-1, 3, 2, 4).swapaxes(0, 1)
            x = layer("norm1", x + layer("out", attention(q, k, v, 0.5).reshape(-1, 8)))
            return layer("norm2", x + layer("ff2", gelu(layer("ff1", x))))

        got = jb.ops.encoder_layer(in_form(jb, form, batch(8)), **p, heads=2, eps=0.1)
        assert_close(items_of(jb, form, got), map(reference, batch(8)))

    def test_lstm(self, jb, form):
        w_ih, w_hh, bias = random(12, 8), random(12, 3), random(12)
        y, h, c = jb.ops.lstm(in_form(jb, form, batch(8)), w_ih, w_hh, bias)
        for item, x in enumerate(batch(8)):
            steps, cell = [np.zeros(3)], np.zeros(3)
            for row in x:
                i, f, g, o = np.split(w_ih @ row + w_hh @ steps[-1] + bias, 4)
                cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
                steps.append(sigmoid(o) * np.tanh(cell))
            got = items_of(jb, form, y)[item], h[item], c[item]
            assert_close(got, [np.array(steps[1:]), steps[-1], cell])

    def test_ops_on_indices(self, jb, form):
        indices = [np.arange(length) % 5 for length in LENGTHS]
        bags = jb.ops.embedding_bag(in_form(jb, form, indices), W, mode="mean")
        assert_close(bags, [W[bag].mean(0) for bag in indices])
        loss = jb.ops.cross_entropy(
            in_form(jb, form, batch(5)), in_form(jb, form, indices), ignore_index=2
        )
        target, chances = np.concatenate(indices), softmax(np.concatenate(batch(5)), 1)
        assert_close([loss], [-np.log(chances[range(len(target)), target][target != 2]).mean()])

    def test_adamw_updates_the_caller_s_own_memory(self, jb, form):
        before = [batch(8), batch(8, seed=1), batch(8, seed=2), [x * x for x in batch(8, seed=3)]]
        held = [in_form(jb, form, [item.copy() for item in each]) for each in before]
        settings = {"lr": 0.1, "beta1": 0.8, "beta2": 0.7, "eps": 0.01, "weight_decay": 0.2}
        assert jb.ops.adamw(*held, step=3, **settings) is None
        after = zip(*(items_of(jb, form, each) for each in held), strict=True)
        for got, (p, g, m, v) in zip(after, zip(*before, strict=True), strict=True):
            m, v = 0.8 * m + 0.2 * g, 0.7 * v + 0.3 * g * g
            p = p * 0.98 - 0.1 * m / (1 - 0.8**3) / (np.sqrt(v / (1 - 0.7**3)) + 0.01)
            assert_close(got, [p, g, m, v])

    @pytest.mark.parametrize("dtype", ["float32", "float16"])
    def test_the_dtype_is_kept_and_empty_items_are_items(self, jb, form, dtype):
        x = [item.astype(dtype) for item in batch(8, lengths=(0, 3, 0))]
        got = items_of(jb, form, jb.ops.relu(in_form(jb, form, x)))
        assert_close(got, [np.maximum(item, 0) for item in x])

    def test_inputs_are_not_copied(self, installed, form):
        # Each input would take 1 GiB to copy, and the process may have half of that.
        script = f"""
import resource, jagbench, numpy as np
rows = np.broadcast_to(np.float32(1), (2**20, 256))
x = {{"list": [rows], "packed": jagbench.ops.from_offsets(rows, [0, 2**20]),
     "cat": jagbench.cat([rows])}}["{form}"]
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
print(jagbench.ops.max(x, threads=1).sum())
try:
    jagbench.ops.relu(x, threads=1)
except MemoryError:
    print("no room for the result")
"""
        assert python(installed, script).splitlines() == ["256.0", "no room for the result"]


def python(installed, script):
    command = [installed / "bin/python", "-c", script]
    variables = {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.check_output(command, env=variables, text=True, timeout=PATIENCE_S)


def test_from_padded(jb):
    x = random(3, 4, 2)
    got = jb.ops.from_padded(x, np.array([2, 0, 3]))
    assert (got.offsets.tolist(), got.longest) == ([0, 2, 2, 5], 3)
    assert_close([got.values], [np.concatenate([x[0, :2], x[2, :3]])])


def test_images(jb):
    generator = np.random.default_rng(0)
    images = [generator.integers(256, size=(n * 2, n * 3, 3), dtype="uint8") for n in (1, 3)]
    got = jb.ops.resize(images, (2, 3), mode="nearest")
    np.testing.assert_array_equal(got, [images[0], images[1][1::3, 1::3]])
    plain = [np.full((n, 9, 3), 51 * n, "uint8") for n in (4, 5)]
    got = jb.ops.preprocess(plain, short=4, crop=2, mean=(0, 0.5, 1), std=[1, 2, 4])
    wanted = (np.array([[0.8], [1]]) - [0, 0.5, 1]) / [1, 2, 4]
    np.testing.assert_allclose(got, np.tile(wanted[..., None, None], (2, 2)), atol=1e-6)


def test_values_and_offsets_may_be_part_of_a_strided_read_only_array(jb):
    values = random(8, 20).T[:, ::2]
    values.flags.writeable = False
    x = jb.ops.from_offsets(values, np.array([2, 5, 5, 12], "int32"))
    assert (x.values is values, x.longest) == (True, 7)
    got = jb.ops.cumsum(x)
    assert (got.offsets.tolist(), got.longest) == ([0, 3, 3, 10], 7)
    assert_close(jb.ops.unpack(got), [item.cumsum(0) for item in jb.ops.unpack(x)])


def test_a_concatenation_is_ragged_in_its_joined_dim(jb):
    x = [item.T for item in batch(8)]
    got = jb.ops.softmax(jb.cat(x, 1))
    assert (got.dim, got.shape) == (1, (8, sum(LENGTHS)))
    assert_close(got.members, [softmax(item, 1) for item in x])


def test_a_batch_may_have_no_items(jb):
    assert jb.ops.softmax([]) == []
    assert jb.ops.sum(jb.ops.from_offsets(np.ones((0, 4)), [0])).shape == (0, 4)


def test_results_own_their_memory_and_inputs_are_let_go(jb):
    x = [np.ones((1000, 64))]
    watcher, (y,) = weakref.ref(x[0]), jb.ops.exp(x)
    del x
    gc.collect()
    jb.ops.relu([np.zeros((1000, 64))])
    y -= math.e
    assert watcher() is None
    assert abs(y).max() < 1e-15


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_share_the_work(installed, threads):
    script = f"""
import os, jagbench, numpy as np
before = len(os.listdir("/proc/self/task"))
sums = jagbench.ops.sum([np.ones((9000, 64))] * 8, threads={threads})
print(len(os.listdir("/proc/self/task")) - before, sums.min(), sums.max())
"""
    assert python(installed, script).split() == [str(threads - 1), "9000.0", "9000.0"]


def test_a_forked_child_does_not_wait_for_its_parent_s_threads(installed):
    script = f"""
import multiprocessing, jagbench, numpy as np
def total():
    return jagbench.ops.sum([np.ones((9000, 64))] * 8, threads=2).sum()
first = total()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(total).get({PATIENCE_S / 2}) == first)
"""
    assert python(installed, script).strip() == "True"


def test_the_gil_is_released(jb):
    x, calling, seen = [np.ones((100_000, 64))], [False], []
    jb.ops.exp(x)

    def work():
        for _ in range(100):
            calling[0] = True
            jb.ops.exp(x, threads=1)
            calling[0] = False
            if seen:
                return

    interval, worker = sys.getswitchinterval(), threading.Thread(target=work)
    # The interpreter then never takes the GIL from a thread: it must be given up.
    sys.setswitchinterval(1e6)
    try:
        worker.start()
        seen.append(calling[0])
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == [True]


ONES, OFFSETS = np.ones((4, 2)), np.array([0, 4])
FROZEN = np.frombuffer(bytes(64)).reshape(4, 2)
UNALIGNED = np.frombuffer(bytearray(65), offset=1).reshape(4, 2)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda jb: jb.ops.sum(ONES), ValueError, "sum: x"),
        (lambda jb: jb.ops.sum(None), ValueError, "'x' is missing"),
        (lambda jb: jb.ops.sum((ONES, OFFSETS)), TypeError, "from_offsets"),
        (lambda jb: jb.ops.sum([[1.0]]), TypeError, "a list is not"),
        (lambda jb: jb.ops.sum([np.ma.array(ONES)]), TypeError, "mask"),
        (lambda jb: jb.ops.sum([np.ones(())]), ValueError, "scalars"),
        (lambda jb: jb.ops.sum([np.ones((1,) * 7)]), ValueError, "dims"),
        (lambda jb: jb.ops.sum([ONES, ONES.astype("f4")]), ValueError, "item 1 is f32"),
        (lambda jb: jb.ops.sum([ONES, np.ones((4, 3))]), ValueError, "sum: x"),
        (lambda jb: jb.ops.sum([ONES.astype("i8")]), ValueError, "float type"),
        (lambda jb: jb.ops.sum([ONES.astype("i4")]), ValueError, "dtype"),
        (lambda jb: jb.ops.sum([ONES.astype("c8")]), ValueError, "dtype"),
        (lambda jb: jb.ops.sum([ONES.astype(object)]), ValueError, "dtype"),
        (lambda jb: jb.ops.sum([ONES.astype(">f8")]), ValueError, "byte order"),
        (lambda jb: jb.ops.sum([ONES, ONES[::-1]]), ValueError, "item 1: .*negative stride"),
        (lambda jb: jb.ops.adamw(*[[UNALIGNED]] * 4, step=1), ValueError, "param: .*aligned"),
        (lambda jb: jb.ops.sum([ONES], threads=0), ValueError, "threads"),
        (lambda jb: jb.ops.sum([ONES], threads=10**6), ValueError, "threads"),
        (lambda jb: jb.ops.sum([ONES], threads=1.5), TypeError, "integer"),
        (lambda jb: jb.ops.sum(jb.Packed(ONES, OFFSETS + 1, 4)), ValueError, "past the 4 rows"),
        (lambda jb: jb.ops.sum(jb.Packed(ONES, OFFSETS * 1.0, 4)), ValueError, "offsets must"),
        (lambda jb: jb.ops.from_offsets(ONES, [0, 3, 2]), ValueError, "offset 2 is 2"),
        (lambda jb: jb.ops.from_offsets(ONES, [-1, 3]), ValueError, "offset 0 is -1"),
        (lambda jb: jb.ops.from_offsets(ONES, [0, 5]), ValueError, "offset 1 is 5"),
        (lambda jb: jb.ops.from_offsets(ONES, []), ValueError, "at least one offset"),
        (lambda jb: jb.ops.from_offsets(ONES, [0, 1.5]), TypeError, "integers"),
        (lambda jb: jb.ops.linear([ONES], W), ValueError, "linear"),
        (lambda jb: jb.ops.linear([ONES], [ONES]), ValueError, "weight"),
        (lambda jb: jb.ops.embedding_bag([OFFSETS + 1], W), ValueError, "5"),
        (lambda jb: jb.ops.embedding_bag([OFFSETS], W, mode="most"), ValueError, "most"),
        (lambda jb: jb.ops.to_padded([ONES], value={}), TypeError, "value cannot be"),
        (lambda jb: jb.ops.adamw(*[[FROZEN]] * 4, step=1), ValueError, "param: .*read-only"),
        (lambda jb: jb.ops.adamw(*[[ONES]] * 4, step=1), ValueError, "same memory|share"),
    ],
)
def test_bad_input_is_refused(jb, call, error, words):
    with pytest.raises(error, match=words):
        call(jb)


HEADS, CACHE, FILTERS = np.ones((3, 2, 4)), np.ones((5, 2, 1, 4)), np.ones((1, 3, 3, 2))


def paged(pages, keys):
    return [HEADS], CACHE, CACHE, [np.array(pages)], np.array([keys])


@pytest.mark.parametrize(
    ("op", "arguments", "params", "words"),
    [
        ("paged_attention", paged([0, 5], 3), {}, "pages holds 5 in item 0, row 1"),
        ("paged_attention", paged([-1], 1), {}, "pages holds -1"),
        ("paged_attention", paged([0, 1], 5), {}, "kv_lengths holds 5"),
        ("paged_attention", paged([0, 1], -2), {}, "kv_lengths holds -2"),
        (
            "paged_attention",
            ([HEADS], CACHE, CACHE, np.array([[0, 1]]), np.array([3])),
            {},
            r"\(1, 2\); give a list of its rows, as in list\(pages\)",
        ),
        ("embedding_bag", (np.zeros(3, "i8"), ONES), {}, "indices must be ragged.*with offsets"),
        ("rope", ([np.ones((3, 2, 7))],), {}, "even.* 7"),
        ("rope", ([HEADS], np.array([1, 2])), {}, r"start .*\(2\)"),
        ("rope", ([HEADS],), {"theta": 0}, "theta .* 0"),
        ("attention", ([HEADS],) * 3, {"window": 2}, "window of 2 needs causal"),
        ("attention", ([HEADS],) * 3, {"window": 0, "causal": True}, "window .* 0"),
        ("conv2d", ([np.ones((3, 3, 2)), np.ones((2, 9, 2))], FILTERS), {}, "image 1 is 2 by 9"),
        ("conv2d", ([np.ones((3, 3, 2))], FILTERS), {"stride": 0}, "stride .* 0"),
        ("conv2d", (np.ones((1, 3, 3, 2)), FILTERS), {}, "ndarray; give a list"),
        ("causal_conv1d", ([ONES], np.ones((2, 0))), {}, r"\(2, 0\)"),
        ("rms_norm", ([ONES], np.ones(2)), {"eps": -1}, "eps .* -1"),
        ("expert_mlp", ([ONES], *[np.ones((3, 2, 2))] * 3), {}, r"gate_weight .*\(3, 2, 2\)"),
        ("gelu", ([ONES],), {"approximate": "sigmoid"}, "sigmoid"),
        ("cross_entropy", ([ONES], [np.zeros(4, "i8")]), {"reduction": "sum"}, "sum"),
        ("cross_entropy", ([ONES], [np.zeros(4, "i8")]), {"reduction": None}, "reduction .* None"),
        ("rope", ([HEADS], np.zeros(1, "i4")), {}, "convert it to int64"),
    ],
)
def test_a_refusal_names_the_op_and_the_value(jb, op, arguments, params, words):
    with pytest.raises((ValueError, TypeError), match=f"^{op}: .*{words}"):
        getattr(jb.ops, op)(*arguments, **params)
