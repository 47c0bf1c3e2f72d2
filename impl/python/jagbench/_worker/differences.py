"""Holds the `backward` of a declared op to finite differences of its reference.

A full Jacobian would take two calls for each element. Instead each input is moved along one random
direction, where an error in any element of its gradient shows in the slope.
"""

from collections.abc import Callable, Mapping

import numpy as np

from .._frameworks import Array

_STEP = 2.0**-20
#: Of the gradient's norm, which is the typical slope along a direction of unit normals.
_TOLERANCE = 1e-6
#: Takes the inputs off the ties and kinks where there is no derivative, as a maximum has.
_JITTER = 2.0**-5
#: A step may still cross a kink by chance, but not at every one of these points.
_POINTS = 3
#: Among larger inputs a fixed step may be lost in rounding, or a softmax may be flat.
_LARGEST_INPUT = 4

Inputs = Mapping[str, Array]


def suits(floats: Inputs) -> bool:
    return all((abs(array) <= _LARGEST_INPUT).all() for array in floats.values())


def disagreement(
    forward: Callable[[Inputs], Array],
    backward: Callable[[Inputs, Array], list[Array]],
    floats: Inputs,
) -> str | None:
    """How `backward` differs from the slope of `forward` near `floats`, if it does."""
    random = np.random.default_rng(0)
    found = None
    for _ in range(_POINTS):
        point = {k: v + _JITTER * random.standard_normal(v.shape) for k, v in floats.items()}
        y = forward(point)
        if not np.isfinite(y).all():
            # A logarithm or a root has a slope only for positive inputs.
            point = {name: abs(array) for name, array in point.items()}
        weights = random.standard_normal(y.shape)
        gradients = dict(zip(point, backward(point, weights), strict=True))
        found = _first_difference(forward, point, weights, gradients, random)
        if found is None:
            break
    return found


def _first_difference(
    forward: Callable[[Inputs], Array],
    point: Inputs,
    weights: Array,
    gradients: Inputs,
    random: np.random.Generator,
) -> str | None:
    for name, gradient in gradients.items():
        direction = random.standard_normal(gradient.shape)
        slopes = []
        for step in (3 * _STEP, _STEP):
            ahead, behind = (
                forward({**point, name: point[name] + move * direction}) for move in (step, -step)
            )
            slopes.append(float(((ahead - behind) * weights).sum()) / (2 * step))
        # The two steps differ by about as much as curvature and rounding spoil either.
        rounding = np.finfo(float).eps * (1 + abs(ahead * weights).sum()) / _STEP
        noise = 8 * (abs(slopes[0] - slopes[1]) + rounding)
        if not np.isfinite(noise):
            continue
        claimed = float((gradient * direction).sum())
        # Written so that a NaN in the gradient fails.
        if not abs(claimed - slopes[1]) <= noise + _TOLERANCE * np.sqrt((gradient**2).sum()):
            return (
                f"along one direction, its gradient for {name} has the slope {claimed:.9g}, "
                f"but differences give {slopes[1]:.9g}"
            )
    return None
