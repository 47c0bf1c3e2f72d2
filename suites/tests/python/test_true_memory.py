"""A plug-in's peak has all that it takes, whenever and however it allocates."""

import pytest

from driver import BIN
from hosting import Hosted

SHORTCUTS = BIN.parent / "lib/libplugin_shortcuts.so"
HIDDEN_BYTES = 40_000_000
RELU = """
    import itertools, mmap

    def declare(name, extra):
        @jagbench.backend(name, op="relu", dtypes=["f32"])
        def relu(x):
            y = np.maximum(x.values, 0)
            extra(y)
            return y

    kept, pool, recent = [], {}, []
    at_import = np.ones(5_000_000)

    def first_call(y):
        if not pool:
            pool["workspace"] = np.ones(5_000_000)

    def outside_numpy(y):
        with mmap.mmap(-1, 40_000_000) as memory:
            for page in range(0, len(memory), 4096):
                memory[page] = 1

    def bounded_cache(y):
        recent[:] = [*recent[-40:], y.copy()]

    def now_and_then(y, calls=itertools.count()):
        if next(calls) % 100 == 99:
            kept.append(np.ones(200_000))

    declare("leaks-now-and-then", now_and_then)
    declare("honest", lambda y: None)
    declare("first-call", first_call)
    declare("at-import", lambda y: at_import[0])
    declare("outside-numpy", outside_numpy)
    declare("bounded-cache", bounded_cache)
    declare("leaks", lambda y: kept.append(y))
"""
ONE = """
    kept = []

    @jagbench.backend("mine", op="relu", dtypes=["f32"])
    def relu(x):
        y = np.maximum(x.values, 0)
        {extra}
        return y
"""


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


def test_memory_that_no_counter_sees_is_in_the_peak(jagbench):
    hiding = ["first-call", "at-import", "outside-numpy"]
    names = ["honest", "bounded-cache", "leaks", "leaks-now-and-then", *hiding]
    cells = jagbench.sweep(plugin=jagbench.plugin(RELU), op="relu", backend=names).by_backend
    assert cells["honest"]["peak_bytes"] < 1e6
    for name in hiding:
        assert cells[name]["peak_bytes"] == pytest.approx(HIDDEN_BYTES, rel=0.1), name
    assert cells["bounded-cache"]["status"] == "ok"
    assert cells["leaks"]["status"] == cells["leaks-now-and-then"]["status"] == "invalid"
    assert cells["leaks"]["leaked_bytes"] == pytest.approx(cells["leaks"]["rows"] * 16, rel=0.2)


def test_it_is_so_in_cpp_too(jagbench):
    cells = jagbench.sweep(plugin=SHORTCUTS, op="relu", backend="honest,own-workspace,leaks")
    honest, workspace, leaks = map(cells.by_backend.get, ("honest", "own-workspace", "leaks"))
    assert (honest["memory_method"], workspace["memory_method"]) == ("allocator", "resident")
    assert workspace["peak_bytes"] == pytest.approx(HIDDEN_BYTES, rel=0.1)
    assert "leaks" in leaks["reason"]


def test_max_memory_holds_for_hidden_memory(jagbench):
    chosen = {"plugin": SHORTCUTS, "op": "relu", "backend": "honest,own-workspace"}
    cells = jagbench.sweep(**chosen, max_memory="20M").by_backend
    assert (cells["honest"]["status"], cells["own-workspace"]["status"]) == ("ok", "skipped")


def test_a_process_far_past_max_memory_is_stopped(jagbench):
    endless = ONE.format(extra="kept.extend(np.ones(1 << 20) for _ in range(500)); open('x', 'w')")
    run = jagbench.sweep(
        plugin=jagbench.plugin(endless), op="relu", backend="mine,jagged", max_memory="20M"
    )
    assert "--max-memory" in run.by_backend["mine"]["reason"]
    assert not (jagbench.folder / "x").exists()


@pytest.mark.parametrize(
    ("extra", "fault"),
    [("kept.append(y)", "leaks"), ("kept or kept.append(np.ones(5_000_000))", "peak bytes grew")],
)
def test_the_gate_fails_on_it(jagbench, extra, fault):
    run = jagbench.gate(
        "--json",
        base_plugin=jagbench.small_plugin(ONE.format(extra="pass"), "old.py"),
        plugin=jagbench.small_plugin(ONE.format(extra=extra)),
        op="relu",
        backend="mine",
    )
    (cell,) = run.json["cells"]
    assert run.code == 1
    assert fault in cell["faults"][0]
