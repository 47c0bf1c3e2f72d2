"""Decides which problems may share a plot."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from . import axes, text
from .ranking import RankedProblem
from .study import Study

# The fewest values that make a line. Two thread counts are all that a small machine has.
_FEWEST_VALUES, _FEWEST_THREAD_COUNTS = 3, 2
# More rows than this make a plot that is taller than a printed page.
_MOST_ROWS = 10


@dataclass(frozen=True)
class Panel:
    """Problems of one run and one host, each with a label that tells it from the others."""

    title: str
    rankings: Sequence[RankedProblem]
    labels: Sequence[str]

    @property
    def on_images(self) -> bool:
        return self.rankings[0].problem.unit == "pixels"

    @property
    def has_work_fill(self) -> bool:
        """Whether the op's work is out of proportion to its rows, as attention's is."""
        # An image's work fill differs for another reason: the output's size is fixed. That
        # of pairs differs only by what a mask hides.
        if self.on_images or self.rankings[0].problem.unit == "pairs":
            return False
        return any(each.work_fill is not None for each in self.rankings)

    @property
    def computes_padding(self) -> bool:
        """Padding images for resize costs no arithmetic, and for conv2d it does."""
        return not (self.on_images and any(each.work_fill == 1 for each in self.rankings))


def fill_panels(study: Study, op: str) -> list[Panel]:
    """Series that differ in nothing but fill, from the most even batch to the most ragged."""
    swept = [each for each in study.ops[op] if each.problem.target_fill is not None]
    panels = []
    for group in axes.alike(swept, study.other_than("target_fill")):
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


def scaling_axes(study: Study) -> list[str]:
    """Those that lines may run along besides fill. One whose values are no numbers makes none."""
    return ["batch", "dim", "threads", *study.op_axes]


def scaling_panels(study: Study, op: str, axis: str) -> list[Panel]:
    """Series that differ in nothing but one of `scaling_axes`, from its least value up."""

    def value(ranking: RankedProblem) -> int:
        found = ranking.problem[axis]
        return found if isinstance(found, int) else 0  # A batch of "all" has no place on a line.

    rankings = sorted((each for each in study.ops[op] if value(each)), key=value)
    series = [(group, "") for group in axes.alike(rankings, study.other_than(axis))]
    if axis == "batch":
        series += _growing_with_batch(study, rankings)
    fewest = _FEWEST_THREAD_COUNTS if axis == "threads" else _FEWEST_VALUES
    panels = []
    for group, per_item in series:
        if len(group) < fewest or len(set(map(value, group))) < len(group):
            continue
        first = group[0].problem
        title = axes.joined(
            f"{study.op_name(first, without=[axis])} on {study.source(first)}",
            per_item,
            study.setting(first, without=[axis, "target_rows"] if per_item else [axis]),
        )
        panels.append(Panel(title, group, [_scaling_label(each, value(each)) for each in group]))
    return panels


def _growing_with_batch(
    study: Study, rankings: Sequence[RankedProblem]
) -> list[tuple[list[RankedProblem], str]]:
    """Series whose target rows keep in step with the batch, as they do unless --rows is given."""
    same = study.other_than("batch", "target_rows")
    groups = axes.grouped(
        (each for each in rankings if each.problem.target_rows),
        lambda each: (
            axes.values(each.problem, same),
            (each.problem.target_rows or 0) / int(each.problem.batch),
        ),
    )
    return [
        (group, f"{per_item:,.10g} {group[0].problem.unit} an item")
        for (_, per_item), group in groups.items()
    ]


def source_panels(study: Study, op: str) -> list[Panel]:
    """The problems of an op that are in no series, one row for each source of sizes."""
    series = fill_panels(study, op)
    series += (panel for axis in scaling_axes(study) for panel in scaling_panels(study, op, axis))
    return _by_source(study, study.ops[op], series)


def generated_panels(study: Study, op: str) -> list[Panel]:
    """The problems of an op on generated sizes that are in no fill series, a row for each."""
    generated = [each for each in study.ops[op] if not each.problem.is_real]
    return _by_source(study, generated, fill_panels(study, op))


def _by_source(
    study: Study, rankings: Sequence[RankedProblem], series: Sequence[Panel]
) -> list[Panel]:
    in_series = {each.problem for panel in series for each in panel.rankings}
    rest = [each for each in rankings if each.problem not in in_series]
    inside = [axis for axis in study.varying if axis in axes.SIZE_AXES]
    panels = []
    for real, unit in itertools.product((True, False), study.units):
        chosen = [
            each for each in rest if each.problem.is_real == real and each.problem.unit == unit
        ]
        for group in axes.alike(chosen, study.other_than(*axes.SIZE_AXES)):
            first = group[0].problem
            title = axes.joined(
                f"{study.op_name(first)} on {'real' if real else 'generated'} sizes",
                study.setting(first, without=axes.SIZE_AXES),
            )
            labels = [
                axes.joined(study.source(each.problem), axes.describe(each.problem, inside))
                for each in group
            ]
            panels.append(Panel(title, group, axes.unambiguous(labels, group)))
    return panels


def workload_panels(study: Study) -> list[Panel]:
    return batch_panels(study, (each for each in study.rankings if each.problem.is_real))


def batch_panels(
    study: Study, rankings: Iterable[RankedProblem], without: Collection[str] = ()
) -> list[Panel]:
    """One panel for each batch, one row for each op. Titles leave out the axes `without`."""
    # The setting has the dtype and dim where the sweep varied them; an op's own are in its row.
    same = study.other_than("op", "params", *study.op_axes, "dtype", "dim")
    groups = axes.grouped(
        rankings,
        lambda each: (axes.values(each.problem, same), study.setting(each.problem), each.batch),
    )
    return [
        Panel(
            axes.joined(study.source(group[0].problem), study.setting(group[0].problem, without)),
            group,
            axes.unambiguous([study.op_name(each.problem) for each in group], group),
        )
        for group in groups.values()
    ]


def in_parts(panels: Iterable[Panel]) -> list[Panel]:
    """Cuts up those that have too many rows for one plot."""
    parts = []
    for panel in panels:
        count = math.ceil(len(panel.rankings) / _MOST_ROWS)
        rows = math.ceil(len(panel.rankings) / count)
        for part in range(count):
            chosen = slice(part * rows, (part + 1) * rows)
            title = axes.joined(panel.title, f"part {part + 1} of {count}" if count > 1 else "")
            parts.append(Panel(title, panel.rankings[chosen], panel.labels[chosen]))
    return parts


def as_rows(series: Panel) -> Panel:
    """One of `fill_panels`, for a plot that has no fill axis to explain its labels."""
    return replace(series, labels=[f"fill {label}" for label in series.labels])


def _scaling_label(ranking: RankedProblem, value: int) -> str:
    """With the fill, because a larger draw from one source tends to hold a longer item."""
    return f"{value:,} (fill {text.fill(ranking.batch.fill)})" if ranking.batch else f"{value:,}"


def _fill_label(ranking: RankedProblem) -> str:
    if ranking.batch:
        return text.fill(ranking.batch.fill)
    return f"{text.fill(ranking.problem.target_fill)} (not reached)"
