"""Cell ids that stored results hold. If one changes, old and new runs no longer compare."""

import json

import pytest

from driver import UNTIMED

RELEASED = {
    "a1ec995d5f0ca520": {"op": "sum"},
    "6b0d37537fb8b18d": {"op": "layer_norm", "param": "eps=0.5", "dtype": "bf16", "pass": "train"},
    "0c2f4df9ddafbcf6": {
        "op": "linear",
        "sizes": "zipf",
        "batch": 8,
        "rows": 100,
        "fill": 0.25,
        "seed": 3,
    },
    "a4b3f57043b148e7": {
        "op": "to_padded",
        "sizes": "ud-ewt",
        "layout": "holes",
        "timing": "end-to-end",
    },
    "58bcfbf1131ec4aa": {"op": "chain", "sizes": "resnet50-params", "batch": "all", "dim": 1},
    "85a03d8ae7dae8a2": {"op": "cat", "backend": "bucketed", "buckets": 2, "threads": 2},
}


@pytest.mark.parametrize("stored", RELEASED)
def test_id_is_as_released(jagbench, stored):
    assert jagbench.sweep(**RELEASED[stored], **UNTIMED).column("id") == [stored]


def test_axes_of_other_ops_leave_an_id_alone(jagbench):
    run = jagbench.sweep(op="sum,attention", heads=[1, 2], kv_heads=1, kv_sizes="zipf", **UNTIMED)
    assert [cell["id"] for cell in run.records if cell["op"] == "sum"] == ["a1ec995d5f0ca520"]


@pytest.mark.parametrize(
    ("op", "released", "default", "other"),
    [
        ("attention", {"causal": True, "scale": None}, "window=null", "window=2"),
        ("gelu", {}, "approximate=none", "approximate=tanh"),
        ("cross_entropy", {"ignore_index": -100}, "reduction=mean", "reduction=none"),
    ],
)
def test_an_option_is_part_of_a_cell_only_if_it_is_used(jagbench, op, released, default, other):
    common = ["--param", "causal=true"] if op == "attention" else []
    plain, spelled, used = (
        jagbench.sweep(*common, op=op, param=param, **UNTIMED).column("id", "params")[0]
        for param in (None, default, other)
    )
    assert plain[1] == released
    assert spelled == plain
    assert used[0] != plain[0]
    assert used[1].keys() - released.keys() == {other.partition("=")[0]}


@pytest.mark.parametrize("order", [1, -1])
def test_a_table_tells_cells_apart_by_an_option(jagbench, write, order):
    grids = [{"params": {"approximate": "tanh"}}, {}][::order]
    spec = write("spec.json", json.dumps({"grids": grids}))
    assert jagbench.sweep(spec, op="gelu").stdout.count('approximate="tanh"') == 1
