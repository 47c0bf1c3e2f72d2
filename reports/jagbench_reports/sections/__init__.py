"""The sections of the page.

A section is a function from a `Study` to a `Section`, or to None when it has nothing to say, and
a template named after its anchor. To add one, write those and list the function in `page.py`.
"""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from ..plots.style import to_svg


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    context: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Image:
    """A plot as a data URI: a document of its own, so its ids cannot clash with another's."""

    uri: str
    alt: str


def image(figure: Figure | None, alt: str) -> Image | None:
    if figure is None:
        return None
    return Image("data:image/svg+xml;base64," + base64.b64encode(to_svg(figure)).decode(), alt)
