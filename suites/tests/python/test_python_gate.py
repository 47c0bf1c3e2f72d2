"""Gating one version of a plug-in in Python against another."""

import json
import subprocess
import xml.etree.ElementTree as ET

import pytest

from driver import BIN
from hosting import Hosted

RELU = """
import time

@jagbench.backend({name!r}, op="relu", dtypes=["f32"])
def {name}(x):
    {extra}
    return np.maximum(x.values, 0)
"""
SIN = """
@jagbench.backend("mine", op="sin", dtypes=["f32"])
def sin(x):
    return np.sin(x.values)
"""
SUM = """
@jagbench.backend("mine", op="sum", dtypes=["f32"], layout="list")
def total(x):
    with open("calls", "a") as calls:
        calls.write("." if x else "no items;")
    if not x:
        raise jagbench.UnsupportedError("no items")
    sums = np.stack([item.sum(0, dtype="d") for item in x]).astype("f")
    empty = np.array([len(item) == 0 for item in x])
    if empty.any():
        {if_empty}
    return sums
"""
SUMS = {
    "right": SUM.format(if_empty="pass"),
    "wrong": SUM.format(if_empty="sums[empty] = 1"),
    "declines": SUM.format(if_empty="raise jagbench.UnsupportedError('an item is empty')"),
}
# Its cells end as soon as they start, so that a test of which cells there are takes little time.
DECLARES = """
class Mine(jagbench.Backend):
    name, ops, dtypes, passes = "mine", [{op!r}], {dtypes!r}, {passes!r}

    @classmethod
    def why_unsupported(cls, problem):
        # The cells have two items, and few of the conformance cases do.
        has_two_items = len(next(iter(problem.inputs.values())).lengths) == 2
        return super().why_unsupported(problem) if has_two_items and {takes} else "declined"

    def run(self, **inputs):
        raise jagbench.UnsupportedError("not written yet")
"""

# A gate that must find a plug-in's ops puts every op's cases to it. These leave about a tenth.
ONE_MODE = ("--dtype=f32", "--pass=forward")


def declares(op="relu", dtypes=("f32",), passes=("forward",), takes="True"):
    return DECLARES.format(op=op, dtypes=dtypes, passes=passes, takes=takes)


def relu(extra="pass", name="mine"):
    return RELU.format(name=name, extra=extra)


@pytest.fixture
def gate(tmp_path, monkeypatch):
    jagbench = Hosted(tmp_path, monkeypatch)

    def gate(base, new, *arguments, **settings):
        files = {
            "base_plugin": jagbench.small_plugin(base, "old.py"),
            "plugin": jagbench.small_plugin(new),
        }
        chosen = {"op": "relu", "backend": "mine", "batch": 2, "rows": 8} | files | settings
        return jagbench.gate("--json", *arguments, **chosen)

    return gate


@pytest.fixture
def planned(gate, tmp_path):
    """The names of a gate's cells. The JUnit file has them even if none ran."""

    def planned(base, new, *arguments, **settings):
        gate(base, new, *arguments, **{"op": None, "backend": None, "junit": "out.xml"} | settings)
        tests = ET.parse(tmp_path / "out.xml").iter("testcase")
        names = [test.get("name") for test in tests if "." in test.get("classname")]
        # A conformance case has its name in quotes.
        return [name for name in names if not name.startswith("'")]

    return planned


def test_a_far_slower_and_larger_version_fails_on_both(gate):
    run = gate(relu(), relu("time.sleep(0.02); np.ones(1 << 18)"), threshold="100%")
    (cell,) = run.json["cells"]
    assert (run.code, cell["verdict"]) == (1, "slower")
    assert "peak bytes grew" in cell["faults"][1]


def test_its_ops_are_found_and_a_backend_that_it_dropped_fails(gate):
    base = relu() + relu(name="dropped")
    run = gate(base, relu(name="added"), *ONE_MODE, op=None, backend="dropped,added")
    assert run.code == 1
    assert {cell["name"]: cell["faults"] for cell in run.json["cells"]} == {
        "relu dropped": ["the base ran it, and now it is absent"],
        "relu added": [],
    }


def test_another_build_hosts_the_bases_python(gate):
    run = gate(relu(), relu(), "--base", BIN / "jagbench")
    assert (run.code, len(run.json["cells"][0]["pair_ratios"])) == (0, 6)


def test_an_op_that_it_dropped_fails(gate):
    base = relu() + SIN
    run = gate(base, relu(), *ONE_MODE, op=None)
    assert (run.code, [cell["name"] for cell in run.json["cells"] if cell["faults"]]) == (
        1,
        ["sin mine"],
    )


def test_a_mended_cell_passes_if_another_of_its_cells_is_compared(gate):
    wrong = relu("return x.values.copy()")
    run = gate(wrong + SIN, relu() + SIN, op="relu,sin")
    assert (run.code, run.json["cells"][0]["base"]["status"]) == (0, "wrong")
    assert gate(wrong, relu(), backend="mine,jagged").code == 2


