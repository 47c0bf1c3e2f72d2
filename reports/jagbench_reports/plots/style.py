"""The look that all plots share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure

WIDTH = 4.7  # Inches. Two plots fit across a page, and one is still legible on a phone.
MARKER_SIZE = 6.5  # Points.
LINE_HEIGHT = 0.19  # Inches, of one line of text.
MUTED = "#5b6470"
CACHE_COLOUR = "#ecf5fb"

_RC = {
    "font.size": 10,
    "text.parse_math": False,  # A `$` in a user's name is a dollar sign.
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.edgecolor": "#9aa3ad",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e6ea",
    "svg.fonttype": "none",  # The browser has fonts for scripts that matplotlib's lacks.
    "svg.hashsalt": "jagbench",  # The same results give the same bytes.
}


@contextmanager
def house_style() -> Iterator[None]:
    """Shuts out the user's matplotlibrc, which may ask for LaTeX or a dark theme."""
    with matplotlib.style.context(["default", _RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from|Matplotlib currently")
        yield


def to_svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with house_style():
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
