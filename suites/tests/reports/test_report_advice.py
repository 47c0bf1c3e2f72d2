"""The report of a run that `jagbench advise --out` kept."""

import copy
import csv
import importlib

import pytest
from matplotlib.colors import to_rgb

from driver import ROOT
from jagbench_reports.cli import main
from jagbench_reports.errors import InputError
from jagbench_reports.exports import FORMATS, export
from jagbench_reports.filters import Filter
from jagbench_reports.load import load_runs
from jagbench_reports.plots.style import house_style
from jagbench_reports.sections.advice import advice as advice_section
from jagbench_reports.study import Study
from synthetic import ADVICE, Page, cell, plan, undrawn, write_advice, write_run

OF_AN_OP = ADVICE["measured"] | {"op": "softmax", "model": None, "unit": "rows"}
# On these, padded wins by far, against the advice.
CHECKS = [
    cell(backend, time_ns, sizes="ud-ewt (check 1, shortened)", sizes_kind="file")
    for backend, time_ns in (("padded", 1000), ("jagged", 9000))
]


def study_of(*folders, **options):
    return Study(load_runs(folders, advice_will_do=True), **options)


def page_of(folder, cells=(), **changes):
    return undrawn(study_of(write_advice(folder, cells, **changes)))


def test_a_models_page_leads_with_the_plan_its_gain_and_the_cost_models_error(tmp_path):
    page = page_of(tmp_path)
    assert page.sections == ["advice", "provenance", "glossary"]
    assert page.text("advice").startswith(
        "Advice Use packed batches of up to 1,024 tokens with the jagged backend: an epoch should "
        "take 2.00 s, a speed-up of 10.0× over random batches of 32 items with the padded backend."
    )
    assert "cost model that was fitted to 40 timed batches" in page.text("advice")
    assert "its typical error was 6.00%" in page.text("advice")
    assert "made-up/model on texts.csv" in page.text("header")
    assert "transformers 1.2.3" in page.text("advice")


def test_the_short_table_has_the_best_of_each_sampler_and_backend_and_the_long_one_all(tmp_path):
    headings, *rows = page_of(tmp_path).rows("advice")
    short, every = rows[: rows.index(headings)], rows[rows.index(headings) + 1 :]
    assert [[*row[:6], row[-1]] for row in short] == [
        ["packed", "1,024 tokens", "jagged", "2.00 s", "10.0×", "10.0 MB", "advised"],
        ["random", "8 items", "jagged", "4.00 s", "5.00×", "10.0 MB", ""],
        ["random", "8 items", "padded", "10.0 s", "2.00×", "10.0 MB", ""],
        ["random", "32 items", "padded", "20.0 s", "1.00×", "10.0 MB", "baseline"],
    ]
    assert len(every) == len(ADVICE["plans"])
    assert every[-1][-1] == "does not fit, extrapolated"


def test_the_report_advises_the_stored_plan_even_if_another_is_faster(tmp_path):
    page = page_of(tmp_path, plan=ADVICE["plans"][2])
    assert "Use random batches of 8 items with the jagged backend" in page.text("advice")
    assert page.rows("advice")[1][:3] == ["random", "8 items", "jagged"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"decided": False, "needed_seconds": 240}, "The best plan so far is packed"),
        ({"decided": False, "needed_seconds": 240}, "Ask again with --budget 240."),
        ({"baseline_plan": None}, "an epoch should take 2.00 s."),
        ({"baseline_plan": ADVICE["plan"]}, "this is already the baseline"),
        ({"baseline_plan": ADVICE["plans"][-1]}, "with the jagged backend do not fit in memory"),
        ({"plan": ADVICE["plans"][1]}, "This plan's time is extrapolated"),
        ({"cost_model": {"error": None, "batches": 1}}, "did not see is unknown"),
        ({"cost_model": {"error": 1.5, "batches": 9}}, "typical error was 150%"),
        (
            {"plan": None, "baseline_plan": None, "plans": ADVICE["plans"][-1:]},
            "No plan fits in 100 MB: the least that any needs for its worst batch is 400 MB.",
        ),
        ({"plan": None, "baseline_plan": None, "plans": []}, "no backend could be timed"),
    ],
)
def test_each_kind_of_answer_has_its_words(tmp_path, changes, words):
    assert words in page_of(tmp_path, **changes).text("advice")


def test_checking_cells_are_listed_but_never_ranked(tmp_path):
    page = page_of(tmp_path, CHECKS, measured=OF_AN_OP)
    assert page.sections == ["advice", "provenance", "glossary"]
    assert page.rows("advice")[-2:] == [
        ["Checked on", "padded", "jagged"],
        ["ud-ewt (check 1, shortened) 64 items, 8,192 rows", "passed", "passed"],
    ]


def test_beside_a_sweep_the_advice_comes_first_and_only_the_sweep_is_ranked(tmp_path):
    sweep = write_run(tmp_path / "sweep", [cell("padded", 4000), cell("loop", 1000)])
    page = undrawn(study_of(sweep, write_advice(tmp_path / "advice", CHECKS, measured=OF_AN_OP)))
    assert page.sections[:2] == ["advice", "summary"]
    assert [row["Backend"] for row in page.records("cells")] == ["padded", "loop"]
    assert "Run 2: softmax on texts.csv" in page.text("advice")
    assert "Run 2: advise" in page.text("provenance")


