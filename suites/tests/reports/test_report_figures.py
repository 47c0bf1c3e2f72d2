"""The files of --figures."""

import csv
import re
import shutil
from xml.etree import ElementTree

import pytest

from jagbench_reports.cli import main
from synthetic import Page, cell, write_run

FORMULA, MATH = '=HYPERLINK("x")', "$\\frac$"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its two sources have names that differ only in characters that no file name gets."""
    root = tmp_path_factory.mktemp("figures")
    # With no memory, throughput or FLOPs, there are few plots.
    bare = {"sizes_kind": "workload", "peak_bytes": 0, "rows_per_s": 0, "gflop_per_s": 0}
    cells = [
        cell(backend, time_ns, op=MATH, sizes=sizes, **bare)
        for sizes in ("../../数据 a", "../../数 A")
        for backend, time_ns in (("padded", 3000), (FORMULA, 1000))
    ]
    assert main([f"--figures={root / 'new' / 'figures'}", str(write_run(root / "run", cells))]) == 0
    return root / "new" / "figures"


def test_no_figure_takes_the_place_of_the_report_or_of_a_runs_file(folder, tmp_path):
    run = shutil.copytree(folder.parents[1] / "run", tmp_path / "run")
    results = (run / "results.jsonl").rename(tmp_path / "fastest-backend-frac.csv")
    (run / "results.jsonl").symlink_to(results)
    before = results.read_bytes()
    report = tmp_path / "speed-up-over-padded-a.svg"
    assert main([f"--figures={tmp_path}", f"--out={report}", str(run)]) == 0
    assert results.read_bytes() == before
    assert len(list(tmp_path.glob("*.svg"))) == len(list(folder.glob("*.svg"))) + 1


def test_each_plot_of_the_page_has_four_files_with_a_plain_name(folder):
    stems = ["fastest-backend-frac", "speed-up-over-padded-a", "speed-up-over-padded-a--2"]
    assert {each.name for each in folder.iterdir()} == {
        f"{stem}.{extension}" for stem in stems for extension in ("pdf", "svg", "png", "csv")
    }
    page = Page((folder.parents[1] / "run/report.html").read_text(encoding="utf-8"))
    assert len(page.images) == len(stems)
    assert (folder / f"{stems[0]}.png").read_bytes().startswith(b"\x89PNG")
    pdf = (folder / f"{stems[0]}.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert not re.search(rb"/Type3|/CreationDate", pdf)


def test_data_has_what_was_drawn_and_names_stay_text(folder):
    with (folder / "speed-up-over-padded-a.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["backend"], float(row["speedup"]), float(row["limit"])) for row in rows] == [
        ("padded", 1, 4),
        (f"'{FORMULA}", 3, 4),
    ]
    assert rows[0]["sizes"] == "../../数据 a"
    svg = ElementTree.parse(folder / "speed-up-over-padded-a.svg")
    assert {MATH, FORMULA} <= set(svg.getroot().itertext())


def test_folder_that_cannot_be_made_is_refused_before_the_report_is_written(tmp_path, capsys):
    run = write_run(tmp_path, [cell()])
    assert main([f"--figures={run / 'run.json'}", str(run)]) == 2
    assert "it is not a folder" in capsys.readouterr().err
    assert not (run / "report.html").exists()
