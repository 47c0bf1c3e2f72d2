"""Each op's dense formula, for all peers.

A formula depends on the problem's parameters and device, and never on its sizes, so that one
compiled copy serves every batch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .._problem import Problem
from .peer import Forward, Way, dtype_named, index, lengths_of

_FUNCTIONS = {
    "relu": torch.relu,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "sin": torch.sin,
    "cos": torch.cos,
    "exp": torch.exp,
}


def _pointwise(problem: Problem) -> Forward:
    function = _FUNCTIONS[problem.op]
    if problem.params.get("approximate") == "tanh":
        return lambda x: functional.gelu(x, approximate="tanh")
    return lambda x: function(x)


def _chain(problem: Problem) -> Forward:
    functions = [_FUNCTIONS[name] for name in problem.params["fns"]]

    def forward(x: Tensor) -> Tensor:
        for function in functions:
            x = function(x)
        return x

    return forward


def _layer_norm(problem: Problem) -> Forward:
    eps = problem.params["eps"]
    # On the CPU, PyTorch's kernel sums the gradients of the weight and the bias in their own dtype,
    # which in 16 bits is off by a tenth after some thousand rows.
    narrow_sums = (
        problem.device == "cpu" and problem.pass_ != "forward" and problem.dtype in ("bf16", "f16")
    )

    def forward(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if x.is_nested or not narrow_sums:
            return functional.layer_norm(x, weight.shape, weight, bias, eps)
        unit = functional.layer_norm(x, weight.shape, eps=eps)
        return unit * weight if bias is None else torch.addcmul(bias, unit, weight)

    return forward


def _rms_norm(problem: Problem) -> Forward:
    eps = problem.params["eps"]
    return lambda x, weight: functional.rms_norm(x, weight.shape, weight, eps)


def _cast(problem: Problem) -> Forward:
    dtype = dtype_named(problem.params["to"])
    return lambda x: x.to(dtype, copy=True)


def _transfer(problem: Problem) -> Forward:
    if problem.device == "cpu":
        return lambda x: x.clone()
    # A copy that does not block goes through pinned memory, in the stream's order.
    return lambda x: x.to("cpu", non_blocking=True).to(x.device, non_blocking=True)


#: These treat each row alone, and so suit any leading dims.
ROW_WAYS: dict[str, Way] = {
    **dict.fromkeys(_FUNCTIONS, _pointwise),
    "chain": _chain,
    "add": lambda _: lambda x, other: x + other,
    "mul": lambda _: lambda x, other: x * other,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "linear": lambda _: lambda x, weight, bias=None: functional.linear(x, weight, bias),
    "cast": _cast,
    "transfer": _transfer,
}

#: These suit one item's matrices, and batches of them.
PRODUCT_WAYS: dict[str, Way] = {
    "bmm": lambda _: lambda x, other: x @ other,
    "bmm_tn": lambda _: lambda x, other: x.transpose(-1, -2) @ other,
    "bmm_nt": lambda _: lambda x, other: x @ other.transpose(-1, -2),
}


def ways_along(dim: int) -> dict[str, Way]:
    """The ops along an item's rows, which lie along `dim`."""
    return {
        "sum": lambda _: lambda x: x.sum(dim),
        "mean": lambda _: lambda x: x.mean(dim),
        "max": lambda _: lambda x: x.amax(dim),
        "var": lambda _: lambda x: x.var(dim, correction=0),
        "cumsum": lambda _: lambda x: x.cumsum(dim),
        "softmax": lambda _: lambda x: x.softmax(dim),
        "l2_norm": lambda _: lambda x: torch.linalg.vector_norm(x, dim=tuple(range(dim, x.dim()))),
    }


def sentence_embedding(sum_way: Way) -> Way:
    def way(problem: Problem) -> Forward:
        total = sum_way(problem)
        lengths = index(problem, lengths_of(problem.inputs["x"]))
        exact = torch.float64 if problem.dtype == "f64" else torch.float32
        roots = lengths.clamp(min=1).to(exact).sqrt().to(dtype_named(problem.dtype))[:, None]
        return lambda x: total(x=x) / roots

    return way


def has_loss_a_row(problem: Problem) -> bool:
    return problem.params.get("reduction") == "none"


def cross_entropy(problem: Problem, over_rows: str = "mean") -> Forward:
    """The classes are dim 1. `over_rows` is the reduction, if the problem has one."""
    ignored = int(problem.params["ignore_index"])
    reduction = "none" if has_loss_a_row(problem) else over_rows
    return lambda logits, target: functional.cross_entropy(
        logits, target, ignore_index=ignored, reduction=reduction
    )


def cross_entropy_of_parts(problem: Problem) -> Forward:
    """One mean over a list of (rows, classes) logits, or a list of each part's losses."""
    total, ignored = cross_entropy(problem, "sum"), int(problem.params["ignore_index"])
    if has_loss_a_row(problem):
        return lambda logits, target: list(map(total, logits, target))

    def forward(logits: Sequence[Tensor], target: Sequence[Tensor]) -> Tensor:
        sums = torch.stack(list(map(total, logits, target)))
        return sums.sum() / (torch.cat(target) != ignored).sum()

    return forward
