"""Sweeps from JSON files, and flags over them."""

import json

import pytest

from driver import UNTIMED

SPEC = {
    "name": "mine",
    "op": ["sum", "max"],
    "backend": "jagged",
    "dim": 4,
    "threads": 1,
    "seed": 3,
    "min_time": 0.001,
    "grids": [{"sizes": "ud-ewt", "batch": 8}, {"sizes": "zipf", "fill": [0.5], "dim": 2}],
}


def test_grids_inherit_from_the_top_level(jagbench, write):
    run = jagbench.sweep(write("spec.json", json.dumps(SPEC)), base={})
    assert (run.code, run.header["spec"]["name"]) == (0, "mine")
    assert run.column("op", "sizes", "batch", "dim", "seed", "status") == [
        ("sum", "ud-ewt", 8, 4, 3, "ok"),
        ("max", "ud-ewt", 8, 4, 3, "ok"),
        ("sum", "zipf", 64, 2, 3, "ok"),
        ("max", "zipf", 64, 2, 3, "ok"),
    ]


def test_flags_override_every_level(jagbench, write):
    spec = write("spec.json", json.dumps(SPEC))
    run = jagbench.sweep(spec, base=UNTIMED, op="relu", dim=6, seed=9)
    assert run.column("op", "sizes", "dim", "seed") == [
        ("relu", "ud-ewt", 6, 9),
        ("relu", "zipf", 6, 9),
    ]


def test_grids_that_a_flag_makes_equal_run_once(jagbench, three_items):
    run = jagbench.sweep("quick", **three_items)
    assert (run.code, run.header["spec"]["name"]) == (0, "quick")
    assert run.column("op", "rows") == [("sum", 15)]


def test_a_runs_own_spec_plans_the_same_cells(jagbench, write):
    first = jagbench.sweep(write("spec.json", json.dumps(SPEC)), base=UNTIMED)
    again = jagbench.sweep(write("stored.json", json.dumps(first.header["spec"])), base={})
    assert again.column("id") == first.column("id")


def test_size_files_are_found_beside_their_spec(jagbench, write):
    write("sizes.txt", "100\n")
    write("study/sizes.txt", "2\n3\n")
    spec = write("study/spec.json", '{"sizes": "sizes.txt", "batch": "all"}')
    assert jagbench.sweep(spec, **UNTIMED).column("rows") == [5]


def test_parameter_goes_to_the_ops_that_take_it(jagbench, write):
    spec = write("spec.json", '{"params": {"eps": 0.25}}')
    settings = {"op": "sum,layer_norm", **UNTIMED}
    assert jagbench.sweep(spec, **settings).column("params") == [{}, {"eps": 0.25}]
    assert jagbench.sweep(spec, param="eps=0.5", **settings).column("params") == [{}, {"eps": 0.5}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_spec_saved_on_windows(jagbench, write, encoding):
    spec = write("spec.json", '{\r\n"batch": 5\r\n}\r\n'.encode(encoding))
    assert jagbench.sweep(spec, **UNTIMED).column("items") == [5]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('{"bakend": "loop"}', ["'bakend'", "'backend'"]),
        ('{"op": ["sofmax"]}', ["'sofmax'", "'softmax'"]),
        ('{"grids": [{}, {"dims": 4}]}', ["grid 2", "'dims'", "'dim'"]),
        ('{"grids": [{"seed": 1}]}', ["'seed'", "top level"]),
        ('{"grids": []}', ["grids"]),
        ('{"batch": []}', ["batch"]),
        ('{"batch": 2.5}', ["batch", "2.5"]),
        ('{\n"batch": 4,\n}', ["line 3"]),
        ("[]", []),
        ("", []),
    ],
)
def test_bad_spec_is_refused_before_anything_is_written(jagbench, write, text, names):
    run = jagbench.sweep(write("spec.json", text))
    run.assert_refused("spec.json", *names)
    assert not run.folder.exists()


@pytest.mark.parametrize(
    ("spec", "settings"),
    [
        ([], {"op": None, "sizes": "ud-ewt"}),
        (["quick"], {"op": None, "dim": 10}),
        (["quick"], {"sizes": "ud-ewt"}),
        (["recsys"], {"op": "sum"}),
    ],
)
def test_a_stored_spec_plans_the_same_cells(jagbench, write, spec, settings):
    first = jagbench.sweep(*spec, **settings, **UNTIMED)
    again = jagbench.sweep(write("spec.json", json.dumps(first.header["spec"])), base={})
    assert again.column("id") == first.column("id") != []


def test_a_quadratic_op_on_long_items_is_skipped_and_does_not_time_out(jagbench, write):
    settings = {"sizes": write("long.txt", "9000000\n"), "batch": "all", "dim": 4, **UNTIMED}
    reasons = dict(jagbench.sweep(op=None, **settings).column("op", "reason"))
    outlasting = {op for op, reason in reasons.items() if "might outlast --timeout" in reason}
    assert outlasting == {"attention", "paged_attention", "encoder_layer", "bmm_nt"}
    assert jagbench.sweep(op="attention", **settings).column("reason") == [reasons["attention"]]


def test_only_the_backends_that_compute_the_padding_are_out_of_reach(jagbench, write):
    sizes = write("long.txt", "100000\n" + "1\n" * 9999)
    flags = ("--op=attention", f"--sizes={sizes}", "--batch=all", "--dim=4", "--threads=1")
    cells = jagbench("sweep", *flags, "--backend=padded,jagged", "--dry-run", "--json").json[
        "cells"
    ]
    assert ["--timeout" in cell["reason"] for cell in cells] == [True, False]


def test_naming_an_op_changes_nothing_about_its_cells(jagbench):
    def attention(*flags):
        cells = jagbench("sweep", *flags, "--dim=6,8", "--dry-run", "--json").json["cells"]
        return [cell for cell in cells if cell["op"] == "attention"]

    named = attention("--op=attention,resize", "--sizes=ud-ewt")
    assert named == attention("--sizes=ud-ewt")
    assert {(cell["dim"], "do not divide" in cell["reason"]) for cell in named} == {
        (6, True),
        (8, False),
    }
