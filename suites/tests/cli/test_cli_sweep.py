"""What a sweep measures and records."""

from statistics import median

import pytest

from driver import STRATEGIES, UNTIMED

ROW_BYTES = 4 * 4


def test_records_hold_axes_counts_and_consistent_figures(jagbench, three_items):
    run = jagbench.sweep(op="softmax", backend=None, buckets=2, **three_items)
    assert run.code == 0
    assert run.column("backend") == STRATEGIES
    expected = {
        "op": "softmax",
        "device": "cpu",
        "dtype": "f32",
        "pass": "forward",
        "layout": "contiguous",
        "timing": "op",
        "sizes": "sizes.txt",
        "batch": "all",
        "dim": 4,
        "threads": 1,
        "seed": 0,
        "params": {},
        "target_fill": None,
        "host": run.header["machine"]["host"],
        "items": 3,
        "rows": 15,
        "longest": 10,
        "size_quantiles": [2, 3, 10],
        "fill": 0.5,
        "work_fill": 0.5,
        "status": "ok",
        "reason": "",
        "checked_share": 1,
        "useful_bytes": 2 * 15 * ROW_BYTES,
    }
    for cell in run.records:
        assert {key: cell[key] for key in expected} == expected
        time = cell["time_ns"]
        assert len(cell["samples_ns"]) >= 6
        assert time == pytest.approx(median(cell["samples_ns"]))
        assert 0 < cell["time_low_ns"] <= time <= cell["time_high_ns"]
        assert cell["rows_per_s"] == pytest.approx(15e9 / time)
        assert cell["gb_per_s"] == pytest.approx(cell["useful_bytes"] / time)
        assert cell["gflop_per_s"] == pytest.approx(cell["useful_flops"] / time)
        parts = ("useful_bytes", "padding_bytes", "workspace_bytes")
        assert cell["peak_bytes"] == sum(cell[part] for part in parts)
    # Input and output are both padded. The two buckets are {2, 3} and {10}.
    assert run.column("backend", "padding_bytes", "launches") == [
        ("padded", 2 * 15 * ROW_BYTES, 1),
        ("bucketed", 2 * 1 * ROW_BYTES, 2),
        ("loop", 0, 3),
        ("foreach", 0, 1),
        ("jagged", 0, 1),
    ]
    assert set(STRATEGIES) <= set(run.stdout.split())


def test_header_and_json_describe_the_run(jagbench):
    run = jagbench.sweep("--json", seed=7)
    header = run.header
    assert (header["format"], header["seed"], header["cells"]) == (1, 7, 1)
    assert header["spec"]["grids"][0]["op"] == ["sum"]
    assert header["machine"]["cores"] >= 1
    assert header["build"]["compiler"]
    assert run.json["cells"] == run.records
    assert run.json["counts"]["ok"] == 1


def test_defaults_are_64_items_of_128_rows_of_256(jagbench):
    run = jagbench.sweep(dim=None, **UNTIMED)
    assert run.column("items", "rows", "dim") == [(64, 64 * 128, 256)]


def test_id_is_the_one_that_stored_runs_have(jagbench, write):
    sizes = write("s.txt", "2\n3\n10\n")
    run = jagbench.sweep(op="softmax", sizes=sizes, batch="all", dim=16, threads=1, **UNTIMED)
    assert run.column("id") == ["3bdafcb70b0190fe"]


def test_ids_ignore_order_limits_and_where_a_file_is(jagbench, write):
    here, there = write("a/sizes.txt", "2\n3\n"), write("b/sizes.txt", "# moved\r\n2\r\n3")
    first = jagbench.sweep(op="sum,max", backend="loop,jagged", sizes=here, **UNTIMED)
    second = jagbench.sweep(op="max,sum", backend="jagged,loop", sizes=there, min_time=0.002)
    assert len(set(first.column("id"))) == 4
    assert set(first.column("op", "backend", "id")) == set(second.column("op", "backend", "id"))


def test_everything_that_defines_a_cell_changes_its_id(jagbench, write):
    changes = [
        {},
        {"op": "max"},
        {"backend": "loop"},
        {"dim": 5},
        {"batch": 32},
        {"rows": 4096},
        {"fill": 0.25},
        {"threads": 2},
        {"seed": 1},
        {"timing": "end-to-end"},
        {"sizes": "zipf"},
        {"sizes": write("a/sizes.txt", "2\n3\n")},
        {"sizes": write("b/sizes.txt", "2\n4\n")},
        {"op": "layer_norm"},
        {"op": "layer_norm", "param": "eps=0.5"},
    ]
    ids = {jagbench.sweep(**UNTIMED, **change).records[0]["id"] for change in changes}
    assert len(ids) == len(changes)


@pytest.mark.parametrize("generator", ["lognormal", "zipf", "bimodal", "one-outlier"])
def test_generators_hit_the_fill_and_keep_the_rows(jagbench, generator):
    run = jagbench.sweep(sizes=generator, fill=[0.5, 0.1], rows=4096, **UNTIMED)
    assert run.column("target_fill", "items", "rows") == [(0.5, 64, 4096), (0.1, 64, 4096)]
    assert run.column("fill") == pytest.approx([0.5, 0.1], rel=0.02)