@pytest.mark.parametrize("op", [None, "relu"])
def test_cells_are_in_every_dtype_and_pass_of_either_version(planned, op):
    base, new = declares(dtypes=["f16"]), declares(dtypes=["f64"], passes=["backward", "train"])
    assert planned(base, new, op=op) == [
        "relu mine, f64, backward",
        "relu mine, f64, train",
        "relu mine, f16, forward",
    ]


def test_flags_and_a_spec_narrow_the_cells_and_can_name_a_strategy(planned, tmp_path):
    wide = declares(dtypes=["f32", "f16"], passes=["forward", "backward"])
    assert planned(wide, wide, "--pass=backward") == ["relu mine, f32", "relu mine, f16"]
    (tmp_path / "spec.json").write_text(json.dumps({"dtype": "f16", "backend": ["mine", "loop"]}))
    assert planned(wide, wide, "spec.json") == [
        "relu loop, forward",
        "relu mine, forward",
        "relu mine, backward",
    ]


def test_attention_is_timed_causal_too_unless_a_parameter_says(planned):
    both = declares("attention")
    assert len(planned(both, both, *ONE_MODE)) == 2
    assert len(planned(both, both, *ONE_MODE, "--param=causal=true")) == 1
    only_causal = declares("attention", takes="problem.params['causal']")
    assert planned(only_causal, only_causal, *ONE_MODE) == ["attention mine"]


def test_a_kernel_for_one_width_is_found(planned):
    fixed = declares(takes="problem.inputs['x'].shape[0] == 192")
    assert planned(fixed, fixed, *ONE_MODE, dim=192) == ["relu mine"]


def test_a_dtype_that_goes_wrong_fails(gate):
    base = relu().replace('["f32"]', '["f32", "f16"]')
    new = base.replace("pass", "if x.values.dtype == np.float16: return x.values * 0")
    run = gate(base, new, "--pass=forward", op=None, backend=None)
    statuses = [(cell["dtype"], cell["new"]["status"]) for cell in run.json["cells"]]
    assert (run.code, statuses) == (1, [("f32", "ok"), ("f16", "wrong")])


@pytest.mark.parametrize(
    ("base", "new", "code", "statuses"),
    [
        ("right", "wrong", 1, {("passed", "failed")}),
        ("right", "declines", 1, {("passed", "unsupported")}),
        ("declines", "wrong", 1, {("unsupported", "failed")}),
        ("wrong", "wrong", 0, {("failed", "failed")}),
        ("wrong", "right", 0, set()),
        ("wrong", "declines", 0, set()),
    ],
)
def test_a_case_fails_the_gate_if_it_is_a_regression(gate, base, new, code, statuses):
    run = gate(SUMS[base], SUMS[new], op="sum")
    cases = run.json["cases"]
    assert (run.code, run.json["cells"][0]["faults"]) == (code, [])
    assert {
        (each["base"]["status"], each["new"]["status"]) for each in cases["results"]
    } == statuses
    assert (cases["passed"] > 0, cases["failed"] > 0) == (True, code == 1)
    assert ("both fail" in run.stderr) == (base == new)


def test_a_failed_case_is_in_every_output_and_replays(tmp_path, monkeypatch):
    jagbench = Hosted(tmp_path, monkeypatch)
    base, new = jagbench.plugin(SUMS["right"], "old.py"), jagbench.plugin(SUMS["wrong"])
    run = jagbench.gate(base_plugin=base, plugin=new, backend=None, markdown="md", junit="xml")
    name = "'sum f32 forward: all empty' on mine"
    assert f"FAILED {name}: passed in the base, and failed now" in run.stdout
    replay = run.stdout.partition("replay: ")[2].splitlines()[0]
    assert subprocess.run(replay, shell=True, cwd=tmp_path, check=False).returncode == 1
    markdown = (tmp_path / "md").read_text()
    assert f"| `{name}` | **Failed:**" in markdown
    assert replay in markdown
    failure = ET.parse(tmp_path / "xml").find(f'.//testcase[@name="{name}"]/failure')
    assert "check --seed 0 --op sum" in failure.text


def test_cases_run_once_for_one_version_and_never_in_a_calibration(gate, tmp_path):
    def calls_with_no_items(run):
        calls = (tmp_path / "calls").read_text().count("no items;")
        (tmp_path / "calls").unlink()
        assert run.code == 0
        return calls

    once = calls_with_no_items(gate("", SUMS["wrong"], op="sum", base_plugin=None))
    assert calls_with_no_items(gate(SUMS["wrong"], SUMS["wrong"], op="sum")) == 2 * once > 0
    calibration = ("--calibrate", "--runs=1")
    run = gate("", SUMS["wrong"], *calibration, op="sum", base_plugin=None, threshold="300%")
    assert calls_with_no_items(run) == 0


def test_cases_of_what_a_spec_excludes_are_left_out(gate, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({"exclude": {"op": "sum"}}))
    run = gate(relu() + SUMS["right"], relu() + SUMS["wrong"], "spec.json", *ONE_MODE, op=None)
    assert (run.code, run.json["cases"]["results"]) == (0, [])
