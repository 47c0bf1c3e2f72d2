"""Says how far results differ, and how much of that rounding can explain."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Tolerance(NamedTuple):
    """Each is a root mean square difference, over that of what was expected."""

    #: From the item alone, where other shapes bring other kernels and another order of sums.
    alone: float
    #: From the same batch with other values in the other items, which may route rows differently.
    neighbours: float


#: Libraries compute parts of a model in f32 whatever its dtype, such as a softmax.
TOLERANCES = {
    "f64": Tolerance(1e-6, 1e-12),
    "f32": Tolerance(5e-5, 5e-6),
    "f16": Tolerance(4e-3, 1e-3),
    "bf16": Tolerance(3e-2, 8e-3),
}
#: A gradient goes through every layer twice, and is a sum whose terms largely cancel.
GRADIENT_FACTOR = 4
#: A function that magnifies rounding is allowed this many times what one rounding does to it.
NOISE_FACTOR = 3

_PRECISIONS = {
    **dict.fromkeys(("float64", "float128", "complex128"), "f64"),
    **dict.fromkeys(("float32", "complex64"), "f32"),
    **dict.fromkeys(("float16", "complex32"), "f16"),
}
#: Chance matches a few versions more easily than it does a new one in nearly every trial.
_LEAST_CORRELATION, _LEAST_CORRELATION_OF_FEW = 0.6, 0.9


def tolerance_for(dtypes: Sequence[str]) -> Tolerance:
    """That of the coarsest of these real dtypes, as NumPy or PyTorch names them."""
    precisions = [_PRECISIONS.get(dtype, "bf16") for dtype in dtypes]
    return max(TOLERANCES[precision] for precision in precisions or ["f32"])


def root_mean_square(rows: Any) -> Any:
    """Of each row. Scaling first keeps the squares of huge and tiny numbers in range."""
    sizes = np.abs(rows)
    largest = sizes.max(axis=1, initial=np.finfo(float).tiny, keepdims=True)
    return largest[:, 0] * np.sqrt(np.square(sizes / largest).sum(axis=1) / max(rows.shape[1], 1))


def size_of(array: Any) -> float:
    """The root mean square of its finite numbers."""
    return float(root_mean_square(array[np.isfinite(array)][None])[0])


def row_errors(found: Any, expected: Any, least_size: float) -> Any:
    """Of two matrices: each row's difference over its size, or over `least_size` if that is more.
    It is above 0 wherever the bits differ, and infinite where only one of them is finite."""
    with np.errstate(all="ignore"):
        same = (found == expected) | (np.isnan(found) & np.isnan(expected))
        sizes = root_mean_square(np.where(np.isfinite(expected), expected, 0))
        gaps = root_mean_square(np.where(same, 0, found - expected))
        errors = gaps / np.maximum(sizes, max(least_size, np.finfo(float).tiny))
    other_zero = (found == 0) & (np.signbit(found) != np.signbit(expected))
    differs = (~same | other_zero).any(axis=1)
    return np.where(np.isnan(errors), np.inf, np.maximum(errors, differs * np.finfo(float).tiny))


def count_versions(trials: Any) -> Any:
    """How many different results each row had. `trials` is (trials, rows, width)."""
    rows = (trials + 0.0).swapaxes(0, 1)  # The sum turns -0 into 0.
    return np.array([len({version.tobytes() for version in row}) for row in rows], dtype=int)


def restless_rows(trials: Any) -> Any:
    """Those that changed among the trials, and about as often as any did."""
    counts = count_versions(trials)
    return np.flatnonzero(counts >= max(2, counts.max(initial=0) / 2))


def move_alike(trials: Any, repeats: Any) -> bool:
    """Whether the same trials moved the same rows the same way, in a batch of another size."""
    with np.errstate(all="ignore"):
        moves = [np.nan_to_num(x - x[0], posinf=0, neginf=0) for x in (trials, repeats)]
        ours, theirs = ((x - x.mean(axis=0)).ravel() for x in moves)
        correlation = (ours / np.linalg.norm(ours)) @ (theirs / np.linalg.norm(theirs))
    has_few = count_versions(trials).max() < 0.8 * len(trials)
    return bool(correlation > (_LEAST_CORRELATION_OF_FEW if has_few else _LEAST_CORRELATION))
