"""An empty figure with its titles and legend, sized so that neither is cut off."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path

from .. import text
from ..marks import Mark
from ..panels import Panel
from .metrics import Point
from .style import CACHE_COLOUR, LIMIT_LINE, LINE_HEIGHT, MARKER_SIZE, MUTED, RULE, WIDTH

Entry = tuple[str, Artist]

_TITLE_CHARACTERS_AN_INCH = 9.5
_RIGHT_MARGIN = 0.25  # Inches, for half of the last tick's label.
_LEGEND_SIZE = 9.5  # Points.
_LEGEND_ROW, _LEGEND_GAPS = 0.19, 0.3  # Inches. The gaps of an entry include its sample.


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


def limit_note() -> Entry:
    sample = Line2D([], [], **LIMIT_LINE)
    return "the most that skipping padding alone could win", sample


def remark(words: str) -> Entry:
    return wrapped(words, 58, 1), Line2D([], [], ls="")


def text_width(labels: Iterable[str], size: float = 10) -> float:
    """Inches, of the widest line of any label."""
    font = FontProperties(size=size)
    lines = (line for label in labels for line in label.splitlines() if line)
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return max(widths, default=0) / 72


def new_figure(
    titles: Sequence[str],
    height: float,
    marks: Mapping[str, Mark],
    notes: Sequence[Entry] = (),
    *,
    width: float = WIDTH,
    left: float = 0.9,
    below: float = 0.52,
    above: float = 0.08,
) -> tuple[Figure, list[Axes]]:
    """Plots side by side, one for each title and `height` tall, above one legend.

    The margins are the room for labels, and all lengths are in inches. A layout engine would find
    the margins by itself, at over twice the time a plot.
    """
    characters = int(width * _TITLE_CHARACTERS_AN_INCH)
    titles = [title if "\n" in title else wrapped(title, characters, 4) for title in titles]
    across = width * len(titles)
    entries = [(wrapped(name, 48, 1), _sample(mark)) for name, mark in marks.items()]
    legends = [(each, _columns(each, across)) for each in (entries, notes) if each]
    heights = [_LEGEND_ROW * math.ceil(len(each) / columns) for each, columns in legends]
    bottom = 0.08 + sum(heights) + below
    title_lines = 1 + max(title.count("\n") for title in titles)
    total = bottom + height + above + LINE_HEIGHT * title_lines + 0.04
    figure = Figure(figsize=(across, total))
    plots = []
    for i, title in enumerate(titles):
        middle, top = (i + 0.5) / len(titles), 1 - 0.05 / total
        figure.text(middle, top, title, ha="center", va="top", size=10.5, weight="bold")
        inside = (width - left - _RIGHT_MARGIN) / across
        plots.append(
            figure.add_axes(((i * width + left) / across, bottom / total, inside, height / total))
        )
    for i, (each, columns) in enumerate(legends):
        _legend(figure, each, columns, (0.08 + sum(heights[i:])) / total)
    return figure, plots


def new_rows_figure(
    panel: Panel, lane: float, marks: Mapping[str, Mark], notes: Sequence[Entry]
) -> tuple[Figure, Axes, dict[str, float]]:
    """A plot with a labelled row for each problem at y = 0, 1, ..., and each backend's offset."""
    labels = [wrapped(label, 16, 5) for label in panel.labels]
    lines = 1 + max(label.count("\n") for label in labels)
    row = max(lane * (len(marks) + 1), LINE_HEIGHT * (lines + 0.5))
    left = max(text_width(labels) + 0.15, 0.4)
    figure, (plot,) = new_figure([panel.title], row * len(labels), marks, notes, left=left)
    plot.set_yticks(range(len(labels)), labels=labels)
    plot.set_ylim(len(labels) - 0.5, -0.5)
    plot.tick_params(axis="y", length=0)
    between = [place - 0.5 for place in range(1, len(labels))]
    plot.hlines(between, 0, 1, colors=RULE, lw=0.7, zorder=1, transform=plot.get_yaxis_transform())
    return figure, plot, {name: (i + 1) / (len(marks) + 1) - 0.5 for i, name in enumerate(marks)}


def _sample(mark: Mark) -> Line2D:
    return Line2D([], [], ls="", marker=mark.marker, ms=MARKER_SIZE * mark.scale, color=mark.colour)


def _columns(entries: Sequence[Entry], room: float) -> int:
    """The most that fit. matplotlib fills them one after another, the first ones fullest."""
    widths = [text_width([name], _LEGEND_SIZE) + _LEGEND_GAPS for name, _ in entries]
    for columns in range(len(entries), 1, -1):
        rows, fuller = divmod(len(entries), columns)
        ends = [i * rows + min(i, fuller) for i in range(columns + 1)]
        if sum(max(widths[a:b]) for a, b in itertools.pairwise(ends)) <= room:
            return columns
    return 1


def _legend(figure: Figure, entries: Sequence[Entry], columns: int, top: float) -> None:
    legend = figure.legend(
        [sample for _, sample in entries],
        ["name"] * len(entries),
        loc="upper center",
        bbox_to_anchor=(0.5, top),
        ncols=columns,
        frameon=False,
        fontsize=_LEGEND_SIZE,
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
