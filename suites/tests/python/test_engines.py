"""The peers that are inference engines."""

import os
import subprocess

import pytest

from driver import ROOT, UNTIMED, flags
from hosting import Hosted

ENGINES = ["onnxruntime", "openvino"]
OPS = {"linear", "attention", "encoder_layer", "decoder_layer", "expert_mlp", "conv2d"}
OPS |= {"bmm", "bmm_tn", "bmm_nt"}


def python(code, *paths, **variables):
    """Runs the source tree's package in the Python that has the engines."""
    search = os.pathsep.join(map(str, (ROOT / "impl/python", *paths)))
    command = [os.environ["JAGBENCH_PYTHON"], "-B", "-c", code]
    environment = os.environ | {"PYTHONPATH": search} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    hosted = Hosted.with_torch(tmp_path, monkeypatch)
    code = "from importlib.util import find_spec\nprint(all(map(find_spec, {})))"
    if python(code.format([*ENGINES, "onnx"])) != ["True"]:
        pytest.skip("that Python lacks an engine, which scripts/install-torch installs")
    return hosted


def hide(monkeypatch, folder, *packages):
    """From every Python that is started from now on."""
    code = f"import sys\nsys.modules.update(dict.fromkeys({packages}))"
    (folder / "sitecustomize.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(folder))


# Small problems always get an engine's first design, so these backends each have one of them.
EACH_DESIGN = """
import zlib
from jagbench._peers.engines import onnx_runtime, open_vino

def with_design(engine, number, one_in):
    class Graph(engine.graph):
        @classmethod
        def designs(cls, problem):
            return engine.graph.designs(problem)[number:][:1]

    class Sampled(engine):
        name, graph = f"{engine.name}-{number}", Graph

        @classmethod
        def why_unsupported(cls, problem):
            x = next(iter(problem.inputs.values()))
            is_small = len(x.lengths) <= 8 and sum(x.lengths) * np.prod(x.shape) <= 20_000
            facts = repr((problem.inputs, problem.params, bool(problem.constants)))
            odds = one_in * (3 if problem.op == "attention" else 1)
            is_drawn = zlib.crc32(facts.encode()) % odds == 0
            return None if is_small and is_drawn and Graph.designs(problem) else "not in the sample"

    return Sampled

A, B = (with_design(onnx_runtime.OnnxRuntime, number, 4) for number in (0, 1))
C, D = (with_design(open_vino.OpenVino, number, 12) for number in (0, 1))
"""


def test_a_sample_conforms_in_every_design_with_either_kind_of_weights(jagbench):
    layers = {"attention", "encoder_layer", "decoder_layer"}
    expected = {
        "onnxruntime-0": OPS,
        "onnxruntime-1": layers,
        "openvino-0": OPS,
        "openvino-1": layers | {"bmm", "expert_mlp"},
    }
    settings = {"op": sorted(OPS), "dtype": ["f32", "bf16"], "weights": ["changing", "constant"]}
    settings |= {"pass": "forward", "layout": "transposed", "threads": 1}
    plugin = jagbench.plugin(EACH_DESIGN)
    verdicts = jagbench.verdicts(*flags(plugin=plugin, backend=list(expected), **settings))
    for name, ops in expected.items():
        assert verdicts[name].get("failed", []) == []
        assert {each["op"] for each in verdicts[name]["passed"]} == ops, name
        # A graph that is built wrongly would pass for one that the engine refuses.
        reasons = {each["reason"] for each in verdicts[name]["unsupported"]}
        assert [each for each in reasons if not each.endswith(("sample", "a dim of 0"))] == []


def test_they_are_timed_without_pytorch_and_their_packed_weights_are_counted(jagbench, monkeypatch):
    hide(monkeypatch, jagbench.folder, "torch")
    settings = {"op": "linear", "sizes": "ud-ewt", "batch": 2, "dim": 1024, "dtype": "f16"}
    run = jagbench.sweep(backend=ENGINES, weights="constant", **settings)
    assert run.column("status", "memory_method") == [("ok", "resident")] * 2, run.stdout
    # The weight, and at least as much again for the engine's own copy.
    assert min(run.column("peak_bytes")) > 2 * 2 * 1024**2
    for name, plugin in zip(ENGINES, run.header["plugins"], strict=True):
        assert list(plugin["backends"]) == [name]
        assert plugin["versions"][name][0].isdigit()


def test_they_are_not_timed_from_lists(jagbench):
    settings = {"op": "attention", "sizes": "ud-ewt", "batch": 4, "timing": ["op", "end-to-end"]}
    run = jagbench.sweep(backend=["jagged", "onnxruntime"], **settings)
    (refused,) = (cell for cell in run.records if cell["status"] != "ok")
    assert len(run.records) == 4
    assert (refused["backend"], refused["timing"]) == ("onnxruntime", "end-to-end")
    assert (refused["status"], "--timing op" in refused["reason"]) == ("unsupported", True)


THREADS = """
import ctypes, os
from jagbench._worker.requests import Requests
from jagbench._problem import Operand, Problem

cores = os.sched_getaffinity(0)
requests = Requests(["peers:onnxruntime", "peers:openvino"])
# As the worker's library does. Asked to bind, it pins the thread that loads it.
ctypes.CDLL("libgomp.so.1")
assert os.sched_getaffinity(0) == cores

import numpy as np
from jagbench._peers.engines import onnx_runtime, open_vino

def started(engine, threads):
    inputs = {"x": Operand("x", "f32", (8,), (3,)), "weight": Operand("weight", "f32", (8, 8))}
    backend = engine(Problem("linear", "forward", "f32", "cpu", threads, 1, {}, inputs,
                             {"y": inputs["x"]}))
    backend.plan()
    assert (backend.run(x=np.ones((3, 8), "f"), weight=np.ones((8, 8), "f")) == 8).all()
    return backend

kept = [started(onnx_runtime.OnnxRuntime, 1)]
for threads in (1, 3):
    before = len(os.listdir("/proc/self/task"))
    kept.append(started(onnx_runtime.OnnxRuntime, threads))
    print(len(os.listdir("/proc/self/task")) - before)
for threads in (1, len(cores)):
    model = started(open_vino.OpenVino, threads)._call.func.__self__.get_compiled_model()
    assert model.get_property("INFERENCE_NUM_THREADS") == threads
    print(model.get_property("INFERENCE_PRECISION_HINT").to_string())
"""


def test_they_have_the_cells_threads_on_all_its_cores_and_keep_f32(jagbench):
    # ONNX Runtime works on its caller's thread too.
    assert python(THREADS, OMP_PROC_BIND="true") == ["0", "2", "f32", "f32"]


def test_openvinos_telemetry_is_not_even_imported(jagbench):
    # A stand-in, which then says that it is absent.
    (jagbench.folder / "openvino_telemetry.py").write_text("print('imported'); raise ImportError")
    assert "imported" in python("import openvino", jagbench.folder)
    assert python("import jagbench._peers.engines.open_vino", jagbench.folder) == []


def test_onnx_runtimes_telemetry_is_off_before_it_is_imported(jagbench):
    code = "import os; print(os.environ['ORT_DISABLE_TELEMETRY']); raise SystemExit"
    (jagbench.folder / "onnxruntime.py").write_text(code)
    peer = "import jagbench._peers.engines.onnx_runtime"
    assert python(peer, jagbench.folder, ORT_DISABLE_TELEMETRY="0") == ["1"]


@pytest.mark.parametrize(
    ("engine", "package", "remedy"),
    [("onnxruntime", "onnx", "onnxruntime onnx"), ("openvino", "openvino", "openvino")],
)
def test_naming_an_engine_that_is_missing_says_what_to_install(
    tmp_path, monkeypatch, engine, package, remedy
):
    jagbench = Hosted(tmp_path, monkeypatch)
    hide(monkeypatch, tmp_path, package)
    jagbench.sweep("peers", backend=engine).assert_refused(engine, f"'pip install {remedy}'")


def test_the_peers_sweep_leaves_out_an_engine_that_is_missing(jagbench, monkeypatch):
    hide(monkeypatch, jagbench.folder, "openvino")
    run = jagbench.sweep("peers", "--shard", "1/60", base=UNTIMED)
    assert set(run.column("status")) <= {"skipped", "unsupported"}
    assert "an engine is left out: openvino needs" in run.stderr
    planned = {name for grid in run.header["spec"]["grids"] for name in grid["backend"]}
    assert run.header["cells"] > 0
    assert planned & set(ENGINES) == {"onnxruntime"}
