"""`jagbench.testing.assert_isolated` of the installed wheel, on NumPy."""

import collections
import dataclasses
import importlib

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
WEIGHT = RANDOM.standard_normal((16, 16), dtype="float32") / 4
TABLE = RANDOM.standard_normal((100, 16), dtype="float32")


@pytest.fixture(scope="module")
def assert_isolated(jb):
    return importlib.import_module(f"{jb.__name__}.testing").assert_isolated


def rows(*lengths, dtype="float32"):
    random = np.random.default_rng(1)
    return [random.standard_normal((length, 16)).astype(dtype) for length in lengths]


def ids(*lengths):
    random = np.random.default_rng(1)
    return [random.integers(40, 100, length) for length in lengths]


def packed(function):
    def forward(items):
        ends = np.cumsum([len(item) for item in items])
        return np.split(function(np.concatenate(items)), ends[:-1])

    return forward


def each(function):
    return lambda items: [function(item) for item in items]


def shifted(x, by=1):
    return np.concatenate([np.zeros_like(x[:by]), x[:-by]])


def convolve(x):
    return x @ WEIGHT + shifted(x) + shifted(x, 2)


def mean_with_padding(items):
    return np.stack([x.sum(0) for x in items]) / max(map(len, items))


def experts(layers):
    """An expert adds up its terms in an order that depends on how many rows it has."""

    def function(x):
        for layer in range(layers):
            chosen, y = x[:, layer % 12 :][:, :4].argmax(1), np.empty_like(x)
            for expert in range(4):
                own = x[chosen == expert]
                order = np.roll(np.arange(16), len(own))
                y[chosen == expert] = (own[:, order, None] * WEIGHT[order]).sum(1)
            x = x + np.tanh(y) / 4
        return x

    return function


def failure(assert_isolated, forward, items, **options):
    with pytest.raises(AssertionError) as raised:
        assert_isolated(forward, items, **options)
    return str(raised.value)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
def test_a_leaking_and_a_sound_convolution(assert_isolated, dtype):
    items = rows(5, 9, 0, 1, 30, dtype=dtype)
    assert_isolated(each(convolve), items)
    assert failure(assert_isolated, packed(convolve), items).startswith(
        "item 0 reaches item 1 through its values: the result changes from row 0 on (2 of 9 rows)"
    )


@pytest.mark.parametrize(
    ("forward", "items", "said"),
    [
        (
            packed(lambda x: x + shifted(x[::-1])[::-1]),
            rows(4, 7),
            "item 1 reaches item 0 through its values: the result changes from row 3 on (1 of 4",
        ),
        (
            lambda xs: [x + xs[2].sum() * (i == 5) if len(xs) > 5 else x for i, x in enumerate(xs)],
            rows(*[2] * 7),
            "item 2 reaches item 5 through its values",
        ),
        (
            packed(lambda x: x + np.arange(len(x))[:, None]),
            rows(0, 4, 7),
            "item 1 reaches item 2 through its length only: the result changes from row 0",
        ),
        (
            packed(lambda x: np.arange(len(x))),
            ids(3, 3),
            "item 0 reaches item 1 through its length",
        ),
        (mean_with_padding, rows(4, 7), "item 1 reaches item 0 through its length only"),
        (mean_with_padding, rows(6, 6), "through its length only"),
        (mean_with_padding, rows(1, 1), "through its length only"),
        (lambda xs: [x / len(xs) for x in xs], rows(4, 7), "just by being in the batch"),
        (
            lambda xs: [np.resize(x, max(map(len, xs))) for x in xs],
            ids(2, 5),
            "(5,) instead of (2,)",
        ),
        (packed(convolve), [np.ones((3, 16))] * 2, "through its values"),
        (packed(convolve), [np.zeros((1, 16))] * 2, "through its values"),
        (packed(lambda x: convolve(TABLE[x])), [np.array([7, 8])] * 2, "through its values"),
        (packed(lambda x: x + 0 * shifted(x)), [np.full(2, np.nan), np.ones(2)], "its values"),
        # An empty item gets the first row of the next.
        (
            lambda xs: np.add.reduceat(np.concatenate(xs), np.cumsum([0, *map(len, xs[:-1])])),
            rows(3, 0, 2),
            "item 2 reaches item 1 through its values: the result changes, by",
        ),
    ],
)
def test_it_says_who_reached_whom_and_how(assert_isolated, forward, items, said):
    assert said in failure(assert_isolated, forward, items)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("embed", [False, True])
