"""The reports, the exports and `jagbench.load` take whatever the harness's document holds."""

import csv
import importlib
import json
import shlex

import pytest

from driver import ROOT, read_records
from jagbench_reports.cli import main
from jagbench_reports.exports import FORMATS, export
from jagbench_reports.load import load_runs, read_document
from jagbench_reports.panels import fill_panels
from jagbench_reports.study import Study
from synthetic import Page, at_fill, cell, write_run

STORED = sorted(path.parent for path in ROOT.glob("suites/tests/stored/*/run.json"))


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "impl/python")
    return importlib.import_module("jagbench").load


@pytest.fixture(params=[False, True], ids=["of every op", "of some ops"])
def novel(request, tmp_path, monkeypatch):
    """A run, and a stand-in for a harness that has a new axis and two new fields."""
    cells = [
        cell(**at_fill(fill), id=f"{fill} {rows}", problem=f"{fill} {rows}")
        | {"tile_rows": rows, "shard": "a", "joules": 0.5}
        for rows in (None, 32, 64)
        for fill in (1, 0.5)
    ]
    document = read_document([write_run(tmp_path, cells)])
    axis = {"key": "tile_rows", "name": "tile_size", "swept": True, "of_some_ops": request.param}
    document["axes"].append(axis)
    document["result_keys"].append("shard")
    document["measurement_keys"].append("joules")
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\nprintf %s {shlex.quote(json.dumps(document))}\n")
    program.chmod(0o755)
    monkeypatch.setenv("JAGBENCH_PROGRAM", str(program))
    return tmp_path


def test_a_new_axis_splits_panels_and_labels_them(novel):
    panels = fill_panels(Study(load_runs([novel])), "softmax")
    assert [panel.labels for panel in panels] == [["1", "0.5"]] * 3
    assert "tile" not in panels[0].title
    assert "tile rows 32" in panels[1].title
    assert "tile rows 64" in panels[2].title


def test_a_new_axis_has_a_filter_and_a_column_in_figures(novel):
    assert main(["--tile-size=32", f"--figures={novel / 'figures'}", str(novel)]) == 0
    page = Page((novel / "report.html").read_text(encoding="utf-8"))
    assert "--tile-size 32: this report covers 2 of 6" in page.text("summary")
    assert "tile rows 32" in page.text("summary") + page.text("cells")
    (figure,) = novel.glob("figures/throughput-*.csv")
    assert [row["tile_rows"] for row in csv.DictReader(figure.read_text().splitlines())] == [
        "32"
    ] * 2


def test_new_axes_and_fields_are_exported_and_loaded(novel, load):
    keys = ("tile_rows", "shard", "joules")
    rows = list(csv.DictReader(export(novel, "csv")[0].splitlines()))[::2]
    assert [[row[key] for key in keys] for row in rows] == [
        [n, "a", "0.5"] for n in ("", "32", "64")
    ]
    assert "tile_rows" not in rows[0]["name"]
    assert "/tile_rows:32/" in rows[1]["name"]
    records = load(novel)[::2]
    assert [[each[key] for key in keys] for each in records] == [
        [n, "a", 0.5] for n in (None, 32, 64)
    ]


def test_load_without_the_program_says_so(tmp_path, monkeypatch, load):
    monkeypatch.setenv("JAGBENCH_PROGRAM", str(tmp_path / "absent"))
    with pytest.raises(ImportError, match=r"cannot run .*absent"):
        load(STORED[0])


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_run_is_reported_exported_and_loaded_whole(tmp_path, folder, load):
    lines = read_records(folder)
    assert main([f"--out={tmp_path / 'page.html'}", str(folder)]) == 0
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert [row["Backend"] for row in page.records("cells")] == [each["backend"] for each in lines]
    for name in FORMATS:
        exported, _ = export(folder, name)
        assert all(each["problem"] in exported for each in lines if each["status"] == "ok")
    for record, line in zip(load(folder), lines, strict=True):
        params = {f"param_{name}": value for name, value in line.pop("params").items()}
        assert record == record | line | params
