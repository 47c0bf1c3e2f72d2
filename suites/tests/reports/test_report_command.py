"""The command's contract: what it prints, where it writes, and what it refuses."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from jagbench_reports.cli import main
from synthetic import Page, cell, write_run

REPORTS = Path(__file__).parents[3] / "reports"


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", [cell("padded", 4000), cell("jagged", 1000)])


@pytest.fixture
def refusal(capsys):
    """Runs the command, requires exit status 2 with one line, and returns that line."""

    def refused(*arguments):
        status = main([str(each) for each in arguments])
        out, err = capsys.readouterr()
        assert (status, out) == (2, "")
        assert err.startswith("jagbench: ")
        assert err.count("\n") == 1
        return err

    return refused


def execute(*arguments, flags=(), **options):
    command = [sys.executable, *flags, REPORTS, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def test_prints_only_the_absolute_path_whatever_matplotlib_is_set_to(tmp_path):
    folder = write_run(tmp_path / "-dashed", [cell(sizes="数据", sizes_kind="file")])
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.family: no-such-font\n")
    environment = os.environ | {"MPLBACKEND": "no-such-backend"}
    done = execute("--", "-dashed", cwd=tmp_path, env=environment)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{folder / 'report.html'}\n", "")
    assert {each.name for each in folder.iterdir()} == {"report.html", "results.jsonl", "run.json"}


def test_missing_libraries_are_named_with_the_command_that_installs_them(run):
    done = execute(run, flags=["-S", "-E"])
    assert done.returncode == 2
    assert done.stderr.startswith("jagbench: the report needs matplotlib and Jinja2")
    assert done.stderr.endswith("-m pip install matplotlib Jinja2\n")


def test_out_creates_folders_and_json_names_it(run, tmp_path, capsys):
    out = tmp_path / "a" / "b" / "page.html"
    assert main([f"--out={out}", "--json", "--", str(run)]) == 0
    assert json.loads(capsys.readouterr().out) == {"report": str(out)}
    assert "summary" in Page(out.read_text(encoding="utf-8")).sections


def test_half_written_line_is_a_warning_here_and_in_the_report(run, capsys):
    with (run / "results.jsonl").open("ab") as file:
        file.write('{"sizes": "é'.encode()[:-1])
    assert main([str(run)]) == 0
    warning = "results.jsonl: its last line was cut short"
    assert warning in capsys.readouterr().err
    assert warning in Page((run / "report.html").read_text(encoding="utf-8")).text("summary")


def test_refuses_what_is_not_a_run(run, tmp_path, refusal):
    assert "no such folder" in refusal(tmp_path / "two\nlines")
    assert "no run.json" in refusal(tmp_path)
    assert "no run.json" in refusal(run / "run.json")
    assert "no cells" in refusal(write_run(tmp_path / "empty", []))
    assert "format is 2" in refusal(write_run(tmp_path / "newer", [cell()], format=2))


@pytest.mark.parametrize("change", [{"time_low_ns": 1e-300}, {"rows_per_s": 1e308}])
def test_refuses_a_figure_that_no_axis_can_hold(tmp_path, refusal, change):
    assert "cannot plot" in refusal(write_run(tmp_path, [cell("padded"), cell() | change]))


def test_refuses_bad_usage(run, refusal):
    assert "DIR" in refusal()
    assert "--colour" in refusal("--colour", run)
    assert "'jaged'; did you mean 'jagged'?" in refusal("--baseline=jaged", run)


def test_refuses_an_output_that_cannot_be_a_file(run, tmp_path, refusal):
    os.mkfifo(tmp_path / "pipe")
    assert "is a folder" in refusal(f"--out={tmp_path}", run)
    assert "must name a file" in refusal("--out=", run)
    assert "not a regular file" in refusal(f"--out={tmp_path / 'pipe'}", run)
    assert "cannot write" in refusal(f"--out={run / 'run.json' / 'page.html'}", run)


@pytest.mark.parametrize("name", ["run.json", "results.jsonl"])
def test_never_overwrites_results(run, tmp_path, refusal, name):
    other = write_run(tmp_path / "other", [cell()])
    before = (run / name).read_bytes()
    assert "belongs to a run" in refusal(f"--out={run / name}", run)
    assert "belongs to a run" in refusal(f"--out={run / name}", other)
    (run / "report.html").symlink_to(name)
    assert "belongs to a run" in refusal(run)
    assert (run / name).read_bytes() == before


def test_failed_write_keeps_the_old_report(run, refusal, monkeypatch):
    (run / "report.html").write_text("old")

    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert "No space left" in refusal(run)
    assert (run / "report.html").read_text() == "old"
    assert len(list(run.iterdir())) == 3
