"""What is joined by a line, and where each point is drawn."""

import math

import pytest

from jagbench_reports.load import load_runs
from jagbench_reports.marks import marks_for
from jagbench_reports.panels import fill_panels, source_panels
from jagbench_reports.plots.frame import wrapped
from jagbench_reports.plots.lines import fill_figure
from jagbench_reports.plots.metrics import relative_speed
from jagbench_reports.study import Study
from synthetic import at_fill, cell, out_of_memory, study_of, unreachable, write_run


def series(**changes):
    return [cell(**at_fill(fill) | changes) for fill in (0.25, 1)]


def drawn(plot, wanted):
    """The points of each line that `wanted` picks, with None for a break."""
    return [
        [None if math.isnan(y) else (x, y) for x, y in line.get_xydata()]
        for line in plot.lines
        if wanted(line)
    ]


@pytest.mark.parametrize(
    ("change", "label"),
    [
        ({"host": "beta"}, "host beta"),
        ({"device": "cuda"}, "cuda"),
        ({"dtype": "f16"}, "f16"),
        ({"pass": "backward"}, "backward"),
        ({"layout": "holes"}, "holes layout"),
        ({"timing": "end-to-end"}, "end-to-end timing"),
        ({"sizes": "zipf"}, "zipf"),
        ({"batch": 8}, "batch 8"),
        ({"target_rows": 100}, "target rows 100"),
        ({"dim": 64}, "dim 64"),
        ({"threads": 1}, "threads 1"),
        ({"params": {"eps": 0.1}}, "eps=0.1"),
        ({"seed": 7}, "seed 7"),
        ({"buckets": 2}, "bucket limit 2"),
    ],
)
def test_any_other_axis_makes_a_panel_labelled_by_it(tmp_path, change, label):
    first, second = fill_panels(study_of(tmp_path, series() + series(**change)), "softmax")
    assert first.labels == second.labels == ["1", "0.25"]
    assert label in second.title
    assert label not in first.title


def test_runs_are_never_joined(tmp_path):
    panels = fill_panels(study_of(tmp_path, series(), series()), "softmax")
    assert [panel.title[-5:] for panel in panels] == ["run 1", "run 2"]


def test_problems_that_differ_on_an_unknown_axis_are_not_joined(tmp_path):
    more = [
        each | {"later": 8, "id": f"c{i}", "problem": f"p{i}"} for i, each in enumerate(series())
    ]
    study = study_of(tmp_path, series() + more)
    assert fill_panels(study, "softmax") == []
    (panel,) = source_panels(study, "softmax")
    assert len(set(panel.labels)) == 4


def test_fill_figure_draws_measurements_and_marks_what_did_not_fit(tmp_path):
    cells = [
        cell("padded", 1000, **at_fill(1), time_low_ns=500, time_high_ns=2000, peak_bytes=10),
        cell("padded", 1, **at_fill(0.5), status="wrong"),
        cell("padded", 4000, **at_fill(0.25) | {"fill": 0.26}, peak_bytes=40),
        out_of_memory("padded", 100, **at_fill(0.1)),
        unreachable("padded", 0.001),
    ]
    study = study_of(tmp_path, cells)
    speed, memory = fill_figure(study, fill_panels(study, "softmax")[0]).axes
    line, intervals = drawn(speed, lambda each: each.get_linestyle() == "-")
    assert line == [(1, 8.192e9), None, (0.26, 2.048e9), None]
    assert intervals[:2] == [(1, 4.096e9), (1, 16.384e9)]
    assert drawn(speed, lambda each: each.get_mfc() == "white") == []
    assert drawn(memory, lambda each: each.get_mfc() == "white") == [[(0.1, 100)]]
    (line,) = drawn(memory, lambda each: each.get_linestyle() == "-")
    assert line == [(1, 10), None, (0.26, 40), None]


@pytest.mark.parametrize(("host", "shades"), [("alpha", 1), ("beta", 0)])
def test_cache_is_shaded_only_for_the_machine_it_belongs_to(tmp_path, host, shades):
    study = study_of(tmp_path, series(host=host))
    _, memory = fill_figure(study, fill_panels(study, "softmax")[0]).axes
    assert len(memory.patches) == shades


def test_speed_is_relative_to_the_fastest_when_the_baseline_did_not_run(tmp_path):
    cells = [out_of_memory("padded", 100), cell("loop", 4000), cell("jagged", 1000)]
    rankings = study_of(tmp_path, cells).rankings
    assert [each.value for each in relative_speed(rankings, "loop").points(rankings)] == [1, 4]
    fallback = relative_speed(rankings, "padded")
    assert "fastest" in fallback.name
    assert [each.value for each in fallback.points(rankings)] == [0.25, 1]


def test_labels_break_between_clauses_while_there_are_lines_to_spare():
    label = "attention, causal=true, kv heads 2, dim 8"
    assert wrapped(label, 17, 5) == "attention,\ncausal=true,\nkv heads 2, dim 8"
    assert wrapped(label, 21, 2) == "attention,\n…e, kv heads 2, dim 8"
    assert wrapped("a, target fill 1, batch 64", 16, 2) == "a, target fill\n1, batch 64"


def test_marks_are_distinct_and_a_strategy_always_keeps_its_own():
    marks = marks_for(["padded", "jagged", *(f"plugin{i}" for i in range(30))])
    assert len({(mark.colour, mark.marker) for mark in marks.values()}) == 32
    assert marks["jagged"] == marks_for(["jagged"])["jagged"]


def test_hosts_that_the_run_says_are_alike_share_a_line(tmp_path):
    cells = [
        cell(**at_fill(1)),
        cell(**at_fill(0.5), host="beta"),
        cell(**at_fill(0.2), host="gamma"),
    ]
    study = Study(load_runs([write_run(tmp_path, cells, hosts=["alpha", "beta"])]))
    (panel,) = fill_panels(study, "softmax")
    assert panel.labels == ["1", "0.5"]
    assert [each.host for each in study.cells] == ["alpha", "beta", "gamma"]
