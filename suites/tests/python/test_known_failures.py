"""`check --known-failures`."""

import json
import xml.etree.ElementTree as ET

import pytest

from hosting import Hosted

SUM = """
@jagbench.backend("mine", op="sum", dtypes=["f32"], layout="list")
def total(x):
    empty = np.full(x[0].shape[1], {empty}, "f")
    return np.stack([item.sum(0) if len(item) else empty for item in x])
"""
LENGTHS = {"full": 1, "empty [a]": 0, "empty [b]": 0}
CASES = [
    {"name": name, "op": "sum", "inputs": {"x": {"items": [{"shape": [n, 1], "data": [1] * n}]}}}
    for name, n in LENGTHS.items()
]


@pytest.fixture
def check(tmp_path, monkeypatch):
    jagbench = Hosted(tmp_path, monkeypatch)
    (tmp_path / "cases.json").write_text(json.dumps(CASES))

    def check(known, *arguments, empty=1):
        if known is not None:
            text = known if isinstance(known, str) else json.dumps(known)
            (tmp_path / "known.json").write_text(text)
            arguments += ("--known-failures", "known.json")
        plugin = jagbench.plugin(SUM.format(empty=empty))
        return jagbench("check", "--case=cases.json", "--plugin", plugin, *arguments)

    return check


def statuses(run):
    return [result["status"] for result in run.json["results"] if result["backend"] == "mine"]


def test_output_of_check_is_a_list_of_known_failures(check):
    first = check(None, "--json")
    second = check(first.stdout, "--json")
    assert (first.code, second.code, statuses(second)) == (1, 0, ["passed", "waived", "waived"])
    assert (second.json["failed"], second.json["waived"]) == (0, 2)
    assert check(second.stdout).code == 0


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"case": "empty [a]", "reason": "we have no empty items"}, ["waived", "failed"]),
        ({"case": "* [b]", "backend": "mine", "dtype": "f32"}, ["failed", "waived"]),
        ({"case": "empty"}, ["failed", "failed"]),
        ({"case": "*", "backend": "jagged"}, ["failed", "failed"]),
        ({"case": "*", "device": "cuda"}, ["failed", "failed"]),
    ],
)
def test_only_what_is_listed_is_waived(check, entry, expected):
    run = check([entry], "--json")
    assert (run.code, statuses(run)[1:]) == (1, expected)


def test_waived_failure_is_counted_and_skipped_but_not_saved(check, tmp_path):
    run = check([{"case": "empty *"}], "--junit=out.xml")
    assert (run.code, "FAILED" in run.stdout) == (0, False)
    assert "1 passed, 2 waived" in run.stdout
    suites = ET.parse(tmp_path / "out.xml").getroot()
    assert (suites.get("failures"), suites.get("skipped")) == ("0", "2")
    assert not (tmp_path / "jagbench-failures").exists()


def test_entry_that_passes_or_matches_nothing_is_reported(check):
    mended = {"case": "empty [a]", "backend": "mine"}
    run = check([mended, {"case": "misspelt"}], "--json", empty=0)
    assert (run.code, run.json["now_passing"]) == (0, [mended])
    assert "'empty [a]' on mine now passes" in run.stderr
    assert "'misspelt' matched no case" in run.stderr


@pytest.mark.parametrize(
    ("known", "named"),
    [
        ("", ["empty", "[]"]),
        ("empty [a]\n", ["not valid JSON", "line 1"]),
        ({"case": "full"}, ["expected a list"]),
        (["full"], ["entry 1", "expected an object"]),
        ([{"case": "full"}, {"case": "full", "backnd": "mine"}], ["entry 2", "'backend'"]),
        ([{"backend": "mine"}], ["entry 1", '"case"']),
        ([{"case": 7}], ["case", "expected a string"]),
        ([{"case": "full", "status": "faild"}], ["status", "'failed'"]),
    ],
)
def test_bad_file_is_refused(check, known, named):
    check(known).assert_refused("--known-failures", "known.json", *named)
