"""Dry runs, and a spec's ties, exclusions and seeds."""

import json

import pytest

from driver import TINY, UNTIMED, flags


@pytest.fixture
def plan(jagbench, write):
    """The dry run of a spec, as JSON."""

    def plan(spec, *arguments):
        path = write("spec.json", json.dumps({"op": "sum", "backend": "jagged", "batch": 4} | spec))
        return jagbench("sweep", path, "--dry-run", "--json", *arguments)

    return plan


def axes(run, *keys):
    assert run.code == 0, run.stderr
    return [tuple(cell[key] for key in keys) for cell in run.json["cells"]]


def test_dry_run_foretells_the_cells_and_their_peaks_and_writes_nothing(jagbench, tmp_path):
    settings = {"op": "softmax,attention", "backend": None, "sizes": "ud-ewt", "batch": 8}
    planned = jagbench("sweep", "--dry-run", "--json", *flags(**TINY | settings, out="run"))
    assert not list(tmp_path.iterdir())
    keys = ("id", "rows", "peak_bytes")
    assert axes(planned, *keys) == jagbench.sweep(**settings).column(*keys)
    assert planned.json["peak_bytes"] == max(axes(planned, "peak_bytes"))[0]
    seconds = [each for (each,) in axes(planned, "estimated_seconds")]
    assert planned.json["estimated_seconds"] == pytest.approx(sum(seconds))


def test_estimate_grows_with_the_work_the_padding_and_the_min_time(plan):
    spec = {"op": "linear", "backend": ["jagged", "padded"], "batch": [64, 6400], "fill": 0.1}
    small, _, large, padded = axes(plan(spec), "estimated_seconds")
    assert small < large < padded
    assert plan({"min_time": 100}).json["estimated_seconds"] == pytest.approx(100, rel=0.01)


def test_dry_run_sizes_what_no_machine_could_hold_and_says_what_would_not_run(jagbench):
    settings = {"op": "sum,cat", "pass": "train", "rows": 2**36, "dim": 256, "max_memory": "1G"}
    run = jagbench("sweep", "--dry-run", *flags(**TINY | settings))
    assert run.code == 0
    for words in ("over the --max-memory", "no backward pass", "2 cells, of which 2 would not"):
        assert words in run.stdout


def test_dry_run_needs_no_gpu(plan):
    assert axes(plan({"device": "cuda"}), "device", "reason") == [("cuda", "")]


def test_tied_axes_step_together_though_values_repeat(plan):
    spec = {"op": "attention", "dim": [8, 8, 12], "heads": [2, 4, 3], "tie": ["dim", "heads"]}
    assert axes(plan(spec), "dim", "heads") == [(8, 2), (8, 4), (12, 3)]
    assert axes(plan(spec, "--dim=24"), "dim", "heads") == [(24, 2), (24, 4), (24, 3)]
    plan(spec, "--dim=24,48,72").assert_refused("ties dim", "one value")


def test_ties_multiply_with_each_other_and_with_other_axes(plan):
    grid = {
        "tie": ["op", "dtype"],
        "op": ["sum", "max"],
        "dtype": ["f64", "bf16"],
        "rows": [30, 50],
    }
    spec = {"batch": [2, 3], "rows": [9, 9], "tie": [["batch", "rows"]], "dim": [1, 2]}
    cells = axes(plan(spec | {"grids": [grid]}), "op", "dtype", "batch", "rows")
    assert len(cells) == 8
    assert {cell[:2] for cell in cells} == {("sum", "f64"), ("max", "bf16")}
    assert {cell[2:] for cell in cells} == {(2, 30), (3, 50)}


def test_exclusion_needs_every_axis_of_its_rule(plan):
    rules = [{"backend": "padded", "fill": [0.3, 0.4]}, {"seed": 1, "fill": 1}, {"op": "max"}]
    spec = {"backend": ["padded", "jagged"], "fill": [1, 0.3], "seed": [0, 1], "exclude": rules}
    run = plan(spec)
    assert axes(run, "seed", "target_fill", "backend") == [
        (0, 1, "padded"),
        (0, 1, "jagged"),
        (0, 0.3, "jagged"),
        (1, 0.3, "jagged"),
    ]
    assert [line for line in run.stderr.splitlines() if "exclusion" in line] == [
        "note: exclusion 3 matches no cell"
    ]


