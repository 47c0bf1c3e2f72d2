"""Draws as many of a page's plots as keep it quick to make and small enough to mail."""

import base64
from collections.abc import Iterable, Sequence

from . import axes
from .figures import FigureFolder
from .plots.plot import Plot
from .plots.style import house_style, to_bytes

MOST_PLOTS = 150
_MOST_BYTES = 6_000_000


def draw_plots(
    sections: Iterable[Sequence[Plot]], most: int, folder: FigureFolder | None
) -> dict[Plot, str]:
    """Each plot as a data URI: a document of its own, so its ids cannot clash with another's.

    Sections take turns, so that a large one cannot crowd out the rest.
    """
    uris = {}
    spent = 0
    with house_style():
        for plot in axes.in_turns(sections)[:most]:
            figure = plot.draw()
            svg = base64.b64encode(to_bytes(figure, "svg")).decode()
            uris[plot] = f"data:image/svg+xml;base64,{svg}"
            if folder:
                folder.save(plot, figure)
            spent += len(svg)
            if spent > _MOST_BYTES:
                break
    return uris
