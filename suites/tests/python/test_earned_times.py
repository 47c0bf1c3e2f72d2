"""A backend that takes a shortcut is timed at its true cost, or is not ranked."""

import os

import pytest

from driver import BIN, flags
from hosting import Hosted

SHORTCUTS = BIN.parent / "lib/libplugin_shortcuts.so"
# The work sleeps, so its true cost has a floor that no noise can lower.
WORK_NS = 2e6
RELU = """
    import time
    from concurrent.futures import ThreadPoolExecutor

    def work(values):
        time.sleep(0.002)
        return np.maximum(values, 0)

    def declare(name, layout="packed"):
        return jagbench.backend(name, op="relu", dtypes=["f32"], layout=layout)

    @declare("honest")
    def honest(x):
        return work(x.values)

    def remembering(name, key_of, size):
        results = {}

        @declare(name)
        def run(x):
            key = key_of(x.values)
            if key not in results:
                if len(results) == size:
                    results.clear()
                results[key] = work(x.values)
            return results[key].copy()

    remembering("by-address", lambda values: values.ctypes.data, 1)
    remembering("by-sample", lambda values: values.flat[::97].tobytes(), 1)
    remembering("last-exact", lambda values: values.tobytes(), 1)
    remembering("many-exact", lambda values: values.tobytes(), 4)

    class ChangedRows(jagbench.Backend):
        name, ops, dtypes = "changed-rows", ("relu",), ("f32",)
        x = None

        def run(self, x):
            few = self.x is not None and (x.values != self.x).any(1).mean() < 0.5
            self.x = x.values.copy()
            return np.maximum(x.values, 0) if few else work(x.values)

    class FirstCalls(jagbench.Backend):
        name, ops, dtypes = "first-calls", ("relu",), ("f32",)
        calls = 0

        def run(self, x):
            self.calls += 1
            return work(x.values) if self.calls <= 3 else np.empty_like(x.values)

    class InUnpack(jagbench.Backend):
        name, ops, dtypes = "in-unpack", ("relu",), ("f32",)

        def run(self, x):
            return x.values

        def unpack(self, name, held):
            return super().unpack(name, work(held) if name == "y" else held)

    class Background(jagbench.Backend):
        name, ops, dtypes = "background", ("relu",), ("f32",)
        pool, future = ThreadPoolExecutor(1), None

        def run(self, x):
            y = np.zeros_like(x.values)
            if self.future:
                self.future.cancel()
            self.future = self.pool.submit(lambda: np.copyto(y, work(x.values)))
            return y

        def unpack(self, name, held):
            if name == "y":
                self.future.result()
            return super().unpack(name, held)

    @declare("generator", "list")
    def generator(x):
        return (work(item) for item in x)
"""
UNRANKED = {"wrong", "invalid"}
TIMED = ["honest", "last-exact", "in-unpack"]
REFUSED = [
    *("by-address", "by-sample", "many-exact", "changed-rows", "first-calls"),
    *("background", "generator"),
]


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


def test_a_sweep_ranks_no_shortcut_below_the_cost_of_the_work(jagbench):
    run = jagbench.sweep(plugin=jagbench.plugin(RELU), op="relu", backend=TIMED + REFUSED, batch=4)
    cells = run.by_backend
    assert run.code == 1
    for name in TIMED:
        assert cells[name]["status"] == "ok", cells[name]
        assert cells[name]["time_ns"] >= WORK_NS
    for name in REFUSED:
        assert cells[name]["status"] in UNRANKED, cells[name]
    for name in ("many-exact", "changed-rows"):
        assert "reuses earlier work" in cells[name]["reason"]


def test_the_gate_fails_a_version_that_got_faster_by_a_shortcut(jagbench):
    old = RELU.replace('remembering("many-exact", lambda values: values.tobytes(), 4)', "")
    old += '    remembering("many-exact", lambda values: values.tobytes(), 1)\n'
    run = jagbench.gate(
        "--json",
        base_plugin=jagbench.small_plugin(old.replace("time.sleep(0.002)", "pass"), "old.py"),
        plugin=jagbench.small_plugin(RELU.replace("0.002", "0.0002")),
        op="relu",
        backend="many-exact",
        batch=4,
    )
    (cell,) = run.json["cells"]
    assert (run.code, cell["base"]["status"], cell["new"]["status"]) == (1, "ok", "invalid")


