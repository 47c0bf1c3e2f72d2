"""The published schemas against real files, and the runs that earlier releases stored."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from driver import BIN, ROOT, read_records, with_short_timeout

STORED = sorted((ROOT / "suites/tests/stored").iterdir())


def validator(name):
    schema = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


SPEC, HEADER, RESULT = map(validator, ("spec", "run", "result"))


def validate_run(folder):
    header = json.loads((folder / "run.json").read_text())
    HEADER.validate(header)
    SPEC.validate(header["spec"])
    assert header.keys() <= HEADER.schema["properties"].keys()
    records = read_records(folder)
    assert records
    for record in records:
        RESULT.validate(record)
        assert record.keys() <= RESULT.schema["properties"].keys()


def test_shipped_specs_and_those_in_the_docs_are_valid():
    specs = [path.read_text() for path in (ROOT / "suites/sweeps").glob("*.json")]
    documented = re.findall(r"```json\n(.*?)```", (ROOT / "docs/sweeps.md").read_text(), re.DOTALL)
    assert specs
    assert documented
    for text in specs + documented:
        SPEC.validate(json.loads(text))


@pytest.mark.parametrize("name", ["spec", "result"])
def test_schemas_are_those_that_the_tables_give(jagbench, name):
    published = (ROOT / f"schemas/{name}.schema.json").read_text()
    update = f"jagbench --schema {name} > schemas/{name}.schema.json"
    assert published == jagbench("--schema", name).stdout, f"run: {update}"


@pytest.mark.parametrize(
    "spec",
    [
        {"ops": "sum"},
        {"fill": 2},
        {"dim": []},
        {"dtype": "f8"},
        {"grids": [{"seed": 1}]},
        {"tie": ["dim"]},
        {"exclude": [{"timeout": 1}]},
    ],
    ids=json.dumps,
)
def test_schema_and_program_refuse_the_same_specs(jagbench, write, spec):
    assert not SPEC.is_valid(spec)
    jagbench("sweep", write("bad.json", json.dumps(spec)), "--dry-run").assert_refused("bad.json")


def test_runs_with_every_status_are_valid(faulty, write):
    spec = {"$schema": "spec.schema.json", "seed": [1, 2], "exclude": [{"seed": 2}]}
    spec["grids"] = [
        {"op": "sum", "backend": ["jagged", "wrong", "refuses", "crashes", "hangs"], "batch": 4},
        {"op": "relu", "backend": "leaks", "batch": 2},
        {"op": "attention", "backend": "loop", "kv_sizes": "zipf", "threshold": "9%", "batch": 2},
        {"op": "resize", "backend": "loop", "rows": 900, "batch": 2},
        {"op": "sum", "backend": "loop", "batch": 2, "fill": 0.01},
        {"op": "sum", "backend": "loop", "rows": 2**36},
    ]
    path = write("spec.json", json.dumps(spec))
    plugin = BIN.parent / "lib/libplugin_shortcuts.so"
    settings = {"plugin": plugin, "op": None, "backend": None}
    run = with_short_timeout(
        lambda seconds: faulty.sweep(path, "--shard=1/1", "--json", timeout=seconds, **settings)
    )
    assert set(run.column("status")) == set(RESULT.schema["properties"]["status"]["enum"])
    validate_run(run.folder)
    measured = dict(run.records[0])
    del measured["time_ns"]
    assert not RESULT.is_valid(measured)


def test_every_format_has_a_stored_run(jagbench):
    newest = jagbench.sweep().header["format"]
    formats = {json.loads((folder / "run.json").read_text())["format"] for folder in STORED}
    assert formats == set(range(1, newest + 1))


def test_run_on_a_gpu_is_valid(faulty, monkeypatch):
    monkeypatch.setenv("JAGBENCH_FAULTY_GPU", "1")
    validate_run(faulty.sweep(device="cuda", batch=2).folder)


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_stored_run_opens_whole(jagbench, folder, write, tmp_path):
    validate_run(folder)
    ids = [record["id"] for record in read_records(folder)]
    assert jagbench("report", folder, "--out", "page.html").code == 0
    assert "&#34;grids&#34;" in (tmp_path / "page.html").read_text()
    exported = jagbench("export", folder, "--format", "csv").stdout
    assert all(each in exported for each in ids)
    compared = jagbench("compare", folder, folder, "--json").json
    assert sorted(cell["id"] for cell in compared["cells"]) == sorted(ids)
    assert jagbench("merge", folder, "--out", "merged").stdout.endswith("in merged\n")
    assert read_records(tmp_path / "merged") == read_records(folder)

    spec = write("spec.json", json.dumps(json.loads((folder / "run.json").read_text())["spec"]))
    planned = jagbench("sweep", spec, "--dry-run", "--json").json["cells"]
    inputs = ("id", "items", "rows", "longest", "fill")
    assert [[cell[key] for key in inputs] for cell in planned] == [
        [record[key] for key in inputs] for record in read_records(folder)
    ]
