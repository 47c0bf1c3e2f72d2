"""Cells with constant weights beside those without. Every figure here is made up."""

from jagbench_reports.filters import Filter, filtered
from jagbench_reports.findings import findings
from jagbench_reports.panels import workload_panels
from synthetic import cell, study_of, undrawn

CHANGING, CONSTANT = (
    [cell("padded", padded_ns, op="linear", **weights), cell(op="linear", **weights)]
    for padded_ns, weights in ((2000, {}), (8000, {"weights": "constant"}))
)


def test_the_two_are_never_pooled(tmp_path):
    study = study_of(tmp_path, CHANGING + CONSTANT)
    changing, constant = findings(study)
    assert (changing.scope, constant.scope) == ("", "constant weights")
    assert "over padded was 2.00×" in changing.sentences[1]
    assert "over padded was 8.00×" in constant.sentences[1]
    assert [each.title for each in workload_panels(study)] == ["ud-ewt", "ud-ewt, constant weights"]


def test_a_page_speaks_of_weights_only_if_some_were_constant(tmp_path):
    constant, changing = (
        undrawn(study_of(tmp_path / name, cells))
        for name, cells in (("a", CONSTANT), ("b", CHANGING))
    )
    assert "constant weights" in constant.text("summary")
    assert not any(" weights" in changing.text(section) for section in changing.sections)


def test_the_filter_takes_either_setting(tmp_path):
    runs = study_of(tmp_path, CHANGING + CONSTANT).runs
    (axis,) = (each for each in runs[0].axes if each.key == "weights")
    for word, stored in (("changing", None), ("constant", "constant")):
        (run,) = filtered(runs, [Filter(axis, [word])])
        assert [each.record["weights"] for each in run.cells] == [stored] * 2
