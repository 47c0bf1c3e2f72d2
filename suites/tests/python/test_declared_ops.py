"""New ops with integers, a second length, sums over the batch, axes and a backward pass."""

import csv
import io
import json
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from driver import UNTIMED, flags
from hosting import Hosted

EXAMPLES = Path(__file__).resolve().parents[3] / "examples/python"
ROPE, LOSS = EXAMPLES / "rope.py", EXAMPLES / "linear_cross_entropy.py"
SMALL = {"batch": 4, "rows": 40}
BOTH_PASSES = ["--pass", "forward,backward"]

WRONG_ROPES = """
    import rope

    def declare(name, pass_, run):
        jagbench.backend(name, op="rope", dtypes=["f32"], passes=[pass_])(run)

    def running_on(x, base):
        return rope.rotate(x.values, np.arange(len(x.values)), base).astype("float32")

    declare("no-restart", "forward", running_on)
    declare("same-way", "backward", lambda x, grad_y, base: rope.forward(grad_y, base))
    declare("slightly-off", "backward", lambda x, grad_y: rope.backward(x, grad_y, 1e4) * 1.0001)
"""

WRONG_LOSSES = """
    import linear_cross_entropy as right

    def declare(name, pass_, run):
        jagbench.backend(name, op="linear_cross_entropy", dtypes=["f32"], passes=[pass_])(run)

    def all_rows(x, w, target):
        return np.float32(right.loss(x.values, w, target.values) / np.float32(len(x.values)))

    def no_last_class(x, w, target):
        clipped = np.minimum(target.values, max(len(w) - 2, 0))
        return right.forward(x, w, jagbench.Packed(clipped, target.offsets, target.longest))

    def slightly_off(x, w, target, grad_y):
        grad_x, grad_w = right.backward(x, w, target, grad_y)
        return grad_x, grad_w * 1.0001

    declare("all-rows", "forward", all_rows)
    declare("no-last-class", "forward", no_last_class)
    declare("slightly-off", "backward", slightly_off)
"""

# Each query takes a sum of its item's keys, head by head. It has what the examples do not.
MIX = """
    from jagbench import Integers, Size

    def gradients(grad_y, q, k, times):
        return grad_y * k.sum(0) * times, np.ones_like(k) * (grad_y * q).sum(0) * times

    @jagbench.op(
        "mix",
        inputs={"q": ("L", "D"), "k": ("S", "D"), "times": Integers(("B",), low=3, below=900)},
        outputs={"y": ("L", "D"), "heads": ("S", "H"), "total": ("D",)},
        second_length="S",
        sizes={"H": Size(2, divides="D")},
        flops=lambda L, S, D: (L + 100 * S) * D,
        backward=gradients,
    )
    def mix(q, k, times, H):
        assert times.dtype == np.int64 and 3 <= times < 900
        return q * k.sum(0) * times, k.reshape(len(k), H, k.shape[1] // H).sum(2), q.sum(0)

    def declare(name, change):
        @jagbench.backend(name, op="mix", layout="list", passes=["forward", "train"])
        def run(q, k, times, H, grad_y=None):
            items = [change(*item) for item in zip(q, k, times)]
            parts = [mix(*item, H) for item in items]
            if grad_y is not None:
                parts = [(*p, *gradients(g, *item)) for p, g, item in zip(parts, grad_y, items)]
            outputs = [[each.astype("float32") for each in output] for output in zip(*parts)]
            if not outputs:
                raise jagbench.UnsupportedError("a list of no items has no width")
            outputs[2] = np.sum(outputs[2], 0)
            return tuple(outputs)

    declare("sound", lambda q, k, times: (q, k, times))
"""