def test_what_is_excluded_need_not_make_sense(plan):
    spec = {"op": "attention", "dim": 8, "heads": [2, 3], "sizes": ["zipf", "ud-ewt"]}
    spec |= {"batch": [4, "all"], "exclude": [{"heads": 3}, {"sizes": "zipf", "batch": "all"}]}
    assert len(axes(plan(spec), "id")) == 3


def test_each_seed_gives_the_cells_that_it_gives_alone(jagbench):
    both = jagbench.sweep(seed="5,0", sizes="zipf")
    alone = [jagbench.sweep(seed=seed, sizes="zipf", **UNTIMED) for seed in (5, 0)]
    assert both.column("id", "rows") == [run.column("id", "rows")[0] for run in alone]
    assert "seed 5" in both.stdout
    assert (both.header["seed"], both.header["spec"]["seed"]) == (5, [5, 0])


@pytest.mark.parametrize("command", [["check"], ["sizes", "zipf"], ["advise", "--op=sum"]])
def test_other_commands_take_one_seed(jagbench, command):
    jagbench(*command, "--seed=1,2").assert_refused("--seed", "one value")


def test_stored_spec_plans_the_same_cells(jagbench, write, plan):
    spec = {"dim": [4, 8], "batch": [2, 3], "tie": ["dim", "batch"], "seed": [1, 2]}
    spec["exclude"] = {"dim": 8, "seed": 2}
    run = jagbench.sweep(write("first.json", json.dumps(spec)), dim=None, **UNTIMED)
    assert len(run.records) == 3
    assert axes(plan(run.header["spec"]), "id", "dim") == run.column("id", "dim")


MANY = [*range(1, 102)]


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"dim": [1, 2], "rows": [9], "tie": ["dim", "rows"]}, "dim has 2 values, but rows has 1"),
        ({"dim": [1, 2], "tie": ["dim", "rows"]}, "rows has no list"),
        ({"dim": [1], "tie": ["dim", "head"]}, "heads"),
        ({"dim": [1], "tie": ["dim", "dim"]}, "twice"),
        ({"tie": "dim"}, "tie"),
        ({"exclude": [{"op": "softmx"}]}, "softmax"),
        ({"exclude": [{"min_time": 1}]}, "min_time"),
        ({"exclude": [{}]}, "no axis"),
        ({"exclude": {"op": "sum"}}, "every cell"),
        ({"grids": [{"exclude": []}]}, "top level"),
        ({"dim": MANY, "rows": MANY, "seed": MANY}, "1030301 cells"),
        (
            dict.fromkeys(["dim", "rows", "batch", "heads"], MANY)
            | {"tie": [["dim", "rows"], ["batch", "heads"]]},
            "10000 steps",
        ),
    ],
)
def test_bad_plan_is_refused(plan, spec, named):
    plan(spec).assert_refused(named)


@pytest.mark.parametrize("sizes", ["lognormal", "ud-ewt"])
def test_batch_far_beyond_memory_is_refused_without_being_drawn(jagbench, sizes):
    huge = {"sizes": sizes, "batch": 10_000_000, "dim": 1 << 20}
    run = jagbench.sweep(**huge)
    (cell,) = run.records
    assert (run.code, cell["status"], cell.get("rows")) == (2, "skipped", None)
    rows = 128 if sizes == "lognormal" else jagbench("sizes", sizes, "--json").json["mean"]
    assert cell["needed_bytes"] == pytest.approx(1e7 * rows * 4 * (1 << 20), rel=0.05)
    gate = jagbench.gate(**huge)
    assert gate.code == 2
    assert "for its inputs alone" in gate.stderr
