"""Ops along the rows of packed values, out of PyTorch's gathers and scatters."""

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional

from .._problem import Operand, Problem
from .peer import Forward, Way, index, lengths_of, offsets_of


class Segments:
    """Where each item's rows are. Ask for a table while planning, to keep it out of `run`."""

    def __init__(self, problem: Problem, operand: Operand) -> None:
        self.problem, self.operand = problem, operand
        self.items, self.total = len(lengths_of(operand)), sum(lengths_of(operand))

    @functools.cached_property
    def lengths(self) -> Tensor:
        return index(self.problem, lengths_of(self.operand))

    @functools.cached_property
    def offsets(self) -> Tensor:
        return offsets_of(self.problem, self.operand)

    @functools.cached_property
    def rows(self) -> Tensor:
        return torch.arange(self.total, device=self.problem.device)

    @functools.cached_property
    def owners(self) -> Tensor:
        """Each row's item."""
        return torch.repeat_interleave(self.lengths, output_size=self.total)

    def places(self, starts: Tensor) -> Tensor:
        """Where each row goes, if each item's first goes to its entry of `starts`."""
        return self.rows + (starts - self.offsets[:-1])[self.owners]


def _of_x(problem: Problem) -> Segments:
    return Segments(problem, problem.inputs["x"])


def _bags(segments: Segments, mode: str) -> Forward:
    rows, starts = segments.rows, segments.offsets[:-1]
    return lambda x: functional.embedding_bag(rows, x, starts, mode=mode)


def _sums(segments: Segments) -> Forward:
    if segments.problem.pass_ == "forward":
        return _bags(segments, "sum")
    # Its gradient is one gather, while embedding_bag's sorts the rows first.
    owners, items = segments.owners, segments.items
    return lambda x: x.new_zeros(items, x.shape[1]).index_add_(0, owners, x)


def _means(segments: Segments) -> Forward:
    # To embedding_bag the mean of no rows is 0.
    if segments.problem.pass_ == "forward" and all(lengths_of(segments.operand)):
        return _bags(segments, "mean")
    sums, lengths = _sums(segments), segments.lengths[:, None]
    return lambda x: sums(x) / lengths


def _maxima(segments: Segments) -> Forward:
    owners, items = segments.owners[:, None], segments.items

    def forward(x: Tensor) -> Tensor:
        # An expanded index has a vectorised path, which segment_reduce and embedding_bag lack.
        lowest = x.new_full((items, x.shape[1]), -math.inf)
        return lowest.scatter_reduce_(0, owners.expand_as(x), x, "amax")

    return forward


def _var(problem: Problem) -> Forward:
    segments = _of_x(problem)
    means, owners = _means(segments), segments.owners
    return lambda x: means(means(x).index_select(0, owners).sub_(x).square_())


def _softmax(problem: Problem) -> Forward:
    segments = _of_x(problem)
    maxima, sums, owners = _maxima(segments), _sums(segments), segments.owners
    in_place = problem.pass_ == "forward"

    def forward(x: Tensor) -> Tensor:
        # The shift does not change the result, so it needs no gradient.
        powers = (x - maxima(x.detach()).index_select(0, owners)).exp_()
        totals = sums(powers).index_select(0, owners)
        return powers.div_(totals) if in_place else powers / totals

    return forward


#: There is no cumsum: one over all rows, less each item's start, lets neighbours into a result.
WAYS: dict[str, Way] = {
    "sum": lambda problem: _sums(_of_x(problem)),
    "mean": lambda problem: _means(_of_x(problem)),
    "max": lambda problem: _maxima(_of_x(problem)),
    "var": _var,
    "softmax": _softmax,
}