IN_PYTORCH = """
    import torch

    ALL = {"framework": "torch", "dtypes": ["bf16"], "passes": ["forward", "backward"]}

    def with_autograd(function, floats, grad_y):
        floats = [each.detach().requires_grad_() for each in floats]
        y = function(*floats)
        return y if grad_y is None else torch.autograd.grad(y, floats, grad_y)

    @jagbench.backend("autograd", op="rope", **ALL)
    def rope(x, base, grad_y=None):
        half = x.values.shape[-1] // 2
        positions = torch.arange(len(x.values)) - x.offsets[:-1].repeat_interleave(x.offsets.diff())
        angles = positions[:, None, None] * base ** (-torch.arange(half) / half)
        cos, sin = angles.cos().to(x.values.dtype), angles.sin().to(x.values.dtype)

        def rotate(x):
            a, b = x[..., :half], x[..., half:]
            return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)

        return with_autograd(rotate, [x.values], None if grad_y is None else grad_y.values)

    @jagbench.backend("autograd", op="linear_cross_entropy", **ALL)
    def loss(x, w, target, grad_y=None):
        def fused(x, w):
            logits = (x @ w.T).float()
            return torch.nn.functional.cross_entropy(logits, target.values).to(x.dtype)

        return with_autograd(fused, [x.values, w], grad_y)
"""


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


def beside(jagbench, example, source):
    """The flags for an example's op, with a plug-in that imports it."""
    shutil.copy(example, jagbench.folder)
    return ["--plugin", example.name, "--plugin", jagbench.plugin(source)]


def checked(jagbench, plugins, op, backend):
    chosen = flags(op=op, backend=backend, dtype="f32", layout="packed", threads=1)
    return jagbench.verdicts(*plugins, *chosen, "--pass", "forward,backward")


def not_unsupported(run):
    ran = (cell for cell in run.records if cell["status"] != "unsupported")
    return {(cell["backend"], cell["pass"]): cell["status"] for cell in ran}


def names(results):
    return " ".join(result["case"] for result in results)


@pytest.mark.parametrize("example", [ROPE, LOSS])
def test_an_example_is_short(example):
    assert len(example.read_text().splitlines()) < 40


def test_rope_passes_and_wrong_versions_fail(jagbench):
    plugins = beside(jagbench, ROPE, WRONG_ROPES)
    found = checked(jagbench, plugins, "rope", "numpy-rope")["numpy-rope"]
    assert found.keys() == {"passed"}
    for kind in ("forward: no items", "backward: all empty", "the default sizes", "H as the width"):
        assert kind in names(found["passed"])
    wrong = "no-restart,same-way,slightly-off"
    run = jagbench.sweep(*plugins, *BOTH_PASSES, **SMALL, op="rope", backend=wrong)
    assert not_unsupported(run) == {
        ("no-restart", "forward"): "wrong",
        ("same-way", "backward"): "wrong",
        ("slightly-off", "backward"): "wrong",
    }


def test_the_fused_loss_passes_and_wrong_versions_fail(jagbench):
    plugins = beside(jagbench, LOSS, WRONG_LOSSES)
    found = checked(jagbench, plugins, LOSS.stem, "numpy-lce,all-rows")
    assert found["numpy-lce"].keys() == {"passed"}
    assert "backward: empty first, middle and last" in names(found["numpy-lce"]["passed"])
    assert all("the ends of the ranges" in each["case"] for each in found["all-rows"]["failed"])
    replay = found["all-rows"]["failed"][0]["replay"]
    again = subprocess.run(replay, shell=True, cwd=jagbench.folder, check=False)
    assert ("--case" in replay, again.returncode) == (True, 1)
    chosen = {"op": LOSS.stem, "backend": "no-last-class,slightly-off", "shape": "V=5"}
    assert not_unsupported(jagbench.sweep(*plugins, *BOTH_PASSES, **SMALL, **chosen)) == {
        ("no-last-class", "forward"): "wrong",
        ("slightly-off", "backward"): "wrong",
    }


def test_autograd_passes_in_bf16(tmp_path, monkeypatch):
    jagbench = Hosted.with_torch(tmp_path, monkeypatch)
    plugin = jagbench.plugin(ROPE.read_text() + LOSS.read_text() + textwrap.dedent(IN_PYTORCH))
    chosen = {"op": f"rope,{LOSS.stem}", "backend": "autograd", "dtype": "bf16", "shape": "V=50"}
    run = jagbench.sweep("--pass", "backward", plugin=plugin, **SMALL, **chosen)
    assert run.column("status") == ["ok"] * 2


