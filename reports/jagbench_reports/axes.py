"""The axes of a problem: grouping by them, and naming those that differ."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from .ranking import RankedProblem
from .results import Problem
from .text import plain

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

SIZE_AXES = ("sizes", "sizes_kind", "batch", "target_fill", "target_rows")
# A count or a mean across any of these would describe no machine and no way of working.
NEVER_POOLED = ("run", "host", "device", "timing", "weights", "l2", "launch")
# Where one of these is null, the device or the sizes already say why. On any other axis, such as
# one that older cells lack, null is a value like the rest.
_IMPLIED_NULLS = ("l2", "launch", "threads", "target_fill", "target_rows")

# Any other axis is its name and then its value, as in "kv heads 2".
_PHRASES = {
    "op": "{}",
    "device": "{}",
    "dtype": "{}",
    "pass": "{} pass",
    "sizes": "{}",
    "sizes_kind": "{}",
    "layout": "{} layout",
    "timing": "{} timing",
    "weights": "{} weights",
    "l2": "{} L2",
    "launch": "{} launch",
    "target_fill": "target fill {:g}",
    "target_rows": "target {unit} {:,}",
    "shape": "{}",
    "buckets": "bucket limit {}",
}


def grouped(things: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Groups in order of first appearance."""
    groups: dict[K, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return groups


def in_turns(groups: Iterable[Iterable[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on."""
    turns = itertools.zip_longest(*groups)
    return [thing for turn in turns for thing in turn if thing is not None]


def values(problem: Problem, axes: Iterable[str]) -> tuple[Hashable, ...]:
    return tuple(problem[axis] for axis in axes)


def alike(rankings: Iterable[RankedProblem], axes: Sequence[str]) -> list[list[RankedProblem]]:
    """Groups of problems that agree on all of `axes`."""
    return list(grouped(rankings, lambda ranking: values(ranking.problem, axes)).values())


def applies(problem: Problem, axis: str) -> bool:
    # Of generated sizes, only a name that spells out its batch is run whole.
    if axis == "batch" and problem.batch == "all" and not problem.is_real:
        return False
    return axis not in _IMPLIED_NULLS or problem[axis] is not None


def varying(problems: Collection[Problem], axes: Iterable[str]) -> list[str]:
    """Those of `axes` that take more than one value where they apply."""
    return [
        axis for axis in axes if len({each[axis] for each in problems if applies(each, axis)}) > 1
    ]


def fixed(problem: Problem) -> list[str]:
    """The axes whose values came from the op or its images, and not from the sweep."""
    # Photographs have three channels. Any other number, as of conv2d's images, was chosen.
    if problem.unit == "pixels" and problem["dim"] == 3:
        return ["dtype", "dim"] if problem.dtype == "u8" else ["dim"]
    return ["dim"] if problem.unit == "elements" else []


def describe(problem: Problem, axes: Iterable[str]) -> str:
    """For example "dim 256, end-to-end timing"."""
    return ", ".join(
        _PHRASES.get(axis, axis.replace("_", " ") + " {}").format(plain(value), unit=problem.unit)
        for axis in axes
        if (value := problem[axis]) not in (None, "", ()) and applies(problem, axis)
    )


def joined(*parts: str) -> str:
    return ", ".join(part for part in parts if part)


def unambiguous(labels: Sequence[str], rankings: Sequence[RankedProblem]) -> list[str]:
    """Adds the problem's id to equal labels: a newer jagbench may have written the run."""
    uses = Counter(labels)
    return [
        joined(label, f"problem {ranking.problem.id}") if uses[label] > 1 else label
        for label, ranking in zip(labels, rankings, strict=True)
    ]


class OpLabels:
    """Names what varies among `problems`. Shared key heads, key sizes and shapes always matter."""

    def __init__(self, problems: Sequence[Problem], op_axes: Sequence[str]) -> None:
        self._common_params = set.intersection(*(set(each.params) for each in problems))
        others = (axis for axis in op_axes if axis not in ("kv_heads", "kv_sizes", "shape"))
        self._axes = varying(problems, ["dtype", "dim", *others])
        if any(each["kv_heads"] != each["heads"] for each in problems):
            self._axes.append("kv_heads")
        self._axes += ["kv_sizes", "shape"]
        names = {each.kv_sizes: each.base_name("kv_sizes") for each in problems if each.kv_sizes}
        uses = Counter(names.values())
        self._short_names = {path: name for path, name in names.items() if name and uses[name] == 1}

    def name(self, problem: Problem, without: Collection[str]) -> str:
        """For example "attention, causal=true, kv heads 2"."""
        if problem.kv_sizes in self._short_names:
            problem = replace(problem, kv_sizes=self._short_names[problem.kv_sizes])
        return joined(
            problem.op,
            " ".join(
                word.removesuffix(".0")
                for word in problem.params
                if word not in self._common_params
            ),
            describe(problem, (axis for axis in self._axes if axis not in without)),
        )
