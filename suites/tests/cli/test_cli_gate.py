"""The gate's verdicts and outputs. A threshold far above any noise keeps time out of them."""

import json
import xml.etree.ElementTree as ET

import pytest

from driver import BIN, with_short_timeout

MISBEHAVING = BIN.parent / "lib/libplugin_misbehaving.so"


def test_a_build_passes_against_itself_in_every_format(jagbench):
    run = jagbench.gate("--json", backend="jagged,loop", markdown="gate.md", junit="gate.xml")
    assert (run.code, run.json["passed"]) == (0, True)
    swept = jagbench.sweep(backend="jagged,loop").records
    for cell, record in zip(run.json["cells"], swept, strict=True):
        assert (cell["id"], cell["name"]) == (record["id"], f"sum {record['backend']}")
        assert cell["low"] <= cell["ratio"] <= cell["high"]
        assert (cell["faults"], len(cell["pair_ratios"])) == ([], 6)
        for exact in ("peak_bytes", "launches"):
            assert cell["base"][exact] == cell["new"][exact] == record[exact]
    assert (jagbench.folder / "gate.md").read_text().startswith("### jagbench: passed")
    suites = ET.parse(jagbench.folder / "gate.xml").getroot()
    assert (suites.get("tests"), suites.get("failures")) == ("2", "0")


def test_with_no_spec_it_runs_the_ci_sweep(jagbench):
    run = jagbench("gate", "--max-memory", "1", "--junit", "gate.xml")
    assert run.code == 2
    assert "no cell ran on both sides" in run.stderr
    suites = ET.parse(jagbench.folder / "gate.xml").getroot()
    assert (suites.get("skipped"), suites.get("failures")) == ("20", "1")


def test_a_wrong_result_a_crash_and_a_hang_fail_though_the_base_shares_them(faulty):
    backends = "wrong,jagged,crashes,crashes-when-timed,hangs,refuses"
    run = with_short_timeout(
        lambda seconds: faulty.gate("--json", backend=backends, timeout=seconds)
    )
    assert run.code == 1
    found = [(cell["new"]["status"], bool(cell["faults"])) for cell in run.json["cells"]]
    assert found == [
        ("wrong", True),
        ("ok", False),
        ("crashed", True),
        ("crashed", True),
        ("timeout", True),
        ("unsupported", False),
    ]
    assert [cell["ratio"] is not None for cell in run.json["cells"]].count(True) == 1


def test_a_cell_that_the_base_lacks_is_listed_and_passes(faulty):
    run = faulty.gate("--base", BIN / "jagbench", backend="jagged,prints")
    assert run.code == 0
    assert "sum prints: new; in the base it is" in run.stdout
    alone = faulty.gate("--base", BIN / "jagbench", backend="prints")
    assert alone.code == 2
    assert "no cell ran on both sides" in alone.stderr


def test_injected_work_fails_the_cell_that_has_it(jagbench):
    run = jagbench.gate("--json", backend="jagged,loop", inject="1500%", threshold="200%", seed=1)
    assert run.code == 1
    assert [cell["verdict"] == "slower" for cell in run.json["cells"]] == [False, True]
    assert "1500% more work was injected" in run.stderr


def test_a_grid_has_its_own_threshold_whatever_the_flag_says(jagbench, write):
    spec = {"threshold": "1%", "grids": [{}, {"backend": "loop", "threshold": 9000}]}
    write("spec.json", json.dumps(spec | {"backend": ["jagged", "loop"]}))
    cells = jagbench.gate("spec.json", "--json", backend=None).json["cells"]
    assert [cell["threshold"] for cell in cells] == [50, 90]
    first = jagbench.sweep("spec.json", backend=None, out="run")
    cells = jagbench("compare", "run", "run", "--json").json["cells"]
    assert [cell["threshold"] for cell in cells] == [0.01, 90]
    write("stored.json", json.dumps(first.header["spec"]))
    assert jagbench.sweep("stored.json", base={}).header["spec"] == first.header["spec"]


def test_a_plugin_none_of_whose_cells_ran_is_not_a_pass(jagbench):
    for settings in ({"backend": "jagged"}, {"backend": "jagged,sound", "op": "relu"}):
        run = jagbench.gate(plugin=MISBEHAVING, base_plugin=MISBEHAVING, **settings)
        assert run.code == 2
        assert "none of the plug-in's cells ran" in run.stderr
    assert jagbench.gate(plugin=MISBEHAVING, base_plugin=MISBEHAVING, backend="sound").code == 0


def test_calibration_counts_alarms_and_climbs_until_it_detects(jagbench):
    found = jagbench.gate("--calibrate", "--json", runs=2, threshold="300%").json
    assert (found["runs"], found["false_alarms"]) == (2, 0)
    assert found["false_alarm_rate_high"] == pytest.approx(1 - 0.05**0.5)
    *missed, last = found["detections"]
    assert (last["slowdown"], last["caught"]) == (found["smallest_detectable"], 2)
    assert all(each["caught"] < 2 and 3 < each["slowdown"] < last["slowdown"] for each in missed)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--base", ""], "--base is empty"),
        (["--base-plugin", "old.so"], "needs a --plugin"),
        (["--budget", "-1"], "--budget"),
        (["--threshold", "lots"], "percentage"),
        (["--runs", "3"], "only to --calibrate"),
        (["--calibrate", "--base", "true"], "does not apply"),
        (["--markdown", "absent/gate.md"], "cannot write"),
        (["ci", "quick"], "one spec"),
    ],
)
def test_bad_usage_is_refused_before_any_work(jagbench, arguments, cause):
    jagbench("gate", *arguments).assert_refused(cause)
