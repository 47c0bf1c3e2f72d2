"""What `check` does with a failure: names it, shrinks it, saves it, and says how to replay it."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from driver import UNTIMED

X = {"items": [{"shape": [2, 1], "data": [1, 2]}]}


def check(program, *arguments):
    result = program("check", "--json", *arguments)
    return result, json.loads(result.stdout)["results"]


def saved_failure(faulty, backend, op, *more):
    arguments = ("--op", op, "--dtype", "f32", "--pass", "forward", "--backend", backend, *more)
    result, results = check(faulty, *arguments)
    assert result.code == 1
    assert all("replay" in each for each in results if each["status"] == "failed")
    (saved,) = (each for each in results if "saved" in each)
    return saved


def replay(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)


def test_failure_is_shrunk_to_its_cause_and_replays(faulty, tmp_path):
    folder = "it's $HOME; here"
    failure = saved_failure(faulty, "row-tail-dropped", "linear", "--save", folder)
    assert failure["saved"].startswith(folder)
    case = json.loads((tmp_path / failure["saved"]).read_text())
    assert [item["shape"] for item in case["inputs"]["x"]["items"]] == [[129, 1]]

    again = replay(failure["replay"], tmp_path)
    assert again.returncode == 1
    for named in ("linear", "row-tail-dropped", failure["layout"], "item 0, row 128, column 0"):
        assert named in again.stdout
    assert faulty("check", "--case", failure["saved"], "--backend", "jagged").code == 0


@pytest.mark.parametrize(
    ("backend", "op", "field", "words"),
    [
        ("plan-cached-by-address", "sum", "other_lengths", "with other lengths"),
        ("wrong-once-in-100-calls", "silu", "repeats", "on repeat 99"),
    ],
)
def test_failure_of_a_later_call_is_saved_and_replays(faulty, tmp_path, backend, op, field, words):
    failure = saved_failure(faulty, backend, op, "--layout", "packed", "--threads", "1")
    assert json.loads((tmp_path / failure["saved"]).read_text())[field]
    again = replay(failure["replay"], tmp_path)
    assert (again.returncode, words in again.stdout) == (1, True)
    assert faulty("check", "--case", failure["saved"], "--backend", "jagged").code == 0


def test_failure_names_the_layout_that_shows_it(faulty):
    assert saved_failure(faulty, "holes-read", "max")["layout"] == "holes"


def test_crash_is_shrunk_too(faulty, write, tmp_path):
    items = [{"shape": [2, 2], "data": [1, 2, 3, 4]}] * 3
    case = write("case.json", json.dumps({"op": "sum", "inputs": {"x": {"items": items}}}))
    _, (failure,) = check(faulty, "--case", case, "--backend", "crashes")
    assert "signal" in failure["reason"]
    assert len(json.loads((tmp_path / failure["saved"]).read_text())["inputs"]["x"]["items"]) == 1


def test_wrong_expectation_is_saved_as_it_was_written(jagbench, write, tmp_path):
    case = {"op": "sum", "inputs": {"x": X}, "expect": {"y": {"shape": [1, 1], "data": [4]}}}
    _, (failure,) = check(
        jagbench, "--case", write("c.json", json.dumps(case)), "--backend", "loop"
    )
    assert json.loads((tmp_path / failure["saved"]).read_text()) == case
    assert replay(failure["replay"], tmp_path).returncode == 1


def test_failure_that_cannot_be_saved_is_still_reported(faulty, write):
    case = write("case.json", json.dumps({"op": "sum", "inputs": {"x": X}}))
    result = faulty("check", "--case", case, "--backend", "wrong", "--save", write("file", ""))
    assert result.code == 1
    assert "--case case.json" in result.stdout
    assert "--save" in result.stderr


def test_junit_keeps_any_name_as_text(faulty, write, tmp_path):
    name = '<b>&"]]>\x1b\uffff é'
    case = write("case.json", json.dumps({"name": name, "op": "sum", "inputs": {"x": X}}))
    result = faulty("check", "--case", case, "--backend", "loop,wrong,refuses", "--junit", "j.xml")
    assert result.code == 1
    root = ElementTree.parse(tmp_path / "j.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    (failed,) = root.findall(".//testcase[failure]")
    assert failed.get("classname") == "wrong.sum"
    assert failed.get("name") == '<b>&"]]>\\x1b\ufffd é'
    assert "--backend wrong" in failed.find("failure").text


def test_unwritable_junit_is_refused_before_the_run(jagbench):
    jagbench("check", "--junit", "no/such/folder.xml").assert_refused("--junit")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"inputs": {"x": X}, "expect": {}}, "expect"),
        ({"inputs": {"X": X}, "expect_error": True}, "'X'"),
        ({"inputs": {"x": X}, "pass": "backward"}, "grad_y"),
    ],
)
def test_mistyped_case_does_not_pass(jagbench, write, fields, named):
    case = write("case.json", json.dumps({"name": "mine", "op": "max", **fields}))
    jagbench("check", "--case", case).assert_refused("mine", named)


def test_default_covers_every_dtype_and_pass_of_an_op(jagbench):
    result, results = check(jagbench, "--op", "mean", "--backend", "foreach")
    assert result.code == 0
    dtypes, passes = ("f64", "f32", "bf16", "f16"), ("forward", "backward", "train")
    covered = {(each["dtype"], each["pass"]) for each in results}
    assert covered == {(dtype, each) for dtype in dtypes for each in passes}
    assert any("finite differences" in each["case"] for each in results)


def test_large_takes_no_case_file(jagbench):
    jagbench("check", "--large", "--case", "any.json").assert_refused("--large")


def test_layout_that_is_only_checked_is_not_swept(jagbench):
    jagbench.sweep(layout="strided", **UNTIMED).assert_refused("strided", "holes")
