"""`jagbench check`, on generated cases and on case files."""

import json
from collections import Counter

import pytest

from driver import STRATEGIES, flags, with_short_timeout


def tensor(shape, data):
    return {"shape": shape, "data": data}


def ragged(*items):
    return {"x": {"items": list(items)}}


def case(name, **changes):
    """A true case, unless `changes` spoil it. None removes a field."""
    fields = {
        "name": name,
        "op": "max",
        "inputs": ragged(tensor([1, 1], ["-inf"]), tensor([2, 1], [1, 2])),
        "expect": {"y": tensor([2, 1], ["-inf", 2])},
    }
    return {key: value for key, value in (fields | changes).items() if value is not None}


def statuses(run, key):
    """The set of statuses for each case, or for each backend."""
    found = {}
    for result in run.json["results"]:
        found.setdefault(result[key], set()).add(result["status"])
    return found


@pytest.fixture
def check(jagbench, write):
    def check(cases, *arguments, program=jagbench):
        return program("check", "--case", write("cases.json", json.dumps(cases)), *arguments)

    return check


def test_generated_cases_pass_on_every_strategy(jagbench):
    run = jagbench("check", "--op", "sum", "--dtype", "f32", "--pass", "forward", "--json")
    assert run.code == 0
    found = statuses(run, "backend")
    assert all("passed" in found[name] for name in STRATEGIES)
    counts = Counter(result["status"] for result in run.json["results"])
    assert counts["failed"] == 0
    assert all(run.json[status] == counts[status] for status in ("passed", "failed", "unsupported"))


def test_generated_cases_catch_a_wrong_backend(faulty):
    axes = ["--op", "sum", "--dtype", "f32", "--pass", "forward"]
    run = faulty("check", *axes, "--backend", "wrong,jagged", "--json")
    assert run.code == 1
    assert "failed" in statuses(run, "backend")["wrong"]
    assert "failed" not in statuses(run, "backend")["jagged"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        pytest.param(json.dumps(case("a"), indent=2), "a", id="object"),
        pytest.param(json.dumps([case("a"), case("b")], indent=2), "ab", id="array"),
        pytest.param(f"{json.dumps(case('a'))}\n\n{json.dumps(case('b'))}\n", "ab", id="lines"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_form_of_case_file(jagbench, write, text, names, encoding):
    run = jagbench("check", "--case", write("cases", text.encode(encoding)), "--json")
    assert run.code == 0
    assert statuses(run, "case") == {name: {"passed"} for name in names}
    assert set(statuses(run, "backend")) == set(STRATEGIES)


def test_several_files_are_filtered_by_the_axes(jagbench, write):
    first = write("first.json", json.dumps([case("a"), case("b", op="relu", expect=None)]))
    second = write("second.json", json.dumps(case("c")))
    axes = ["--op", "max", "--backend", "loop"]
    run = jagbench("check", "--case", first, "--case", second, *axes, "--json")
    assert (set(statuses(run, "case")), set(statuses(run, "backend"))) == ({"a", "c"}, {"loop"})


def test_oracle_supplies_a_missing_expectation(check, faulty):
    run = check(case("a", expect=None), "--backend", "wrong,loop", "--json", program=faulty)
    assert run.code == 1
    assert statuses(run, "backend") == {"wrong": {"failed"}, "loop": {"passed"}}


def test_wrong_expectation_fails_naming_case_backend_and_item(check):
    cases = [case("true"), case("mistaken", expect={"y": tensor([2, 1], ["-inf", 2.001])})]
    text, machine = check(cases, "--backend", "jagged"), check(cases, "--json")
    assert (text.code, machine.code) == (1, 1)
    assert all(name in text.stdout for name in ("mistaken", "jagged", "item 1"))
    assert statuses(machine, "case") == {"true": {"passed"}, "mistaken": {"failed"}}


def test_expect_error_passes_only_when_the_op_refuses(check):
    clashing = ragged(tensor([1, 2], [1, 2])) | {"other": tensor([3], [1, 2, 3])}
    cases = [
        case("refused", op="add", inputs=clashing, expect=None, expect_error=True),
        case("accepted", expect=None, expect_error=True),
    ]
    run = check(cases, "--json")
    assert run.code == 1
    assert statuses(run, "case") == {"refused": {"passed"}, "accepted": {"failed"}}


@pytest.mark.parametrize("backend", ["idle", "crashes", "throws", "hangs"])
def test_misbehaving_backend_fails_alone(check, faulty, backend):
    def attempt(seconds):
        chosen = flags(backend=["padded", backend, "jagged"], timeout=seconds)
        return check(case("a"), *chosen, "--json", program=faulty)

    run = with_short_timeout(attempt) if backend == "hangs" else attempt(None)
    assert run.code == 1
    expected = {"padded": {"passed"}, backend: {"failed"}, "jagged": {"passed"}}
    assert statuses(run, "backend") == expected


def test_checking_nothing_is_no_success(check, faulty):
    check(case("a"), "--op", "relu").assert_refused("nothing was checked")
    run = check(case("a"), "--backend", "refuses", "--json", program=faulty)
    assert (run.code, statuses(run, "backend")) == (2, {"refuses": {"unsupported"}})


@pytest.mark.parametrize(
    ("changes", "names"),
    [
        ({"op": None}, ["'op'"]),
        ({"op": "sofmax"}, ["'sofmax'", "'softmax'"]),
        ({"dtype": "f33"}, ["dtype", "'f33'"]),
        ({"inputs": None}, ["inputs"]),
        ({"expct": {}}, ["'expct'", "'expect'"]),
        ({"params": {"nonsense": 1}}, ["nonsense"]),
        ({"inputs": ragged(tensor([2, 1], [1]))}, ["inputs", "item 0", "data"]),
        ({"inputs": ragged(tensor([1, 1], ["one"]))}, ["inputs", "data", "one"]),
        ({"inputs": ragged(tensor([-1, 1], []))}, ["inputs", "shape", "-1"]),
        ({"expect": {"z": tensor([2, 1], [1, 2])}}, ["expect", "'z'"]),
        ({"expect_error": True}, ["expect_error"]),
        ({"repeats": -1}, ["repeats", "-1"]),
        ({"other_lengths": 1}, ["other_lengths"]),
    ],
)
def test_malformed_case_is_refused_naming_it_and_the_field(check, changes, names):
    run = check([case("fine"), case("spoilt", **changes)], "--json")
    assert (run.code, run.stdout) == (2, "")
    complaint = run.stderr.splitlines()[-1]
    for name in ("cases.json", "spoilt", *names):
        assert name in complaint


@pytest.mark.parametrize(
    ("text", "names"),
    [("", []), ("[]", []), ("[3]", ["case 1"]), (json.dumps(case("a")) + "\n{oops\n", ["line 2"])],
)
def test_file_that_is_not_cases_is_refused(jagbench, write, text, names):
    jagbench("check", "--case", write("cases.json", text)).assert_refused("cases.json", *names)
