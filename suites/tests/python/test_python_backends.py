"""Backends in a .py plug-in."""

import json

import pytest

from driver import TINY, flags, wait_for, with_short_timeout
from hosting import Hosted, by_backend_and_status

F32 = ["--dtype", "f32", "--pass", "forward"]

IN_EACH_LAYOUT = """
    @jagbench.backend("in-packed", op="relu")
    @jagbench.backend("in-padded", op="relu", layout="padded")
    def whole(x):
        assert x.values.flags.c_contiguous
        return np.maximum(x.values, 0)

    @jagbench.backend("in-list", op="relu", layout="list")
    def each(x):
        return [np.maximum(item, 0) for item in x]
"""
NAMES = ["in-packed", "in-padded", "in-list"]

SUM = """
    def total(x):
        starts, ends = x.offsets[:-1], x.offsets[1:]
        out = np.zeros((len(starts), x.values.shape[1]), x.values.dtype)
        for row, start, end in zip(out, starts, ends):
            row[:] = x.values[start:end].sum(0)
        return out

    def declare(name, run):
        jagbench.backend(name, op="sum", dtypes=["f32"])(run)

    declare("sound", total)
"""


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


def test_each_layout_passes_every_case_that_numpy_has_a_dtype_for(jagbench):
    plugin = jagbench.plugin(IN_EACH_LAYOUT)
    found = jagbench.verdicts(*flags(plugin=plugin, backend=NAMES, op="relu"), "--pass", "forward")
    for name in NAMES:
        assert found[name].keys() == {"passed", "unsupported"}
        assert {result["dtype"] for result in found[name]["passed"]} == {"f64", "f32", "f16"}
        assert {result["reason"] for result in found[name]["unsupported"]} == {"NumPy has no bf16"}


@pytest.mark.parametrize(("layout", "verdict"), [("packed", "passed"), ("contiguous", "failed")])
def test_packed_images_lie_back_to_back_and_others_do_not(jagbench, layout, verdict):
    source = """
    @jagbench.backend("adjacent", op="to_padded", layout="list", dtypes=["f32"])
    def adjacent(x, value, length):
        if len(x) < 2 or x[0].ndim != 3 or length is not None or not all(each.size for each in x):
            raise jagbench.UnsupportedError("only images")
        assert x[0].ctypes.data + x[0].nbytes == x[1].ctypes.data
        y = np.full((len(x), *np.max([each.shape for each in x], 0)), value, "float32")
        for padded, each in zip(y, x):
            padded[: each.shape[0], : each.shape[1]] = each
        return y
    """
    chosen = flags(plugin=jagbench.plugin(source), backend="adjacent", op="to_padded")
    found = jagbench.verdicts(*chosen, "--layout", layout, "--dtype", "f32")
    assert found["adjacent"].keys() == {verdict, "unsupported"}


@pytest.mark.parametrize("timing", ["op", "end-to-end"])
def test_its_memory_is_measured(jagbench, timing):
    (jagbench.folder / "sizes.txt").write_text("200\n300\n1000\n")
    batch = {"sizes": "sizes.txt", "batch": "all", "dim": 256, "timing": timing}
    run = jagbench.sweep(plugin=jagbench.plugin(IN_EACH_LAYOUT), op="relu", backend=NAMES, **batch)
    real = 1500 * 256 * 4
    given = real if timing == "end-to-end" else 0
    wanted = [given + 2 * real, given + 4 * real, 2 * real]
    assert run.column("peak_bytes") == pytest.approx(wanted, rel=0.01)
    assert set(run.column("memory_method", "padding_bytes", "launches")) == {
        ("tracemalloc", None, None)
    }


def test_a_peak_that_only_running_shows_is_held_to_max_memory(jagbench):
    plugin = jagbench.plugin(
        SUM + '    declare("big", lambda x: total(x) + 0 * np.ones(10**6)[0].item())'
    )
    run = jagbench.sweep(plugin=plugin, backend="sound,big", max_memory="1M")
    assert run.column("status") == ["ok", "skipped"]
    # It is read from the process's resident size, which the kernel counts in batches of pages.
    assert run.by_backend["big"]["needed_bytes"] == pytest.approx(8e6, abs=2**20)


