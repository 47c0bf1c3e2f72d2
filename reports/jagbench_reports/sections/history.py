"""Each cell over the builds, and its steps."""

from dataclasses import dataclass, replace

from .. import axes, text
from ..history import Series, Step, Track
from ..history.builds import build_of
from ..history.steps import LEAST_CHANGE
from ..marks import Mark
from ..plots.history import history_plot
from ..plots.plot import Plot
from ..study import Study
from . import Section


@dataclass(frozen=True)
class Row:
    title: str
    backend: str
    step: Step
    track: Track

    @property
    def same_build(self) -> bool:
        runs = self.track.runs
        return build_of(runs[self.step.last_before]) == build_of(runs[self.step.first_after])


def history(study: Study) -> Section | None:
    if not study.tracks:
        return None
    tracks = [(track, _rows(track), _plots(track, study.marks)) for track in study.tracks]
    context = {"tracks": tracks, "least_change": text.share(LEAST_CHANGE)}
    return Section("history", "History", context, axes.in_turns(plots for *_, plots in tracks))


def history_sentence(study: Study) -> str | None:
    """For the summary."""
    if not study.tracks:
        return None
    cells = sum(len(track.series) for track in study.tracks)
    runs = sum(len(track.runs) for track in study.tracks)
    rows = [row for track in study.tracks for row in _rows(track)]
    confirmed = [row for row in rows if row.step.confirmed]
    sentence = f"{text.counted(cells, 'cell')} over {runs:,} runs, with "
    sentence += f"{text.counted(len(confirmed), 'step')}." if confirmed else "no step."
    worst = max(confirmed, key=lambda row: row.step.ratio, default=None)
    if worst and worst.step.ratio > 1:
        step, labels = worst.step, worst.track.labels
        sentence += (
            f" The worst is {text.factor(step.ratio)} the {step.quantity}, for {worst.backend} in "
            f"{worst.title}, between {labels[step.last_before]} and {labels[step.first_after]}."
        )
    if unconfirmed := len(rows) - len(confirmed):
        sentence += f" Unconfirmed until more runs follow: {text.counted(unconfirmed, 'change')}."
    return sentence


def _problems(track: Track) -> dict[str, list[Series]]:
    """The series of each problem by its title, which names what varies among those followed."""
    groups = axes.grouped(track.series, lambda series: series.cell.problem.id)
    # One problem has had many runs, hosts and folders, and none of those belongs in its title.
    cells = tuple(
        replace(each[0].cell, problem=replace(each[0].cell.problem, run=0, host=""))
        for each in groups.values()
    )
    together = Study([replace(track.runs[-1], number=0, cells=cells)])
    titles = [together.title(ranking.problem) for ranking in together.rankings]
    return dict(zip(axes.unambiguous(titles, together.rankings), groups.values(), strict=True))


def _rows(track: Track) -> list[Row]:
    rows = [
        Row(title, series.cell.backend, step, track)
        for title, group in _problems(track).items()
        for series in group
        for step in series.steps
    ]
    return sorted(rows, key=lambda row: -row.step.ratio)


def _plots(track: Track, marks: dict[str, Mark]) -> list[Plot]:
    """Problems with steps come first. Memory is drawn only where it changed."""

    def worst(group: list[Series]) -> float:
        return max((step.ratio for series in group for step in series.steps), default=0)

    plots = []
    for title, group in sorted(_problems(track).items(), key=lambda item: -worst(item[1])):
        group.sort(key=lambda series: list(marks).index(series.cell.backend))
        stepped = (step.quantity for series in group for step in series.steps)
        for quantity in dict.fromkeys(["time", *stepped]):
            plots.append(history_plot(title, track, group, marks, quantity))
    return plots
