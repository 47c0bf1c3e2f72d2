"""`jagbench list`."""

import pytest

from driver import STRATEGIES, UNTIMED

GENERATORS = {"constant", "uniform", "lognormal", "zipf", "bimodal", "one-outlier"}


@pytest.mark.parametrize(
    ("what", "some"),
    [
        ("ops", {"relu", "chain", "add", "sum", "softmax", "layer_norm", "linear"}),
        ("backends", set(STRATEGIES)),
        ("devices", {"cpu"}),
        ("workloads", {"ud-ewt", "proteins-nodes", *GENERATORS}),
        ("sweeps", {"quick"}),
    ],
)
def test_text_and_json_name_the_same_things(jagbench, what, some):
    text, machine = jagbench("list", what), jagbench("list", what, "--json")
    assert (text.code, machine.code) == (0, 0)
    names = {entry["name"] for entry in machine.json}
    assert some <= names <= set(text.stdout.split())


def test_backends_say_what_they_support(jagbench):
    backends = {entry["name"]: entry for entry in jagbench("list", "backends", "--json").json}
    for name in STRATEGIES:
        assert "f32" in backends[name]["ops"]["softmax"]["dtypes"]


def test_ops_show_their_parameters(jagbench):
    ops = {entry["name"]: entry for entry in jagbench("list", "ops", "--json").json}
    assert ops["layer_norm"]["params"]["eps"] == 1e-5


def test_a_workload_is_swept_as_it_is_listed(jagbench):
    listed = {entry["name"]: entry for entry in jagbench("list", "workloads", "--json").json}
    run = jagbench.sweep(sizes="ud-ewt", batch="all", **UNTIMED)
    assert run.column("items", "longest") == [(listed["ud-ewt"]["count"], listed["ud-ewt"]["max"])]