@pytest.mark.parametrize("leak", [shifted, lambda x: x.mean(0)])
def test_a_faint_leak_is_found(assert_isolated, leak, embed, seed):
    def function(x):
        x = TABLE[x] if embed else x
        return (x + np.float32(1e-6) * leak(x)) @ WEIGHT

    items = (ids if embed else rows)(5, 9, 3)
    assert "through its values" in failure(assert_isolated, packed(function), items, seed=seed)


def test_a_faint_leak_is_found_with_only_two_ids(assert_isolated):
    forward = packed(lambda x: TABLE[x] + np.float32(1e-6) * shifted(TABLE[x]))
    items = [np.array([2, 3, 2]), np.array([3, 2])]
    assert "from row 0 on (1 of 2 rows)" in failure(assert_isolated, forward, items)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layers", [1, 3, 12])
def test_routing_is_only_rounding(assert_isolated, layers, seed):
    forward, items = packed(experts(layers)), rows(5, 9, 1, 12)
    assert_isolated(forward, items, seed=seed)
    assert "through its values" in failure(assert_isolated, forward, items, exact=True)


def test_exact_forbids_rounding_that_follows_the_shape(assert_isolated):
    forward = packed(lambda x: np.roll(x, len(x), 1).cumsum(1)[:, -1])
    assert_isolated(forward, rows(5, 9))
    assert "its length only" in failure(assert_isolated, forward, rows(5, 9), exact=True)
    assert_isolated(packed(np.abs), rows(5, 9), exact=True)


def softmax_by_the_batchs_maximum(items):
    powers = [np.exp(x - np.concatenate(items).max()) for x in items]
    return [each / each.sum(0) for each in powers]


def cumsum_by_subtraction(items):
    sums = np.concatenate([0 * items[0][:1], *items]).cumsum(0)
    ends = np.cumsum([len(x) for x in items])
    return [
        sums[end - len(x) + 1 : end + 1] - sums[end - len(x)]
        for x, end in zip(items, ends, strict=True)
    ]


@pytest.mark.parametrize("forward", [softmax_by_the_batchs_maximum, cumsum_by_subtraction])
def test_a_term_that_cancels_is_rounding_unless_exactness_is_asked_for(assert_isolated, forward):
    for seed in range(20):
        draws = np.random.default_rng(seed)
        items = [draws.standard_normal((length, 8), np.float32) for length in (4, 11, 1, 7)]
        assert_isolated(forward, items, seed=seed)
    assert "only rounding" in failure(assert_isolated, forward, items, exact=True)


def test_tolerance_is_for_a_coarser_dtype_within(assert_isolated):
    forward = packed(lambda x: np.roll(x, len(x), 1).astype("e").cumsum(1)[:, -1:].astype("f"))
    items = [np.abs(x) for x in rows(5, 9)]
    assert "give tolerance=" in failure(assert_isolated, forward, items)
    assert_isolated(forward, items, tolerance=1e-2)


@pytest.mark.parametrize("leak", [0, 1e-6, 1])
def test_a_function_may_write_to_its_items_and_reuse_a_buffer(assert_isolated, leak):
    buffer, items = np.empty((20, 16), "float32"), rows(5, 9)

    def function(x):
        buffer[: len(x)] = x + np.float32(leak) * shifted(x)
        return buffer[: len(x)]

    def forward(items):
        results = packed(function)(items)
        for item in items:
            item[:] = 0
        items.clear()
        return results

    if leak:
        assert "item 0 reaches item 1" in failure(assert_isolated, forward, items)
    else:
        assert_isolated(forward, items)
    assert all((one == other).all() for one, other in zip(items, rows(5, 9), strict=True))