def test_a_backward_that_is_not_the_gradient_is_blamed(jagbench):
    source = LOSS.read_text().replace("return p @ w, p.T @ x", "return p @ w, p.T @ x * 1.0001")
    chosen = {"op": LOSS.stem, "backend": "numpy-lce", "shape": "V=50", **SMALL}
    (cell,) = jagbench.sweep("--pass", "backward", plugin=jagbench.plugin(source), **chosen).records
    assert cell["status"] == "crashed"
    assert "the backward of linear_cross_entropy is not the gradient" in cell["reason"]
    assert "its gradient for w has" in cell["reason"]


def test_the_cases_have_other_second_lengths_and_the_ends_of_a_range(jagbench):
    source = """
    declare("as-many-keys", lambda q, k, n: (q, k * (np.arange(len(k)) < len(q))[:, None], n))
    declare("not-least", lambda q, k, times: (q, k, max(times, np.int64(4))))
    declare("not-greatest", lambda q, k, times: (q, k, min(times, np.int64(898))))
    """
    chosen = ["--op", "mix", "--dtype", "f32", "--pass", "forward,train", "--layout", "contiguous"]
    found = jagbench.verdicts("--plugin", jagbench.plugin(MIX + source), *chosen, "--threads", "1")
    assert found["sound"].keys() == {"passed", "unsupported"}
    assert "train: a small batch" in names(found["sound"]["passed"])
    assert "rows in only one of the two batches" in names(found["as-many-keys"]["failed"])
    for name in ("not-least", "not-greatest"):
        assert "the ends of the ranges" in names(found[name]["failed"])


def test_a_second_length_is_swept_and_counted(jagbench):
    for name, text in (("queries.txt", "3\n5\n"), ("keys.txt", "7\n0\n")):
        (jagbench.folder / name).write_text(text)
    chosen = {"sizes": "queries.txt", "kv_sizes": "keys.txt", "batch": "all", "shape": "H=2,3"}
    run = jagbench.sweep(plugin=jagbench.plugin(MIX), op="mix", backend="sound", dim=4, **chosen)
    fits, misfit = run.records
    assert (fits["status"], fits["useful_flops"], fits["params"]) == ("ok", 708 * 4, {})
    assert misfit["status"] == "skipped"
    assert "D must be a multiple of H = 3, got 4; --dim sets it" in misfit["reason"]


def test_a_run_has_the_real_sizes_and_opens_without_the_plugin(jagbench):
    plugin = jagbench.plugin(ROPE.read_text())
    shapes = ["--shape", "H=2,3", "--shape", "D=4,6"]
    run = jagbench.sweep(*shapes, **SMALL, plugin=plugin, op="rope", backend="numpy-rope")
    assert run.column("status", "shape", "dim", "input_shapes") == [
        ("ok", {"D": d, "H": h}, h * d, f"x <L, {h}, {d}>") for h in (2, 3) for d in (4, 6)
    ]
    assert "D=6 H=3" in run.stdout
    (jagbench.folder / plugin).unlink()
    page = jagbench("report", run.folder, "--shape", "H=3", "--shape", "D=6,4").stdout.strip()
    text = (jagbench.folder / page).read_text()
    assert [each in text for each in ("D=4 H=3", "x &lt;L, 3, 6&gt;", "D=4 H=2")] == [
        True,
        True,
        False,
    ]
    rows = csv.DictReader(io.StringIO(jagbench("export", run.folder, "--format", "csv").stdout))
    first = next(rows)
    assert (first["shape"], "/shape:D=4 H=2/" in first["name"]) == ("D=4 H=2", True)
    load = f"import jagbench; print(jagbench.load({str(run.folder)!r})[-1]['shape_H'])"
    package = {"PYTHONPATH": str(jagbench.path.parents[1] / "share/jagbench/python")}
    assert subprocess.check_output([sys.executable, "-c", load], env=package) == b"3\n"
    assert len(jagbench("compare", run.folder, run.folder, "--json").json["cells"]) == 4


