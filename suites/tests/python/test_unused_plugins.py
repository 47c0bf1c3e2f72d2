"""A command that ran nothing of a plug-in does not pass."""

import pytest

from driver import TINY, flags
from hosting import Hosted

RELU = """
@jagbench.backend({name!r}, op="relu", dtypes=["f32"], devices=[{device!r}])
def relu(x):
    return np.maximum(x.values, {floor})
"""
OP = """
@jagbench.op("twice", inputs={"x": ("L", "D")}, outputs={"y": ("L", "D")}, flops=lambda L, D: L * D)
def twice(x):
    return 2 * x
"""
FOR_THAT_OP = """
@jagbench.backend("doubler", op="twice", dtypes=["f32"])
def twice(x):
    return 2 * x.values
"""
COMMANDS = ["check", "sweep", "gate"]


def relu(name="mine", device="cpu", floor=0):
    return RELU.format(name=name, device=device, floor=floor)


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


def run(jagbench, command, sources, *arguments, **settings):
    """`sources` has each plug-in's text, by the stem of its file."""
    for name, source in sources.items():
        arguments += ("--plugin", jagbench.small_plugin(source, f"{name}.py"))
    settings = {"op": "relu", "backend": None, "dtype": "f32"} | settings
    if command == "check":
        return jagbench(
            "check", "--pass=forward", "--layout=packed", *arguments, *flags(**settings)
        )
    return getattr(jagbench, command)(*arguments, batch=2, rows=8, **settings)


def assert_unused(result, *names):
    assert result.code == 2, result.stderr
    last = result.stderr.splitlines()[-1]
    assert all(name in last for name in ("nothing of the plug-in", *names)), last


@pytest.mark.parametrize("command", COMMANDS)
def test_each_file_is_judged_by_itself(jagbench, command):
    result = run(jagbench, command, {"used": relu(), "idle": relu("other", "cuda")})
    assert_unused(result, "idle.py", "other does not run on cpu")


@pytest.mark.parametrize("command", COMMANDS)
def test_backend_that_the_flags_leave_out(jagbench, command):
    result = run(jagbench, command, {"idle": relu()}, backend="jagged")
    assert_unused(result, "idle.py", "'mine'")


@pytest.mark.parametrize("command", COMMANDS)
def test_file_that_only_declares_an_op_ran_if_the_op_did(jagbench, command):
    assert run(jagbench, command, {"op": OP, "kernel": FOR_THAT_OP}, op="twice").code == 0
    assert_unused(run(jagbench, command, {"op": OP, "kernel": relu()}), "op.py")


@pytest.mark.parametrize("command", COMMANDS)
def test_wrong_result_counts_as_having_run(jagbench, command):
    assert run(jagbench, command, {"wrong": relu(floor=1)}).code == 1


@pytest.mark.parametrize("command", ["check", "gate"])
def test_reason_is_that_of_the_op_which_it_has(jagbench, command):
    ops = "add,relu,sum" if command == "check" else None
    result = run(jagbench, command, {"idle": relu(device="cuda")}, op=ops)
    assert_unused(result, "relu on mine: mine does not run on cpu")


@pytest.mark.parametrize(("device", "merged"), [("cpu", 0), ("cuda", 2)])
def test_shards_pass_and_the_whole_run_is_judged(jagbench, device, merged):
    settings = {"op": "relu,sum", "backend": "jagged,mine"}
    for index in "12":
        shard = (f"--shard={index}/2",)
        result = run(
            jagbench, "sweep", {"mine": relu(device=device)}, *shard, out=index, **settings
        )
        assert result.code == 0, result.stderr
    assert jagbench("merge", "1", "2", "--out", "all").code == merged


def test_advice_without_the_plugin_is_no_pass(jagbench):
    settings = TINY | {"op": "relu", "backend": "padded,mine", "min_time": None}
    idle = jagbench.plugin(relu(device="cuda"))
    result = jagbench("advise", *flags(**settings, sizes="ud-ewt", batch=2, budget=1, plugin=idle))
    assert_unused(result, "does not run on cpu")
