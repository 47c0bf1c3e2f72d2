"""Rotary positions. A model makes its tables once for all its layers, so they are planned."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .._problem import Problem
from .peer import Forward, Way, dtype_named, index, lengths_of
from .segments import Segments


class Rotation(NamedTuple):
    """Each is (..., 1, E), with a row for each position."""

    cos: Tensor
    #: Negated in its first half.
    sin: Tensor

    def turn(self, x: Tensor) -> Tensor:
        if x.is_nested:
            return x * self.cos + torch.cat(x.chunk(2, -1)[::-1], -1) * self.sin
        return (x * self.cos).addcmul_(x.roll(x.shape[-1] // 2, -1), self.sin)


def rotation_at(problem: Problem, positions: Tensor) -> Rotation:
    size = problem.inputs["x"].shape[-1] // int(problem.params.get("heads", 1))
    pairs = torch.arange(0, size, 2, dtype=torch.float64, device=problem.device)
    angles = positions[..., None, None] * problem.params["theta"] ** (-pairs / size)
    cos, sin = (table.to(dtype_named(problem.dtype)) for table in (angles.cos(), angles.sin()))
    return Rotation(torch.cat((cos, cos), -1), torch.cat((-sin, sin), -1))


def starts_of(problem: Problem) -> Tensor:
    """The position of each item's first row."""
    start = problem.inputs.get("start")
    items = len(lengths_of(problem.inputs["x"]))
    return index(problem, (start and start.indices) or [0] * items)


def packed_rotation(problem: Problem) -> Rotation:
    """For the rows of all the items, end to end."""
    return rotation_at(problem, Segments(problem, problem.inputs["x"]).places(starts_of(problem)))


def padded_rotation(problem: Problem) -> Rotation:
    """For (B, longest, ...). Without `start`, the items share one table."""
    longest = max(lengths_of(problem.inputs["x"]), default=0)
    positions = torch.arange(longest, device=problem.device)
    if "start" in problem.inputs:
        positions = positions + starts_of(problem)[:, None]
    return rotation_at(problem, positions)


def item_rotations(problem: Problem) -> list[Rotation]:
    lengths = lengths_of(problem.inputs["x"])
    if "start" in problem.inputs:
        cos, sin = packed_rotation(problem)
        return list(map(Rotation, cos.split(lengths), sin.split(lengths)))
    cos, sin = padded_rotation(problem)
    return [Rotation(cos[:length], sin[:length]) for length in lengths]


def rope(_problem: Problem) -> Forward:
    """`start` is already in the rotation."""
    return lambda x, rotation, start=None: rotation.turn(x)


def with_rotation(way: Way, rotation_of: Callable[[Problem], Rotation]) -> Way:
    """For a formula that takes a `rotation`."""
    return lambda problem: functools.partial(way(problem), rotation=rotation_of(problem))
