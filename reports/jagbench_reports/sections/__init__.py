"""The sections of the page.

A section is a function from a `Study` to a `Section`, or to None when it has nothing to say, and
a template named after its anchor. To add one, write those and list the function in `page.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..plots.plot import Plot


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    context: Mapping[str, object]
    # All that its template may show. If they cannot all be drawn, the first ones are.
    plots: Sequence[Plot] = ()
