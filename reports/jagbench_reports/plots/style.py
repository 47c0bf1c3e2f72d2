"""The look that all plots share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

WIDTH = 4.7  # Inches. Two plots fit across a page, and one is still legible on a phone.
MARKER_SIZE = 6.5  # Points.
LINE_HEIGHT = 0.19  # Inches, of one line of text.
MUTED = "#5b6470"
RULE = "#c5cbd2"
INK = "#1b2129"
CACHE_COLOUR = "#ecf5fb"
LIMIT_LINE: dict[str, Any] = {"color": "#aab1ba", "lw": 3, "solid_capstyle": "butt", "zorder": 1.5}
# With the metadata to leave out, so that the same results give the same bytes.
FORMATS: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None, "Creator": None},
    "png": {},
}

_DOTS_AN_INCH = 300
_RC = {
    "font.size": 10,
    "text.parse_math": False,  # A `$` in a user's name is a dollar sign.
    "axes.titley": 1,  # Or matplotlib measures every label to place a title.
    "axes.edgecolor": "#9aa3ad",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e6ea",
    "hatch.linewidth": 0.7,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",  # The browser has fonts for scripts that matplotlib's lacks.
    "svg.hashsalt": "jagbench",  # The same results give the same bytes.
}


@contextmanager
def house_style() -> Iterator[None]:
    """Shuts out the user's matplotlibrc, which may ask for LaTeX or a dark theme."""
    with matplotlib.style.context(["default", _RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from|Matplotlib currently")
        yield


def to_bytes(figure: Figure, extension: str) -> bytes:
    """In one of FORMATS, under `house_style`."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=extension, dpi=_DOTS_AN_INCH, metadata=FORMATS[extension])
    return buffer.getvalue()


def tint(colour: str, white: float = 0.7) -> tuple[float, float, float]:
    """By default, pale enough to write on. Opaque, since some publishers refuse transparency."""
    red, green, blue = (white + (1 - white) * part for part in to_rgb(colour))
    return red, green, blue
