"""Maps of the fastest backend over fill and size."""

from ..plots.winner_map import winner_plot
from ..study import Study
from ..winner_map import winner_maps
from . import Section


def winners(study: Study) -> Section | None:
    plots = [winner_plot(study, each) for each in winner_maps(study)]
    return Section("winners", "Who wins where", {"plots": plots}, plots) if plots else None
