"""Numbers and names as a reader sees them. None always means unknown, never zero."""

import unicodedata
from collections.abc import Iterable, Sequence

UNKNOWN = "unknown"


def printable(text: str) -> str:
    """Spells out the characters that would break an SVG, UTF-8 or a one-line message."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in ("Cc", "Cs") or char in "\ufffe\uffff"
        else char
        for char in text
    )


def plain(value: object) -> object:
    """An axis's value as a user would type it. A number stays one, for a format to round."""
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(value) if isinstance(value, tuple) else value


def number(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    if value is None:
        return UNKNOWN
    if value == 0:
        return "0"
    digits = f"{value:.2e}"
    exponent = int(digits.partition("e")[2])
    return f"{float(digits):,.{max(0, 2 - exponent)}f}"


def _scaled(value: float | None, units: Sequence[str], exact: bool) -> str:
    if value is None:
        return UNKNOWN
    power = 0
    while power + 1 < len(units) and value >= 999.5:
        value /= 1000
        power += 1
    return f"{f'{value:g}' if exact else number(value)} {units[power]}".rstrip()


def duration(nanoseconds: float | None, *, exact: bool = False) -> str:
    return _scaled(nanoseconds, ("ns", "µs", "ms", "s"), exact)


def size(count: float | None, *, exact: bool = False) -> str:
    """Bytes in decimal units, like GB/s. `exact` is for round numbers such as axis ticks."""
    whole_bytes = count is not None and count < 1000
    return _scaled(count, ("B", "kB", "MB", "GB", "TB", "PB"), exact or whole_bytes)


def rate(per_second: float | None, *, exact: bool = False) -> str:
    return _scaled(per_second, ("", "k", "M", "G", "T"), exact)


def factor(ratio: float) -> str:
    return f"{number(ratio)}×"


def fill(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.3g}"


def share(value: float | None) -> str:
    """A percentage that reads 100% only when it is the whole."""
    if value is None:
        return UNKNOWN
    return "100%" if value >= 1 else f"{min(100 * value, 99.9):.3g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_unit(count: int, unit: str) -> str:
    """A unit is any text, and most are plurals."""
    return f"{count:,} {unit.removesuffix('s') if count == 1 else unit}"


def listed(words: Iterable[str]) -> str:
    *rest, last = words
    return f"{', '.join(rest)} and {last}" if rest else last
