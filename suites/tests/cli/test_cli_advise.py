"""`advise`, in all that does not depend on how fast anything is."""

import itertools
import json
import math
import re

import pytest

from driver import STRATEGIES, flags, read_records

LENGTHS = [1 + (7 * i * i) % 53 for i in range(60)] + [200]
BY_TOKENS = {"token-budget", "packed"}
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


def test_the_advice_is_the_best_plan_that_fits_and_its_run_keeps_it(advise, jagbench):
    done = advise("--json", out="run", max_memory=30_000)
    assert done.code == 0, done.stderr
    advice, plans = done.json, done.json["plans"]
    assert advice["plan"] == plans[0]
    assert plans == sorted(plans, key=lambda plan: (not plan["fits"], plan["epoch_ns"]))
    assert {plan["fits"] for plan in plans} == {True, False}
    for plan in plans:
        assert plan["fits"] == (plan["worst_peak_bytes"] <= 30_000)
        assert (plan["batch"] is None) == (plan["sampler"] in BY_TOKENS) == bool(plan["tokens"])
    assert {plan["backend"] for plan in plans} == {*STRATEGIES, "block-masked"}

    records = read_records(jagbench.folder / "run")
    header = json.loads((jagbench.folder / "run/run.json").read_text())
    assert len({record["id"] for record in records}) == len(records) == header["cells"] == 12
    assert header["advice"] == advice
    assert jagbench("report", "run").code == 0
    assert advice["plan"]["sampler"] in (jagbench.folder / "run/report.html").read_text()
    advise(out="run").assert_refused("holds a run already")
    assert read_records(jagbench.folder / "run") == records


def test_the_backend_is_the_best_over_an_epoch_of_random_batches(advise):
    advice = advise("--json").json
    usual = [plan for plan in advice["plans"] if (plan["sampler"], plan["batch"]) == ("random", 8)]
    epochs = {plan["backend"]: plan["epoch_ns"] for plan in usual}
    assert advice["backend"] == usual[0]["backend"] == advice["candidates"][0]["backend"]
    assert advice["over_baseline"]["speedup"] == pytest.approx(
        epochs["padded"] / min(epochs.values())
    )
    assert {each["backend"]: each["random_ns"] for each in advice["epoch"]} == epochs
    for each in advice["candidates"]:
        assert each["time_ns"] == pytest.approx(epochs[each["backend"]] / 8)
    assert (advice["packing"]["backend"], advice["end_to_end"]["survives"]) == ("jagged", True)
    assert len(advice["flips"]) == 2


def test_the_text_names_one_plan_and_the_table_begins_with_it(advise):
    first, _, _, _, row, *_ = (
        text := advise(backend="jagged", budget=3, dim=1).stdout
    ).splitlines()
    backend, sampler, size, unit, *_ = row.split()
    assert first.endswith(f" {backend} on {sampler} batches of {size} {unit}.")
    assert "softmax, dim 1, forward, f32, on cpu (1 thread), with kernels from jagbench" in text
    assert "On batches that it had not seen" in text


def test_without_time_it_says_how_much_it_needs(advise):
    assert re.match(r"The budget was too small to decide, and --budget \d+ ", advise().stdout)


@pytest.mark.parametrize(
    ("settings", "samplers"),
    [
        ({}, {"random", "sorted", "grouped", *BY_TOKENS}),
        ({"pass": "train"}, {"random", "grouped", *BY_TOKENS}),
        ({"pass": "train", "order": "given"}, {"sequential", *BY_TOKENS}),
        ({"sampler": "sorted,packed"}, {"sorted", "packed"}),
    ],
)
def test_the_order_decides_the_samplers(advise, settings, samplers):
    plans = advise("--json", backend="padded", **settings).json["plans"]
    assert {plan["sampler"] for plan in plans} == samplers


def test_ranks_share_the_steps_and_an_item_over_the_budget_is_named(advise):
    settings = {"backend": "loop", "baseline": "loop", "sampler": "packed", "tokens": 150}
    (alone,), (shared,) = (advise("--json", ranks=n, **settings).json["plans"] for n in (1, 4))
    assert shared["steps"] == math.ceil(alone["steps"] / 4) > 1
    assert "Over the budget: 1 item is larger than 150 rows" in advise(**settings).stdout


def test_rare_long_items_rule_out_padding_whatever_the_budget(advise, write):
    rare = write("rare.csv", "length,count\n100,20000\n20000,10\n")
    settings = {"op": "attention", "dim": None, "batch": 64, "max_memory": "2G"}
    advice = advise("--json", sizes=rare, backend="jagged", **settings).json
    assert (advice["backend"], advice["decided"]) == ("jagged", False)
    assert not advice["baseline_plan"]["fits"]
    assert advice["baseline_plan"]["extrapolated"]


def test_a_file_smaller_than_the_batch_is_not_repeated(advise):
    advice = advise("--json", backend="padded", batch=100).json
    assert (advice["measured"]["items"], advice["baseline_plan"]["batch"]) == (61, 61)


def test_code_replaces_only_an_earlier_plan(advise, jagbench, write, sizes):
    for tokens in (64, 128):
        assert advise(backend="padded", sampler="packed", tokens=tokens, code="plan.py").code == 0
        assert f'"packed", tokens={tokens}' in (jagbench.folder / "plan.py").read_text()
    write("train.py", "import torch\n")
    advise(code="train.py").assert_refused("holds something other than a plan")
    advise(code=sizes).assert_refused("an input is never overwritten")
    assert (jagbench.folder / "train.py").read_text() == "import torch\n"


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
            run = jagbench.sweep(sizes=worst, batch="all", timing="end-to-end", **same)
            assert run.column("status") == [status]


def test_shortened_items_are_only_checked(advise, jagbench, write):
    long = write("long.txt", "".join(f"{length * 1000}\n" for length in LENGTHS))
    advice = advise("--json", op="attention", sizes=long, backend="jagged", out="run").json
    assert (advice["extrapolated"], advice["measured"]["cut_for"]) == (True, "time")
    records = read_records(jagbench.folder / "run")
    assert all(record["sizes"].endswith("shortened)") for record in records)
    for each in advice["candidates"]:
        assert each["measured_peak_bytes"] >= 4 * 4 * 4 * 1000
        assert each["measured_time_ns"] not in [record["time_ns"] for record in records]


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
    assert "An epoch takes" in done.stdout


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
        ({"order": "sorted"}, "--order: unknown order"),
        ({"sampler": "sorted", "pass": "train"}, "cannot keep to --order shuffled"),
        ({"sampler": "sorted", "tokens": 64}, "--tokens applies only"),
        ({"tokens": "4,096"}, "thousands"),
        ({"ranks": 2, "batch": 1}, "cannot give 2 ranks equally many steps"),
        ({"code": "absent/plan.py"}, "cannot write"),
        ({"model": "gpt2"}, "does not go with --model"),
    ],
)
def test_a_question_without_an_answer_is_refused(advise, settings, cause):
    done = advise(**settings)
    assert (done.code, done.stdout) == (2, "")
    assert cause in done.stderr.splitlines()[-1]


def test_it_names_the_ops_own_sizes(advise, jagbench):
    done = advise(op="attention", heads=2, kv_heads=1, backend="jagged", out="run")
    assert "Measured: attention, dim 4, heads 2, kv_heads 1, forward" in done.stdout
    header = json.loads((jagbench.folder / "run/run.json").read_text())
    assert header["advice"]["measured"]["shape"] == {"heads": 2, "kv_heads": 1}
