"""A new op with two backends, and a backend for a built-in op, all in NumPy."""

import numpy as np
from numpy.typing import NDArray

import jagbench

Array = NDArray[np.floating]


@jagbench.op(
    "rms_norm",
    inputs={"x": ("L", "D"), "weight": ("D",)},
    outputs={"y": ("L", "D")},
    params={"eps": 1e-6},
    flops=lambda L, D: 4 * L * D,  # noqa: N803
)
def rms_norm(x: Array, weight: Array, eps: float) -> Array:
    """each row over its root mean square, times a weight"""
    squares = np.einsum("...d,...d->...", x, x)[..., None]
    y: Array = x / np.sqrt(squares / max(x.shape[-1], 1) + eps) * weight
    return y


@jagbench.backend("numpy-packed", op="rms_norm", dtypes=["f32"])
def packed(x: jagbench.Packed, weight: Array, eps: float) -> Array:
    """NumPy on all the rows at once"""
    return rms_norm(x.values, weight, eps)


@jagbench.backend("numpy-loop", op="rms_norm", layout="list", dtypes=["f32"])
def loop(x: list[Array], weight: Array, eps: float) -> list[Array]:
    """NumPy on one item at a time"""
    return [rms_norm(item, weight, eps) for item in x]


class PaddedSum(jagbench.Backend):
    name = "numpy-padded"
    summary = "NumPy on a padded array, with a mask"
    ops = ("sum",)
    layout = "padded"
    dtypes = ("f32", "f64")

    def plan(self) -> None:
        lengths = np.array(self.problem.inputs["x"].lengths, dtype=np.int64)
        self.mask = np.arange(lengths.max(initial=0))[:, None] < lengths[:, None, None]

    def run(self, x: jagbench.Padded) -> Array:
        y: Array = x.values.sum(axis=1, where=self.mask)
        return y
