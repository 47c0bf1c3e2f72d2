"""`compare`, on runs whose figures are made up, and `export`'s way through the program."""

import csv
import json
import xml.etree.ElementTree as ET

import pytest

from driver import ROOT

STORED_LINE = min(ROOT.glob("suites/tests/stored/*/results.jsonl")).read_text().splitlines()[0]


def cell(name, time_ns=1000.0, **changes):
    """A real result's line, with a name and figures of its own."""
    record = {"id": name, "problem": name, "op": "sum", "backend": name, "status": "ok"}
    times = {"time_ns": time_ns, "time_low_ns": time_ns * 0.999, "time_high_ns": time_ns * 1.001}
    figures = {"samples_ns": [time_ns], "threads": 1, "peak_bytes": 64, "launches": 1}
    ceilings = dict.fromkeys(["ceiling_gb_per_s", "ceiling_gflop_per_s"])
    return json.loads(STORED_LINE) | record | times | figures | ceilings | changes


@pytest.fixture
def store(write):
    def store(name, cells, **header):
        usual = {"format": 1, "machine": {"cpu": "one"}, "build": {"type": "Release"}}
        write(f"{name}/run.json", json.dumps(usual | header))
        write(f"{name}/results.jsonl", "".join(json.dumps(each) + "\n" for each in cells))
        return name

    return store


@pytest.fixture
def compare(jagbench, store):
    def compare(base, new, *arguments):
        return jagbench("compare", store("base", base), store("new", new), *arguments)

    return compare


def verdicts(run):
    return {each["backend"]: each["verdict"] for each in run.json["cells"]}


def test_tight_samples_do_not_make_a_difference_between_runs_significant(compare):
    run = compare([cell("a")], [cell("a", 1200)], "--json")
    assert (run.code, verdicts(run)) == (0, {"a": "inconclusive"})
    (found,) = run.json["cells"]
    # t(10, 0.975) = 2.228 times the deviation that is assumed, 0.1.
    assert (found["ratio"], found["high"]) == pytest.approx((1.2, 1.2 * 1.2496), rel=1e-3)
    assert compare([cell("a")], [cell("a", 1200)], "--strict").code == 3


def test_no_output_says_passed_of_a_cell_that_was_not_judged(jagbench, compare):
    base, new = [cell("a"), cell("b")], [cell("a", 1200), cell("b", 400), cell("c")]
    run = compare(base, new, "--markdown", "out.md", "--junit", "out.xml")
    assert run.code == 0
    assert run.stdout.splitlines()[-1] == "inconclusive: 1 inconclusive, 1 faster, 1 new"
    assert (jagbench.folder / "out.md").read_text().startswith("### jagbench: inconclusive")
    assert ET.parse(jagbench.folder / "out.xml").getroot().get("skipped") == "2"
    found = compare(base, new, "--json").json
    assert (found["passed"], found["outcome"]) == (False, "inconclusive")
    found = compare(base[1:], new[1:], "--json").json
    assert (found["passed"], found["outcome"]) == (True, "passed")


def test_a_slowdown_that_spared_some_rounds_is_taken_for_interference(compare):
    base = [cell("a", samples_ns=[1000] * 20)]
    disturbed = cell("a", 3000, samples_ns=[3000] * 18 + [1000] * 2)
    assert verdicts(compare(base, [disturbed], "--json")) == {"a": "inconclusive"}
    assert compare(base, [cell("a", 3000, samples_ns=[3000] * 20)]).code == 1


def test_only_a_slowdown_fails(compare):
    assert compare([cell("a")], [cell("a", 2000)]).code == 1
    assert compare([cell("a")], [cell("a", 2000)], "--threshold", "200%", "--strict").code == 0
    run = compare([cell("a")], [cell("a", 500)], "--json", "--strict")
    assert (run.code, verdicts(run)) == (0, {"a": "faster"})


def test_many_steady_cells_show_a_quiet_machine(compare):
    base = [cell(f"c{i}") for i in range(400)]
    new = [cell(f"c{i}", 1100 if i == 7 else 1001 + i % 3) for i in range(400)]
    found = verdicts(compare(base, new, "--json"))
    assert found.pop("c7") == "slower"
    assert "slower" not in found.values()


def test_a_slowdown_in_half_of_the_cells_is_not_taken_for_noise(compare):
    base = [cell(f"c{i}") for i in range(12)]
    new = [cell(f"c{i}", 2000 if i % 2 else 1001) for i in range(12)]
    assert list(verdicts(compare(base, new, "--json")).values()).count("slower") == 6


def test_peaks_that_were_counted_differently_are_not_compared(compare):
    run = compare([cell("a")], [cell("a", peak_bytes=10**6, memory_method="tracemalloc")])
    assert (run.code, "different methods" in run.stderr) == (0, True)


def test_a_refusal_reaches_the_summary(jagbench, write):
    jagbench("compare", "a", "b", "--markdown", write("out.md", "passed")).assert_refused(
        "no such folder"
    )
    assert (jagbench.folder / "out.md").read_text().startswith("### jagbench: nothing judged")


