"""Reading results: what is forgiven, and what is refused with its place."""

import codecs
import json

import pytest

from jagbench_reports.errors import InputError
from jagbench_reports.load import load_runs
from synthetic import cell, write_run


def test_bom_crlf_blank_lines_and_unknown_keys_read_as_clean(tmp_path):
    cells = [cell("padded"), cell("jagged")]
    (clean,) = load_runs([write_run(tmp_path, cells)])
    lines = [json.dumps(each | {"later": [1]}).encode() for each in cells]
    (tmp_path / "results.jsonl").write_bytes(codecs.BOM_UTF8 + b"\r\n" + b"\r\n \r\n".join(lines))
    (tmp_path / "run.json").write_bytes(codecs.BOM_UTF8 + (tmp_path / "run.json").read_bytes())
    assert load_runs([tmp_path]) == [clean]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"op": "sum"', "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ("[1]", "expected a JSON object"),
        ("{}", '"status" is missing'),
        ({"status": "fine"}, '"status" must be one of ok'),
        ({"time_low_ns": None}, '"time_low_ns" must be a number, not null'),
        ({"samples_ns": [1, 0]}, '"samples_ns" must be a list of numbers above 0'),
        ({"samples_ns": 5}, '"samples_ns" must be a list of numbers above 0'),
        ({"size_quantiles": [0, -1]}, '"size_quantiles" must be a list of numbers from 0 up'),
        ({"time_low_ns": 0}, '"time_low_ns" must be above 0'),
        ({"time_ns": float("nan")}, '"time_ns" must be'),
        ({"peak_bytes": -1}, '"peak_bytes" must be'),
        ({"peak_bytes": 10**400}, '"peak_bytes" must be'),
        ({"dim": True}, '"dim" must be a number'),
        ({"dim": 1.5}, '"dim" must be a whole number'),
        ({"kv_heads": 1.5}, '"kv_heads" must be a whole number'),
        ({"unit": "frames"}, '"unit" must be one of rows, pixels, elements'),
        ({"backend": 3}, '"backend" must be a string'),
        ({"fits_in_cache": 1}, '"fits_in_cache" must be true or false'),
    ],
)
def test_corrupt_line_is_named(tmp_path, line, complaint):
    write_run(tmp_path, [cell("padded")])
    with (tmp_path / "results.jsonl").open("a") as file:
        print(line if isinstance(line, str) else json.dumps(cell() | line), file=file)
    with pytest.raises(InputError, match=rf"results\.jsonl:2: {complaint}"):
        load_runs([tmp_path])


def test_repeated_cell_uses_the_last_result_and_says_so(tmp_path):
    (run,) = load_runs([write_run(tmp_path, [cell(status="crashed"), cell()])])
    assert [each.status for each in run.cells] == ["ok"]
    assert "results.jsonl:2: repeats an earlier cell" in run.warnings[0]


def test_folder_named_twice_is_one_run(tmp_path):
    folder = write_run(tmp_path / "run", [cell()])
    assert len(load_runs([folder, folder / ".." / "run"])) == 1


def test_header_needs_only_its_format(tmp_path):
    write_run(tmp_path, [cell()])
    (tmp_path / "run.json").write_text('{"format": 1}')
    (run,) = load_runs([tmp_path])
    assert (run.baseline, run.machine.cache_bytes, run.command) == ("padded", None, ())
