"""Ops with axes of their own, images, and work that is not proportional to rows."""

import pytest

from jagbench_reports.csv_text import csv_text
from jagbench_reports.findings import findings
from jagbench_reports.page import render
from jagbench_reports.panels import fill_panels, source_panels, workload_panels
from jagbench_reports.plots.lines import fill_figure
from jagbench_reports.sections.plotted import sizes
from synthetic import Page, at_fill, cell, study_of, undrawn, unreachable

ATTENTION = {
    "op": "attention",
    "heads": 8,
    "kv_heads": 8,
    "kv_sizes": None,
    "params": {"causal": False, "scale": None},
}
RESIZE = {"op": "resize", "dtype": "u8", "dim": 3, "unit": "pixels"}
ADAMW = {"op": "adamw", "dim": 1, "unit": "elements"}


def titles(study):
    return [study.title(each.problem) for each in study.rankings]


@pytest.mark.parametrize(
    ("change", "first", "second"),
    [
        ({"heads": 4, "kv_heads": 4}, ", heads 8", ", heads 4"),
        ({"kv_heads": 2}, ", kv heads 8", ", kv heads 2"),
        ({"kv_sizes": "data/keys.txt"}, "", ", kv sizes keys.txt"),
        ({"params": {"causal": True, "scale": None}}, ", causal=false", ", causal=true"),
    ],
)
def test_an_ops_own_axis_splits_its_series_and_labels_no_other_op(tmp_path, change, first, second):
    cells = [
        cell(**at_fill(fill) | each)
        for each in (ATTENTION, ATTENTION | change, {})
        for fill in (1, 0.5)
    ]
    study = study_of(tmp_path, cells)
    assert [panel.title for op in study.ops for panel in fill_panels(study, op)] == [
        f"{name} on lognormal sizes"
        for name in (f"attention{first}", f"attention{second}", "softmax")
    ]


def test_key_files_with_one_base_name_are_told_apart(tmp_path):
    study = study_of(tmp_path, [cell(**ATTENTION | {"kv_sizes": f"{each}/k"}) for each in "ab"])
    assert titles(study) == [f"attention, kv sizes {each}/k on ud-ewt" for each in "ab"]


def test_a_files_short_name_keeps_its_mix(tmp_path):
    sources = ["data/keys.csv", "decode:data/keys.csv", "mixed:/data/keys.csv"]
    study = study_of(tmp_path, [cell(**ATTENTION, sizes=s, sizes_kind="file") for s in sources])
    assert titles(study) == [f"attention on {mix}keys.csv" for mix in ("", "decode:", "mixed:")]


def test_page_sizes_make_a_line_and_pairs_are_explained(tmp_path):
    cells = [cell(op="paged_attention", unit="pairs", page_size=rows) for rows in (1, 16, 256)]
    page = Page(render(study_of(tmp_path, cells)))
    assert "Page size (keys in a page)" in page.plot_labels
    assert "Real pairs per second (higher is better)" in page.plot_labels
    assert "queries times its keys" in page.text("glossary")
    assert ": page size" not in page.text("summary")
    assert "paged_attention: page size 1" in Page(render(study_of(tmp_path, cells[:1]))).text(
        "summary"
    )


def test_pages_and_windows_are_held_against_plain_attention_on_the_same_batch(tmp_path):
    causal = {"causal": True, "scale": None}
    plain = ATTENTION | {
        "sizes": "q1s9",
        "sizes_kind": "generator",
        "batch": "all",
        "params": causal,
    }
    paged = plain | {"op": "paged_attention", "page_size": 16}
    cells = [
        cell("jagged", 1000, **plain),
        cell("jagged", 9000, **plain | {"params": causal | {"causal": False}}),
        cell("jagged", 250, **plain | {"params": causal | {"window": 4.0}}),
        cell("jagged", 1500, **paged),
        cell("padded", 3000, **paged),
        cell("jagged", 7000, **paged | {"sizes": "ud-ewt", "sizes_kind": "workload", "batch": 8}),
        cell(batch=4),
    ]
    assert Page(render(study_of(tmp_path, cells))).rows("key_access")[1:] == [
        ["paged_attention on q1s9", "–", "1.50× 1.47–1.53"],
        ["attention, causal=true window=4 on q1s9", "–", "0.250× 0.245–0.255"],
    ]


