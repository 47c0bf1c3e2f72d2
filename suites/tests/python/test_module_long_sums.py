"""A sum that is accumulated in 16 bits fails, and the same kernel with f32 sums passes."""

import numpy as np
import pytest

TILE = 64


def product(left, right, in_16_bits):
    if not in_16_bits:
        return left @ right
    total = 0
    for start in range(0, len(right), TILE):
        tile = left[:, start : start + TILE] @ right[start : start + TILE]
        total = (total + tile).astype("float16").astype("float32")
    return total


def row_sums(terms, in_16_bits):
    return product(terms, np.ones((terms.shape[1], 1), "float32"), in_16_bits)


def softmax(faulty, x):
    weights = np.exp(x - x.max(0))
    return [weights / row_sums(weights.T, faulty == "total").T]


def rms_norm(faulty, x, eps, weight=1):
    return [weight * x / np.sqrt(row_sums(x * x, faulty == "total") / x.shape[1] + eps)]


def linear(faulty, x, weight, grad_y, bias=None):
    summed = grad_y[:-1] if faulty == "last row" else grad_y
    return [grad_y @ weight, grad_y.T @ x] + ([] if bias is None else [summed.sum(0)])


def cross_entropy(faulty, logits, target, ignore_index):
    shifted = logits - logits.max(1, keepdims=True)
    totals = row_sums(np.exp(shifted), faulty == "total")[:, 0]
    losses = np.log(totals) - shifted[np.arange(len(target)), target.astype(int)]
    return [losses[target != ignore_index].mean()]


def layer_norm(faulty, x, grad_y, eps, weight=None, bias=None):
    deviation = np.sqrt(x.var(1, keepdims=True) + eps)
    unit = (x - x.mean(1, keepdims=True)) / deviation
    g = grad_y if weight is None else grad_y * weight
    grad_x = (g - g.mean(1, keepdims=True) - unit * (g * unit).mean(1, keepdims=True)) / deviation
    grad_weight = row_sums((grad_y * unit).T, faulty == "grad_weight")[:, 0]
    optional = [(weight, grad_weight), (bias, grad_y.sum(0))]
    return [grad_x] + [gradient for given, gradient in optional if given is not None]


def head(faulty, q, k, v, grad_y, causal):
    scale = q.shape[1] ** -0.5
    scores = q @ k.T * scale
    if causal:
        scores[~np.tri(len(q), len(k), len(k) - len(q), bool)] = -np.inf
    weights = np.exp(scores - scores.max(1, keepdims=True))
    total = row_sums(weights, faulty == "total")
    y = product(weights, v, faulty == "y") / total
    if grad_y is None:
        return [y]
    p = weights / total
    grad_scores = scale * p * (grad_y @ v.T - (grad_y * y).sum(1, keepdims=True))
    return [
        product(grad_scores, k, faulty == "grad_q"),
        product(grad_scores.T, q, faulty == "grad_k"),
        product(p.T, grad_y, faulty == "grad_v"),
    ]


def attention(faulty, q, k, v, causal, scale, grad_y=None):
    heads = [
        head(faulty, q[:, h], k[:, h], v[:, h], None if grad_y is None else grad_y[:, h], causal)
        for h in range(q.shape[1])
    ]
    return [np.stack(each, 1) for each in zip(*heads, strict=True)]


def failures_of(jb, kernel, faulty, pass_, takes):
    """Only the cases of one item, and whose inputs' shapes it `takes`, are run."""

    class Kernel(jb.Backend):
        name, ops, dtypes, passes = "tiled", (kernel.__name__,), ("f16",), (pass_,)

        @classmethod
        def why_unsupported(cls, problem):
            shapes = [each.item_shapes() for each in problem.inputs.values() if each.lengths]
            fits = shapes and len(shapes[0]) == 1 and takes(*(each[0] for each in shapes))
            return None if fits and problem.params.get("scale") is None else "declined"

        def run(self, **inputs):
            wide = {name: getattr(x, "values", x).astype("float32") for name, x in inputs.items()}
            outputs = kernel(faulty, **wide, **self.problem.params)
            return tuple(each.astype("float16") for each in outputs)

    try:
        jb.testing.assert_conforms(Kernel, kernel.__name__)
    except jb.testing.ConformanceError as error:
        return [failure["reason"] for failure in error.failures] or [str(error)]
    return []


def many_keys(q, k, *others):
    return q == (9, 1, 3) and k[0] == 17409


def many_queries(q, k, *others):
    return q == (17409, 1, 3) and k[0] == 5


def causal_square(q, k, *others):
    return q == k == (4353, 2, 3)


@pytest.mark.parametrize(
    ("kernel", "pass_", "takes", "faults"),
    [
        (softmax, "forward", lambda x: x == (17408, 8), ["total"]),
        (rms_norm, "forward", lambda x: x == (8, 17408), ["total"]),
        (cross_entropy, "forward", lambda logits, target: logits == (8, 17408), ["total"]),
        (layer_norm, "backward", lambda x, grad_y: x == (17408, 8), ["grad_weight"]),
        (linear, "backward", lambda x, grad_y: x == grad_y == (4353, 3), ["last row"]),
        (attention, "forward", many_keys, ["y", "total"]),
        (attention, "backward", many_keys, ["grad_q"]),
        (attention, "backward", many_queries, ["grad_k", "grad_v"]),
        (attention, "backward", causal_square, ["grad_v"]),
    ],
)
def test_only_the_faulty_sums_fail(jb, kernel, pass_, takes, faults):
    assert failures_of(jb, kernel, None, pass_, takes) == []
    for fault in faults:
        reasons = failures_of(jb, kernel, fault, pass_, takes)
        assert reasons, fault
        assert all("expected" in reason for reason in reasons), reasons


def test_scores_of_repeated_keys_may_round_alike(jb):
    def rounding_scores(q, k, v):
        queries, keys, values = (each.values[:, 0].astype("float32") for each in (q, k, v))
        scores = (queries @ keys.T).astype("float16").astype("float32")
        weights = np.exp(scores - scores.max(1, keepdims=True))
        return (weights @ values / weights.sum(1, keepdims=True)).astype("float16")[:, None]

    def item(column):
        return {"items": [{"shape": [len(column), 1, 1], "data": column}]}

    # One score rounds up by nearly half a last place, and the other down. The values cancel.
    inputs = {"q": item([1.5]), "k": item([21.390625, 21.421875] * 500), "v": item([1, -1] * 500)}
    case = {"op": "attention", "dtype": "f16", "inputs": inputs}
    assert (
        jb.testing.assert_conforms(rounding_scores, "attention", case=case).accuracy == "ordinary"
    )
