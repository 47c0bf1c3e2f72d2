"""Cells from a GPU. Every figure here is made up."""

import pytest

from jagbench_reports.errors import InputError
from jagbench_reports.findings import findings
from jagbench_reports.load import load_runs
from jagbench_reports.marks import marks_for
from jagbench_reports.page import render
from jagbench_reports.panels import fill_panels, workload_panels
from jagbench_reports.study import Study
from synthetic import GPU, HEADER, Page, at_fill, cell, gpu_cell, study_of, undrawn, write_run

SKIPPED = {"status": "skipped", "reason": "made up"}


def gpu_study(folder, cells, gpu=GPU):
    return Study(load_runs([write_run(folder, cells, machine=HEADER["machine"] | {"card": gpu})]))


def columns(study):
    """The measured rows of "All cells", by heading."""
    return [row for row in undrawn(study).records("cells") if "Checked" in row]


@pytest.mark.parametrize(
    ("axis", "values", "labels"),
    [
        ("l2", ["warm", "cold"], ["warm L2", "cold L2"]),
        ("launch", ["stream", "graph"], ["stream launch", "graph launch"]),
    ],
)
def test_new_axes_are_never_pooled(tmp_path, axis, values, labels):
    cells = [
        gpu_cell(backend, time_ns, **sizes, **{axis: value})
        for value, padded_ns in zip(values, (2000, 8000), strict=True)
        for backend, time_ns in (("padded", padded_ns), ("jagged", 1000))
        for sizes in ({}, at_fill(1), at_fill(0.1))
    ]
    study = gpu_study(tmp_path, cells)
    first, second = findings(study)
    assert [first.scope, second.scope] == labels
    assert "over padded was 2.00×" in first.sentences[1]
    assert "over padded was 8.00×" in second.sentences[1]
    assert [each.title for each in workload_panels(study)] == [f"ud-ewt, {x}" for x in labels]
    assert [each.title for each in fill_panels(study, "softmax")] == [
        f"softmax on lognormal sizes, {label}" for label in labels
    ]


def test_page_describes_the_gpu_and_has_no_threads(tmp_path):
    page = Page(render(gpu_study(tmp_path, [gpu_cell("padded"), gpu_cell()])))
    assert "Made-up GPU" in page.text("header")
    for words in (
        "Made-up GPU; compute capability: 9.0; multiprocessors: 10; driver: CUDA 13.0",
        "4.00 GB; L2 cache: 20.0 MB",
        "100 GB/s, read plus written",
        "1,000 GFLOP/s in f32; 4,000 GFLOP/s in bf16; 5,000 GFLOP/s in f16",
    ):
        assert words in page.text("provenance")
    assert "warm L2, stream launch" in page.text("summary")
    assert "Device time" in page.text("glossary")
    assert not any("thread" in page.text(section) for section in page.sections)
    assert "shaded: within the 20.0 MB last-level cache" in page.plot_labels


def test_cpu_run_says_nothing_of_gpus(tmp_path):
    page = undrawn(study_of(tmp_path, [cell(l2=None, launch=None, device_time_ns=None)]))
    words = " ".join(page.text(section) for section in page.sections).lower()
    assert [each for each in ("gpu", "ceiling", "device time", "cub", "l2") if each in words] == []


def test_cpu_and_gpu_in_one_run_keep_their_own_settings(tmp_path):
    cells = [gpu_cell(), gpu_cell(l2="cold"), cell(threads=1), cell(threads=2)]
    study = gpu_study(tmp_path, cells)
    problems = [each.problem for each in study.rankings]
    assert [study.setting(each) for each in problems] == [
        "cuda, warm L2",
        "cuda, cold L2",
        "cpu, threads 1",
        "cpu, threads 2",
    ]
    assert [study.cache_bytes(each) for each in problems] == [20e6, 20e6, 32e6, 32e6]


def test_shared_settings_do_not_depend_on_which_device_is_first(tmp_path):
    summary = undrawn(gpu_study(tmp_path, [gpu_cell(), cell()])).text("summary")
    assert "threads 2" in summary
    assert "warm L2" in summary


def test_device_time_is_beside_wall_time_and_does_not_rank(tmp_path):
    cells = [
        gpu_cell("padded", 5000, device_time_ns=100),
        gpu_cell("loop", 9000, device_time_ns=None),
        gpu_cell("foreach", **SKIPPED),
        gpu_cell("jagged", 1000),
        cell(),
    ]
    study = gpu_study(tmp_path, cells)
    rows = columns(study)
    assert list(rows[0])[3:5] == ["Time", "Device time"]
    assert [row["Device time"] for row in rows] == ["100 ns", "unknown", "800 ns", "–"]
    assert study.rankings[0].fastest == ["jagged"]
    spans = {attrs["colspan"] for _, attrs in undrawn(study).tags if "colspan" in attrs}
    assert str(len(rows[0]) - 3) in spans


