"""Finds the keys of `paged_attention` in its cache.

Which of an item's pages a key lies in depends on lengths alone, and is planned. The page table is
an input, so it is read, and the keys are gathered, on the clock.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .._problem import Operand, Problem
from .attention import key_lengths
from .peer import index
from .segments import Segments


class Slots(NamedTuple):
    """Some keys. Each tensor has an element for each."""

    items: Tensor
    #: Counted among the item's own pages.
    pages: Tensor
    rows: Tensor

    def gather(self, pages: Tensor, *caches: Tensor) -> list[Tensor]:
        """`pages` has the number, in the caches, of each key's page."""
        places = (pages * caches[0].shape[1] + self.rows).flatten()
        return [
            cache.flatten(0, 1).index_select(0, places).unflatten(0, pages.shape)
            for cache in caches
        ]


def page_size(problem: Problem) -> int:
    return problem.inputs["k_cache"].shape[1]


def keys_of(problem: Problem) -> Segments:
    row = problem.inputs["k_cache"].shape[2:]
    return Segments(problem, Operand("k", problem.dtype, row, key_lengths(problem)))


def _slots(problem: Problem, items: Tensor, positions: Tensor) -> Slots:
    return Slots(items, positions // page_size(problem), positions % page_size(problem))


def packed_slots(problem: Problem) -> Slots:
    """The keys of all the items, end to end."""
    keys = keys_of(problem)
    return _slots(problem, keys.owners, keys.places(torch.zeros_like(keys.lengths)))


def padded_slots(problem: Problem) -> Slots:
    """(B, most keys). The padding repeats an item's last key.

    An unused slot may hold a NaN, which no mask would hide. An item with no keys still gets one.
    """
    lengths = key_lengths(problem)
    last = (index(problem, lengths)[:, None] - 1).clamp_(min=0)
    positions = torch.arange(max(lengths, default=0), device=problem.device).minimum(last)
    return _slots(problem, torch.arange(len(lengths), device=problem.device)[:, None], positions)
