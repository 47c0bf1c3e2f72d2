"""The name of a cell in other tools.

Names are keys in users' stored histories, so an existing cell's must never change.
"""

from ..results import Cell
from ..text import plain

_MOST_BYTES = 1024  # Bencher refuses a longer name.
# Each axis, its form, and the value at which it is left out. Those values stay as they are even if
# the command's defaults change.
_SETTINGS = (
    ("target_fill", "fill:{:g}", None),
    ("target_rows", "rows:{}", None),
    ("batch", "batch:{}", None),
    ("dim", "dim:{}", None),
    ("heads", "heads:{}", None),
    ("kv_heads", "kv_heads:{}", None),
    ("threads", "threads:{}", None),
    ("device", "{}", "cpu"),
    ("dtype", "{}", "f32"),
    ("pass", "{}", "forward"),
    ("layout", "{}", "contiguous"),
    ("timing", "{}", "op"),
    ("l2", "l2:{}", "warm"),
    ("launch", "launch:{}", "stream"),
    ("buckets", "buckets:{}", 8),
    ("seed", "seed:{}", 0),
)
_FORMED = {axis for axis, _, _ in _SETTINGS}


def benchmark_name(cell: Cell) -> str:
    """For example "softmax/jagged/ud-ewt/batch:64/dim:256/threads:2/5f0c1d2e3a4b6978"."""
    problem = cell.problem
    # A file's folder is no part of a cell, and differs from one checkout to the next.
    parts = [problem.op, cell.backend, problem.base_name()]
    if problem.kv_sizes:
        parts.append(f"kv_sizes:{problem.base_name('kv_sizes')}")
    parts += (
        form.format(value)
        for axis, form, unsaid in _SETTINGS
        if (value := problem[axis]) not in (None, unsaid)
    )
    # An axis that is added is null in every cell that there was, so their names stay.
    parts += (
        f"{axis}:{plain(value)}"
        for axis, value in problem.other_axes.items()
        if axis not in _FORMED and value is not None
    )
    parts += (word.replace("=", ":", 1) for word in problem.params)
    # The id tells apart files of one name. It is the problem's and not the cell's, so that two
    # backends differ in one part alone, as `compare.py filters` needs.
    name = "/".join(map(_escaped, [*parts, problem.id])).encode()
    if len(name) <= _MOST_BYTES:
        return name.decode()
    end = f"/{_escaped(cell.id)}"
    return name[: _MOST_BYTES - len(end.encode())].decode(errors="ignore") + end


def _escaped(part: str) -> str:
    return part.replace("%", "%25").replace("/", "%2F")