def test_a_spec_lists_ties_and_excludes_sizes_and_a_flag_overrides_one(jagbench):
    def shapes(spec, *more):
        (jagbench.folder / "spec.json").write_text(json.dumps(spec))
        run = jagbench.sweep("spec.json", *more, **UNTIMED, plugin=ROPE, op="rope")
        return [(shape["H"], shape["D"]) for shape in run.column("shape")]

    spec = {"shape": {"H": [1, 2, 3], "D": [2, 4]}, "exclude": {"shape": {"H": 2}}}
    assert shapes(spec, "--shape", "D=6") == [(1, 6), (3, 6)]
    tied = {"shape": [{"H": 1}, {"H": 2}], "fill": [0.5, 1], "tie": ["shape", "fill"]}
    assert shapes(tied) == [(1, 64), (2, 64)]


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("D=7", "D must be a multiple of 2, got 7; --shape D= sets it"),
        ("V=7", "no op has the axis 'V'; there is D, H"),
        ("7", "write NAME=LIST"),
        ("H=0", "--shape: H:"),
    ],
)
def test_a_bad_shape_is_refused(jagbench, shape, cause):
    chosen = ["--plugin", ROPE, "--op", "rope", "--shape", shape, "--dry-run"]
    jagbench("sweep", *chosen).assert_refused(cause)


def test_advice_has_the_real_sizes(jagbench):
    chosen = {"plugin": ROPE, "op": "rope", "backend": "numpy-rope", "baseline": "numpy-rope"}
    small = {"sizes": "ud-ewt", "batch": 2, "threads": 1, "budget": 0.001}
    done = jagbench("advise", "--shape", "H=2", "--shape", "D=4", *flags(**chosen, **small))
    assert "Measured: rope, D 4, H 2, forward" in done.stdout, done.stderr


def test_no_peer_is_taken_for_an_op_that_has_a_built_in_ones_name(tmp_path, monkeypatch):
    jagbench = Hosted.with_torch(tmp_path, monkeypatch)
    chosen = {"plugin": EXAMPLES / "rms_norm.py", "backend": "numpy-packed,jagged,torch-loop"}
    run = jagbench.sweep(**chosen, **SMALL, op="rms_norm")
    assert run.column("status") == ["ok", "unsupported", "unsupported"]


def test_a_plugin_keeps_the_names_that_we_have_too(jagbench):
    plugin = jagbench.plugin(
        """
        @jagbench.op("sum", inputs={"a": ("L", 3)}, outputs={"y": ("L",)}, flops=lambda L: L)
        def across(a):
            return a.sum(1)

        jagbench.backend("block-masked", op="sum")(lambda a: across(a.values))
        """
    )
    run = jagbench.sweep(plugin=plugin, op="sum", backend="block-masked,jagged")
    assert run.column("backend", "status", "input_shapes") == [
        ("block-masked", "ok", "a <L, 3>"),
        ("jagged", "unsupported", "a <L, 3>"),
    ]
    twin = jagbench.plugin((jagbench.folder / plugin).read_text(), "twin.py")
    jagbench("list", "--plugin", plugin, "--plugin", twin).assert_refused("already an op 'sum'")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("inputs={'x': ('L', 'D'), 't': I(('L',), below='V')}", "below of t is 'V'"),
        ("inputs={'x': ('L', 'D'), 't': I(('L',), below=0)}", "make below greater than low"),
        ("inputs={'t': I(('L', 'D'), below=2)}", "it needs one of floats"),
        ("outputs={'y': I(('L',), below=2)}", "the output y must be of floats"),
        ("sizes={'D': S(3, multiple_of=2)}", "the default of D must be a multiple of 2"),
        ("sizes={'H': S(2, divides='W')}", "divides of H must name another size (D)"),
        ("sizes={'H': S(2, divides='D', multiple_of='D')}", "give equal sizes one name"),
        ("sizes={'H': S()}", "give it a default in sizes"),
        ("sizes={'L': 4}", "comes from the batch"),
        ("second_length='S'", "some input must start with that"),
        ("backward=True", "backward must be a function"),
        ("backward=lambda g: g", "backward may take only grad_y, x"),
        ("mean_over=lambda x: len(x)", "mean_over needs an output over the whole batch"),
    ],
)
def test_misuse_names_the_argument(jagbench, change, cause):
    plugin = jagbench.plugin(
        f"""
        I, S = jagbench.Integers, jagbench.Size
        usual = dict(inputs={{"x": ("L", "D")}}, outputs={{"y": ("L", "D")}}, flops=lambda L: L)
        jagbench.op("new", **usual | dict({change}))(lambda x: x)
        """
    )
    jagbench("list", "ops", "--plugin", plugin).assert_refused("mine.py", cause)
