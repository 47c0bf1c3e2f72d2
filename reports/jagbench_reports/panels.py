"""Decides which problems may share a plot."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import axes, text
from .ranking import Contest
from .study import Study


@dataclass(frozen=True)
class Panel:
    """Problems of one run and one host, each with a label that tells it from the others."""

    title: str
    contests: Sequence[Contest]
    labels: Sequence[str]


def fill_panels(study: Study, op: str) -> list[Panel]:
    """Series that differ in nothing but fill, from the most even batch to the most ragged."""
    swept = [each for each in study.ops[op] if each.problem.target_fill is not None]
    panels = []
    for group in axes.alike(swept, axes.other_than("target_fill")):
        # A repeated fill means a difference on an axis that this version cannot see.
        if len(group) < 2 or len({each.problem.target_fill for each in group}) < len(group):
            continue
        group.sort(key=lambda each: -(each.problem.target_fill or 0))
        first = group[0].problem
        title = axes.joined(
            f"{study.op_name(first)} on {study.sizes_name(first)} sizes", study.setting(first)
        )
        panels.append(Panel(title, group, [_fill_label(each) for each in group]))
    return panels


def source_panels(study: Study, op: str) -> list[Panel]:
    """The problems of an op that are in no fill series, one row for each source of sizes."""
    in_series = {each.problem for panel in fill_panels(study, op) for each in panel.contests}
    rest = [each for each in study.ops[op] if each.problem not in in_series]
    inside = [axis for axis in study.varying if axis in axes.SIZE_AXES]
    outside = [axis for axis in study.varying if axis not in axes.SIZE_AXES]
    panels = []
    for real in (True, False):
        chosen = [each for each in rest if each.problem.is_real == real]
        for group in axes.alike(chosen, axes.other_than(*axes.SIZE_AXES)):
            first = group[0].problem
            title = axes.joined(
                f"{study.op_name(first)} on {'real' if real else 'generated'} sizes",
                axes.describe(first, outside),
            )
            labels = [
                axes.joined(study.source(each.problem), axes.describe(each.problem, inside))
                for each in group
            ]
            panels.append(Panel(title, group, axes.unambiguous(labels, group)))
    return panels


def workload_panels(study: Study) -> list[Panel]:
    """One panel for each batch of real sizes, one row for each op."""
    same = axes.other_than("op", "params")
    groups = axes.grouped(
        (each for each in study.contests if each.problem.is_real),
        lambda each: (axes.values(each.problem, same), each.batch),
    )
    return [
        Panel(
            axes.joined(study.source(group[0].problem), study.setting(group[0].problem)),
            group,
            axes.unambiguous([study.op_name(each.problem) for each in group], group),
        )
        for group in groups.values()
    ]


def _fill_label(contest: Contest) -> str:
    if contest.batch:
        return text.fill(contest.batch.fill)
    return f"{text.fill(contest.problem.target_fill)} (not reached)"
