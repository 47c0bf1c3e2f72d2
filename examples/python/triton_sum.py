"""A Triton kernel for `sum`. With TRITON_INTERPRET=1 it runs on the CPU, slowly."""

import os
from typing import Any

import torch
import triton
import triton.language as tl

import jagbench

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"
ROWS, COLUMNS = 32, 64


@triton.jit  # type: ignore[untyped-decorator]
def sum_rows(
    values: Any, offsets: Any, out: Any, dim: int, rows: tl.constexpr, columns: tl.constexpr
) -> None:
    item = tl.program_id(0).to(tl.int64)
    column = tl.program_id(1) * columns + tl.arange(0, columns)
    start, end = tl.load(offsets + item), tl.load(offsets + item + 1)
    total = tl.zeros([columns], tl.float32)
    while start < end:
        row = start + tl.arange(0, rows)
        real = (row[:, None] < end) & (column < dim)
        tile = tl.load(values + row[:, None] * dim + column, mask=real, other=0)
        total += tl.sum(tile.to(tl.float32), axis=0)
        start += rows
    tl.store(out + item * dim + column, total, mask=column < dim)


@jagbench.backend("triton", op="sum", framework="torch", dtypes=["f32"], devices=[DEVICE])
def jagged_sum(x: jagbench.Packed) -> torch.Tensor:
    """a program for each item and strip of columns"""
    items, dim = len(x.offsets) - 1, x.values.shape[1]
    out = x.values.new_empty(items, dim)
    if out.numel() > 0:
        sum_rows[items, triton.cdiv(dim, COLUMNS)](x.values, x.offsets, out, dim, ROWS, COLUMNS)
    return out
