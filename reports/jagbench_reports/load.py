"""Reads results folders."""

import codecs
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from .errors import InputError
from .fields import Fields
from .results import (
    ACCURACIES,
    FORMAT,
    GEMM_DTYPES,
    RESULTS_FILE,
    RUN_FILE,
    SIZES_KINDS,
    STATUSES,
    UNITS,
    Batch,
    Build,
    Card,
    Cell,
    Machine,
    Measurement,
    Plugin,
    Problem,
    Run,
)


def load_runs(folders: Sequence[Path]) -> list[Run]:
    """One run a folder. A folder that is named twice is read once."""
    distinct: dict[str, Path] = {}
    for folder in folders:
        distinct.setdefault(os.path.realpath(folder), folder)
    runs = []
    for number, folder in enumerate(distinct.values(), start=1):
        try:
            runs.append(_load_run(folder, number))
        except OSError as error:
            raise InputError(f"cannot read {error.filename or folder}: {error.strerror}") from error
    if not any(run.cells for run in runs):
        files = ", ".join(str(run.folder / RESULTS_FILE) for run in runs)
        raise InputError(f"no cells in {files}; run the sweep again to measure them")
    return runs


def with_defaults(line: object) -> object:
    """Older runs knew only the tight bound, and compared only what the oracle computed."""
    if not isinstance(line, dict) or line.get("status") != "ok":
        return line
    defaults = {"accuracy": "tight", "compared_share": line.get("checked_share")}
    return line | {key: value for key, value in defaults.items() if line.get(key) is None}


def _load_run(folder: Path, number: int) -> Run:
    if not folder.exists():
        raise InputError(f"no such folder: {folder}")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the folder that holds {RUN_FILE}")
    path = folder / RUN_FILE
    if not path.is_file():
        raise InputError(f"no {RUN_FILE} in {folder}; give the --out folder of a sweep")
    header = Fields(_parse(path.read_bytes(), str(path)), str(path))
    version = header.count("format")
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this jagbench reads format {FORMAT}; "
            "use a newer jagbench"
        )
    if version != FORMAT:
        header.refuse("format", str(FORMAT))
    spec, machine, build = header.child("spec"), header.child("machine"), header.child("build")
    own_host = machine.maybe_text("host")
    alike = dict.fromkeys(header.texts("hosts"), own_host) if own_host else {}
    cells, warnings = _load_cells(folder / RESULTS_FILE, number, alike)
    return Run(
        number=number,
        folder=folder,
        name=spec.maybe_text("name") or "",
        description=spec.maybe_text("description") or "",
        baseline=spec.maybe_text("baseline") or "padded",
        created=header.maybe_text("created"),
        command=header.texts("command"),
        spec_json=spec.as_json(),
        seed=header.maybe_count("seed"),
        planned_cells=header.maybe_count("cells"),
        machine=Machine(
            host=own_host,
            cpu=machine.maybe_text("cpu"),
            cores=machine.maybe_count("cores"),
            memory_bytes=machine.maybe_count("memory_bytes"),
            cache_bytes=machine.maybe_count("cache_bytes"),
            os=machine.maybe_text("os"),
            simd=machine.maybe_text("simd"),
            card=_card(machine.child("card")) if machine.has("card") else None,
        ),
        build=Build(
            version=build.maybe_text("version"),
            commit=build.maybe_text("commit"),
            compiler=build.maybe_text("compiler"),
            type=build.maybe_text("type"),
        ),
        plugins=tuple(map(_plugin, header.children("plugins"))),
        cells=tuple(cells),
        warnings=tuple(warnings),
    )


def _plugin(plugin: Fields) -> Plugin:
    return Plugin(
        file=plugin.maybe_text("file"),
        digest=plugin.maybe_text("digest"),
        backends=plugin.child("backends").all_texts(),
        versions=plugin.child("versions").all_texts(),
    )


def _card(card: Fields) -> Card:
    gemm = card.child("gemm_gflop_per_s")
    return Card(
        name=card.maybe_text("name"),
        capability=card.maybe_text("capability"),
        multiprocessors=card.maybe_count("multiprocessors"),
        memory_bytes=card.maybe_count("memory_bytes"),
        cache_bytes=card.maybe_count("cache_bytes"),
        driver=card.maybe_text("driver"),
        copy_gb_per_s=card.maybe_number("copy_gb_per_s"),
        gemm_gflop_per_s={name: rate for name in GEMM_DTYPES if (rate := gemm.maybe_number(name))},
    )


def _parse(data: bytes, where: str) -> object:
    try:
        return json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not valid JSON") from error


