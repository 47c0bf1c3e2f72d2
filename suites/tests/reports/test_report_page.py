"""The page, as a reader gets it."""

from jagbench_reports.load import load_runs
from jagbench_reports.page import render
from jagbench_reports.results import STRATEGIES
from jagbench_reports.study import Study
from synthetic import Page, at_fill, cell, out_of_memory, study_of, undrawn, unreachable, write_run


def page_of(folder, *runs, baseline=None):
    return undrawn(study_of(folder, *runs, baseline=baseline))


def test_page_is_whole_self_contained_and_repeatable(tmp_path):
    sources = [{}, at_fill(1), at_fill(0.1)]
    study = study_of(tmp_path, [cell(b, **each) for each in sources for b in ("padded", "jagged")])
    html = render(study)
    page = Page(html)
    assert html == render(study)
    assert len(page.images) == 10
    assert all(image["alt"] for image in page.images)
    links = [attrs[key] for _, attrs in page.tags for key in ("src", "href") if key in attrs]
    assert {link for link in links if not link.startswith("data:")} == {
        f"#{section}" for section in page.sections
    }
    assert "url(" not in html
    assert "jagbench sweep quick --out 'my run'" in page.text("provenance")


def test_winner_row_has_ties_ratios_and_gaps(tmp_path):
    cells = [
        cell("padded", 5000, peak_bytes=64_000_000, fits_in_cache=False),
        cell("loop", 1, status="wrong", reason="y[0] is off"),
        cell("foreach", 1020, peak_bytes=20_000_000),
        cell("jagged", 1000),
    ]
    page = Page(render(study_of(tmp_path, cells)))
    assert page.rows("speedup")[1:] == [
        ["softmax", "jagged foreach (tie)", "5.00×†", "jagged", "4.00×"],
        ["", "Not ranked: loop (wrong)."],
    ]
    assert "loop gave a wrong result in 1 cell" in page.text("summary")
    assert page.rows("unmeasured")[1] == ["wrong", "loop", "softmax on ud-ewt", "y[0] is off"]
    assert "jagged" in page.plot_labels
    assert "loop" not in page.plot_labels


def test_a_backend_that_does_not_describe_itself_is_described_by_its_layout(tmp_path):
    cells = [cell(name) for name in STRATEGIES] + [cell("mine", backend_layout="packed")]
    summary = page_of(tmp_path, cells).text("summary")
    for words in (
        "padded pads",
        "bucketed sorts",
        "loop one call",
        "foreach one call",
        "block-masked packs several items",
        "mine packs",
    ):
        assert words in summary


def test_baseline_can_be_changed(tmp_path):
    page = page_of(tmp_path, [cell("padded", 9000), cell("loop", 3000), cell()], baseline="loop")
    heading, row = page.rows("speedup")
    assert (heading[2], row[2]) == ("Speed-up over loop", "3.00×")


def test_one_cell_with_unknown_counts_never_shows_them_as_zero(tmp_path):
    unknown = ["padding_bytes", "workspace_bytes", "launches", "fits_in_cache"]
    page = page_of(tmp_path, [cell("plugin", **dict.fromkeys(unknown))])
    assert page.rows("cells")[1][10:14] == ["unknown"] * 4
    assert "speedup" not in page.sections
    assert "The baseline, padded, was not measured" in page.text("summary")
    assert "The one measured cell is plugin for softmax on ud-ewt: 1.00 µs" in page.text("summary")


def test_lone_survivor_is_unopposed_and_a_tie_of_all_is_one_word(tmp_path):
    cells = [cell("padded", status="crashed"), cell()]
    cells += [cell(name, op="sum") for name in ("padded", "loop", "foreach", "jagged")]
    _, lone, _, tied = page_of(tmp_path, cells).rows("speedup")
    assert lone == ["softmax", "jagged (unopposed)", "–", "jagged (unopposed)", "–"]
    assert tied[1] == "all (tie)"


def test_dtypes_passes_and_layouts_are_ranked_apart(tmp_path):
    other = {"dtype": "bf16", "pass": "train", "layout": "holes"}
    cells = [cell("padded", 2000), cell(), cell("padded", 7000, **other), cell(**other)]
    page = page_of(tmp_path, cells)
    assert [row[2] for row in page.rows("speedup") if row[0] == "softmax"] == ["2.00×", "7.00×"]
    assert "ud-ewt, bf16, train pass, holes layout" in page.text("speedup")
    assert "Shared settings" in page.text("summary")


def test_op_that_only_moves_data_is_ranked_and_plotted(tmp_path):
    moving = {"op": "cat", "useful_flops": 0, "gflop_per_s": 0}
    page = Page(render(study_of(tmp_path, [cell("padded", 2000, **moving), cell(**moving)])))
    assert page.records("cells")[0]["GFLOP/s"] == "–"
    assert "roofline" not in page.sections
    assert page.rows("speedup")[1][:3] == ["cat", "jagged", "2.00×"]
    assert len(page.images) == 5


