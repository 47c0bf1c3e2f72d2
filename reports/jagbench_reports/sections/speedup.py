"""The winner of each op on each batch of real sizes."""

from ..panels import workload_panels
from ..plots.metrics import relative_speed
from ..plots.rows import rows_figure
from ..study import Study
from . import Section, image


def workloads(study: Study) -> Section | None:
    cards = []
    for panel in workload_panels(study):
        metric = relative_speed(panel.contests, study.baseline)
        alt = f"{metric.name} of each backend, for each op on {panel.title}."
        cards.append((panel, image(rows_figure(study, panel, metric), alt)))
    return Section("workloads", "Winners on real sizes", {"cards": cards}) if cards else None
