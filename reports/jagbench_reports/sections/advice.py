"""What `jagbench advise` recommended, and the plans that it chose among."""

import math
from dataclasses import dataclass

from .. import axes, text
from ..advice import Advice, Plan
from ..plots.plans import EPOCH_TIME, WORST_PEAK, plans_plot
from ..plots.plot import Plot
from ..results import STATUSES, Cell, Run
from ..study import Study
from . import Section
from .summary import build_cautions


@dataclass(frozen=True)
class AdviceBlock:
    run: Run
    advice: Advice
    sentence: str
    cautions: list[str]
    leaders: list[Plan]
    plots: dict[str, list[Plot]]  # By sampler, the best first.
    checks: list[list[Cell]]  # The cells of each batch on which the backends were checked.


def advice(study: Study) -> Section | None:
    blocks = [_block(study, run, study.advice[run.number]) for run in study.advised_runs]
    plots = axes.in_turns(
        [plot for pair in block.plots.values() for plot in pair] for block in blocks
    )
    context = {"blocks": blocks, "statuses": STATUSES}
    return Section("advice", "Advice", context, plots) if blocks else None


def _block(study: Study, run: Run, advice: Advice) -> AdviceBlock:
    scope = f"run {run.number}" if len(study.advised_runs) > 1 else ""
    leaders = _leaders(advice)
    plots = {
        sampler: [
            plans_plot(advice, sampler, quantity, study.marks, scope)
            for quantity in (EPOCH_TIME, WORST_PEAK)
        ]
        for sampler in dict.fromkeys(plan.sampler for plan in leaders)
    }
    checks = list(axes.grouped(run.cells, lambda cell: cell.problem).values())
    cautions = [*_doubts(advice), *build_cautions(run, "This run"), *run.warnings]
    return AdviceBlock(run, advice, _sentence(advice), cautions, leaders, plots, checks)


def _leaders(advice: Advice) -> list[Plan]:
    """The advised plan, then the baseline and the best of each sampler and backend, in order."""
    ordered = sorted(advice.plans, key=lambda plan: plan is not advice.plan)
    groups = [
        *axes.grouped(ordered, lambda plan: plan.sampler).values(),
        *axes.grouped(ordered, lambda plan: plan.backend).values(),
    ]
    wanted = {advice.baseline_plan, *(group[0] for group in groups)}
    return [plan for plan in ordered if plan in wanted]


def _sentence(advice: Advice) -> str:
    plan, baseline = advice.plan, advice.baseline_plan
    if plan is None:
        return _nothing_to_advise(advice)
    opening = "Use" if advice.decided else "The best plan so far is"
    sentence = f"{opening} {_named(advice, plan)}: an epoch should take "
    sentence += text.duration(plan.epoch_ns)
    if baseline is None:
        return f"{sentence}."
    if baseline is plan:
        return f"{sentence}, and this is already the baseline."
    if not baseline.fits:
        return f"{sentence}, while {_named(advice, baseline)} do not fit in memory."
    speedup = text.factor(baseline.epoch_ns / plan.epoch_ns)
    return f"{sentence}, a speed-up of {speedup} over {_named(advice, baseline)}."


def _nothing_to_advise(advice: Advice) -> str:
    if not advice.plans:
        return "No plan is advised, because no backend could be timed."
    limit = text.size(advice.max_memory) if advice.max_memory else "memory"
    least = min(filter(None, (plan.worst_peak_bytes for plan in advice.plans)), default=None)
    need = f": the least that any needs for its worst batch is {text.size(least)}" if least else ""
    return f"No plan fits in {limit}{need}."


def _named(advice: Advice, plan: Plan) -> str:
    return f"{advice.batches_of(plan)} with the {plan.backend} backend"


def _doubts(advice: Advice) -> list[str]:
    doubts = []
    if advice.plan and not advice.decided:
        seconds = advice.needed_seconds
        remedy = f"--budget {math.ceil(seconds)}" if seconds else "a larger --budget"
        doubts.append(f"There was too little time to be sure. Ask again with {remedy}.")
    if advice.plan and advice.plan.extrapolated:
        doubts.append(
            "This plan's time is extrapolated: much of it is in batches larger than any that "
            "was timed."
        )
    return doubts