def test_wide_intervals_bring_a_caution(tmp_path):
    assert "noisy" not in page_of(tmp_path, [cell("padded"), cell()]).text("summary")
    page = page_of(tmp_path, [cell("padded", time_high_ns=3000), cell()])
    assert "noisy: in 1 of 2 measured cells" in page.text("summary")


def test_cells_that_lost_time_to_other_programs_bring_a_caution(tmp_path):
    calm = page_of(tmp_path, [cell("padded", preempted_share=0.05), cell()])
    assert "Other programs" not in calm.text("summary")
    busy = page_of(tmp_path, [cell("padded", preempted_share=0.3), cell()])
    assert "Other programs took up to 30% from padded." in busy.text("summary")


def test_run_with_no_ok_cell(tmp_path):
    cells = [out_of_memory("padded", 9_000_000_000), unreachable("jagged", 0.001)]
    page = Page(render(study_of(tmp_path, cells)))
    assert "No cell was measured" in page.text("summary")
    assert "would need 9.00 GB" in page.text("unmeasured")
    assert "cannot reach this fill" in page.text("unmeasured")
    assert [image["alt"].split(":")[0] for image in page.images] == ["Peak memory"]


def test_batch_of_empty_items_is_tabled_but_has_no_place_on_a_log_axis(tmp_path):
    empty = dict.fromkeys(["rows", "longest", "fill", "rows_per_s", "peak_bytes"], 0)
    empty |= {"work_fill": 0, "size_quantiles": [0] * 64}
    page = Page(render(study_of(tmp_path, [cell("padded", **empty), cell("jagged", **empty)])))
    assert "ops" not in page.sections
    assert page.records("cells")[0]["Peak"] == "0 B"


def test_partial_run_says_what_is_missing(tmp_path):
    write_run(tmp_path, [cell("padded"), cell("jagged"), cell("padded", op="sum")])
    header = tmp_path / "run.json"
    header.write_text(header.read_text().replace('"cells": 3', '"cells": 10'))
    page = undrawn(Study(load_runs([tmp_path])))
    assert "partial: it has 3 of 10 planned cells" in page.text("summary")
    assert "Not ranked: jagged (not run)" in page.text("speedup")


def test_same_cell_in_two_runs_is_shown_twice(tmp_path):
    page = page_of(tmp_path, [cell("padded", 2000), cell()], [cell("padded", 7000), cell()])
    assert [row[2] for row in page.rows("speedup") if row[0] == "softmax"] == ["2.00×", "7.00×"]
    assert [row[:2] for row in page.rows("support")[1:]] == [
        [f"softmax run {number}", "1 passed"] for number in (1, 2)
    ]


def test_files_with_one_base_name_are_told_apart(tmp_path):
    paths = ["a/sizes.txt", "b/sizes.txt", "c/other.txt"]
    page = page_of(tmp_path, [cell(sizes=path, sizes_kind="file") for path in paths])
    assert "a/sizes.txt (file), b/sizes.txt (file), other.txt" in page.text("summary")
    assert "c/other.txt" in page.text("cells")


def test_names_stay_text(tmp_path):
    name = '_<u>$\\x$"{{1}}'
    where = {"sizes": name, "sizes_kind": "file", "op": name, "host": name, "size_quantiles": [9]}
    cells = [
        cell(name, **where),
        cell("a\x01\uffff", **where),
        cell("loop", status="wrong", reason=name, **where),
    ]
    spec = {"name": name, "description": name, "baseline": name}
    write_run(tmp_path, cells, spec=spec, command=[name, "\uffff"])
    page = Page(render(Study(load_runs([tmp_path]))).encode().decode())
    assert "u" not in {tag for tag, _ in page.tags}
    assert all(set(image) == {"src", "alt"} for image in page.images)
    assert any(name in image["alt"] for image in page.images)
    assert {name, "a\\x01\\uffff"} <= set(page.plot_labels)
    for section in {"header", *page.sections} - {"winners", "memory", "conversion", "glossary"}:
        assert name in page.text(section)


def test_sections_share_the_plots_and_say_what_they_leave_out(tmp_path):
    cells = [cell(name, op=op) for op in ("sum", "max") for name in ("padded", "jagged")]
    page = Page(render(study_of(tmp_path, cells), most_plots=5))
    kinds = [image["alt"].partition(":")[0] for image in page.images]
    assert kinds == [
        "Fastest backend",
        "Speed-up over padded",
        "Memory split",
        "Roofline",
        "Throughput",
    ]
    assert [each for each in page.sections if "leaves out" in page.text(each)] == ["ops"]
    assert "leaves out 3 plots" in page.text("ops")
    assert len(page.records("cells")) == 4


def test_matrix_counts_how_each_backends_cells_ended(tmp_path):
    cells = [
        *(cell("padded", batch=batch) for batch in (8, 64)),
        cell("mine", batch=8),
        cell("mine", status="wrong"),
        cell("mine", status="unsupported", **{"pass": "train"}),
    ]
    assert page_of(tmp_path, cells).rows("support") == [
        ["Op", "padded", "mine"],
        ["softmax forward pass", "2 passed", "1 passed 1 wrong"],
        ["softmax train pass", "–", "1 unsupported"],
    ]