Pair = collections.namedtuple("Pair", "x edges")


@dataclasses.dataclass(frozen=True)
class Graph:
    x: np.ndarray
    edges: np.ndarray


@pytest.mark.parametrize("kind", [Pair, Graph])
def test_indices_stay_within_their_item(assert_isolated, kind):
    items = [kind(x, RANDOM.integers(len(x), size=(2, 6))) for x in rows(1, 3, 20)]
    assert_isolated(each(lambda item: item.x[item.edges[0]]), items)


def test_dicts_keep_their_masks_and_positions(assert_isolated):
    items = [{"ids": x, "at": np.arange(len(x)), "mask": x > 0, "name": "a"} for x in ids(4, 6)]

    def forward(items, function=np.abs):
        assert all(x["mask"].all() and (np.diff(x["at"]) == 1).all() for x in items)
        states = packed(function)([TABLE[x["ids"]] for x in items])
        return [{"count": len(y), "states": (y, None)} for y in states]

    assert_isolated(forward, items)
    said = failure(assert_isolated, lambda xs: forward(xs, convolve), items)
    assert "the result['states'][0] changes" in said


def test_other_values_are_valid_ones(assert_isolated):
    def on_ids(x):
        assert set(x) <= {3, 50}
        return x

    def on_probabilities(x):
        np.testing.assert_allclose(x.sum(1), 1, rtol=1e-5)
        return np.log(x)

    assert_isolated(packed(on_ids), [np.array([3, 3]), np.array([50])])
    items = [np.exp(x) / np.exp(x).sum(1, keepdims=True) for x in rows(2, 1, 4)]
    assert_isolated(packed(on_probabilities), items)


def test_vary_gives_values_where_none_are_known(assert_isolated):
    items, forward = [np.full(3, 7), np.full(2, 7)], packed(lambda x: convolve(TABLE[x]))
    with pytest.raises(ValueError, match=r"items\[0\] cannot be changed.*vary="):
        assert_isolated(forward, items)
    said = failure(
        assert_isolated, forward, items, vary=lambda x: RANDOM.integers(100, size=len(x))
    )
    assert "through its values" in said


def only_whole(x):
    assert (x % 1 == 0).all()
    return x


@pytest.mark.parametrize(
    ("given", "error", "said"),
    [
        ({"items": rows(3)}, ValueError, "give two or more"),
        ({"items": rows(3, 0)}, ValueError, "give two or more"),
        ({"items": np.ones((2, 3))}, TypeError, "items is an ndarray; give a list"),
        ({"items": [[1, 2], [3]]}, TypeError, r"items\[0\] is a list with no array"),
        ({"forward": rows(1, 2)}, TypeError, "forward is a list"),
        ({"forward": lambda _: None}, TypeError, "forward returned a NoneType"),
        ({"forward": np.concatenate}, TypeError, "8 results for 2 items"),
        ({"forward": each(str)}, TypeError, "a str that holds no numbers"),
        ({"forward": each(lambda _: None)}, ValueError, "no leak could show"),
        ({"forward": each(np.zeros_like)}, ValueError, "no leak could show"),
        ({"forward": each(lambda x: x * np.nan)}, ValueError, "no leak could show"),
        ({"forward": each(lambda x: x * RANDOM.random())}, ValueError, "turn off dropout"),
        ({"forward": each(only_whole), "items": [np.ones(2), np.zeros(3)]}, ValueError, "vary="),
        ({"gradients": True}, ValueError, "needs items that are PyTorch tensors"),
        ({"gradients": "yes"}, TypeError, "gradients must be"),
        ({"tolerance": -1}, ValueError, "tolerance is -1"),
        ({"tolerance": 0.1, "exact": True}, ValueError, "leave one of them out"),
        ({"vary": lambda x: x[1:]}, ValueError, "keep the item's shapes"),
        ({"seed": 0.5}, ValueError, "seed is 0.5"),
    ],
)
def test_misuse_is_named(assert_isolated, given, error, said):
    with pytest.raises(error, match=said):
        assert_isolated(**{"forward": each(np.abs), "items": rows(3, 5)} | given)
