"""`jagbench.testing.assert_conforms` of the installed wheel, as a user's tests call it."""

import gc
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest

from driver import PATIENCE_S, ROOT

EXAMPLE = ROOT / "examples/python/test_my_kernel.py"
#: For tests that are about something else than the cases of real size.
SMALL = {"max_size": 130}
F32 = {"dtypes": ["f32"], **SMALL}
TINY = {"op": "relu", "inputs": {"x": {"items": [{"shape": [2, 1], "data": [1, -1]}]}}}


@pytest.fixture(autouse=True)
def _leaves_no_files(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("working")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert list(folder.iterdir()) == []


@pytest.fixture
def conforms(jb):
    return jb.testing.assert_conforms


@pytest.fixture
def run_with_package(package, tmp_path):
    """Runs a command in `tmp_path`, where the wheel's jagbench can be imported."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/jagbench").symlink_to(package)
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PYTHONDONTWRITEBYTECODE": "1"}
    return lambda *command: subprocess.run(
        command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=PATIENCE_S
    )


def relu(x):
    return np.maximum(x.values, 0)


def failure_of(conforms, *arguments, **keywords):
    with pytest.raises(AssertionError) as caught:
        conforms(*arguments, **keywords)
    return caught.value


@pytest.mark.parametrize("bug", [False, True])
@pytest.mark.parametrize(
    "takes",
    [lambda x: len(x.offsets) > 1000, lambda x: x.values.shape[1] % 32 == 0],
    ids=["large batches", "whole vectors"],
)
def test_a_kernel_that_declines_some_sizes_still_meets_the_launch_limit(conforms, jb, takes, bug):
    batches = []

    def kernel(x):
        if len(x.offsets) < 2 or x.values.ndim != 2 or not takes(x):
            raise jb.UnsupportedError("declined")
        batches.append(len(x.offsets) - 1)
        y = relu(x)
        y[x.offsets[min(65535, batches[-1]) if bug else -1] :] = 0
        return y

    if bug:
        known = conforms(kernel, "relu", dtypes=["f32"], known_failures=["*69633 items*"])
        assert known.waived > 0
    else:
        conforms(kernel, "relu", dtypes=["f32"])
        assert batches.count(69633) == 1


def test_a_function_may_change_its_list_but_not_the_items(conforms):
    def rebinding(x):
        for index, item in enumerate(x):
            x[index] = np.maximum(item, 0)
        return x

    def draining(x):
        return [np.maximum(x.pop(0), 0) for _ in range(len(x))]

    def overwriting(x):
        return [np.maximum(item, 0, out=item) for item in x]

    assert conforms(rebinding, "relu", layout="list", **F32).passed > 50
    assert conforms(draining, "relu", layout="list", **F32).passed > 50
    assert "x was overwritten" in str(
        failure_of(conforms, overwriting, "relu", layout="list", **F32)
    )


def test_a_write_to_a_packed_image_is_seen(conforms, jb):
    def spoiling(x, value, length):
        # Only in the packed layout are the items cut from one array.
        is_packed = len(x) > 1 and x[0].base is not None and x[0].base is x[1].base
        if not is_packed or x[0].ndim != 3 or length is not None:
            raise jb.UnsupportedError("declined")
        y = np.full((len(x), *np.max([each.shape for each in x], 0)), value, "float32")
        for padded, each in zip(y, x, strict=True):
            padded[: each.shape[0], : each.shape[1]] = each
        x[1][...] = 77
        return y

    error = failure_of(conforms, spoiling, "to_padded", layout="list", **F32)
    assert "input layout packed" in str(error)
    assert "x was overwritten in item 1" in str(error)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda item: None, "y, item 1, is a NoneType, not a NumPy array"),
        (lambda item: item.astype(">f4"), "y is not a plain array in memory"),
    ],
)
def test_an_item_that_is_no_plain_array_is_named(conforms, spoil, reason):
    case = {"op": "relu", "inputs": {"x": {"items": TINY["inputs"]["x"]["items"] * 2}}}
    error = failure_of(
        conforms, lambda x: [*x[:1], *map(spoil, x[1:])], "relu", layout="list", case=case
    )
    assert reason in str(error)


def shapes_in(error):
    return [item["shape"] for item in error.case["inputs"]["x"]["items"]]


def test_the_example_passes_under_pytest_and_is_the_one_in_the_docs(run_with_package, tmp_path):
    source = EXAMPLE.read_text()
    assert len(source.splitlines()) < 30
    assert source in (ROOT / "docs/testing.md").read_text()
    shutil.copy(EXAMPLE, tmp_path)
    done = run_with_package(sys.executable, "-m", "pytest", "-v", EXAMPLE.name)
    assert done.returncode == 0, done.stdout
    ran = re.findall(r"\[(.*)\] PASSED", done.stdout)
    assert ran == ["f64-forward", "f32-forward", "f16-forward"]


def test_it_runs_the_cases_of_check_and_finds_the_same(conforms, installed, tmp_path):
    source = "lambda x: x.values * (x.values > 0)"
    plugin = tmp_path / "mine.py"
    plugin.write_text(f"import jagbench\njagbench.backend('mine', op='relu')({source})")
    flags = ["--plugin", plugin, "--backend=mine", "--op=relu", "--dtype=f16", "--pass=forward"]
    done = subprocess.run(
        [installed / "bin/jagbench", "check", *flags, "--seed=7", "--save", tmp_path, "--json"],
        capture_output=True,
        env=os.environ | {"JAGBENCH_PYTHON": ""},
        timeout=PATIENCE_S,
    )
    results = json.loads(done.stdout)["results"]
    failed = [result for result in results if result["status"] == "failed"]
    error = failure_of(conforms, eval(source), "relu", dtypes=["f16"], seed=7)
    assert f"failed {len(failed)} of {len(results)} cases" in str(error)
    assert [(each["case"], each["reason"]) for each in error.failures] == [
        (each["case"], each["reason"]) for each in failed
    ]
    assert error.case == json.loads(Path(failed[0]["saved"]).read_text())


def padding_times_zero(x):
    mask = np.arange(x.values.shape[1]) < x.lengths[:, None]
    return (x.values * mask[..., None]).sum(1)


def first_four_rows(x):
    return [np.concatenate([item[:4].cumsum(0), item[4:]]) for item in x]


def first_eight_columns(x):
    y = x.values.copy()
    y[..., :8] = np.maximum(y[..., :8], 0)
    y[..., 8:] = -1
    return y


@pytest.mark.parametrize(
    ("kernel", "op", "layout", "shapes"),
    [
        (padding_times_zero, "sum", "padded", [[0, 1], [1, 1]]),
        (first_four_rows, "cumsum", "list", [[5, 1]]),
    ],
)
def test_a_wrong_kernel_fails_with_the_least_case(conforms, kernel, op, layout, shapes):
    arguments = {"op": op, "layout": layout, "dtypes": ["f64"], **SMALL}
    error = failure_of(conforms, kernel, **arguments)
    assert sorted(shapes_in(error)) == shapes
    assert f"of shape {tuple(shapes[-1])}" in str(error)
    printed = eval(re.search(r"add case=(.*)", str(error))[1])
    assert len(failure_of(conforms, kernel, case=printed, **arguments).failures) == 1


def test_only_max_size_leaves_out_the_cases_of_real_size(conforms):
    sizes = []

    def recording(x):
        sizes.append(max([len(x.offsets) - 1, *x.values.shape[1:]]))
        return relu(x)

    assert conforms(recording, "relu", dtypes=["f16"], max_size=128).unsupported > 0
    assert max(sizes) == 128
    assert conforms(recording, "relu", dtypes=["f16"]).unsupported == 0
    assert max(sizes) > 65_536


def test_a_saved_case_replays(conforms, tmp_path):
    error = failure_of(conforms, first_eight_columns, "relu", save=tmp_path, **F32)
    (file,) = tmp_path.iterdir()
    assert f"case={str(file)!r}" in str(error)
    assert shapes_in(error) == [[1, 9]]
    assert failure_of(conforms, first_eight_columns, "relu", case=file).case == error.case
    assert conforms(relu, "relu", case=file).passed == 1


def test_a_closure_runs_here_and_may_keep_its_arrays(conforms, capsys):
    unpicklable, calls = threading.Lock(), []

    def kernel(x):
        with unpicklable:
            calls.append((threading.get_ident(), x))
        print("called")
        return relu(x)

    assert conforms(kernel, "relu", case=TINY).passed == 1
    assert capsys.readouterr().out == "called\n" * len(calls)
    gc.collect()
    assert {thread for thread, _ in calls} == {threading.get_ident()}
    assert calls[-1][1].values.shape == (2, 1)
    assert all(np.isfinite(x.values).all() for _, x in calls)


def test_an_exception_is_the_cause_with_its_traceback(conforms):
    def kernel(x):
        if x.longest > 2:
            raise KeyError(f"no tile for {x.longest} rows")
        return relu(x)

    error = failure_of(conforms, kernel, "relu", **F32)
    assert [shape[0] for shape in shapes_in(error)] == [3]
    assert error.__cause__.args == ("no tile for 3 rows",)


def process_state():
    # Or an earlier test's file might be closed between two readings.
    gc.collect()
    status = Path("/proc/self/status").read_text()
    files = ("comm", "oom_score_adj", "limits", f"task/{os.getpid()}/children")
    return {
        "signals": re.findall(r"Sig(?:Blk|Ign).*", status),
        "files": [p.read_text() for name in files if (p := Path("/proc/self", name)).exists()],
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
        "collects": gc.isenabled(),
        "python": (threading.active_count(), sys.unraisablehook, dict(os.environ), np.geterr()),
    }


@pytest.mark.parametrize("from_signal", [False, True])
def test_ctrl_c_ends_it_at_once_and_leaves_the_process_as_it_was(conforms, from_signal, request):
    # A shell's background job starts with the signal ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    calls = []

    def kernel(x):
        calls.append(x.longest)
        if len(calls) == 3 and from_signal:
            signal.raise_signal(signal.SIGINT)
        if len(calls) == 3:
            pytest.fail("as pytest-timeout does")
        return relu(x)

    before = process_state()
    with pytest.raises(KeyboardInterrupt if from_signal else pytest.fail.Exception):
        conforms(kernel, "relu", **F32)
    assert len(calls) == 3
    assert conforms(relu, "relu", case=TINY).passed == 1
    assert process_state() == before


def test_a_signal_that_arrives_in_compiled_code_is_not_lost(run_with_package):
    # The timer counts this process's CPU time, of which the function has almost none.
    script = f"""if True:
        import signal, jagbench
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        def kernel(x):
            if not calls:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
            calls.append(x)
            return x.values.clip(0)
        for _ in range(20):
            calls = []
            try:
                jagbench.testing.assert_conforms(kernel, "relu", case={TINY | {"repeats": 10**5}})
            except KeyboardInterrupt:
                print("interrupted")
    """
    done = run_with_package(sys.executable, "-c", script)
    assert (done.stdout, done.stderr) == ("interrupted\n" * 20, "")


def test_it_never_passes_without_a_case_that_passed(jb, conforms):
    def declining(x):
        raise jb.UnsupportedError("needs a newer GPU")

    assert "needs a newer GPU" in str(failure_of(conforms, declining, "relu", case=TINY))
    error = failure_of(conforms, relu, "relu", dtypes=["f16", "bf16"], **SMALL)
    assert "NumPy has no bf16" in str(error)
    error = failure_of(conforms, lambda x: x.values, "relu", case=TINY, known_failures=["*"])
    assert "known_failures lists every one" in str(error)


def test_known_failures_are_waived_until_they_pass(conforms):
    def kernel(x):
        return relu(x) + (x.values.shape[-1] == 129)

    known = ["*: width 129", {"case": "*: width 128", "reason": "it once failed"}]
    with pytest.warns(UserWarning, match="width 128' now passes"):
        assert conforms(kernel, "relu", known_failures=known, **F32).waived == 1


def test_params_reach_both_the_function_and_the_oracle(conforms):
    def sine(x, fns):
        assert len(fns) == 1
        return np.sin(x.values)

    assert conforms(sine, "chain", params={"fns": ["sin"]}, **F32).passed > 40
    error = failure_of(conforms, sine, "chain", params={"fns": ["cos"]}, **F32)
    assert "fns = ['cos']" in str(error)
    assert """--param 'fns=["cos"]'""" in error.failures[-1]["replay"]


def test_accuracy_is_the_least_grade(conforms):
    def stepwise(x):
        return x.values / (1 + np.exp(-x.values))

    data = np.linspace(-4, 4, 200).tolist()
    case = {
        "op": "silu",
        "dtype": "f16",
        "inputs": {"x": {"items": [{"shape": [200], "data": data}]}},
    }
    assert conforms(stepwise, "silu", case=case).accuracy == "ordinary"
    assert failure_of(conforms, stepwise, "silu", case=case, accuracy="tight").failures


def test_an_op_that_the_test_declares(jb, conforms):
    shapes = {"inputs": {"x": ("L", "D")}, "outputs": {"y": ("L", "D")}}

    @jb.op("scaled", **shapes, params={"by": 2.0}, flops=lambda L, D: L * D)  # noqa: N803
    def scaled(x, by):
        return x * by

    def doubling(x):
        return x.values * 2

    assert conforms(doubling, "scaled", params={"by": 2}, **F32).passed > 40
    error = failure_of(conforms, doubling, scaled, params={"by": 4}, **F32)
    assert shapes_in(error) == [[1, 1]]


def test_a_declared_backend_keeps_its_arguments(jb, conforms):
    @jb.backend("mine", op="relu", layout="list")
    def listed(x):
        return [np.maximum(item, 0) for item in x]

    class Classy(jb.Backend):
        ops = ("relu",)

        def run(self, x):
            return x.values

    assert conforms(listed, case=TINY).passed == 1
    assert failure_of(conforms, Classy, case=TINY).failures


def test_a_function_for_each_pass(jb, conforms):
    passes = {"forward": relu, "backward": lambda x, grad_y: grad_y.values}
    error = failure_of(conforms, passes, "relu", **F32)
    assert {each["pass"] for each in error.failures} == {"backward"}
    (mark,) = jb.testing.conformance_tests(passes, "relu", **F32).pytestmark
    assert mark.args[1] == [("f32", "forward"), ("f32", "backward")]


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ({"function": np.ones(2)}, TypeError, "function must be callable"),
        ({"function": lambda rows: rows, "case": TINY}, TypeError, "by name, which here are x"),
        ({"op": None}, TypeError, "op is missing"),
        ({"op": relu}, TypeError, "op must be a name"),
        ({"op": "rellu"}, ValueError, "unknown op 'rellu'; the nearest is 'relu'"),
        ({"framework": "jax"}, ValueError, "framework must be one of numpy, torch"),
        ({"dtypes": "f32"}, ValueError, "dtypes must be a list"),
        ({"dtypes": []}, ValueError, "dtypes must be a list"),
        ({"op": "var", "passes": ["backward"]}, ValueError, "these dtypes and passes"),
        ({"name": "jagged"}, ValueError, "give another name"),
        ({"accuracy": "exact"}, ValueError, "^accuracy: .*tight"),
        ({"seed": -1}, ValueError, "^seed: "),
        ({"op": "layer_norm", "params": {"esp": 1}}, ValueError, "^params: .*nearest is 'eps'"),
        ({"op": "layer_norm", "params": {"eps": "small"}}, ValueError, "^params: .*must be"),
        ({"params": {"eps": object()}}, TypeError, "params may hold only"),
        ({"known_failures": "absent.json"}, ValueError, "^known_failures: "),
        ({"save": __file__}, ValueError, "save must name a folder"),
    ],
)
def test_misuse_names_the_argument(conforms, arguments, kind, words):
    with pytest.raises(kind, match=words):
        conforms(**{"function": relu, "op": "relu"} | arguments)


def test_importing_it_loads_no_framework_and_no_worker(run_with_package):
    script = "import sys, jagbench; jagbench.testing.assert_conforms; print(*sys.modules)"
    loaded = set(run_with_package(sys.executable, "-c", script).stdout.split())
    assert "jagbench.testing" in loaded
    assert not loaded & {"numpy", "torch", "pytest", "jagbench._worker"}


def test_with_torch(run_with_package):
    python = os.environ.get("JAGBENCH_TORCH_PYTHON")
    if not python:
        pytest.skip("JAGBENCH_TORCH_PYTHON does not name a Python that has PyTorch")
    done = run_with_package(python, Path(__file__).with_name("conforms_on_torch.py"))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("ignored", ["reverse", "slope"])
def test_a_kernel_that_ignores_a_declared_parameter_fails(jb, ignored):
    defaults = {"reverse": False, "slope": 0.5}
    shapes = {"inputs": {"x": ("L", "D")}, "outputs": {"y": ("L", "D")}, "flops": lambda: 1}

    def reference(x, reverse, slope):
        return slope * x[:: -1 if reverse else 1]

    def kernel(x, **params):
        return [reference(item, **params | {ignored: defaults[ignored]}) for item in x]

    def check(**declared):
        op = jb.op("flip", params=defaults, **shapes, **declared)(lambda **all_: reference(**all_))
        jb.testing.assert_conforms(kernel, op, layout="list", dtypes=["f32"], max_size=20)

    with pytest.raises(AssertionError, match=f"with {ignored}="):
        check()
    check(other_params=[])


def test_an_ops_option_must_be_declared(conforms):
    def by_tanh(x):
        x = x.values.astype("float64")
        return (x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))).astype("float32")

    case = TINY | {"op": "gelu", "params": {"approximate": "tanh"}}
    assert "take a parameter approximate" in str(failure_of(conforms, by_tanh, "gelu", case=case))
    assert conforms(by_tanh, "gelu", case=case, op_options=["approximate"]).passed == 1
    assert conforms(lambda x, approximate: by_tanh(x), "gelu", case=case).passed == 1


def test_the_oracles_never_call_glibcs_calloc(package):
    """It returns poison if the function's thread turns that off meanwhile. No test could time that
    race, so this one checks that the library cannot take part in it."""
    listing = subprocess.check_output(
        ["nm", "--dynamic", "--undefined-only", package / "lib/libjagbench_python_host.so"],
        text=True,
    )
    imported = set(re.findall(r" U (\w+)", listing))
    assert "mallopt" in imported
    assert "calloc" not in imported


def test_a_function_is_spared_only_the_layouts_that_packing_hides(jb, conforms):
    def seen_by(declare):
        seen = []

        def recording(x):
            seen.append(
                ((x.values.tobytes(), x.offsets.tobytes()), (x.values.shape, x.values.strides))
            )
            return relu(x)

        conforms(declare(recording), "relu", dtypes=["f32"], max_size=5)
        return seen

    def as_class(function):
        class Mine(jb.Backend):
            name, ops = "mine", ("relu",)
            run = staticmethod(function)

        return Mine

    spared, every_layout = seen_by(lambda function: function), seen_by(as_class)
    for part in range(2):
        assert {call[part] for call in spared} == {call[part] for call in every_layout}
    assert len(spared) < len(every_layout) / 2
