"""`--weights constant` lets a backend keep its weights, and nothing else."""

import json
import re
import shlex

import pytest

from driver import BIN, ROOT, UNTIMED
from hosting import Hosted

LINEAR = """
    import time

    class Honest(jagbench.Backend):
        name, ops, dtypes = "honest", ("linear",), ("f32",)

        def run(self, x, weight, bias=0):
            return x.values @ weight.T + bias

    class Keeps(Honest):
        name = "keeps"

        def run(self, x, **weights):
            kept = self.problem.prepared
            if not kept:
                kept.update({name: each.copy() for name, each in weights.items()})
            return super().run(x, **kept)

    class Declines(Keeps):
        name = "declines"

        @classmethod
        def why_unsupported(cls, problem):
            if problem.constants != problem.inputs.keys() - {"x"}:
                return "it needs constant weights"
            return super().why_unsupported(problem)

    class Watches(Keeps):
        name = "watches"

        def run(self, x, **weights):
            kept = self.problem.prepared
            assert all(kept[name].tobytes() == weights[name].tobytes() for name in kept)
            return super().run(x, **weights)

    class Stale(Honest):
        name, y = "stale", None

        def run(self, **inputs):
            if self.y is None:
                self.y = super().run(**inputs)
            return self.y.copy()

    class Remembers(Honest):
        name, results = "remembers", {}

        def run(self, x, **weights):
            key = x.values.tobytes()
            if key not in self.results:
                if len(self.results) == 4:
                    self.results.clear()
                time.sleep(0.002)
                self.results[key] = super().run(x, **weights)
            return self.results[key].copy()
"""
BOTH = "changing,constant"
SMALL = {"op": "linear", "batch": 4, "rows": 32}


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


def test_only_the_forward_pass_of_an_op_with_weights_has_another_cell(jagbench):
    cells = {"op": "linear,softmax", "pass": "forward,train", **UNTIMED}
    usual, both = jagbench.sweep(**cells), jagbench.sweep(**cells, weights=BOTH)
    (new,) = (cell for cell in both.records if cell["id"] not in usual.column("id"))
    assert (new["op"], new["pass"], new["weights"]) == ("linear", "forward", "constant")
    assert [each for each in both.records if each is not new] == usual.records
    assert set(usual.column("weights")) == {None}
    assert "no cell has constant" not in both.stderr
    assert "no cell has constant" in jagbench.sweep(weights="constant", **UNTIMED).stderr
    assert "weights" not in jagbench.sweep(weights="changing", **UNTIMED).stderr
    jagbench.sweep(weights="const").assert_refused("--weights", "constant")


def test_an_exclusion_of_changing_weights_spares_the_ops_that_have_none(jagbench):
    spec = {"weights": ["changing", "constant"], "exclude": [{"weights": "changing"}]}
    (jagbench.folder / "spec.json").write_text(json.dumps(spec))
    run = jagbench.sweep("spec.json", op="linear,softmax", **UNTIMED)
    assert sorted(run.column("op", "weights")) == [("linear", "constant"), ("softmax", None)]


def test_each_strategy_has_its_own_packed_weights_and_a_dry_run_predicts_them(jagbench):
    cells = SMALL | {"backend": "jagged,foreach", "dim": 128, "weights": "constant"}
    cells["timing"] = "op,end-to-end"
    run = jagbench.sweep(**cells)
    assert run.column("status") == ["ok"] * 4
    assert "weights constant" in run.stdout
    assert run.column("peak_bytes") == jagbench.sweep(**cells, **UNTIMED).column("needed_bytes")
    assert min(run.column("workspace_bytes")) >= 128 * 128 * 4


def test_a_sweep_leaves_constant_weights_alone_and_changes_all_else(jagbench):
    plugin = jagbench.plugin(LINEAR)
    names = ["watches", "declines", "stale", "remembers"]
    cells = jagbench.sweep(plugin=plugin, backend=names, weights="constant", **SMALL).by_backend
    assert [cells[name]["status"] for name in names] == ["ok", "ok", "wrong", "invalid"]
    usual = jagbench.sweep(plugin=plugin, backend="keeps,declines", **SMALL)
    assert usual.column("backend", "status") == [("keeps", "wrong"), ("declines", "unsupported")]
    assert usual.by_backend["keeps"]["reason"].endswith("give --weights constant")
    assert "--weights" not in cells["stale"]["reason"]


