"""Draws a page's plots, and saves the files of `--figures`."""

import base64
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from . import axes
from .csv_text import csv_text
from .output import write_atomically
from .plots.plot import Plot
from .plots.style import FORMATS, house_style, to_bytes

# These keep a page quick to make, and small enough to mail.
MOST_PLOTS = 150
_MOST_BYTES = 6_000_000
_LONGEST_STEM = 100


class FigureFolder:
    """It gets each plot in three formats, and its data."""

    def __init__(self, path: Path, spared: Collection[Path]) -> None:
        """No figure takes the place of one of `spared`, which have their links followed."""
        self._path = path
        folder = path.resolve()
        self._spared = {file.stem for file in spared if file.parent == folder}
        self._stems: set[str] = set()

    def save(self, plot: Plot, figure: Figure) -> None:
        stem = self._new_stem(f"{plot.kind} {plot.subject}")
        for extension in FORMATS:
            write_atomically(self._path / f"{stem}.{extension}", to_bytes(figure, extension))
        write_atomically(self._path / f"{stem}.csv", csv_text(plot.data).encode())

    def _new_stem(self, words: str) -> str:
        """Safe in any file system, shell and LaTeX source, whatever names a user's files have."""
        plain = re.sub(r"[^a-z0-9_]+", "-", words.lower())[:_LONGEST_STEM].strip("-")
        stem, copy = plain, 1
        while stem in self._stems or stem in self._spared:
            copy += 1
            # No plain stem has two hyphens in a row, so this cannot take a later plot's.
            stem = f"{plain}--{copy}"
        self._stems.add(stem)
        return stem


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
