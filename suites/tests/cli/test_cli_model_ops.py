"""Sweeps of the ops that have axes, units or limits of their own."""

import pytest

from driver import STRATEGIES, UNTIMED


def test_heads_are_recorded_only_where_they_apply(jagbench, three_items):
    run = jagbench.sweep(op="sum,bmm_nt,attention,encoder_layer", **three_items, **UNTIMED)
    assert set(run.column("op", "heads", "kv_heads", "kv_sizes", "unit")) == {
        ("sum", None, None, None, "rows"),
        ("bmm_nt", None, None, None, "rows"),
        ("attention", 4, 4, None, "rows"),
        ("encoder_layer", 4, None, None, "rows"),
    }


def test_an_axis_that_an_op_gained_is_null_unless_it_is_given(jagbench, three_items):
    ops = "attention,embedding_bag,encoder_layer,expert_mlp,paged_attention"
    axes = ("op", "value_dim", "table_rows", "ff_dim", "page_size")
    run = jagbench.sweep(op=ops, dim=8, **three_items, **UNTIMED)
    assert set(run.column(*axes)) == {
        ("attention", None, None, None, None),
        ("embedding_bag", None, None, None, None),
        ("encoder_layer", None, None, None, None),
        ("expert_mlp", None, None, 32, None),
        ("paged_attention", None, None, None, 16),
    }


@pytest.mark.parametrize(
    ("op", "flags", "flops"),
    [
        ("attention", {"value_dim": 24}, 2 * (4 + 9 + 100) * (8 + 24)),
        ("expert_mlp", {"ff_dim": 5}, 6 * 15 * 8 * 5),
        # Two heads of 4 on one head of keys: the matrices come to 8 + 8, 4 + 4 and 3 * 5 rows.
        (
            "decoder_layer",
            {"param": "heads=2", "kv_heads": 1, "ff_dim": 5},
            2 * 15 * 8 * (16 + 8 + 15) + 4 * (3 + 6 + 55) * 8,
        ),
    ],
)
def test_an_ops_own_sizes_reach_its_inputs(jagbench, three_items, op, flags, flops):
    run = jagbench.sweep(op=op, dim=8, **flags, **three_items)
    assert run.column("status", "useful_flops") == [("ok", flops)]


def test_a_window_is_a_parameter_and_counts_only_the_keys_in_it(jagbench, three_items):
    window = ("--param", "causal=true", "--param", "window=2")
    run = jagbench.sweep(*window, op="attention", dim=8, **three_items)
    assert run.column("status", "useful_flops") == [("ok", 4 * (3 + 5 + 19) * 8)]


def test_table_rows_and_page_size_set_the_memory_held(jagbench, three_items):
    def growth(op, **axis):
        small, large = jagbench.sweep(op=op, dim=8, **axis, **three_items).column("peak_bytes")
        return large - small

    assert growth("embedding_bag", table_rows=[1000, 3000]) == 2000 * 8 * 4
    assert growth("paged_attention", page_size=[16, 32]) == 2 * 3 * 16 * 8 * 4


def test_heads_and_key_sizes_each_change_the_id(jagbench):
    axes = {"heads": [2, 4], "kv_heads": [1, 2], "kv_sizes": ["zipf", "ud-ewt"]}
    run = jagbench.sweep(op="attention", batch=4, **axes, **UNTIMED)
    assert len(set(run.column(*axes))) == len(set(run.column("id"))) == 8


def test_key_file_counts_by_its_lengths_and_not_its_folder(jagbench, write, three_items):
    files = {"a/k.txt": "1\n2\n3\n", "b/k.txt": "1\n2\n3\n", "c/k.txt": "1\n2\n4\n"}
    first, moved, changed = (
        jagbench.sweep(op="bmm_nt", kv_sizes=write(*file), **three_items, **UNTIMED).column("id")
        for file in files.items()
    )
    assert first == moved != changed