def test_unreachable_fill_is_reported_not_faked(jagbench):
    run = jagbench.sweep(sizes="uniform", fill=[0.75, 0.1])
    assert run.code == 0
    assert run.column("target_fill", "status") == [(0.75, "ok"), (0.1, "skipped")]
    missed = run.records[1]
    assert missed["fill"] is None
    assert "time_ns" not in missed
    assert "cannot reach fill 0.1" in missed["reason"]
    assert missed["reason"] in run.stdout


def test_a_sweep_that_measures_nothing_does_not_succeed(jagbench):
    run = jagbench.sweep(sizes="constant", fill=0.5)
    assert run.code == 2
    assert "nothing was measured" in run.stderr


@pytest.mark.parametrize("timing", ["op", "end-to-end"])
def test_skipped_cell_names_the_peak_that_it_would_reach(jagbench, three_items, timing):
    settings = {"op": "softmax", "backend": None, "timing": timing, **three_items}
    measured, skipped = jagbench.sweep(**settings), jagbench.sweep(**settings, **UNTIMED)
    assert skipped.column("status") == ["skipped"] * 5
    assert skipped.column("needed_bytes") == measured.column("peak_bytes")


def test_memory_limit_is_inclusive_and_costs_only_the_cells_over_it(jagbench):
    settings = {"backend": "padded,jagged", "fill": 0.1}
    padded, jagged = jagbench.sweep(**settings, **UNTIMED).column("needed_bytes")
    run = jagbench.sweep(**settings, max_memory=jagged)
    assert run.code == 0
    assert run.column("status") == ["skipped", "ok"]
    assert str(padded) in run.records[0]["reason"]
    assert "time_ns" not in run.records[0]
    assert jagbench.sweep(**settings, max_memory=jagged - 1).column("status") == ["skipped"] * 2


def test_batch_beyond_any_memory_is_skipped_by_default(jagbench, write):
    run = jagbench.sweep(sizes=write("huge.txt", "10000000000\n1\n"), batch="all", dim=4096)
    assert run.column("status") == ["skipped"]
    assert run.records[0]["needed_bytes"] > 10**10 * 4096 * 4


def test_end_to_end_timing_also_holds_the_list(jagbench, three_items):
    run = jagbench.sweep(op="relu", backend="padded,jagged", timing="op,end-to-end", **three_items)
    assert run.column("status") == ["ok"] * 4
    cells = {(cell["timing"], cell["backend"]): cell for cell in run.records}
    for backend in ("padded", "jagged"):
        assert cells["end-to-end", backend]["peak_bytes"] > cells["op", backend]["peak_bytes"]


def test_empty_items_are_measured(jagbench, write):
    sizes = write("sizes.txt", "0\n5\n0\n")
    run = jagbench.sweep(backend=None, sizes=sizes, batch="all")
    assert run.column("status", "items", "rows") == [("ok", 3, 5)] * 5


def test_thousands_separator_is_not_a_list(jagbench):
    jagbench.sweep(batch="1,024").assert_refused("--batch")


def test_passes_layouts_and_dtypes_are_measured(jagbench, three_items):
    axes = {"pass": "backward,train", "layout": "transposed,holes", "dtype": "bf16,f64"}
    sweep = jagbench.sweep(op="layer_norm", **axes, **three_items)
    assert sweep.column("status") == ["ok"] * 8
    assert set(sweep.column("pass", "launches")) == {("backward", 1), ("train", 2)}
    assert all((each["padding_bytes"] > 0) == (each["layout"] == "holes") for each in sweep.records)


def test_op_without_a_backward_pass_is_unsupported(jagbench):
    sweep = jagbench.sweep(op="sum,var", **{"pass": "backward"})
    assert (sweep.code, sweep.column("status")) == (0, ["ok", "unsupported"])


def test_cat_sweep_counts_the_copy_that_a_view_avoids(jagbench, three_items):
    cells = jagbench.sweep("cat", op="relu", backend=None, dim=1000, **three_items).by_backend
    values = {name: each["peak_bytes"] - each["workspace_bytes"] for name, each in cells.items()}
    assert values["jagged"] - values["foreach"] == 15 * 4000


def test_a_problems_cells_share_its_ceilings_and_have_their_own_share(jagbench):
    run = jagbench.sweep(op="linear", backend=["padded", "jagged"])
    assert len(set(run.column("ceiling_gb_per_s", "ceiling_gflop_per_s"))) == 1
    for cell in run.records:
        shares = [cell[rate] / cell[f"ceiling_{rate}"] for rate in ("gb_per_s", "gflop_per_s")]
        assert cell["roofline_share"] == pytest.approx(max(shares))
    assert "of roofline" in run.stdout


def test_a_long_table_gives_a_reason_once_with_a_count_of_its_other_problems(jagbench, three_items):
    run = jagbench.sweep(op="sum,var", seed=[0, 1, 2, 3, 4], **{"pass": "backward"}, **three_items)
    reasons = [line for line in run.stdout.splitlines() if ": unsupported: " in line]
    assert run.column("status").count("unsupported") == 5
    assert len(reasons) == 1
    assert reasons[0].startswith("var")
    assert "(and 4 more), jagged" in reasons[0]
