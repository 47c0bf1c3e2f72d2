"""`jagbench export`: its names, its formats and its refusals."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from jagbench_reports.cli import main
from jagbench_reports.exports import FORMATS
from synthetic import at_fill, cell, gpu_cell, out_of_memory, unreachable, write_run

REPORTS = Path(__file__).parents[3] / "reports"
MIXED = [
    cell("jagged", 1000, samples_ns=[900, 1000, 1400], problem="p1", buckets=8),
    cell(
        "loop",
        1,
        status="crashed",
        reason='it said "no", twice\nTraceback',
        problem="p1",
        buckets=8,
    ),
    out_of_memory("padded", 5000, problem="p1", buckets=8),
]
NAME = "softmax/jagged/ud-ewt/batch:64/dim:256/threads:2/p1"


@pytest.fixture
def export(tmp_path, capsys):
    def exported(format_name, cells, status=0):
        folder = write_run(tmp_path / "run", cells)
        assert main([f"--export={format_name}", "--", str(folder)]) == status
        return capsys.readouterr()

    return exported


def rows(out):
    return list(csv.DictReader(io.StringIO(out)))


def names(export, *cells):
    return list(json.loads(export("bencher", cells).out))


def execute(folder, format_name="csv", **options):
    # -S hides every installed package.
    command = [sys.executable, "-S", "-E", REPORTS, f"--export={format_name}", "--", folder]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **options)


def test_names_are_as_promised(export):
    """Users' histories are stored under these. A change here orphans them."""
    attention = {"op": "attention", "heads": 8, "kv_heads": 2, "kv_sizes": "/data/keys.txt"}
    rare = {"dtype": "bf16", "pass": "train", "layout": "holes", "timing": "end-to-end"}
    assert names(
        export,
        cell(problem="p1", buckets=8),
        cell(problem="p2", params={"scale": 0.5, "causal": True}, **attention, **at_fill(0.25)),
        gpu_cell("a/b%", problem="p3", l2="cold", launch="graph", seed=7, **rare),
        gpu_cell(problem="p4", sizes="data/mine.csv", sizes_kind="file", batch="all"),
    ) == [
        NAME,
        "attention/jagged/lognormal/kv_sizes:keys.txt/fill:0.25/rows:8192/batch:64/dim:256/heads:8"
        "/kv_heads:2/threads:2/buckets:4/causal:true/scale:0.5/p2",
        "softmax/a%2Fb%25/ud-ewt/batch:64/dim:256/cuda/bf16/train/holes/end-to-end/l2:cold"
        "/launch:graph/buckets:4/seed:7/p3",
        "softmax/jagged/mine.csv/batch:all/dim:256/cuda/buckets:4/p4",
    ]


def test_a_name_ignores_other_cells_and_folders_but_tells_files_apart(export):
    def of_file(path, problem):
        return cell(sizes=path, sizes_kind="file", problem=problem)

    (alone,) = names(export, of_file("/one/x.txt", "p1"))
    first, second = names(export, of_file("two/x.txt", "p1"), of_file("three/x.txt", "p2"))
    assert alone == first != second


def test_long_names_are_cut_and_stay_unique(export):
    cut = names(export, *(cell("é" * 600 + end, id=end) for end in "ab"))
    assert len(set(cut)) == 2
    assert all(1000 < len(name.encode()) <= 1024 for name in cut)


def test_a_cell_from_two_hosts_is_exported_once(export):
    out, err = export("github-action-benchmark", [cell(), cell(time_ns=7, host="beta")])
    assert [entry["value"] for entry in json.loads(out)] == [7]
    assert "another host" in err


def test_csv_lists_every_cell(export):
    out, err = export("csv", [*MIXED, unreachable("loop", 0.01)])
    ok, crashed, skipped, undrawn = rows(out)
    assert err == ""
    assert (ok["name"], ok["time_ns"], ok["pass"]) == (NAME, "1000", "forward")
    assert (ok["fits_in_cache"], ok["padding_bytes"], ok["heads"]) == ("true", "0", "")
    assert (crashed["status"], crashed["time_ns"]) == ("crashed", "")
    assert crashed["reason"] == 'it said "no", twice\nTraceback'
    assert (skipped["needed_bytes"], undrawn["fill"]) == ("5000", "")


