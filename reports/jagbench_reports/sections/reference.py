"""The sections for look-up: tables of what was recorded, and the glossary."""

from collections import Counter

from .. import axes
from ..key_access import against_plain
from ..results import STATUSES
from ..roofline import ceiling_share
from ..study import Study
from . import Section

# Support and correctness depend on these, and seldom on the sizes.
_VARIANTS = ("run", "host", "device", "dtype", "pass", "layout")


def key_access(study: Study) -> Section | None:
    """What paging costs and what a window saves."""
    pairs = against_plain(study)
    return Section("key_access", "Pages and windows", {"pairs": pairs}) if pairs else None


def support(study: Study) -> Section:
    """Which backend ran which op, and whether it was right."""
    rows = []
    for op, rankings in study.ops.items():
        problems = [each.problem for each in rankings]
        named = [
            axis for axis in _VARIANTS if axis in study.varying or axes.varying(problems, [axis])
        ]
        for group in axes.alike(rankings, named):
            statuses = {
                name: Counter(each.cells[name].status for each in group if name in each.cells)
                for name in study.backends
            }
            rows.append((op, axes.describe(group[0].problem, named), statuses))
    return Section("support", "Conformance and support", {"rows": rows})


def unmeasured(study: Study) -> Section:
    """Failures first. Backends that share a problem, a status and a reason share a row."""
    cells = [cell for each in study.rankings for cell in each.cells.values() if not cell.measured]
    cells.sort(key=lambda cell: STATUSES.index(cell.status))
    rows = axes.grouped(
        cells, lambda cell: (cell.problem, cell.status, cell.reason, cell.needed_bytes)
    )
    return Section("unmeasured", "Skipped and failed cells", {"rows": list(rows.values())})


def cells(study: Study) -> Section:
    titles = [study.title(each.problem) for each in study.rankings]
    rows = zip(axes.unambiguous(titles, study.rankings), study.rankings, strict=True)
    shares = {
        (cell.problem, cell.backend): share
        for cell in study.cells
        if (share := ceiling_share(cell, study.gpu(cell.problem)))
    }
    measured = [cell.measured for cell in study.cells if cell.measured]
    device_times = any(each.device_time_ns is not None for each in measured)
    context = {
        "problems": list(rows),
        "ceiling_shares": shares,
        "device_times": device_times,
        "errors": any(each.error_ulps is not None for each in measured),
        "checked_calls": any(each.checked_calls is not None for each in measured),
        "statuses": sorted({cell.status for cell in study.cells}, key=STATUSES.index),
    }
    return Section("cells", "All cells", context)


def provenance(study: Study) -> Section:
    runs = []
    for run in study.shown_runs:
        own = run.machine.host or ""
        alike = {cell.host for cell in run.cells if cell.problem.host == own} - {own}
        others = {cell.problem.host for cell in run.cells} - {own}
        seeds = {cell.problem["seed"] for cell in run.cells}
        runs.append((run, sorted(alike), sorted(others), sorted(seeds)))
    return Section("provenance", "Machine, build and command", {"runs": runs})


def glossary(study: Study) -> Section:
    methods: dict[str, list[str]] = {}
    for cell in study.cells:
        method = cell.measured.memory_method if cell.measured else None
        if method and method != "allocator" and cell.backend not in methods.setdefault(method, []):
            methods[method].append(cell.backend)
    cpu_ceilings = any(cell.measured and cell.measured.ceiling_gb_per_s for cell in study.cells)
    context = {
        "methods": methods,
        "cpu_ceilings": cpu_ceilings,
        "of_ops": study.cells or any(not each.measured.model for each in study.advice.values()),
        "of_models": any(each.measured.model for each in study.advice.values()),
    }
    return Section("glossary", "Glossary", context)
