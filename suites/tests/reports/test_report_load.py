"""Reading results: what is forgiven, and what is refused with its place."""

import codecs
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from driver import BIN, ROOT
from jagbench_reports.errors import InputError, ProgramError
from jagbench_reports.load import load_runs
from jagbench_reports.study import Study
from synthetic import cell, undrawn, write_run


@pytest.mark.parametrize("gap", [b"\r\n", b"\n \n", b"\r\n \r\n"])
def test_bom_crlf_blank_lines_and_unknown_keys_read_as_clean(tmp_path, gap):
    cells = [cell("padded"), cell("jagged")]
    (clean,) = load_runs([write_run(tmp_path, cells)])
    lines = [json.dumps(each | {"later": [1]}).encode() for each in cells]
    (tmp_path / "results.jsonl").write_bytes(codecs.BOM_UTF8 + b"\r\n" + gap.join(lines))
    (tmp_path / "run.json").write_bytes(codecs.BOM_UTF8 + (tmp_path / "run.json").read_bytes())
    assert load_runs([tmp_path]) == [clean]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"op": "sum"', "not valid JSON"),
        pytest.param("[" * 100_000, "", id="deep"),
        ("[1]", "expected a JSON object"),
        ("{}", '"id" is missing'),
        ({"status": "fine"}, '"status" must be one of ok'),
        ({"time_low_ns": None}, '"time_low_ns"'),
        ({"samples_ns": [1, 0]}, '"samples_ns" must be a list, each entry a number above 0'),
        ({"samples_ns": 5}, '"samples_ns" must be a list'),
        ({"samples_ns": []}, '"samples_ns" must be a list'),
        ({"size_quantiles": [0, -1]}, '"size_quantiles" must be a list, each entry a whole'),
        ({"time_low_ns": 0}, '"time_low_ns" must be a number above 0'),
        ({"time_ns": float("nan")}, "not valid JSON"),
        ({"peak_bytes": None}, '"peak_bytes"'),
        ({"peak_bytes": -1}, '"peak_bytes" must be'),
        ({"peak_bytes": 10**40}, '"peak_bytes" must be'),
        ({"dim": True}, '"dim" must be a whole number'),
        ({"dim": 1.5}, '"dim" must be a whole number'),
        ({"kv_heads": 1.5}, '"kv_heads" must be a whole number'),
        ({"unit": 3}, '"unit" must be a string'),
        ({"backend": 3}, '"backend" must be a string'),
        ({"backend": "\ud800"}, "not valid JSON"),
        ({"fits_in_cache": 1}, '"fits_in_cache" must be true or false'),
    ],
)
def test_corrupt_line_is_named(tmp_path, line, complaint):
    write_run(tmp_path, [cell("padded")])
    with (tmp_path / "results.jsonl").open("a") as file:
        print(line if isinstance(line, str) else json.dumps(cell() | line), file=file)
    with pytest.raises(InputError, match=rf"results\.jsonl, line 2: {complaint}"):
        load_runs([tmp_path])


def test_repeated_cell_uses_the_last_result_and_says_so(tmp_path):
    (run,) = load_runs([write_run(tmp_path, [cell(status="crashed"), cell()])])
    assert [each.status for each in run.cells] == ["ok"]
    assert "results.jsonl, line 2: it replaces an earlier result" in run.warnings[0]


def test_folder_named_twice_is_one_run(tmp_path):
    folder = write_run(tmp_path / "run", [cell()])
    assert len(load_runs([folder, folder / ".." / "run"])) == 1


def test_header_needs_only_its_format(tmp_path):
    write_run(tmp_path, [cell()])
    (tmp_path / "run.json").write_text('{"format": 1}')
    (run,) = load_runs([tmp_path])
    assert (run.baseline, run.machine.cache_bytes, run.command) == ("padded", None, [])


@pytest.mark.parametrize(
    ("header", "complaint"),
    [
        ({"machine": {"cores": "two"}}, '"machine": "cores" must be a whole number'),
        ({"machine": {"cache_bytes": -1}}, '"machine": "cache_bytes" must be a whole number'),
        ({"build": []}, '"build" must be an object'),
        ({"command": "jagbench"}, '"command" must be a list'),
        ({"plugins": [{"versions": {"torch": 2}}]}, '"plugins": "versions": "torch" must be a'),
    ],
)
def test_damaged_header_is_named(tmp_path, header, complaint):
    with pytest.raises(InputError, match=rf"run\.json: {complaint}"):
        load_runs([write_run(tmp_path, [cell()], **header)])


@pytest.mark.parametrize("name", ["--help", "-", os.fsdecode(b"caf\xe9")])
def test_any_folder_name_reaches_the_reader(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (run,) = load_runs([write_run(Path(name), [cell(), cell()])])
    assert (run.folder, len(run.cells), len(run.warnings)) == (Path(name), 1, 1)
    assert "Folder" in undrawn(Study([run])).text("provenance")


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (None, "cannot run .*/program, .*No such file.*JAGBENCH_PROGRAM"),
        ("echo no libgomp >&2; exit 127", "program did not read the results: no libgomp"),
        ("exit 0", "program did not read the results: it ended with status 0"),
    ],
)
def test_program_that_is_missing_or_broken_is_named(tmp_path, monkeypatch, script, complaint):
    program = tmp_path / "program"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    monkeypatch.setenv("JAGBENCH_PROGRAM", str(program))
    with pytest.raises(ProgramError, match=complaint):
        load_runs([write_run(tmp_path, [cell()])])


@pytest.mark.parametrize(
    ("reports", "prefix"), [("reports", "build"), ("share/jagbench/reports", "")]
)
def test_program_is_found_by_the_place_of_the_reports(tmp_path, monkeypatch, reports, prefix):
    shutil.copytree(ROOT / "reports", tmp_path / reports)
    (tmp_path / prefix / "bin").mkdir(parents=True)
    (tmp_path / prefix / "bin/jagbench").symlink_to(BIN / "jagbench")
    monkeypatch.delenv("JAGBENCH_PROGRAM")
    command = [sys.executable, tmp_path / reports, "--export=csv", write_run(tmp_path, [cell()])]
    assert b'"softmax"' in subprocess.check_output(command)
