"""`advise`, in all that does not depend on how fast anything is."""

import itertools
import json

import pytest

from driver import STRATEGIES, flags, read_records

LENGTHS = [1 + (7 * i * i) % 53 for i in range(60)] + [200]
# The least that it ever measures.
HURRIED = {"op": "softmax", "batch": 8, "dim": 4, "threads": 1, "budget": 0.001}


@pytest.fixture
def sizes(write):
    return write("sizes.txt", "".join(f"{length}\n" for length in LENGTHS))


@pytest.fixture
def advise(jagbench, sizes):
    def advise(*arguments, program=jagbench, **settings):
        return program("advise", *arguments, *flags(**HURRIED | {"sizes": sizes} | settings))

    return advise


def test_the_advice_is_the_run_that_it_keeps(advise, jagbench):
    done = advise("--json", out="run")
    assert done.code == 0, done.stderr
    records = read_records(jagbench.folder / "run")
    assert len({record["id"] for record in records}) == len(records) == 10
    candidates = done.json["candidates"]
    assert sorted(each["backend"] for each in candidates) == sorted(STRATEGIES)
    assert done.json["backend"] == min(candidates, key=lambda each: each["time_ns"])["backend"]
    assert done.json["extrapolated"] is False
    for each in candidates:
        own = [record for record in records if record["backend"] == each["backend"]]
        for key in ("time_ns", "peak_bytes"):
            assert each[key] == pytest.approx(sum(record[key] for record in own) / 2, abs=1)
    assert json.loads((jagbench.folder / "run/run.json").read_text())["cells"] == 10
    assert jagbench("report", "run").code == 0
    advise(out="run").assert_refused("holds a run already")
    assert read_records(jagbench.folder / "run") == records


def test_with_time_it_answers_every_question(advise):
    done = advise(backend="jagged", budget=8, dim=1)
    assert done.code == 0, done.stderr
    topics = [line.split(":")[0] for line in done.stdout.splitlines()[-7:-1]]
    assert topics == ["Conversion", "Buckets", "Sorting", "Fill", "Memory", "Measured"]
    assert "softmax, forward, f32, dim 1, on cpu (1 thread)" in done.stdout
    assert "kernels from jagbench" in done.stdout


def test_without_time_it_says_what_it_left_out(advise):
    text = advise(backend="jagged").stdout
    for topic in ("Conversion", "Sorting", "Fill"):
        assert f"{topic}: not measured" in text


@pytest.mark.parametrize(("op", "power"), [("softmax", 1), ("attention", 2)])
def test_bucket_boundaries_waste_the_least(advise, op, power):
    def computed(bounds):
        return sum(min(bound for bound in bounds if bound >= each) ** power for each in LENGTHS)

    best = min(computed([*cuts, 200]) for cuts in itertools.combinations(set(LENGTHS), 2))
    buckets = advise("--json", op=op, backend="jagged", buckets=3).json["buckets"]
    assert computed(buckets["boundaries"]) == best
    assert buckets["work_fill"] == pytest.approx(sum(each**power for each in LENGTHS) / best)


def test_the_largest_worst_batch_fits_and_one_more_item_does_not(advise, jagbench, write):
    limit = 50_000
    for each in advise("--json", backend="loop", max_memory=limit).json["candidates"]:
        items = each["largest_worst_batch"]
        assert 0 < items < each["largest_batch"]
        for count, status in ((items, "ok"), (items + 1, "skipped")):
            worst = write("worst.txt", "\n".join(map(str, sorted(LENGTHS)[-count:])))
            same = {"op": "softmax", "backend": each["backend"], "max_memory": limit}
            assert jagbench.sweep(sizes=worst, batch="all", **same).column("status") == [status]


def test_a_problem_beyond_the_budget_is_cut_down_and_extrapolated(advise, jagbench, write):
    long = write("long.txt", "".join(f"{length * 1000}\n" for length in LENGTHS))
    advice = advise("--json", op="attention", sizes=long, backend="jagged", out="run").json
    assert advice["extrapolated"] is True
    assert advice["measured"]["cut_for"] == "time"
    records = read_records(jagbench.folder / "run")
    assert all("downsized" in record["sizes"] and record["longest"] < 20_000 for record in records)
    growth = 1 / advice["measured"]["timed_scale"]
    for each in advice["candidates"]:
        assert each["time_ns"] > 2 * growth * each["measured_time_ns"]
        assert each["peak_bytes"] > 8 * 4 * 4 * 4 * 10_000


def test_a_wrong_backend_is_never_advised(advise, faulty):
    done = advise("--json", program=faulty, backend="idle,crashes,refuses")
    assert (done.code, done.json["backend"]) == (1, "padded")
    assert {each["backend"]: each["status"] for each in done.json["rejected"]} == {
        "idle": "wrong",
        "crashes": "crashed",
        "refuses": "unsupported",
    }
    alone = advise(program=faulty, backend="idle", baseline="idle")
    assert (alone.code, alone.stdout) == (1, "")


@pytest.mark.parametrize(
    "settings",
    [
        {"op": "resize", "sizes": "coco-images", "batch": 2, "dim": None},
        {"sizes": "lognormal", "fill": 0.4},
        {"batch": "all"},
        {"batch": 1},
        {"batch": 100},
    ],
)
def test_every_kind_of_source_and_batch_gets_advice(advise, settings):
    done = advise(backend="jagged", **settings)
    assert done.code == 0, done.stderr
    assert "nan" not in done.stdout.split()
    assert "Buckets: pad to" in done.stdout


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sizes": None}, "--sizes"),
        ({"op": None}, "--op"),
        ({"dim": "4,8"}, "one value of --dim"),
        ({"budget": 0}, "--budget"),
        ({"op": "resize"}, "image sizes"),
        ({"op": "adamw", "pass": "backward"}, "no backward pass"),
        ({"max_memory": 1}, "--max-memory"),
    ],
)
def test_a_question_without_an_answer_is_refused(advise, settings, cause):
    done = advise(**settings)
    assert (done.code, done.stdout) == (2, "")
    assert cause in done.stderr.splitlines()[-1]