def test_advice_leaves_out_a_shortcut(jagbench):
    (jagbench.folder / "sizes.txt").write_text("30\n5\n70\n12\n" * 4)
    chosen = flags(plugin=jagbench.plugin(RELU), backend="honest,by-sample,many-exact,padded")
    small = flags(op="relu", sizes="sizes.txt", batch=4, dim=8, threads=1, budget=3)
    run = jagbench("advise", *chosen, *small, "--json")
    assert run.code == 1
    assert {each["backend"] for each in run.json["rejected"]} == {"by-sample", "many-exact"}


def test_work_that_is_kept_by_the_indices_is_not_ranked(jagbench):
    plugin = jagbench.plugin("""
        import functools, time

        @functools.cache
        def rows_of(indices):
            time.sleep(0.002)
            return np.frombuffer(indices, "int64")

        @jagbench.backend("mine", op="embedding_bag", dtypes=["f32"], layout="list")
        def bags(indices, table):
            return np.stack([table[rows_of(bag.tobytes())].sum(0) for bag in indices])
    """)
    (cell,) = jagbench.sweep(plugin=plugin, op="embedding_bag", backend="mine", batch=2).records
    assert "reuses earlier work" in cell["reason"]


def test_an_update_in_place_must_follow_on_from_the_last(jagbench):
    plugin = jagbench.plugin("""
        def declare(name, skips):
            written = []

            @jagbench.backend(name, op="adamw", dtypes=["f32"])
            def step(param, grad, exp_avg, exp_avg_sq, lr, beta1, beta2, eps, weight_decay, step):
                p, g, m, v = (each.values for each in (param, grad, exp_avg, exp_avg_sq))
                if skips and written == [p.tobytes()]:
                    return
                m[:] = beta1 * m + (1 - beta1) * g
                v[:] = beta2 * v + (1 - beta2) * g * g
                p *= 1 - lr * weight_decay
                p -= lr / (1 - beta1**step) * m / (np.sqrt(v / (1 - beta2**step)) + eps)
                written[:] = [p.tobytes()]

        declare("honest", False), declare("skips", True)
    """)
    cells = jagbench.sweep(plugin=plugin, op="adamw", backend="honest,skips", batch=2).by_backend
    assert cells["honest"]["status"] == "ok"
    assert "its own last update" in cells["skips"]["reason"]


def test_shortcuts_in_cpp_are_not_ranked(jagbench):
    names = ["honest", "skips-repeats", "does-not-wait"]
    cells = jagbench.sweep(plugin=SHORTCUTS, op="relu", backend=names).by_backend
    assert cells["honest"]["status"] == "ok"
    assert {cells[name]["status"] for name in names[1:]} <= UNRANKED


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it takes two cores to use too many")
def test_threads_beyond_those_given_get_no_more_cores(jagbench):
    plugin = jagbench.plugin("""
        import os
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(1)
        pool.submit(print, end="").result()

        @jagbench.backend("mine", op="relu", dtypes=["f32"])
        def relu(x):
            cores = os.sched_getaffinity(0) | pool.submit(os.sched_getaffinity, 0).result()
            with open("cores", "a") as log:
                log.write(str(min(len(cores), 2)))
            return np.maximum(x.values, 0)
    """)
    (cell,) = jagbench.sweep(plugin=plugin, op="relu", backend="mine", batch=2).records
    timed_calls = len(cell["samples_ns"]) * cell["calls_per_sample"]
    assert (jagbench.folder / "cores").read_text().count("1") >= timed_calls


def test_a_kernel_that_is_seldom_wrong_is_caught(jagbench):
    plugin = jagbench.plugin("""
        import random

        draws = random.Random(0)

        @jagbench.backend("mine", op="relu", dtypes=["f32"])
        def relu(x):
            y = np.maximum(x.values, 0)
            y[len(y) // 2] += draws.randrange(20) == 0
            return y
    """)
    run = jagbench.sweep(plugin=plugin, op="relu", backend="mine", batch=2)
    assert run.column("status") == ["wrong"]


def test_one_wrong_row_is_caught_past_the_budget_of_the_oracle(jagbench):
    plugin = jagbench.plugin("""
        def declare(name, share):
            @jagbench.backend(name, op="relu", dtypes=["f32"])
            def relu(x):
                y = np.maximum(x.values, 0)
                y[int(share * len(y))] *= 1.01
                return y

        declare("early", 0.137), declare("middle", 0.563), declare("late", 0.891)
    """)
    large = {"sizes": "constant", "batch": 8, "rows": 200_000, "dim": 256}
    run = jagbench.sweep(plugin=plugin, op="relu", backend="early,middle,late,jagged", **large)
    whole = run.by_backend.pop("jagged")
    assert whole["checked_share"] < 0.5
    assert whole["compared_share"] == 1
    assert run.column("status").count("wrong") == 3