@pytest.mark.parametrize(
    ("op", "spelled"),
    [("attention", {"heads": 4, "kv_heads": 4}), ("encoder_layer", {"param": "heads=4"})],
)
def test_spelling_out_a_default_keeps_the_id(jagbench, three_items, op, spelled):
    (plain,) = jagbench.sweep(op=op, **three_items, **UNTIMED).column("id")
    assert jagbench.sweep(op=op, **spelled, **three_items, **UNTIMED).column("id") == [plain]


def test_work_fill_counts_pairs_for_attention_and_rows_for_the_rest(jagbench, three_items):
    run = jagbench.sweep(op="attention,linear,to_padded", **three_items)
    expected = {"attention": (4 + 9 + 100) / 300, "linear": 0.5, "to_padded": 0.5}
    assert dict(run.column("op", "work_fill")) == pytest.approx(expected)
    assert run.column("fill") == [0.5] * 3


def test_cross_attention_works_on_the_keys_that_were_named(jagbench, write, three_items):
    keys = write("keys.txt", "4\n0\n7\n")
    run = jagbench.sweep(op="attention", kv_heads=2, kv_sizes=keys, **three_items)
    pairs = 2 * 4 + 3 * 0 + 10 * 7
    assert run.column("status", "rows", "useful_flops") == [("ok", 15, 4 * 4 * pairs)]
    assert run.column("work_fill") == [pytest.approx(pairs / (3 * 10 * 7))]


def test_adamw_steps_flat_items_on_every_backend(jagbench, three_items):
    run = jagbench.sweep(op="adamw", backend=None, dim=[4, 8], param="step=3", **three_items)
    assert (run.code, run.column("backend")) == (0, STRATEGIES)
    facts = run.column("status", "unit", "dim", "rows", "useful_flops", "useful_bytes")
    assert set(facts) == {("ok", "elements", 1, 15, 14 * 15, (4 + 3) * 4 * 15)}


def test_flat_items_are_large_by_default(jagbench):
    run = jagbench.sweep(op="l2_norm", batch=4, **UNTIMED)
    assert run.column("unit", "rows") == [("elements", 4 * 32_768)]


def test_backward_of_a_max_bag_is_unsupported_and_not_a_failure(jagbench, three_items):
    passes = ["--pass", "forward,backward,train"]
    run = jagbench.sweep(*passes, op="embedding_bag", param="mode=max", dim=1, **three_items)
    assert (run.code, run.column("status")) == (0, ["ok", "unsupported", "unsupported"])
    assert "max" in run.records[1]["reason"]


@pytest.mark.parametrize(
    ("op", "settings", "named"),
    [
        ("attention", {"dim": 10}, ["4 heads", "10"]),
        ("attention", {"kv_heads": 3}, ["4 heads", "3"]),
        ("attention", {"kv_sizes": "coco-images"}, ["coco-images"]),
        ("attention", {"kv_sizes": "resnet50-params"}, ["3 items", "161"]),
        ("encoder_layer", {"heads": 3}, ["3 heads"]),
        ("encoder_layer", {"heads": 4, "param": "heads=2"}, ["4", "2"]),
        ("embedding_bag", {"param": "mode=median"}, ["median"]),
        ("adamw", {"param": "beta1=1.5"}, ["beta1", "1.5"]),
        ("adamw", {"param": "lr=-2"}, ["lr", "-2"]),
    ],
)
def test_refusal_names_the_op_and_the_value(jagbench, three_items, op, settings, named):
    run = jagbench.sweep(op=op, **three_items, **settings)
    run.assert_refused(op, *named)
    assert not run.folder.exists()


def test_heads_that_nobody_asked_for_skip_only_their_own_cells(jagbench, three_items):
    run = jagbench.sweep("quick", op=None, dim=10, **three_items)
    statuses = dict(run.column("op", "status"))
    with_heads = {statuses.pop("attention"), statuses.pop("paged_attention")}
    assert (run.code, with_heads, set(statuses.values())) == (0, {"skipped"}, {"ok"})


def test_an_axis_that_no_op_has_is_noted(jagbench, three_items):
    assert "heads applies to none" in jagbench.sweep(heads=2, **three_items, **UNTIMED).stderr