def test_filters_and_a_baseline_leave_the_advice_whole(tmp_path):
    folder = write_advice(tmp_path, CHECKS, measured=OF_AN_OP)
    (backend,) = (axis for axis in load_runs([folder])[0].axes if axis.key == "backend")
    page = undrawn(study_of(folder, baseline="jagged", filters=[Filter(backend, ["padded"])]))
    assert "a speed-up of 10.0× over random batches of 32" in page.text("advice")
    assert "apply only to cells" in page.text("advice")
    assert page.rows("advice")[-2] == ["Checked on", "padded"]
    with pytest.raises(InputError, match="did you mean 'jagged'"):
        study_of(folder, baseline="jaged")


def test_a_released_advise_run_without_advice_is_still_ranked(tmp_path):
    cells = [each | {"sizes": "ud-ewt (downsized)"} for each in CHECKS]
    page = undrawn(study_of(write_run(tmp_path, cells, command=["jagbench", "advise"])))
    assert page.sections[0] == "summary"
    assert "batches that advise cut down" in page.text("summary")


def test_plots_mark_the_advised_the_unfit_and_the_extrapolated_plans_and_the_limit(tmp_path):
    with house_style():
        time, memory, other_time, _ = (
            each.draw().axes[0] for each in advice_section(study_of(write_advice(tmp_path))).plots
        )
    markers = {
        (line.get_xdata()[0], line.get_ydata()[0], line.get_markerfacecolor() == "none"): line
        for line in time.lines
        if line.get_linestyle() == "None"
    }
    assert set(markers) == {
        (1024, 2e9, True),  # The ring.
        (1024, 2e9, False),
        (4096, 3e9, False),
        (16384, 1e9, False),
    }
    solid, pale, hollow = (
        to_rgb(markers[size, seconds * 1e9, False].get_markerfacecolor())
        for size, seconds in ((1024, 2), (4096, 3), (16384, 1))
    )
    assert sum(solid) < sum(pale) < sum(hollow) == 3
    assert [100e6, 100e6] in [list(line.get_ydata()) for line in memory.lines]
    assert time.get_xlabel() == "Token budget (tokens a batch)"
    assert other_time.get_xlabel() == "Batch size (items)"
    assert other_time.get_ylim() == time.get_ylim()
    assert "none" not in [line.get_markerfacecolor() for line in other_time.lines]


def test_figures_are_saved_with_their_plans_and_names_stay_text(tmp_path):
    odd = '=<img src="x">$\\frac$'
    # One size, and no bound on the interval.
    only = plan("sorted", 1, odd, 5, low_ns=0, high_ns=None)
    rejected = [{"backend": "loop", "status": "wrong", "reason": f"{odd} leaks"}]
    folder = write_advice(tmp_path, plans=[only], plan=only, baseline_plan=None, rejected=rejected)
    assert main([f"--figures={folder / 'figures'}", str(folder)]) == 0
    stems = ("time-of-an-epoch-sorted-batches", "peak-memory-of-the-worst-batch-sorted-batches")
    assert {each.name for each in (folder / "figures").iterdir()} == {
        f"{stem}.{extension}" for stem in stems for extension in ("pdf", "svg", "png", "csv")
    }
    (row,) = csv.DictReader((folder / f"figures/{stems[0]}.csv").read_text().splitlines())
    assert (row["backend"], row["batch"], row["tokens"]) == (f"'{odd}", "1", "")
    assert (float(row["epoch_ns"]), row["fits"], row["advised"]) == (5e9, "true", "true")
    page = Page((folder / "report.html").read_text(encoding="utf-8"))
    assert len(page.images) == len(stems)
    assert odd in page.plot_labels
    assert ["wrong", "loop", f"{odd} leaks"] in page.rows("advice")


def test_export_and_load_say_where_a_models_plans_are(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "impl/python")
    folder = write_advice(tmp_path)
    for name in FORMATS:
        with pytest.raises(InputError, match='only its plans, under "advice" in run'):
            export(folder, name)
    with pytest.raises(ValueError, match='only its plans, under "advice" in run'):
        importlib.import_module("jagbench").load(folder)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (["plans"], {}, "advice.plans must be a list"),
        (["plans", 1], 7, "advice.plans[1] must be an object"),
        (["plans", 1, "epoch_ns"], "soon", "advice.plans[1].epoch_ns must be 0, or a number"),
        (["plans", 1, "epoch_ns"], 0, "advice.plans[1].epoch_ns must be above 0"),
        (["plans", 1, "worst_peak_bytes"], 1e300, "worst_peak_bytes must be 0, or a number"),
        (["plans", 1, "tokens"], None, 'a "batch" or "tokens"'),
        (["plans", 1, "fits"], 1, "fits must be true or false"),
        (["max_memory"], -1, "advice.max_memory must be"),
        (["measured", "versions", "two\nlines"], [], "must be text"),
        (["cost_model"], None, "advice.cost_model must be an object"),
    ],
)
def test_damaged_advice_is_refused_in_a_line_and_its_cells_still_export(
    tmp_path, capsys, path, value, words
):
    part = damaged = copy.deepcopy(ADVICE)
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    assert main([str(write_advice(tmp_path, CHECKS, **damaged))]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{tmp_path / 'run.json'}: advice" in line
    assert words in line
    assert len(export(tmp_path, "csv")[0].splitlines()) == 1 + len(CHECKS)
