"""Lines along batch, dim and threads."""

import pytest

from jagbench_reports.page import render
from jagbench_reports.panels import scaling_panels, source_panels
from jagbench_reports.plots.lines import scaling_figure
from synthetic import Page, at_fill, cell, study_of


def generated(time_ns=1000, **changes):
    return cell(time_ns=time_ns, **at_fill(0.5) | changes)


@pytest.mark.parametrize(
    ("axis", "values", "title"),
    [
        ("batch", [4, 64, 1024], "128 rows an item, dim 256, threads 2"),
        ("dim", [16, 256, 512], "batch 64, target rows 8,192, threads 2"),
        ("threads", [1, 2], "batch 64, target rows 8,192, dim 256"),
    ],
)
def test_three_grids_through_one_problem_make_three_lines(tmp_path, axis, values, title):
    cells = [generated(batch=batch, target_rows=128 * batch) for batch in (1024, 4, 64)]
    cells += [generated(dim=512), generated(dim=16), generated(threads=1)]
    study = study_of(tmp_path, cells)
    (panel,) = scaling_panels(study, "softmax", axis)
    assert panel.title == f"softmax on lognormal, target fill 0.5, {title}"
    speed, _ = scaling_figure(study, panel, axis).axes
    assert list(speed.lines[0].get_xdata()) == list(speed.get_xticks()) == values
    assert ("FLOP/s" in speed.get_ylabel()) == (axis == "dim")
    assert source_panels(study, "softmax") == []


@pytest.mark.parametrize(("rows", "lines"), [((512, 512, 512), 1), ((512, 100, 9000), 0)])
def test_batches_are_joined_only_if_the_total_or_the_mean_length_is_kept(tmp_path, rows, lines):
    cells = [generated(batch=b, target_rows=n) for b, n in zip((2, 4, 8), rows, strict=True)]
    assert len(scaling_panels(study_of(tmp_path, cells), "softmax", "batch")) == lines


def test_a_line_never_crosses_another_axis(tmp_path):
    cells = [cell(dim=dim, heads=heads) for dim, heads in ((64, 4), (128, 4), (256, 8))]
    assert scaling_panels(study_of(tmp_path, cells), "softmax", "dim") == []


def test_whole_source_stays_off_the_line_and_on_the_page(tmp_path):
    page = Page(render(study_of(tmp_path, [cell(batch=each) for each in (8, "all", 2, 4)])))
    assert [row[0] for row in page.rows("ops")] == [
        "Batch",
        *(f"{n} (fill 0.25)" for n in (2, 4, 8)),
    ]
    assert {"Batch (items)", "ud-ewt,", "batch all"} <= set(page.plot_labels)
