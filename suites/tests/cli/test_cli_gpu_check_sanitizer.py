"""scripts/gpu-check: its verdict on what compute-sanitizer says."""

import shutil
import subprocess
import sys

import pytest

from driver import ROOT

CLEAN = "ERROR SUMMARY: 0 errors"
KILLED = "Error: process didn't terminate successfully"


@pytest.mark.parametrize(
    ("behaviour", "verdict", "words"),
    [
        ({"log": ["RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"]}, "passed", ""),
        ({"log": [KILLED, "    advice", CLEAN]}, "passed", ""),
        ({"log": [KILLED, CLEAN], "sanitizer_status": 255}, "passed", "status 255"),
        ({"log": [KILLED, CLEAN], "sanitizer_status": 9}, "failed", "status 9"),
        ({"sanitizer_status": 255}, "failed", "status 255"),
        ({"log": ["ERROR SUMMARY: 10 errors"]}, "failed", "10 errors"),
        ({"log": ["Invalid __global__ read of size 4", CLEAN]}, "failed", "Invalid"),
        ({"log": ["Warning: Race reported between", CLEAN]}, "failed", "Race"),
        ({"log": ["Error: Device not supported", CLEAN]}, "failed", "not supported"),
        ({"log": ["Warning: something new", CLEAN]}, "failed", "something new"),
        ({"log": [KILLED]}, "failed", "no summary"),
        # The status of the sanitizer hides that of jagbench.
        ({"log": [KILLED, CLEAN], "stop": 1}, "failed", "did not finish"),
        ({"outcomes": ["passed", "failed"], "sanitizer_status": 0}, "failed", "case 1"),
    ],
)
def test_the_sanitizer_is_judged_by_its_log_and_the_journal(node, behaviour, verdict, words):
    done = node("--step", "memcheck/sum", **{key: {"": each} for key, each in behaviour.items()})
    assert (done.code, done.verdicts) == (verdict != "passed", {"memcheck/sum": verdict})
    assert words in done.steps["memcheck/sum"]["remark"]


@pytest.mark.parametrize(("summary", "again"), [(CLEAN, [2]), (KILLED, [0, 1, 2])])
def test_cases_count_only_if_the_sanitizer_gave_its_verdict(node, summary, again):
    first = node("--step", "racecheck/sum", hang={"": 2}, hang_takes=1e6)
    assert first.verdicts == {"racecheck/sum": "unfinished"}
    ((*_, options, limited),) = node.noted("sanitizer")
    assert (options["--tool"], options["--target-processes"]) == ("racecheck", "all")
    assert 0 < float(limited[-1]) < 100000
    (first.folder / "racecheck/sum/sanitizer-001.log").write_text(f"========= {summary}\n")
    assert node("--step", "racecheck/sum", "--resume", first.folder).code == 0
    assert [index for *_, index in node.noted("case")] == again


def test_a_finding_counts_in_a_step_that_was_cut_short(node):
    log = {"": ["Invalid __shared__ write of size 2", KILLED]}
    done = node("--step", "memcheck/sum", hang={"": 1}, hang_takes=1e6, log=log)
    assert done.verdicts == {"memcheck/sum": "failed"}


def test_a_sanitizer_that_misses_the_planted_fault_fails(node):
    done = node("--step", "memcheck-canary", log={"": [KILLED, CLEAN]})
    assert done.code == 1
    assert "memcheck missed a planted fault" in done.stdout


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_planted_faults_assemble(tool, tmp_path):
    if not (ptxas := shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas")):
        pytest.skip("there is no ptxas")
    code = f"import canary; print(canary.ptx({tool!r}))"
    with (tmp_path / "canary.ptx").open("w") as ptx:
        subprocess.run(
            [sys.executable, "-Bc", code], cwd=ROOT / "scripts/gpu", stdout=ptx, check=True
        )
    subprocess.run([ptxas, "-arch=sm_90", "canary.ptx"], cwd=tmp_path, check=True)
