"""Gating one version of a plug-in in Python against another."""

import pytest

from driver import BIN
from hosting import Hosted

RELU = """
import time

@jagbench.backend({name!r}, op="relu")
def {name}(x):
    {extra}
    return np.maximum(x.values, 0)
"""
SIN = """
@jagbench.backend("mine", op="sin")
def sin(x):
    return np.sin(x.values)
"""


def relu(extra="pass", name="mine"):
    return RELU.format(name=name, extra=extra)


@pytest.fixture
def gate(tmp_path, monkeypatch):
    jagbench = Hosted(tmp_path, monkeypatch)

    def gate(base, new, *arguments, **settings):
        files = {"base_plugin": jagbench.plugin(base, "old.py"), "plugin": jagbench.plugin(new)}
        chosen = {"op": "relu", "backend": "mine", "batch": 2, "rows": 8} | files | settings
        return jagbench.gate("--json", *arguments, **chosen)

    return gate


def test_a_far_slower_and_larger_version_fails_on_both(gate):
    run = gate(relu(), relu("time.sleep(0.02); np.ones(1 << 18)"), threshold="100%")
    (cell,) = run.json["cells"]
    assert (run.code, cell["verdict"]) == (1, "slower")
    assert "peak bytes grew" in cell["faults"][1]


def test_its_ops_are_found_and_a_backend_that_it_dropped_fails(gate):
    base = relu() + relu(name="dropped")
    run = gate(base, relu(name="added"), op=None, backend="dropped,added")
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
    run = gate(base, relu(), op=None)
    assert (run.code, [cell["name"] for cell in run.json["cells"] if cell["faults"]]) == (
        1,
        ["sin mine"],
    )


def test_a_mended_cell_passes_if_another_of_its_cells_is_compared(gate):
    wrong = relu("return x.values.copy()")
    run = gate(wrong + SIN, relu() + SIN, op="relu,sin")
    assert (run.code, run.json["cells"][0]["base"]["status"]) == (0, "wrong")
    assert gate(wrong, relu(), backend="mine,jagged").code == 2