def test_csv_keeps_its_released_columns_in_their_places(export):
    assert export("csv", MIXED).out.startswith(
        "name,op,backend,status,reason,device,dtype,pass,layout,timing,sizes,sizes_kind,batch,"
        "target_fill,target_rows,dim,heads,kv_heads,kv_sizes,threads,l2,launch,buckets,seed,unit,"
        "params,items,rows,longest,fill,work_fill,time_ns,time_low_ns,time_high_ns,device_time_ns,"
        "calls_per_sample,rows_per_s,gb_per_s,gflop_per_s,ceiling_gb_per_s,ceiling_gflop_per_s,"
        "peak_bytes,padding_bytes,workspace_bytes,memory_method,fits_in_cache,launches,"
        "checked_share,needed_bytes,id,problem,host,commit,created,accuracy,error_ulps,"
        "compared_share,checked_calls,"
    )


@pytest.mark.parametrize("words", ["=cmd()", "+1", "-1", "@SUM(A1)", " =1", "\uff1d1"])
def test_csv_text_is_never_a_formula(export, words):
    failed = cell(words, op=words, sizes=words, status="wrong", reason=words, host=words)
    row = rows(export("csv", [failed, cell()]).out)[0]
    assert {row[key] for key in ("op", "backend", "sizes", "reason", "host")} == {f"'{words}"}
    assert row["name"].startswith("'")


def test_csv_text_cannot_start_a_field_of_its_own(export):
    assert '"a;=1\\t=2\\r=3"' in export("csv", [cell(sizes="a;=1\t=2\r=3")]).out


def test_gbench_has_a_repetition_for_each_round_and_flags_the_rest(export):
    document = json.loads(export("gbench", MIXED).out)
    *measured, crashed, skipped = document["benchmarks"]
    assert [(row["name"].removeprefix(NAME), round(row["real_time"], 2)) for row in measured] == [
        *[("", 900), ("", 1000), ("", 1400)],
        *[("_mean", 1100), ("_median", 1000), ("_stddev", 264.58), ("_cv", 0.24)],
    ]
    assert [row["run_type"] for row in measured] == ["iteration"] * 3 + ["aggregate"] * 4
    assert measured[0]["iterations"] == 10
    assert measured[0]["bytes_per_second"] == pytest.approx(16e6 / 900e-9)
    assert crashed["error_occurred"] is skipped["skipped"] is True
    assert crashed["error_message"] == 'crashed: it said "no", twice'
    assert crashed["time_unit"] != measured[0]["time_unit"]
    assert document["context"]["jagbench_commit"] == "abc1234"


def test_gbench_of_one_round_has_no_aggregates(export):
    (row,) = json.loads(export("gbench", [cell(samples_ns=[1000])]).out)["benchmarks"]
    assert row["real_time"] == row["cpu_time"] == 1000
    assert None not in row.values()


def test_trackers_leave_out_cells_without_a_time(export):
    warning = "warning: left out 2 cells with no time (1 crashed, 1 skipped)"
    out, err = export("github-action-benchmark", MIXED)
    (entry,) = json.loads(out)
    assert [entry[key] for key in ("name", "unit", "value", "range")] == [
        NAME,
        "ns",
        1000,
        "± 10.0",
    ]
    assert warning in err
    out, err = export("bencher", MIXED)
    latency = {"value": 1000, "lower_value": 990, "upper_value": 1010}
    assert json.loads(out) == {NAME: {"latency": latency, "peak-bytes": {"value": 16_000_000}}}
    assert warning in err


@pytest.mark.parametrize("format_name", FORMATS)
def test_refuses_a_run_without_times(export, format_name):
    for cells, words in ((MIXED[1:], "no cell in"), ([cell(gb_per_s=-1)], "gb_per_s")):
        out, err = export(format_name, cells, status=2)
        assert (out, err.count("\n")) == ("", 1)
        assert words in err


def test_refuses_bad_usage(export, tmp_path, capsys):
    assert "did you mean 'gbench'?" in export("GBench", MIXED, status=2).err
    assert "the formats are csv, gbench" in export("", MIXED, status=2).err
    for folders in ([], [str(tmp_path / "run")] * 2, [str(tmp_path)]):
        assert main(["--export=csv", "--", *folders]) == 2
        assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("format_name", FORMATS)
def test_needs_only_the_standard_library(tmp_path, format_name):
    done = execute(write_run(tmp_path, MIXED[:1]), format_name, stdout=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, "")
    assert NAME in done.stdout


def test_a_closed_pipe_is_silent_and_a_full_disk_is_not(tmp_path):
    folder = write_run(tmp_path, MIXED)
    reader, writer = os.pipe()
    os.close(reader)
    done = execute(folder, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")
    with Path("/dev/full").open("w") as full:
        done = execute(folder, stdout=full)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "cannot write to standard output" in done.stderr