def test_the_summary_says_what_pages_cost_and_what_a_window_saves(tmp_path):
    def both(padded, jagged, **problem):
        return [cell("padded", padded, **problem), cell("jagged", jagged, **problem)]

    paged = ATTENTION | {"op": "paged_attention", "page_size": 16}
    windowed = ATTENTION | {"params": ATTENTION["params"] | {"window": 4.0}}
    cells = [
        *both(4000, 1000, **ATTENTION),
        *both(8000, 1000, **paged),
        *both(32000, 4000, **paged | {"page_size": 1}),
        *both(2000, 250, **windowed),
        # Its mean would be of other problems than the others'.
        *(cell("loop", 2000, **each) for each in (ATTENTION, paged)),
    ]
    (group,) = findings(study_of(tmp_path, cells))
    pages, window = (each for each in group.sentences if each.startswith("Against plain"))
    assert pages.endswith(
        "pages multiplied the time by 4.00× for padded and 2.00× for jagged "
        "(geometric means of 2 problems)."
    )
    assert "a window multiplied the time by 0.500× for padded and 0.250× for jagged" in window
    # Every limit is 4. Pages explain two speed-ups of 8, and nothing explains the window's.
    (limit,) = (each for each in group.sentences if "the work that was needed" in each)
    assert "in 2 of those problems, padded gathered them in every call" in limit
    assert "limit in 1 of those problems for a reason that the results do not show" in limit
    assert "by 2.00× (attention, window=4 on ud-ewt)" in limit


def test_a_speed_up_within_a_tie_of_its_limit_needs_no_explanation(tmp_path):
    (group,) = findings(study_of(tmp_path, [cell("padded", 4100), cell("jagged", 1000)]))
    (limit,) = (each for each in group.sentences if "the work that was needed" in each)
    assert limit.endswith("that much at most.")


def test_conv2d_has_the_sweeps_dim_and_a_trend_of_its_own(tmp_path):
    conv = {"op": "conv2d", "unit": "pixels", "dim": 64}
    cells = [
        cell(backend, time, **at_fill(fill) | op)
        for op, slowest in [(RESIZE | {"work_fill": 1}, 1000), (conv, 4000)]
        for backend, fill, time in [
            *[("jagged", fill, 1000) for fill in (1, 0.25)],
            *[("padded", 1, 1000), ("padded", 0.25, slowest)],
        ]
    ]
    study = study_of(tmp_path, cells)
    resize, conv2d = (each for each in findings(study)[0].sentences if "more ragged" in each)
    assert "for resize," in resize
    assert "for conv2d," in conv2d
    assert "4.00× at fill 0.25" in conv2d
    assert "conv2d: dim" not in Page(render(study)).text("summary")


def test_heads_that_are_also_a_parameter_are_named_once(tmp_path):
    cells = [cell(op="encoder_layer", heads=n, params={"heads": n, "eps": 0.1}) for n in (4, 8)]
    assert titles(study_of(tmp_path, cells))[0] == "encoder_layer, heads 4 on ud-ewt"


def test_ops_on_one_batch_share_a_table_whatever_their_own_axes(tmp_path):
    cells = [cell(), cell(**ADAMW), cell(**ATTENTION | {"kv_heads": 2}, work_fill=0.1)]
    (panel,) = workload_panels(study_of(tmp_path, cells))
    assert (panel.title, panel.labels) == ("ud-ewt", ["softmax", "adamw", "attention, kv heads 2"])


def test_what_an_op_fixes_is_said_once_and_labels_nothing(tmp_path):
    study = study_of(tmp_path, [cell(**RESIZE, sizes="coco-images"), cell(**ADAMW), cell()])
    assert titles(study) == ["resize on coco-images", "adamw on ud-ewt", "softmax on ud-ewt"]
    summary = Page(render(study)).text("summary")
    assert "cpu, f32, forward pass, contiguous layout, op timing, batch 64, dim 256," in summary
    assert "resize: u8, dim 3; adamw: dim 1" in summary


def test_dims_and_dtypes_that_were_swept_are_still_labelled(tmp_path):
    images = [cell(**RESIZE | {"dtype": each}, sizes="coco") for each in ("u8", "f32")]
    assert titles(study_of(tmp_path, [cell(), cell(dim=64), cell(**ADAMW), *images])) == [
        "softmax on ud-ewt, dim 256",
        "softmax on ud-ewt, dim 64",
        "adamw on ud-ewt",
        "resize, u8 on coco",
        "resize, f32 on coco",
    ]


def test_pixels_are_called_pixels(tmp_path):
    unmade = unreachable("padded", 0.001) | RESIZE
    cells = [unmade, *(cell(**RESIZE, **each) for each in ({}, at_fill(1), at_fill(0.5)))]
    page = Page(render(study_of(tmp_path, cells)))
    assert "8,192 pixels in all, the largest" in page.text("speedup")
    assert "8,192 pixels" in page.text("cells")
    assert "Pixels/s" in page.rows("cells")[0]
    assert page.plot_labels.count("Real pixels per second (higher is better)") == 2
    assert not [label for label in page.plot_labels if "rows" in label]


