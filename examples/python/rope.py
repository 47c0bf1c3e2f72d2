"""Rotary position embedding, forward and backward, with positions that restart in each item."""

import numpy as np

from jagbench import Packed, Size, backend, op


def rotate(x: np.ndarray, positions: np.ndarray, base: float) -> np.ndarray:
    half = x.shape[-1] // 2
    angles = positions[:, None, None] * base ** (-np.arange(half) / half)
    cos, sin, a, b = np.cos(angles), np.sin(angles), x[..., :half], x[..., half:]
    return np.concatenate([a * cos - b * sin, a * sin + b * cos], -1)


@op(
    "rope",
    inputs={"x": ("L", "H", "D")},
    outputs={"y": ("L", "H", "D")},
    sizes={"H": 8, "D": Size(64, multiple_of=2)},
    params={"base": 10000.0},
    flops=lambda L, H, D: 3 * L * H * D,  # noqa: N803
    backward=lambda grad_y, base: rotate(grad_y, -np.arange(len(grad_y)), base),
    backward_flops=1,
)
def rope(x: np.ndarray, base: float) -> np.ndarray:
    """each pair of a head's elements, turned by an angle that grows with the row"""
    return rotate(x, np.arange(len(x)), base)


@backend("numpy-rope", op="rope", dtypes=["f32"])
def forward(x: Packed, base: float, sign: int = 1) -> np.ndarray:
    positions = np.arange(len(x.values)) - np.repeat(x.offsets[:-1], np.diff(x.offsets))
    return rotate(x.values, sign * positions, base).astype(np.float32)


@backend("numpy-rope", op="rope", dtypes=["f32"], passes=["backward"])
def backward(x: Packed, grad_y: Packed, base: float) -> np.ndarray:
    return forward(grad_y, base, sign=-1)
