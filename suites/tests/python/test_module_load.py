"""jagbench.load, on what the installed command wrote."""

import codecs
import json
import shutil
import subprocess

import pytest

from driver import TINY, flags, read_records


@pytest.fixture(scope="module")
def swept(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    settings = TINY | {"op": "sum,layer_norm", "backend": "jagged,cub", "batch": 4, "out": folder}
    subprocess.run([installed / "bin/jagbench", "sweep", *flags(**settings)], check=True)
    return folder


@pytest.fixture
def run(swept, tmp_path):
    return shutil.copytree(swept, tmp_path / "run")


def test_records_are_flat_and_have_all_that_the_file_has(jb, run):
    records, lines = jb.load(run), read_records(run)
    assert {record["status"] for record in records} == {"ok", "unsupported"}
    for record, line in zip(records, lines, strict=True):
        assert list(record) == list(records[0])
        del line["params"]
        eps = 1e-5 if line["op"] == "layer_norm" else None
        assert record == dict.fromkeys(record) | line | {"run": str(run), "param_eps": eps}
        assert not any(isinstance(value, dict) for value in record.values())


def test_several_folders_are_told_apart_and_each_is_read_once(jb, swept, run):
    cells = len(read_records(run))
    folders = [record["run"] for record in jb.load(str(run), swept, run)]
    assert folders == [str(run)] * cells + [str(swept)] * cells


def test_a_file_saved_on_windows_reads_the_same(jb, run):
    before, path = jb.load(run), run / "results.jsonl"
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert jb.load(run) == before


def test_a_half_written_last_line_is_left_out_with_a_warning(jb, run):
    before, path = jb.load(run), run / "results.jsonl"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.warns(UserWarning, match="cut short"):
        assert jb.load(run) == before[:-1]


def test_of_a_repeated_cell_the_last_counts_with_any_new_key(jb, run):
    lines = read_records(run)
    with (run / "results.jsonl").open("a") as file:
        print(json.dumps(lines[0] | {"novelty": 3}), file=file)
    with pytest.warns(UserWarning, match="replaces an earlier result"):
        records = jb.load(run)
    assert [record["novelty"] for record in records] == [None] * (len(lines) - 1) + [3]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("run.json", '{"format": 99}', "format is 99.*newer jagbench"),
        ("results.jsonl", "{\n", "results.jsonl, line 1: not valid JSON"),
        ("results.jsonl", "[]\n", "expected a JSON object"),
        ("results.jsonl", "", "no cells"),
    ],
)
def test_what_the_report_refuses_is_refused(jb, run, name, text, words):
    (run / name).write_text(text)
    with pytest.raises(ValueError, match=words):
        jb.load(run)


def test_a_missing_folder_is_named(jb, tmp_path):
    with pytest.raises(ValueError, match=r"no such folder: .*absent"):
        jb.load(tmp_path / "absent")
