"""Each backend's colour and marker, the same in every plot and table."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Mark:
    colour: str
    marker: str  # matplotlib's name for the shape.
    glyph: str  # The same shape as a character.
    dashes: tuple[float, ...]  # On and off, in line widths; empty for a solid line.

    @property
    def scale(self) -> float:
        """A star of the others' size has too little ink to be seen."""
        return 1.5 if self.marker == "*" else 1


# Okabe and Ito's colours. The last three lines often coincide and are drawn in this order, so
# each has gaps through which the earlier ones show.
_BUILT_IN = {
    "padded": Mark("#D55E00", "s", "■", ()),
    "bucketed": Mark("#E69F00", "D", "◆", ()),
    "loop": Mark("#CC79A7", "v", "▼", ()),
    "foreach": Mark("#009E73", "^", "▲", (4, 4)),
    "jagged": Mark("#0072B2", "o", "●", (2, 2)),
}
# Purple and brown are in neither palette, so no plug-in gets them.
_BUILT_IN["block-masked"] = Mark("#8E44D0", "h", "⬢", (6, 2))
_BUILT_IN["cub"] = Mark("#7F4F24", "p", "⬟", (1, 1))
# The rest of Okabe and Ito's, and Paul Tol's muted ones. Grey and black come last, since limits and
# workspace are drawn in them. The two lengths share no factor, so a pair of colour and shape
# repeats only after 30 plug-ins. U+FE0E asks for text, not an emoji.
_COLOURS = ("#882255", "#56B4E9", "#332288", "#999933", "#777777", "#000000")
_SHAPES = (("P", "✚"), ("X", "✖\ufe0e"), ("*", "★"), ("<", "◀\ufe0e"), (">", "▶\ufe0e"))


def marks_for(backends: Sequence[str]) -> dict[str, Mark]:
    plugins = [name for name in backends if name not in _BUILT_IN]
    marks = _BUILT_IN | {
        name: Mark(_COLOURS[i % len(_COLOURS)], *_SHAPES[i % len(_SHAPES)], (1, 2 + i % 3))
        for i, name in enumerate(plugins)
    }
    return {name: marks[name] for name in backends}
