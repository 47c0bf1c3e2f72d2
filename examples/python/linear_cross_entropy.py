import numpy as np
from numpy import ndarray as Array  # noqa: N812

from jagbench import Integers, Packed, backend, op


def gradients(grad_y: Array, x: Array, w: Array, target: Array) -> tuple[Array, Array]:
    logits = x @ w.T
    p = np.exp(logits - logits.max(1, keepdims=True))
    p = p / p.sum(1, keepdims=True) - (target[:, None] == np.arange(len(w)))
    p = p * (target >= 0)[:, None] * grad_y
    return p @ w, p.T @ x


@op(
    "linear_cross_entropy",
    inputs={"x": ("L", "D"), "w": ("V", "D"), "target": Integers(("L",), below="V", also=-100)},
    outputs={"loss": ()},
    sizes={"V": 1024},
    flops=lambda L, D, V: 2 * L * D * V,  # noqa: N803
    mean_over=lambda target: (target >= 0).sum(),
    backward=gradients,
)
def loss(x: Array, w: Array, target: Array) -> float:
    """a linear layer fused with the mean loss of the rows whose target is not -100"""
    logits, target = x[target >= 0] @ w.T, target[target >= 0]
    logits = logits - logits.max(1, keepdims=True)
    return float((np.log(np.exp(logits).sum(1)) - logits[np.arange(len(target)), target]).sum())


@backend("numpy-lce", op="linear_cross_entropy", dtypes=["f32"])
def forward(x: Packed, w: Array, target: Packed) -> np.float32:
    return np.float32(loss(x.values, w, target.values) / (target.values >= 0).sum())


@backend("numpy-lce", op="linear_cross_entropy", dtypes=["f32"], passes=["backward"])
def backward(x: Packed, w: Array, target: Packed, grad_y: Array) -> tuple[Array, Array]:
    return gradients(grad_y / np.float32((target.values >= 0).sum()), x.values, w, target.values)