def test_a_machine_that_was_slower_throughout_is_no_regression(compare):
    def run(slowness):
        return [cell(f"c{i}", 1000 * slowness, ceiling_gb_per_s=20 / slowness) for i in range(50)]

    drifted = compare(run(1), run(1.5))
    assert (drifted.code, "own speed differed by 50%" in drifted.stderr) == (0, True)
    assert compare(run(1), [each | {"ceiling_gb_per_s": 10} for each in run(3)]).code == 1
    assert compare(run(1), [each | {"ceiling_gb_per_s": 20} for each in run(1.5)]).code == 1


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"peak_bytes": 65}, "peak bytes grew from 64 to 65"),
        ({"launches": 2}, "launches grew from 1 to 2"),
        ({"status": "wrong", "reason": "off by one"}, "wrong: off by one"),
        ({"status": "skipped"}, "the base ran it, and now it is skipped"),
        ({"id": "renamed"}, "the base ran it, and now it is absent"),
        ({"peak_bytes": 63, "launches": None}, None),
    ],
)
def test_what_is_exact_needs_no_statistics(compare, changes, fault):
    run = compare([cell("a"), cell("b")], [cell("a"), cell("b", **changes)], "--json")
    faults = [text for each in run.json["cells"] for text in each["faults"]]
    assert (run.code, faults) == ((1, [fault]) if fault else (0, []))


def test_another_machine_or_build_type_is_warned_of(jagbench, store):
    other = store("new", [cell("a", 1001)], machine={"cpu": "two"}, build={"type": "Debug"})
    run = jagbench("compare", store("base", [cell("a")]), other)
    assert 'different machines: cpu was "one" and is "two"' in run.stderr
    assert "different build types" in run.stderr


def test_markdown_is_short_worst_first_and_keeps_text_as_text(jagbench, compare):
    names = [f"c{i}" for i in range(40)]
    hostile = "a|b `x` <img src=x> @all\x1b[2J"
    base = [cell(name) for name in [*names, hostile]]
    new = [cell(name, 2000 + i) for i, name in enumerate(names)]
    new.append(cell(hostile, status="crashed", reason="</testcase>\nsecond line"))
    run = compare(base, new, "--markdown", "out.md", "--junit", "out.xml")
    assert "\x1b" not in run.stdout
    assert "second line" in run.stdout
    page = (jagbench.folder / "out.md").read_text()
    rows = [line.split("|")[1:-1] for line in page.splitlines() if line.startswith("| `")]
    assert [len(row) for row in rows] == [7] * 15
    assert rows[0][0] == " `sum a\u00a6b 'x' <img src=x> @all\\x1b[2J` "
    assert [row[0] for row in rows[1:3]] == [" `sum c39` ", " `sum c38` "]
    assert "And 26 more." in page
    assert ET.parse(jagbench.folder / "out.xml").getroot().get("failures") == "41"


def test_a_cell_from_two_hosts_is_refused(jagbench, compare):
    joined = [cell("a", host="first"), cell("a", 20_000, host="second")]
    compare([cell("a")], joined).assert_refused("line 2", "'first' and 'second'")
    jagbench("merge", "new", "--out", "merged").assert_refused("'first' and 'second'")


def test_a_run_as_an_editor_saved_it_reads_the_same(jagbench, store):
    store("base", [cell("a"), cell("b")])
    new = jagbench.folder / store("new", [cell("a", 3000), cell("b", 900)])
    clean = jagbench("compare", "base", "new", "--json")
    for path in new.iterdir():
        path.write_bytes(path.read_text().replace("\n", "\r\n\r\n").rstrip().encode("utf-16"))
    assert jagbench("compare", "base", "new", "--json") == clean


def test_what_cannot_be_judged_exits_2(jagbench, compare, store, write):
    compare([cell("a")], [cell("b")]).assert_refused("no cell in common")
    compare([cell("a")], []).assert_refused("new/results.jsonl", "no cell")
    compare([cell("a")], [cell("a", 0)]).assert_refused("line 1", "time_ns")
    compare([cell("a", status="skipped")], [cell("a")]).assert_refused("no cell ran on both")
    compare([cell("a")], [cell("a")], "--junit", "new/run.json").assert_refused("never overwritten")
    jagbench("compare", "base", "absent").assert_refused("no such folder: absent")
    jagbench("compare", "base", store("new", [cell("a")], format=2)).assert_refused("format is 2")
    jagbench("compare", "base").assert_refused("two folders")
    write(store("new", []) + "/results.jsonl", '{"id": "a", "op\n' + json.dumps(cell("a")))
    jagbench("compare", "base", "new").assert_refused("line 1")


def test_real_runs_are_compared_and_exported(jagbench):
    first, second = jagbench.sweep(), jagbench.sweep()
    (found,) = jagbench("compare", first.folder, second.folder, "--json").json["cells"]
    assert found["ratio"] == pytest.approx(
        second.records[0]["time_ns"] / first.records[0]["time_ns"]
    )
    exported = jagbench("export", first.folder, "--format", "csv")
    assert [row["id"] for row in csv.DictReader(exported.stdout.splitlines())] == [found["id"]]
    jagbench("export", first.folder).assert_refused("--format")
    jagbench("export", first.folder, "--format", "xml").assert_refused("xml")