def test_share_is_of_the_nearer_ceiling(tmp_path):
    rates = {"gb_per_s": 20, "gflop_per_s": 800}
    expected = [
        (gpu_cell(gb_per_s=50, gflop_per_s=10), "50.0% of copy"),
        (gpu_cell(op="linear", **rates), "80.0% of GEMM"),
        (gpu_cell(op="linear", dtype="bf16", gb_per_s=5, gflop_per_s=400), "10.0% of GEMM"),
        (gpu_cell(op="resize", dtype="u8", **rates), "20.0% of copy"),
        (gpu_cell(op="cat", gb_per_s=250, gflop_per_s=0), "250% of copy"),
        (gpu_cell(op="transfer", **rates), "–"),
        (gpu_cell(host="beta", **rates), "–"),
        (cell(**rates), "–"),
    ]
    cells = [each for each, _ in expected]
    shares = [row["Of ceiling"] for row in columns(gpu_study(tmp_path, cells))]
    assert shares == [share for _, share in expected]


def test_share_on_the_cpu_is_of_the_cells_own_ceilings(tmp_path):
    ceilings = {"ceiling_gb_per_s": 40, "ceiling_gflop_per_s": 200}
    cells = [
        cell(gb_per_s=30, gflop_per_s=10, **ceilings),
        cell(op="linear", gb_per_s=4, gflop_per_s=100, **ceilings),
        cell(op="sum", ceiling_gb_per_s=None, ceiling_gflop_per_s=None),
    ]
    study = study_of(tmp_path, cells)
    assert [row["Of ceiling"] for row in columns(study)] == ["75.0% of stream", "50.0% of FMA", "–"]
    assert "plain stream" in undrawn(study).text("glossary")


@pytest.mark.parametrize("gpu", [None, {}, {"copy_gb_per_s": 0, "gemm_gflop_per_s": {"f32": 0}}])
def test_undescribed_gpu_has_no_ceiling_and_not_the_cpus_cache(tmp_path, gpu):
    study = gpu_study(tmp_path, [gpu_cell()], gpu)
    assert study.cache_bytes(study.rankings[0].problem) is None
    assert "Of ceiling" not in columns(study)[0]


def test_bad_gpu_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r'"card": "gemm_gflop_per_s": "bf16" must be a number'):
        gpu_study(tmp_path, [gpu_cell()], GPU | {"gemm_gflop_per_s": {"bf16": "fast"}})


def test_gpus_name_stays_text(tmp_path):
    page = undrawn(gpu_study(tmp_path, [gpu_cell()], GPU | {"name": "<script>x</script>"}))
    assert [tag for tag, _ in page.tags].count("script") == 1
    assert "<script>x</script>" in page.text("provenance")


def test_cold_cache_favours_nobody(tmp_path):
    cells = [
        gpu_cell(backend, l2=l2, fits_in_cache=backend == "jagged")
        for l2 in ("warm", "cold")
        for backend in ("padded", "jagged")
    ]
    rankings = gpu_study(tmp_path, cells).rankings
    assert [each.cache_favours("jagged", "padded") for each in rankings] == [True, False]


def test_cub_has_its_own_mark_place_and_description(tmp_path):
    others = ["padded", "bucketed", "loop", "foreach", "jagged", *(f"a{i}" for i in range(30))]
    marks = marks_for([*others, "cub"])
    assert marks.pop("cub") == marks_for(["cub"])["cub"]
    assert marks_for(["cub"])["cub"].colour not in {each.colour for each in marks.values()}
    study = gpu_study(tmp_path, [gpu_cell(name, op="sum") for name in ("a", "cub", "jagged")])
    assert study.backends == ["jagged", "cub", "a"]
    assert "segmented reduce" in undrawn(study).text("glossary")


def test_cub_is_missed_only_where_it_was_was_run(tmp_path):
    cells = [
        gpu_cell("cub", op="sum"),
        gpu_cell(op="sum"),
        gpu_cell(op="sum", batch=8),
        gpu_cell(op="softmax"),
        cell(op="sum"),
    ]
    study = gpu_study(tmp_path, cells)
    assert [study.gaps(each) for each in study.rankings] == [[], ["cub (not run)"], [], []]
