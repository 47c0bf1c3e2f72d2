"""The table that `sweep` prints, on made-up figures. Run again, a finished sweep only prints."""

import json
import random
from collections import Counter
from statistics import median

import pytest

from driver import BIN
from jagbench_reports.load import load_runs
from jagbench_reports.study import Study

MARKS = {"*": "tied", "?": "undecided"}
# These are enough problems for the compact table.
MANY_DIMS = ",".join(map(str, range(1, 10)))


@pytest.fixture
def reprint(jagbench):
    def reprint(edit, **settings):
        """Sweeps, lets `edit` change the list of records, and gives the table of the result."""
        first = jagbench.sweep(out="run", **settings)
        edit(first.records)
        lines = "".join(json.dumps(record) + "\n" for record in first.records)
        (first.folder / "results.jsonl").write_text(lines)
        return jagbench.sweep(out="run", **settings)

    return reprint


def set_samples(record, samples):
    record["preempted_share"] = 0
    times = {"time_ns": median(samples), "time_low_ns": min(samples), "time_high_ns": max(samples)}
    record.update(times, samples_ns=samples)


def test_the_table_and_the_report_rank_alike(reprint, monkeypatch):
    monkeypatch.setenv("JAGBENCH_PROGRAM", str(BIN / "jagbench"))
    generator = random.Random(0)

    def edit(records):
        for record in records:
            time, noise = generator.uniform(1000, 1120), 0.02 * record["dim"]
            rounds = generator.choice([10, 15, 25])
            set_samples(record, [time * generator.lognormvariate(0, noise) for _ in range(rounds)])

    run = reprint(edit, backend="padded,bucketed,loop,foreach,jagged", dim="1,2,3,4,5,6,7,8")
    rows = [line.split() for line in run.stdout.splitlines() if "% +" in line]
    printed = [(row[0], MARKS.get(row[3], "slower")) for row in rows]
    rankings = {each.problem.id: each for each in Study(load_runs([run.folder]), None).rankings}
    assert printed == [
        (record["backend"], rankings[record["problem"]].ranks[record["backend"]])
        for record in run.records
    ]
    counts = Counter(rank for _, rank in printed)
    assert min(counts[rank] for rank in ("tied", "slower", "undecided")) >= 3


def test_the_compact_table_names_no_gain_for_an_undecided_problem(reprint):
    def edit(records):
        for record in records:
            set_samples(record, [833e3 if record["backend"] == "padded" else 263e3] * 10)
        set_samples(records[0], [833e3] * 7 + [200e3] * 3)

    run = reprint(edit, backend="padded,jagged", dim=MANY_DIMS)
    unclear, clear = (" ".join(line.split()) for line in run.stdout.splitlines()[1:3])
    assert unclear.endswith("833 us ? 263 us * undecided -")
    assert "833 us 263 us * 3.17x" in clear
    assert "1 of 9 problems has no winner" in run.stdout


@pytest.mark.parametrize(
    ("slow_ns", "shares", "mark", "warned"),
    [
        (2e5, (0, 0), "", False),
        (2e5, (None, None), "", False),
        (2e5, (0.6, 0), "?", True),
        (2e5, (0, 0.6), "", True),
        (9e5, (0.6, 0), "", True),
        (9e5, (1, 1), "?", True),
        (1e5, (0.01, 0.01), "*", False),
        (1e5, (0, 0.3), "?", True),
    ],
)
def test_a_gap_that_other_programs_could_have_caused_names_no_winner(
    reprint, jagbench, monkeypatch, slow_ns, shares, mark, warned
):
    monkeypatch.setenv("JAGBENCH_PROGRAM", str(BIN / "jagbench"))

    def edit(records):
        for record, time, share in zip(records, (slow_ns + 1, 1e5), shares, strict=True):
            set_samples(record, [time] * 10)
            record["preempted_share"] = share

    run = reprint(edit, backend="padded,jagged")
    row = next(line.split() for line in run.stdout.splitlines() if line.startswith("padded"))
    assert MARKS.get(row[3], "slower") == MARKS.get(mark, "slower")
    assert ("Other programs took up to" in run.stdout) == warned
    assert ("60% from padded" in run.stdout) == (shares[0] == 0.6)
    (ranking,) = Study(load_runs([run.folder]), None).rankings
    assert ranking.ranks["padded"] == MARKS.get(mark, "slower")


@pytest.mark.parametrize(("dims", "mark"), [("1", "ordinary, 2.50 ulp"), (MANY_DIMS, "(o)")])
def test_an_ordinary_cell_is_marked(reprint, dims, mark):
    def edit(records):
        records[0].update(accuracy="ordinary", error_ulps=2.5)
        records[1].pop("accuracy", None)

    table, legend = reprint(edit, backend="loop,jagged", dim=dims).stdout.split("* fastest")
    assert table.count(mark) == 1
    assert "ordinary: as accurate as the textbook formula" in legend


def test_it_says_how_much_could_not_be_compared(reprint):
    def edit(records):
        records[0].update(checked_share=0.1, compared_share=1)
        records[1].update(checked_share=0.1, compared_share=0.75)
        records[2].update(checked_share=0.5)
        records[2].pop("compared_share", None)

    text = reprint(edit, backend="jagged", dim="1,2,3").stdout
    lines = text.partition("could not be compared:\n")[2].splitlines()[:-1]
    assert [line.partition(", ")[2] for line in lines] == ["dim 2: 25.0%", "dim 3: 50.0%"]
