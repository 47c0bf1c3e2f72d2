"""What was compared, what to beware of, and what was found."""

from collections import Counter

from .. import axes, text
from ..findings import findings
from ..results import FAILURES, Run
from ..study import Study
from . import Section
from .history import history_sentence

_FAILED = {
    "wrong": "gave a wrong result",
    "invalid": "had a time that cannot be trusted, or a leak,",
    "crashed": "crashed",
    "timeout": "timed out",
}
# A run is noisy when, in this share of its cells, the interval's ends are this factor apart.
_NOISY_SHARE, _NOISY_FACTOR = 0.1, 1.5


def summary(study: Study) -> Section:
    problems = [ranking.problem for ranking in study.rankings]
    shares = [cell.measured.compared_share for cell in study.cells if cell.measured]
    shared = (
        axes.describe(problem, [axis])
        for axis, problem in study.shared.items()
        if axis not in ("run", "host", "target_rows")
    )
    return Section(
        "summary",
        "Summary",
        {
            "real": list(dict.fromkeys(study.sizes_name(p) for p in problems if p.is_real)),
            "generators": list(dict.fromkeys(p.sizes for p in problems if not p.is_real)),
            "fills": sorted({p.target_fill for p in problems if p.target_fill}, reverse=True),
            "shared": axes.joined(*shared),
            "fixed": _fixed(study),
            "statuses": Counter(cell.status for cell in study.cells),
            "partly_checked": [share for share in shares if share < 1],
            "ordinary": Counter(
                cell.backend
                for cell in study.cells
                if cell.measured and cell.measured.accuracy == "ordinary"
            ),
            "compared": any(len(each.measured) > 1 for each in study.rankings),
            "cautions": _cautions(study),
            "history": history_sentence(study),
            "findings": findings(study),
            "measured": [cell for cell in study.cells if cell.measured],
        },
    )


def _fixed(study: Study) -> list[str]:
    """For example "adamw and l2_norm: dim 1". What varies within an op is in its labels instead."""

    def phrase(op: str) -> str:
        problems = [each.problem for each in study.ops[op]]
        fixed = axes.fixed(problems[0])
        fixed += (axis for axis in study.op_axes if isinstance(problems[0][axis], int))
        varying = axes.varying(problems, fixed)
        return axes.describe(problems[0], (axis for axis in fixed if axis not in varying))

    groups = axes.grouped(study.ops, phrase)
    return [f"{text.listed(ops)}: {values}" for values, ops in groups.items() if values]


def build_cautions(run: Run, name: str) -> list[str]:
    debug = (run.build.type or "").lower() == "debug"
    return [f"{name} used a debug build, whose times say little about real use."] if debug else []


def _losses_to_other_programs(run: Run) -> str:
    """For example "43% from jagged, 12% from loop". Empty if none is worth a caution."""
    most: dict[str, float] = {}
    for cell in run.cells:
        share = (cell.measured and cell.measured.preempted_share) or 0
        if share > run.busy_share:
            most[cell.backend] = max(most.get(cell.backend, 0), share)
    return ", ".join(f"{share:.0%} from {backend}" for backend, share in sorted(most.items()))


def _cautions(study: Study) -> list[str]:
    cautions = []
    failed = Counter((cell.backend, cell.status) for cell in study.cells if cell.status in FAILURES)
    if failed:
        parts = (
            f"{backend} {_FAILED[status]} in {text.counted(count, 'cell')}"
            for (backend, status), count in failed.items()
        )
        cautions.append(f"Failed, and left out of every ranking: {text.listed(parts)}.")
    if not any(cell.measured for cell in study.cells):
        cautions.append("No cell was measured, so nothing is ranked.")
    elif not any(study.baseline in ranking.measured for ranking in study.rankings):
        filtered = study.filters and study.baseline in study.marks
        why = "has no measured cell under these filters" if filtered else "was not measured"
        cautions.append(
            f"The baseline, {study.baseline}, {why}, so there are no speed-ups. "
            "Choose another with --baseline."
        )
    if undecided := sum(bool(each.undecided) for each in study.rankings):
        cautions.append(
            f"Undecided: {undecided:,} of {text.counted(len(study.rankings), 'problem')}, where "
            "the times were too noisy to name a winner. No map or finding about time counts them."
        )
    for run in study.runs:
        name = f"Run {run.number}" if len(study.recorded_cells) > 1 else "This run"
        recorded = study.recorded_cells[run.number]
        if run.planned_cells and recorded < run.planned_cells:
            cautions.append(
                f"{name} is partial: it has {recorded:,} of "
                f"{text.counted(run.planned_cells, 'planned cell')}."
            )
        cautions += build_cautions(run, name)
        if run.command[1:2] == ["advise"] and any(
            "downsized" in cell.problem.sizes for cell in run.cells
        ):
            cautions.append(
                f"{name} has batches that advise cut down, marked “downsized”. They have the "
                "data's fill, but not its size."
            )
        timed = [cell.measured for cell in run.cells if cell.measured]
        wide = sum(each.time_high_ns > _NOISY_FACTOR * each.time_low_ns for each in timed)
        if wide > _NOISY_SHARE * len(timed):
            cautions.append(
                f"{name} is noisy: in {wide:,} of {text.counted(len(timed), 'measured cell')}, the "
                f"95% interval of the time spans more than {_NOISY_FACTOR:g}×. Its "
                "speed-ups say little; repeat it on an idle machine, or with a longer --min-time."
            )
        if losses := _losses_to_other_programs(run):
            cautions.append(
                f"{name} was on a busy machine, so some times are too long. Other programs took "
                f"up to {losses}. The CSV export has each cell's preempted_share."
            )
    cautions.extend(warning for run in study.given_runs for warning in run.warnings)
    return cautions
