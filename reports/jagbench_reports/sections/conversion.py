"""What converting costs, for problems that were timed both alone and end to end."""

from ..conversion import conversions
from ..panels import batch_panels, in_parts
from ..plots.conversion import conversion_plot
from ..study import Study
from . import Section


def conversion(study: Study) -> Section:
    found = conversions(study)
    cards = []
    for panel in in_parts(batch_panels(study, (each.alone for each in found.values()), ["timing"])):
        pairs = [found[each.problem] for each in panel.contests]
        cards.append((panel, pairs, conversion_plot(study, panel, pairs)))
    context = {"cards": cards, "timings": sorted({each.problem.timing for each in study.contests})}
    return Section("conversion", "Conversion cost", context, [plot for *_, plot in cards])