def test_a_bad_one_costs_only_its_own_cells(jagbench):
    source = """
    import ctypes, sys, time
    def raises(x):
        return 1 / 0
    def refuses(x):
        raise jagbench.UnsupportedError("not today")
    declare("segfaults", lambda x: ctypes.string_at(0))
    declare("hangs", lambda x: time.sleep(1000))
    declare("short", lambda x: total(x)[1:])
    declare("wide", lambda x: total(x).astype("float64"))
    declare("flags", lambda x: total(x) > 0)
    declare("nothing", lambda x: None)
    declare("raises", raises)
    declare("exits", lambda x: sys.exit(3))
    declare("refuses", refuses)
    declare("greedy", lambda x: np.ones(2**50))
    """
    wanted = {
        "jagged": ("ok", ""),
        "segfaults": ("crashed", "signal 11"),
        "hangs": ("timeout", "no answer"),
        "short": ("wrong", "y has the shape (63, 4), not (64, 4)"),
        "wide": ("wrong", "y is f64, not f32"),
        "flags": ("wrong", "y: the dtype"),
        "nothing": ("wrong", "y is a NoneType"),
        "raises": ("crashed", "ZeroDivisionError: division by zero\nTraceback"),
        "exits": ("crashed", "SystemExit: 3"),
        "refuses": ("unsupported", "not today"),
        "greedy": ("skipped", "out of memory"),
        "sound": ("ok", ""),
    }
    chosen = {"plugin": jagbench.plugin(SUM + source), "backend": list(wanted)}
    run = with_short_timeout(lambda seconds: jagbench.sweep("--json", timeout=seconds, **chosen))
    assert run.code == 1
    for name, (status, reason) in wanted.items():
        cell = run.by_backend[name]
        assert (name, cell["status"]) == (name, status)
        assert reason in cell["reason"]
    assert "in raises\n    return 1 / 0" in run.by_backend["raises"]["reason"]
    assert "_worker" not in run.by_backend["raises"]["reason"]
    page = jagbench.folder / jagbench("report", run.folder).stdout.strip()
    assert "<pre>Traceback (most recent call last):\n" in page.read_text()


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        (
            """
            class Keeps(jagbench.Backend):
                name, ops, result = "bad", ["relu"], None
                def run(self, x):
                    if self.result is None:
                        self.result = np.maximum(x.values, 0)
                    return self.result
            """,
            "on a second call",
        ),
        (
            """
            @jagbench.backend("bad", op="relu")
            def in_place(x):
                return np.maximum(x.values, 0, out=x.values)
            """,
            "the input x was overwritten",
        ),
        (
            """
            @jagbench.backend("bad", op="relu")
            def old_memory(x):
                np.maximum(x.values, 0)
                return np.empty_like(x.values)
            """,
            "nan, expected",
        ),
        (
            """
            @jagbench.backend("bad", op="relu", layout="padded")
            def leaks(x):
                return np.maximum(x.values, 0) + 0 * x.values.sum()
            """,
            "nan, expected",
        ),
    ],
    ids=["keeps its result", "writes its input", "writes nothing", "reads padding"],
)
def test_check_catches(jagbench, source, fault):
    items = [{"shape": [rows, 8], "data": [-1, 2] * 4 * rows} for rows in (100, 3)]
    case = {"name": "two items", "op": "relu", "inputs": {"x": {"items": items}}}
    (jagbench.folder / "case.json").write_text(json.dumps(case))
    chosen = flags(plugin=jagbench.plugin(source), backend="bad", case="case.json")
    (failure,) = jagbench.verdicts(*chosen)["bad"]["failed"]
    assert fault in failure["reason"]


def test_inputs_cross_without_a_copy_and_are_updated_in_place(jagbench):
    plugin = jagbench.plugin("""
        @jagbench.backend("mine", op="adamw", layout="list", dtypes=["f32"])
        def adamw(param, grad, exp_avg, exp_avg_sq, lr, beta1, beta2, eps, weight_decay, step):
            for p, g, m, v in zip(param, grad, exp_avg, exp_avg_sq):
                assert not p.flags.owndata
                m[...] = beta1 * m + (1 - beta1) * g
                v[...] = beta2 * v + (1 - beta2) * g * g
                p *= 1 - lr * weight_decay
                p -= lr / (1 - beta1**step) * m / ((v / (1 - beta2**step)) ** 0.5 + eps)

        @jagbench.backend("packs", op="adamw", dtypes=["f32"])
        def packs(param, grad, exp_avg, exp_avg_sq, **params):
            adamw(*([each.values[:]] for each in (param, grad, exp_avg, exp_avg_sq)), **params)
    """)
    timings = ["op", "end-to-end"]
    run = jagbench.sweep(plugin=plugin, op="adamw", backend="mine,packs", rows=999, timing=timings)
    assert run.column("status", "reason") == [("ok", "")] * 4


