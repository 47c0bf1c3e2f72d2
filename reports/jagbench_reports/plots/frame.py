"""An empty figure with its titles and legend, sized so that neither is cut off."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .. import text
from ..marks import Mark
from .metrics import Point
from .style import CACHE_COLOUR, LINE_HEIGHT, MARKER_SIZE, MUTED, WIDTH

Entry = tuple[str, Artist]

_LEGEND_CHARACTERS = 60  # Across one plot, counting a marker and its gaps as four.


def wrapped(label: str, width: int, lines: int) -> str:
    """Breaks a label into at most so many lines, keeping its end if some must go."""
    clauses = label.replace(", ", ",\n").splitlines()
    parts: list[str] = []
    # Between clauses if they fit, so that "batch" stays with its number.
    for clause in clauses:
        if parts and len(parts[-1]) + len(clause) < width:
            parts[-1] += f" {clause}"
        else:
            parts += textwrap.wrap(clause, width)
    if len(parts) > lines:
        parts = textwrap.wrap(label, width)
    if len(parts) > lines:
        parts = [*parts[: lines - 1], "…" + label[1 - width :]]
    return "\n".join(parts)


def memory_notes(points: Sequence[Point], shaded_bytes: int | None) -> list[Entry]:
    """The legend's entries for what a memory plot shows besides the backends."""
    notes: list[Entry] = []
    if any(point.needed_only for point in points):
        hollow = Line2D([], [], ls="", marker="o", ms=MARKER_SIZE + 1, mfc="white", mec=MUTED)
        notes.append(("hollow: over the memory limit, so not run", hollow))
    if shaded_bytes:
        shade = Patch(facecolor=CACHE_COLOUR, edgecolor=MUTED, lw=0.4)
        notes.append((f"shaded: within the {text.size(shaded_bytes)} last-level cache", shade))
    return notes


def new_figure(
    titles: Sequence[str], height: float, marks: Mapping[str, Mark], notes: Sequence[Entry]
) -> tuple[Figure, list[Axes]]:
    """Plots side by side, one for each title and `height` inches tall, above one legend."""
    titles = [wrapped(title, 40, 4) for title in titles]
    entries = [(wrapped(name, 48, 1), _sample(mark)) for name, mark in marks.items()]
    widest = max(len(name) for name, _ in entries)
    columns = min(len(entries), len(titles) * _LEGEND_CHARACTERS // (widest + 4))
    notes_top = 0.06 + LINE_HEIGHT * math.ceil(len(notes) / len(titles))
    legend_top = notes_top + LINE_HEIGHT * math.ceil(len(entries) / columns)
    height += legend_top + LINE_HEIGHT * max(title.count("\n") for title in titles)
    footer = (legend_top + 0.05) / height
    figure = Figure(figsize=(WIDTH * len(titles), height))
    figure.set_layout_engine("constrained", rect=(0, footer, 1, 1 - footer))
    plots = [figure.add_subplot(1, len(titles), i + 1) for i in range(len(titles))]
    for plot, title in zip(plots, titles, strict=True):
        plot.set_title(title)
    _legend(figure, entries, columns, legend_top / height)
    if notes:
        _legend(figure, notes, len(titles), notes_top / height)
    return figure, plots


def _sample(mark: Mark) -> Line2D:
    return Line2D([], [], ls="", marker=mark.marker, ms=MARKER_SIZE, color=mark.colour)


def _legend(figure: Figure, entries: Sequence[Entry], columns: int, top: float) -> None:
    legend = figure.legend(
        [sample for _, sample in entries],
        ["name"] * len(entries),
        loc="upper center",
        bbox_to_anchor=(0.5, top),
        ncols=columns,
        frameon=False,
        fontsize=9.5,
        borderaxespad=0,
        borderpad=0.2,
        labelspacing=0.35,
        columnspacing=0.9,
        handlelength=1,
        handletextpad=0.3,
    )
    # Set afterwards, because matplotlib drops an entry whose label starts with an underscore.
    for label, (name, _) in zip(legend.get_texts(), entries, strict=True):
        label.set_text(name)
