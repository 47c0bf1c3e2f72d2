"""Gets runs from `jagbench --read-runs`, which alone reads, validates and ranks results."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from .errors import InputError, ProgramError
from .header import header_of
from .results import RESULTS_FILE, RUN_FILE, Axis, Batch, Cell, Measurement, Pair, Problem, Run
from .text import printable

Json = dict[str, Any]

_NAMED_AXES = {field.name for field in fields(Problem)}
_MEASURED_KEYS = [field.name for field in fields(Measurement)]


def find_program() -> Path:
    if chosen := os.environ.get("JAGBENCH_PROGRAM"):
        return Path(chosen).absolute()
    reports = Path(__file__).resolve().parents[1]
    # A build folder, an installation and a wheel all have bin/ beside share/.
    installed = reports.parts[-3:] == ("share", "jagbench", "reports")
    return (reports.parents[2] if installed else reports.parent / "build") / "bin/jagbench"


def read_document(folders: Sequence[Path], *, advice_will_do: bool = False) -> Json:
    """What harness/supervisor/analysis/run_document.cpp writes.

    Some run must have a cell, or else advice if that will do.
    """
    program = find_program()
    try:
        done = subprocess.run([program, "--read-runs", *folders], capture_output=True, check=False)
    except OSError as error:
        raise ProgramError(
            f"cannot run {program}, which reads the results: {error.strerror}; "
            "build it, or name it in JAGBENCH_PROGRAM"
        ) from error
    complaint = os.fsdecode(done.stderr).strip()
    if done.returncode == 2 and complaint.startswith("jagbench: "):
        raise InputError(complaint.removeprefix("jagbench: "))
    try:
        document: Json = json.loads(done.stdout)
    except ValueError as error:
        why = complaint or f"it ended with status {done.returncode}"
        raise ProgramError(f"{program} did not read the results: {why}") from error
    if folders and not any(run["results"] for run in document["runs"]):
        files = ", ".join(str(folders[run["folder"]] / RESULTS_FILE) for run in document["runs"])
        if all(run["header"].get("advice") is None for run in document["runs"]):
            raise InputError(f"no cells in {files}; run the sweep again to measure them")
        if not advice_will_do:
            raise InputError(
                f'no cells in {files}; advise kept only its plans, under "advice" in {RUN_FILE}, '
                "and `jagbench report --figures DIR` saves them as CSV"
            )
    return document


def axes_of(document: Json) -> tuple[Axis, ...]:
    return tuple(
        Axis(each["key"], each["name"], each["swept"], each["of_some_ops"])
        for each in document["axes"]
    )


def load_runs(folders: Sequence[Path], *, advice_will_do: bool = False) -> list[Run]:
    """One run a folder. A folder that is named twice is read once."""
    document = read_document(folders, advice_will_do=advice_will_do)
    return [
        _run(document, run, number, folders[run["folder"]])
        for number, run in enumerate(document["runs"], start=1)
    ]


def _run(document: Json, run: Json, number: int, folder: Path) -> Run:
    axes, spec = axes_of(document), run["header"].get("spec")
    cells = {}
    for entry in run["problems"]:
        records = {place: _record(document, run["results"][place]) for place in entry["results"]}
        problem = _problem(document, records[entry["results"][0]], number, entry["machine"])
        faster: dict[str, dict[str, Pair]] = {}
        for pair in entry["pairs"]:
            interval = None if pair["high"] is None else (pair["low"], pair["high"])
            faster.setdefault(printable(pair["slower"]), {})[printable(pair["faster"])] = Pair(
                interval, pair["rank"], pair["ops_to_repay_conversion"]
            )
        for place, record in records.items():
            cells[place] = _cell(record, problem, faster.get(record["backend"], {}))
    return Run(
        number=number,
        folder=folder,
        baseline=printable(run["baseline"]),
        spec_json=json.dumps(spec, ensure_ascii=False) if spec else "",
        axes=axes,
        tie_ratio=document["tie_ratio"],
        busy_share=document["busy_share"],
        cells=tuple(cells[place] for place in sorted(cells)),
        warnings=tuple(run["warnings"]),
        stored_advice=run["header"].get("advice"),
        **vars(header_of(run["header"])),
    )


def _record(document: Json, line: Json) -> Json:
    """Every key that the harness declares, with text that is safe to show."""
    record = {axis["key"]: _axis_value(line.get(axis["key"])) for axis in document["axes"]}
    record |= {key: line.get(key) for key in document["result_keys"]}
    # The reader vouches for the measurements of an ok cell only.
    measured = line if line["status"] == "ok" else {}
    record |= {key: measured.get(key) for key in document["measurement_keys"]}
    record |= {key: printable(value) for key, value in record.items() if isinstance(value, str)}
    record["reason"] = "\n".join(map(printable, line["reason"].split("\n")))
    # A GPU's result has the one host thread that launches, which is no setting of the problem.
    if line["device"] == "cuda":
        record["threads"] = None
    # encoder_layer records its heads as a parameter too, and a label should say them once.
    record["params"] = tuple(
        word for word in record["params"] if word != f"heads={record['heads']}"
    )
    return record


def _axis_value(value: Any) -> Any:
    """Hashable. An object becomes `name=JSON` words, the same whatever the order of its keys."""
    if isinstance(value, dict):
        return tuple(printable(f"{name}={_json(each)}") for name, each in sorted(value.items()))
    return _json(value) if isinstance(value, list) else value


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _problem(document: Json, record: Json, run: int, machine: str) -> Problem:
    keys = (axis["key"] for axis in document["axes"])
    values = {key: record[key] for key in keys if key != "backend"}
    return Problem(
        run=run,
        host=printable(machine),
        id=record["problem"],
        unit=record["unit"],
        query_mix=next(filter(record["sizes"].startswith, document["query_mixes"]), ""),
        other_axes={key: value for key, value in values.items() if key not in _NAMED_AXES},
        **{key: value for key, value in values.items() if key in _NAMED_AXES},
    )


def _cell(record: Json, problem: Problem, faster: Mapping[str, Pair]) -> Cell:
    batch = measured = None
    if record["fill"] is not None:
        sizes = {key: record[key] for key in ("items", "rows", "longest", "fill")}
        batch = Batch(**sizes, size_quantiles=record["size_quantiles"] or ())
    if record["status"] == "ok":
        measured = Measurement(**{key: record[key] for key in _MEASURED_KEYS})
    return Cell(
        id=record["id"],
        problem=problem,
        backend=record["backend"],
        backend_layout=record["backend_layout"],
        host=record["host"],
        batch=batch,
        work_fill=record["work_fill"],
        status=record["status"],
        reason=record["reason"],
        needed_bytes=record["needed_bytes"] if record["status"] == "skipped" else None,
        measured=measured,
        faster=faster,
        record=record,
    )
