"""The axis flags."""

import pytest

from jagbench_reports.errors import InputError
from jagbench_reports.filters import Filter
from jagbench_reports.load import load_runs
from jagbench_reports.study import Study
from synthetic import at_fill, cell, gpu_cell, undrawn, write_run

CELLS = [
    cell("padded", 1, threads=1),
    cell("mine", 2, op="sum", batch="all", fill=0.12345, rows=77),
    cell("yours", 3, **at_fill(0.5) | {"fill": 0.51}),
    cell("padded", 4, sizes="./data/a,b.csv", sizes_kind="file", heads=8, kv_heads=2),
    gpu_cell("padded", 5, l2="cold", **{"pass": "train"}),
]


def study(folder, flags, baseline=None):
    (run,) = load_runs([write_run(folder, CELLS)])
    axes = {axis.flag: axis for axis in run.axes}
    given = (each.partition("=") for each in flags.split())
    return Study([run], baseline, [Filter(axes[flag], [value]) for flag, _, value in given])


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("--op=sum", [2]),
        ("--backend=mine,yours", [2, 3]),
        ("--backend=padded --device=cpu", [1, 4]),
        ("--batch=all", [2]),
        ("--batch=64 --threads=1", [1]),
        ("--threads=all", [2, 3, 4]),
        ("--fill=0.50", [3]),
        ("--fill=0.123", [2]),
        ("--rows=77", [2]),
        ("--sizes=a,b.csv", [4]),
        ("--sizes=data/a,b.csv", [4]),
        ("--kv-heads=2", [4]),
        ("--pass=train --l2=cold", [5]),
    ],
)
def test_cells_are_kept_if_they_pass_every_flag(tmp_path, flags, kept):
    assert [each.measured.time_ns for each in study(tmp_path, flags).cells] == kept


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--op=sum,sofmax", "no cell has --op 'sofmax'; these results have --op softmax, sum"),
        ("--op=", "no cell has --op ''"),
        ("--kv-sizes=x", "--kv-sizes applies to none of these results"),
        ("--op=sum --backend=padded", "with --op sum, these results have --backend mine"),
    ],
)
def test_what_matches_nothing_is_refused_with_what_there_is(tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        study(tmp_path, flags)


def test_filtered_run_says_so_and_is_not_called_partial(tmp_path):
    summary = undrawn(study(tmp_path, "--op=sum")).text("summary")
    assert "Filtered by --op sum: this report covers 1 of 5 recorded cells" in summary
    assert "padded, has no measured cell under these filters" in summary
    assert "partial" not in summary


def test_baseline_that_was_asked_for_must_pass_the_filters(tmp_path):
    with pytest.raises(InputError, match="the filters leave no cell of the --baseline, 'padded'"):
        study(tmp_path, "--op=sum", baseline="padded")


def test_what_is_left_is_ranked_against_its_own_fastest(tmp_path):
    (run,) = load_runs([write_run(tmp_path, [cell("loop", 2020), cell(), cell("padded", 2000)])])
    backend = next(axis for axis in run.axes if axis.key == "backend")
    (ranking,) = Study([run], None, [Filter(backend, ["loop,padded"])]).rankings
    assert ranking.fastest == ["padded", "loop"]


def test_plug_in_keeps_its_mark_under_a_filter(tmp_path):
    assert study(tmp_path, "--backend=yours").marks["yours"] == study(tmp_path, "").marks["yours"]
