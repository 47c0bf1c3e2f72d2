"""Names that tell the problems of one op apart."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from . import axes
from .results import Problem


class OpLabels:
    """Names what varies among `problems`. Shared key heads and other key sizes always matter."""

    def __init__(self, problems: Sequence[Problem], op_axes: Sequence[str]) -> None:
        self._common_params = set.intersection(*(set(each.params) for each in problems))
        plain = (axis for axis in op_axes if axis not in ("kv_heads", "kv_sizes"))
        self._axes = axes.varying(problems, ["dtype", "dim", *plain])
        if any(each["kv_heads"] != each["heads"] for each in problems):
            self._axes.append("kv_heads")
        self._axes.append("kv_sizes")
        names = {
            each.kv_sizes: PurePosixPath(each.kv_sizes).name for each in problems if each.kv_sizes
        }
        uses = Counter(names.values())
        self._short_names = {path: name for path, name in names.items() if name and uses[name] == 1}

    def name(self, problem: Problem, without: Collection[str]) -> str:
        """For example "attention, causal=true, kv heads 2"."""
        if problem.kv_sizes in self._short_names:
            problem = replace(problem, kv_sizes=self._short_names[problem.kv_sizes])
        return axes.joined(
            problem.op,
            " ".join(word for word in problem.params if word not in self._common_params),
            axes.describe(problem, (axis for axis in self._axes if axis not in without)),
        )
