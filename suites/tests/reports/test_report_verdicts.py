"""Grades of accuracy, invalid cells and resident memory, in the page and in the exports."""

import csv
import json

from jagbench_reports.exports import export
from synthetic import cell, study_of, undrawn, write_run

GRADED = {"accuracy": "ordinary", "error_ulps": 2.5, "compared_share": 1, "checked_calls": 40}
CELLS = [
    cell("padded", 4000, checked_share=0.5),
    cell("mine", 1000, checked_share=0.25, **GRADED),
    cell("cheat", 1, status="invalid", reason="it reuses a result"),
]


def test_the_page_ranks_and_names_an_ordinary_cell(tmp_path):
    page = undrawn(study_of(tmp_path, CELLS))
    assert "mine was fastest" in page.text("summary")
    assert "Ordinary for mine in 1 cell" in page.text("summary")
    assert "Ordinary accuracy: mine." in page.text("speedup")
    headings = ("Accuracy", "Error (ulp)", "Calls checked", "Checked")
    rows = {row["Backend"]: [row.get(each) for each in headings] for row in page.records("cells")}
    assert rows["mine"] == ["ordinary", "2.50", "40", "100%"]
    assert rows["padded"] == ["tight", "unknown", "unknown", "50%"]


def test_an_invalid_cell_is_a_failure(tmp_path):
    page = undrawn(study_of(tmp_path, CELLS))
    assert "left out of every ranking: cheat had a time that cannot" in page.text("summary")
    assert "it reuses a result" in page.text("unmeasured")
    last = json.loads(export(write_run(tmp_path / "run", CELLS), "gbench")[0])["benchmarks"][-1]
    assert last["error_message"] == "invalid: it reuses a result"


def test_exports_carry_the_grade(tmp_path):
    folder = write_run(tmp_path, CELLS)
    rows = csv.DictReader(export(folder, "csv")[0].splitlines())
    assert [[row[key] for key in GRADED] for row in rows] == [
        ["tight", "", "0.5", ""],
        ["ordinary", "2.5", "1", "40"],
        ["", "", "", ""],
    ]
    rows = json.loads(export(folder, "gbench")[0])["benchmarks"]
    assert {row["name"].split("/")[1] for row in rows if "label" in row} == {"mine"}
    entries = json.loads(export(folder, "github-action-benchmark")[0])
    assert ["accuracy: ordinary" in entry["extra"] for entry in entries] == [False, True]


def test_resident_memory_is_explained_and_not_split(tmp_path):
    resident = cell("mine", memory_method="resident", padding_bytes=None, workspace_bytes=None)
    page = undrawn(study_of(tmp_path, [cell("padded"), resident]))
    assert "For mine it was measured as the growth of the process" in page.text("glossary")
    assert page.records("cells")[1]["Padding"] == "unknown"
