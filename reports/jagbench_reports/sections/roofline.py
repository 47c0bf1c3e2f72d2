"""How near the backends come to what the machine can do."""

from ..plots.roofline import roofline_plot
from ..roofline import rooflines, standings
from ..study import Study
from . import Section


def roofline(study: Study) -> Section | None:
    cards = [(standings(study, each), roofline_plot(study, each)) for each in rooflines(study)]
    plots = [plot for _, plot in cards]
    return Section("roofline", "Roofline", {"cards": cards}, plots) if cards else None