def test_one_that_always_crashes_does_not_hold_check_up(jagbench):
    plugin = jagbench.plugin(SUM + '    import time; declare("hangs", lambda x: time.sleep(1000))')
    chosen = ["--json", *F32, *flags(plugin=plugin, backend="hangs,jagged", op="sum")]
    # It is given up on once its failures have cost 20 s in all, so a shorter limit saves nothing.
    run = with_short_timeout(lambda limit: jagbench("check", *chosen, f"--timeout={limit}"), 7)
    found = by_backend_and_status(run)
    assert "failed" not in found["jagged"]
    assert found["jagged"]["passed"]
    assert found["hangs"].keys() == {"failed"}
    assert "not tried" in found["hangs"]["failed"][-1]["reason"]


@pytest.mark.parametrize(
    ("source", "causes"),
    [
        ("", ["declares no backend"]),
        ("x = 1\n1 / 0", ["line 4", "ZeroDivisionError"]),
        ("def f(:", ["SyntaxError", "line 3"]),
        ("import absent_package", ["absent_package", "JAGBENCH_PYTHON"]),
        ("import os; os.abort()", ["signal 6"]),
        ("jagbench.backend('a', op='sofmax')(len)", ["'sofmax'", "softmax"]),
        ("jagbench.backend('jagged', op='sum')(len)", ["already a backend 'jagged'"]),
        ("jagbench.backend('a,b', op='sum')(len)", ["'a,b' must be letters"]),
        ("jagbench.backend('a', op='sum', layout='flat')(len)", ["layout must be"]),
        ("jagbench.backend('a', op='sum', dtypes='f32')(len)", ["dtypes must be a list"]),
        ("for _ in 'ab': jagbench.backend('a', op='sum')(len)", ["declared twice"]),
        ("class A(jagbench.Backend): name, ops = 'a', ['sum']", ["no method run"]),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(jagbench, source, causes):
    jagbench.sweep(plugin=jagbench.plugin(source)).assert_refused("mine.py", *causes)


@pytest.mark.parametrize("name", ["my kernels.py", "numpy.py", "memory.py"])
def test_its_name_and_encoding_do_not_matter(jagbench, name):
    path = jagbench.folder / jagbench.plugin(SUM, name)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert jagbench.sweep(plugin=name, backend="sound").column("status") == ["ok"]


def test_a_run_is_not_finished_after_a_module_beside_it_has_changed(jagbench):
    helper = jagbench.folder / "helper.py"
    helper.write_text("TILE = 1\n")
    plugin = jagbench.plugin(SUM)
    with (jagbench.folder / plugin).open("a") as file:
        file.write("\nimport helper\n")
    for _ in range(2):
        assert jagbench.sweep(plugin=plugin, backend="sound", out="run").column("status") == ["ok"]
    helper.write_text("TILE = 22\n")
    jagbench.sweep(plugin=plugin, backend="sound", out="run").assert_refused("plug-in")


def test_a_peer_without_pytorch_says_what_to_install(jagbench, monkeypatch):
    (jagbench.folder / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(jagbench.folder))
    jagbench.sweep(backend="jagged,torch-loop").assert_refused("torch-loop", "pip install torch")
    jagbench("check", "--backend", "torch-njt").assert_refused("pip install torch")
    assert "torch-loop" not in jagbench("list", "backends").stdout
    monkeypatch.setenv("JAGBENCH_PYTHON", "absent-python")
    jagbench.sweep(backend="torch-loop").assert_refused("PyTorch", "absent-python")
    assert jagbench("list", "backends").code == 0


def test_a_worker_that_hangs_while_importing_dies_with_its_supervisor(jagbench):
    plugin = jagbench.plugin("""
        import os, time
        os.symlink(f"/proc/{os.getpid()}/cmdline", "worker")
        time.sleep(600)
    """)
    link = jagbench.folder / "worker"
    with jagbench.start("sweep", *flags(**TINY, plugin=plugin, out="run")) as supervisor:
        try:
            wait_for(link.exists)
        finally:
            supervisor.kill()

    def has_ended():
        try:
            # One that nobody has reaped has no command line.
            return not link.read_bytes()
        except OSError:
            return True

    wait_for(has_ended)