def _load_cells(path: Path, run: int, alike: Mapping[str, str]) -> tuple[list[Cell], list[str]]:
    if not path.is_file():
        return [], []
    lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).split(b"\n")
    cells: dict[tuple[Problem, str], Cell] = {}
    warnings = []
    repeats = []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        where = f"{path}:{number}"
        try:
            value = _parse(line, where)
        except InputError:
            # A line that has its newline was written whole, so only the last can be cut short.
            if number < len(lines):
                raise
            warnings.append(f"{where}: ignored a half-written last line")
            continue
        cell = _cell(Fields(with_defaults(value), where), run, alike)
        key = (cell.problem, cell.backend)
        if key in cells:
            repeats.append(where)
        cells[key] = cell
    if repeats:
        more = f" (and {len(repeats) - 1} more)" if len(repeats) > 1 else ""
        warnings.append(f"{repeats[0]}{more}: repeats an earlier cell; the last result is used")
    return list(cells.values()), warnings


def _cell(line: Fields, run: int, alike: Mapping[str, str]) -> Cell:
    status = line.choice("status", STATUSES)
    host = line.text("host")
    drawn = status == "ok" or line.maybe_number("fill") is not None
    return Cell(
        id=line.text("id"),
        problem=_problem(line, run, alike.get(host, host)),
        backend=line.text("backend"),
        host=host,
        batch=_batch(line) if drawn else None,
        work_fill=line.maybe_number("work_fill"),
        status=status,
        reason=line.lines("reason"),
        needed_bytes=line.maybe_count("needed_bytes") if status == "skipped" else None,
        measured=_measurement(line) if status == "ok" else None,
    )


def _problem(line: Fields, run: int, host: str) -> Problem:
    device = line.text("device")
    heads = line.maybe_count("heads")
    # encoder_layer records its heads as a parameter too, and a label should say them once.
    params = tuple(word for word in line.child("params").assignments() if word != f"heads={heads}")
    return Problem(
        run=run,
        host=host,
        id=line.text("problem"),
        op=line.text("op"),
        device=device,
        dtype=line.text("dtype"),
        pass_=line.text("pass"),
        layout=line.text("layout"),
        timing=line.text("timing"),
        l2=line.maybe_text("l2"),
        launch=line.maybe_text("launch"),
        sizes=line.text("sizes"),
        sizes_kind=line.choice("sizes_kind", SIZES_KINDS),
        batch=line.count_or("batch", "all"),
        target_fill=line.maybe_number("target_fill"),
        target_rows=line.maybe_count("target_rows"),
        dim=line.count("dim"),
        heads=heads,
        kv_heads=line.maybe_count("kv_heads"),
        kv_sizes=line.maybe_text("kv_sizes"),
        # A card's line has the one host thread that launches, which is no setting of the problem.
        threads=None if device == "cuda" else line.count("threads"),
        params=params,
        seed=line.count("seed"),
        buckets=line.count("buckets"),
        unit=line.choice("unit", UNITS, default="rows"),
    )


def _batch(line: Fields) -> Batch:
    return Batch(
        items=line.count("items"),
        rows=line.count("rows"),
        longest=line.count("longest"),
        fill=line.number("fill"),
        size_quantiles=line.numbers("size_quantiles"),
    )


def _measurement(line: Fields) -> Measurement:
    return Measurement(
        time_ns=line.positive("time_ns"),
        time_low_ns=line.positive("time_low_ns"),
        time_high_ns=line.positive("time_high_ns"),
        device_time_ns=line.maybe_number("device_time_ns"),
        samples_ns=line.positives("samples_ns"),
        calls_per_sample=line.maybe_count("calls_per_sample"),
        rows_per_s=line.number("rows_per_s"),
        gb_per_s=line.maybe_number("gb_per_s"),
        gflop_per_s=line.maybe_number("gflop_per_s"),
        ceiling_gb_per_s=line.maybe_number("ceiling_gb_per_s"),
        ceiling_gflop_per_s=line.maybe_number("ceiling_gflop_per_s"),
        useful_bytes=line.maybe_count("useful_bytes"),
        peak_bytes=line.maybe_count("peak_bytes"),
        padding_bytes=line.maybe_count("padding_bytes"),
        workspace_bytes=line.maybe_count("workspace_bytes"),
        memory_method=line.maybe_text("memory_method"),
        launches=line.maybe_count("launches"),
        accuracy=line.choice("accuracy", ACCURACIES),
        error_ulps=line.maybe_magnitude("error_ulps"),
        checked_share=line.maybe_number("checked_share"),
        compared_share=line.maybe_number("compared_share"),
        checked_calls=line.maybe_count("checked_calls"),
        fits_in_cache=line.maybe_flag("fits_in_cache"),
    )
