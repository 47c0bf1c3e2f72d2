"""Each op's graph, for any engine. Products that share weights run on all the rows at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .attention import attention
from .graph import Affine, Attention, Graph, Value
from .operands import Operands, not_too_many

_MLP = ("gate_weight", "up_weight", "down_weight")


def _linear(operands: Operands) -> None:
    graph = operands.graph
    graph.output(graph.linear(operands.value("x"), operands.affine()), operands.arrays["y"])


def _self_attention(operands: Operands, qkv: list[Value], groups: int, *, causal: bool) -> Value:
    """From packed rows to packed rows, with a call for each length."""
    graph, x = operands.graph, operands.problem.inputs["x"]
    heads, sizes = int(operands.problem.params["heads"]), operands.rows.group_sizes(x)
    size = x.shape[0] // heads
    rows = [items * length for items, length in not_too_many(sizes)]
    parts = [graph.split(graph.reshape(each, (sum(rows), -1)), rows) for each in qkv]
    mixed = []
    for (items, length), *own in zip(sizes, *parts, strict=True):
        q, k, v = (graph.reshape(each, (items, length, -1)) for each in own)
        call = Attention(items, length, length, heads, groups, size, size, size**-0.5, causal)
        mixed.append(graph.reshape(graph.attend(q, k, v, call), (items * length, -1)))
    return graph.concatenate(mixed)


def _encoder_layer(operands: Operands) -> None:
    graph, affine, x = operands.graph, operands.affine, operands.value("x")
    (width,) = operands.problem.inputs["x"].shape
    # Three products, since the columns of one would have to be copied apart.
    qkv = [graph.linear(x, affine("in_", slice(i * width, (i + 1) * width))) for i in range(3)]
    mixed = _self_attention(operands, qkv, int(operands.problem.params["heads"]), causal=False)
    x = graph.layer_norm(graph.add(graph.linear(mixed, affine("out_")), x), affine("norm1_"))
    hidden = graph.linear_gelu(x, affine("ff1_"))
    y = graph.layer_norm(graph.add(graph.linear(hidden, affine("ff2_")), x), affine("norm2_"))
    graph.output(y, operands.arrays["y"])


def _gated_mlp(graph: Graph, x: Value, weights: list[Value]) -> Value:
    gate, up, down = map(Affine, weights)
    return graph.linear(graph.gated(graph.linear(x, gate), graph.linear(x, up)), down)


def _decoder_layer(operands: Operands) -> None:
    graph, problem, x = operands.graph, operands.problem, operands.value("x")
    heads, sizes = int(problem.params["heads"]), operands.rows.group_sizes(problem.inputs["x"])
    size = problem.inputs["x"].shape[0] // heads
    groups = problem.inputs["k_weight"].shape[0] // size
    positions = np.concatenate([np.tile(np.arange(length), items) for items, length in sizes])
    frequencies = float(problem.params["theta"]) ** (-np.arange(0, size, 2) / size)
    angles = np.arange(positions.max() + 1)[:, None] * frequencies

    normed = graph.rms_norm(x, operands.value("norm1_weight"))
    q, k, v = (graph.linear(normed, operands.affine(f"{name}_")) for name in "qkv")
    q, k = graph.rotate(q, heads, positions, angles), graph.rotate(k, groups, positions, angles)
    mixed = _self_attention(operands, [q, k, v], groups, causal=True)
    x = graph.add(graph.linear(mixed, operands.affine("out_")), x)
    normed = graph.rms_norm(x, operands.value("norm2_weight"))
    mlp = _gated_mlp(graph, normed, [operands.value(name) for name in _MLP])
    graph.output(graph.add(mlp, x), operands.arrays["y"])


def _expert_mlp(operands: Operands) -> None:
    graph = operands.graph
    if graph.design == "grouped":
        x, rows = operands.value("x"), operands.problem.inputs["x"].lengths or ()
        gate, up, down = map(operands.value, _MLP)
        hidden = graph.gated(*(graph.grouped_linear(x, each, rows) for each in (gate, up)))
        graph.output(graph.grouped_linear(hidden, down, rows), operands.arrays["y"])
        return
    for (x,), (y,), *own in operands.groups("x", "y", *_MLP):
        if len(x):
            weights = [operands.value(name, each) for name, (each,) in zip(_MLP, own, strict=True)]
            graph.output(_gated_mlp(graph, graph.input(x), weights), y)


def _bmm(operands: Operands) -> None:
    graph = operands.graph
    if graph.design == "grouped":
        weights = operands.value("other", operands.arrays["other"].swapaxes(1, 2))
        rows = operands.problem.inputs["x"].lengths or ()
        graph.output(graph.grouped_linear(operands.value("x"), weights, rows), operands.arrays["y"])
        return
    for (x,), (other,), (y,) in operands.groups("x", "other", "y"):
        if len(x):
            graph.output(graph.product(graph.input(x), operands.value("other", other)), y)


def _ragged_product(operands: Operands) -> None:
    """`bmm_tn` and `bmm_nt`. A sum of no terms stays 0."""
    graph, transposed = operands.graph, operands.problem.op.removeprefix("bmm_")
    for x, other, y in operands.groups("x", "other", "y"):
        if x.size and other.size:
            graph.output(graph.product(graph.input(x), graph.input(other), transposed), y)


def _conv2d(operands: Operands) -> None:
    graph, params, filters = operands.graph, operands.problem.params, operands.affine()
    stride, padding = int(params["stride"]), int(params["padding"])
    for images, y in operands.groups("image", "y"):
        graph.output(graph.convolve(graph.input(images), filters, stride, padding), y)


class Formula(NamedTuple):
    build: Callable[[Operands], None]
    #: Whether items of the same sizes go into one call. Not if a dense operand has an entry for
    #: each item, since those would have to be gathered.
    sorts: bool


FORMULAS = {
    "linear": Formula(_linear, sorts=False),
    "attention": Formula(attention, sorts=True),
    "encoder_layer": Formula(_encoder_layer, sorts=True),
    "decoder_layer": Formula(_decoder_layer, sorts=True),
    "expert_mlp": Formula(_expert_mlp, sorts=False),
    "bmm": Formula(_bmm, sorts=False),
    "bmm_tn": Formula(_ragged_product, sorts=False),
    "bmm_nt": Formula(_ragged_product, sorts=True),
    "conv2d": Formula(_conv2d, sorts=True),
}