def test_what_is_prepared_outlasts_a_call_from_end_to_end_and_is_counted(jagbench):
    source = (
        LINEAR
        + """
    class Once(Keeps):
        name, calls = "once", {}

        def run(self, **inputs):
            assert self.problem.prepared or id(self.problem) not in self.calls
            self.calls[id(self.problem)] = self.problem
            return super().run(**inputs)
    """
    )
    cells = SMALL | {"dim": 256, "timing": "end-to-end", "weights": "constant"}
    run = jagbench.sweep(plugin=jagbench.plugin(source), backend="honest,keeps,once", **cells)
    assert run.column("status") == ["ok"] * 3
    peaks = dict(run.column("backend", "peak_bytes"))
    assert peaks["keeps"] - peaks["honest"] == pytest.approx(256 * 256 * 4, rel=0.1)


def test_check_passes_kept_weights_only_if_they_are_constant(jagbench):
    manual = (ROOT / "docs/python-plugins.md").read_text()
    example = re.search(r"```python\n(class Transposed.*?)```", manual, re.DOTALL)[1]
    plugin = jagbench.plugin(LINEAR + "".join(f"    {line}\n" for line in example.splitlines()))
    x = {"items": [{"shape": [2, 2], "data": [1, 2, 3, 5]}]}
    case = {"op": "linear", "inputs": {"x": x, "weight": {"shape": [1, 2], "data": [1, -2]}}}
    (jagbench.folder / "case.json").write_text(json.dumps(case))
    backends = ["--backend", "transposed,keeps,declines,stale", "--plugin", plugin]
    run = jagbench("check", "--case", "case.json", *backends, "--weights", BOTH, "--json")
    results = {(each["backend"], each["weights"]): each for each in run.json["results"]}
    assert {key: each["status"] for key, each in results.items()} == {
        ("transposed", "changing"): "passed",
        ("transposed", "constant"): "passed",
        ("keeps", "changing"): "failed",
        ("keeps", "constant"): "passed",
        ("declines", "changing"): "unsupported",
        ("declines", "constant"): "passed",
        ("stale", "changing"): "failed",
        ("stale", "constant"): "failed",
    }
    assert "--weights constant" in results["stale", "constant"]["replay"]
    assert "--weights" not in results["keeps", "changing"]["replay"]


def test_a_gate_runs_the_cases_with_the_weights_of_its_cells(jagbench):
    plugin = jagbench.small_plugin(LINEAR)
    cells = SMALL | {"backend": "declines", "dtype": "f32", "pass": "forward"}
    run = jagbench.gate("--json", plugin=plugin, weights="constant", **cells)
    assert run.code == 0, run.stderr
    assert [cell["weights"] for cell in run.json["cells"]] == ["constant"]
    assert run.json["cases"]["passed"] > 0
    assert run.json["cases"]["results"] == []


def test_compare_pairs_no_constant_cell_with_a_changing_one(jagbench):
    runs = [jagbench.sweep(weights=each, **SMALL).folder for each in BOTH.split(",")]
    jagbench("compare", *runs).assert_refused("no cell in common", "weights")


def test_a_gate_refuses_a_base_that_would_ignore_constant_weights(jagbench):
    # It answers as a worker did before there was such an axis.
    answers = ['{"protocol": 3}', '{"error": "unknown request", "status": "crashed"}']
    lines = [f"read -r request; echo {shlex.quote(answer)} >&3" for answer in answers]
    base = jagbench.folder / "old"
    base.write_text("\n".join(["#!/bin/sh", *lines, "read -r request\n"]))
    base.chmod(0o755)
    refused = jagbench.gate("--base", base, weights="constant", **SMALL)
    refused.assert_refused("does not know --weights")
    assert jagbench.gate("--base", BIN / "jagbench", weights="constant", **SMALL).code == 0