def test_the_unit_and_not_the_name_makes_an_op_flat(tmp_path):
    flat = ADAMW | {"op": "sgd"}
    cells = [cell(**flat, **each) for each in ({}, at_fill(1), at_fill(0.5))]
    cells.append(cell("padded", **flat))
    page = Page(render(study_of(tmp_path, cells)))
    assert "sgd: dim 1" in page.text("summary")
    assert "8,192 elements in all" in page.text("speedup")
    assert "Elements/s" in page.rows("cells")[0]
    assert sum("Real elements per second" in label for label in page.plot_labels) == 2


@pytest.mark.parametrize(("unit", "heading"), [("audio", "audio"), ("=a,{b}", '"\'=a,{b}"')])
def test_a_unit_is_any_text(tmp_path, unit, heading):
    study = study_of(tmp_path, [cell(name, unit=unit, size_quantiles=[9]) for name in "ab"])
    page = Page(render(study))
    assert f"8,192 {unit} in all" in page.text("speedup")
    assert f"Real {unit} per second (higher is better)" in page.plot_labels
    assert csv_text(sizes(study).plots[0].data).startswith(f"sizes,items,rank,{heading}\n")


@pytest.mark.parametrize("stored", [{}, {"unit": None}])
def test_results_without_a_unit_count_rows(tmp_path, stored):
    bare = {key: value for key, value in cell().items() if key != "unit"}
    assert study_of(tmp_path, [bare | stored]).units == ["rows"]


def test_pixels_and_rows_never_share_a_plot(tmp_path):
    cells = [cell(op="to_padded", dim=3), cell(op="to_padded", dim=3, sizes="coco", unit="pixels")]
    assert len(source_panels(study_of(tmp_path, cells), "to_padded")) == 2


def test_quadratic_op_is_plotted_by_its_flops_and_shows_its_work_fill(tmp_path):
    cells = [
        cell(**ATTENTION, **at_fill(1), gflop_per_s=50),
        cell("padded", **ATTENTION, **at_fill(1), status="crashed"),
        cell(time_ns=4000, **ATTENTION, **at_fill(0.1), work_fill=0.04, gflop_per_s=50),
    ]
    study = study_of(tmp_path, cells)
    speed, _ = fill_figure(study, fill_panels(study, "attention")[0]).axes
    assert "FLOP/s" in speed.get_ylabel()
    assert list(speed.lines[0].get_ydata()) == [50e9, 50e9]
    page = undrawn(study)
    assert [row[0] for row in page.rows("speedup")[1::2]] == ["1", "0.1 (work fill 0.04)"]
    assert "not proportional to its rows" in page.text("ops")
    assert "8,192 rows · work fill 0.04" in page.text("cells")


def test_fill_trend_of_quadratic_ops_is_not_pooled_with_the_others(tmp_path):
    cells = [
        cell(backend, time_ns, **at_fill(fill), **op, work_fill=work_fill)
        for op, ragged in ((ATTENTION, 0.04), ({}, 0.1))
        for fill, work_fill in ((1, 1), (0.1, ragged))
        for backend, time_ns in (("padded", 1000 / work_fill), ("jagged", 1000))
    ]
    (group,) = findings(study_of(tmp_path, cells))
    linear, quadratic = (each for each in group.sentences if "more ragged" in each)
    assert "to 10.0× at fill 0.1" in linear
    assert "for attention" in quadratic
    assert "to 25.0× at fill 0.1" in quadratic


def test_images_are_not_taken_for_quadratic_work(tmp_path):
    cells = [
        cell(backend, time_ns, **at_fill(fill), **op, work_fill=work_fill)
        for op, ragged in ((ATTENTION, 0.04), (RESIZE, 0.5), ({}, 0.1))
        for fill, work_fill in ((1, 1), (0.1, ragged))
        for backend, time_ns in (("padded", 1000 / work_fill), ("jagged", 1000))
    ]
    study = study_of(tmp_path, cells)
    (group,) = findings(study)
    (trend,) = (each for each in group.sentences if "generated images" in each)
    assert "to 2.00× at fill 0.1 (one series)" in trend
    speed, _ = fill_figure(study, fill_panels(study, "resize")[0]).axes
    assert "pixels per second" in speed.get_ylabel()


def test_a_dtype_of_only_some_images_is_not_called_shared(tmp_path):
    study = study_of(tmp_path, [cell(**RESIZE | {"dtype": each}) for each in ("u8", "f32")])
    assert "cpu, forward pass" in undrawn(study).text("summary")


def test_many_ops_get_an_index(tmp_path):
    page = undrawn(
        study_of(tmp_path, [cell(op=f"op{i}", peak_bytes=0, **at_fill(1)) for i in range(7)])
    )
    headings = [f"#{attrs['id']}" for tag, attrs in page.tags if tag == "h3" and "id" in attrs]
    links = [attrs["href"] for tag, attrs in page.tags if tag == "a"]
    assert len(set(headings)) == 7
    assert [link for link in links if link.startswith("#op-")] == headings
