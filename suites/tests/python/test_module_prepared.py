"""jagbench.ops.prepare on NumPy arrays."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

D, F = 48, 80
SHAPES = {
    "linear": {"weight": (F, D), "bias": (F,)},
    "bmm": {"other": (3, D, F)},
    "lstm": {"w_ih": (F, D), "w_hh": (F, F // 4), "bias": (F,)},
    "expert_mlp": {"gate_weight": (3, F, D), "up_weight": (3, F, D), "down_weight": (3, D, F)},
    "conv2d": {"weight": (F, 3, 3, D)},
    "encoder_layer": {
        **{"in_weight": (3 * D, D), "out_weight": (D, D), "ff1_weight": (F, D)},
        **{"ff2_weight": (D, F), "norm1_weight": (D,), "norm2_weight": (D,)},
    },
    "decoder_layer": {
        **{f"{name}_weight": (D, D) for name in ("q", "k", "v", "out")},
        **{"gate_weight": (F, D), "up_weight": (F, D), "down_weight": (D, F)},
        **{"norm1_weight": (D,), "norm2_weight": (D,)},
    },
    "layer_norm": {"weight": (D,)},
}


@pytest.fixture
def random():
    generator = np.random.default_rng(0)
    return lambda *shape: (generator.standard_normal(shape) / 4).astype("float32")


def run(jb, op, items, weights):
    heads = {"heads": 4} if op.endswith("_layer") else {}
    result = getattr(jb.ops, op)(items, **weights, **heads)
    return np.concatenate([each.ravel() for each in (result[0] if op == "lstm" else result)])


@pytest.mark.parametrize("op", SHAPES)
def test_each_batch_gets_what_the_arrays_gave_when_they_were_prepared(jb, random, op):
    plain = {name: random(*shape) for name, shape in SHAPES[op].items()}
    originals = {name: each.copy() for name, each in plain.items()}
    prepared = {name: jb.ops.prepare(each) for name, each in originals.items()}
    for each in originals.values():
        each[...] = np.nan
    # An item that had no rows in the first call needs its own matrix in the second.
    for lengths in ((0, 2, 0), (40, 1, 7), (1, 1, 1)):
        items = [random(n + 3, 4, D) if op == "conv2d" else random(n, D) for n in lengths]
        wanted = run(jb, op, items, plain)
        np.testing.assert_allclose(run(jb, op, items, prepared), wanted, rtol=1e-5, atol=1e-5)
    # Nothing that is kept of one weight may depend on the others.
    for name, shape in SHAPES[op].items():
        other = {name: random(*shape)}
        wanted = run(jb, op, items, plain | other)
        np.testing.assert_allclose(run(jb, op, items, prepared | other), wanted, 1e-5, 1e-5)


def test_a_weight_is_packed_once_and_its_copies_again(jb, random):
    weight, items = random(D, F).T, [random(9, D)]
    prepared = jb.ops.prepare(weight)
    assert (prepared.shape, prepared.dtype, prepared.nbytes) == ((F, D), "float32", weight.nbytes)
    assert repr(prepared) == "Prepared(shape=(80, 48), dtype=float32)"
    assert jb.ops.prepare(prepared) is prepared
    (first,) = jb.ops.linear(items, prepared)
    packed_bytes = prepared.nbytes
    assert packed_bytes >= 2 * weight.nbytes
    jb.ops.linear(jb.ops.pack(items * 9), prepared)
    assert prepared.nbytes == packed_bytes
    for other in (copy.deepcopy(prepared), pickle.loads(pickle.dumps(prepared))):
        assert other.nbytes == weight.nbytes
        np.testing.assert_array_equal(jb.ops.linear(items, other)[0], first)


def test_threads_may_race_to_pack_a_weight(jb, random):
    weight, x = random(512, 256), random(8, 256)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            shared = [jb.ops.prepare(weight)] * 4
            for (y,) in pool.map(lambda each: jb.ops.linear([x], each, threads=1), shared):
                np.testing.assert_allclose(y, x @ weight.T, atol=1e-5)


def test_bad_weights_are_refused_by_name(jb, random):
    with pytest.raises(TypeError, match="prepare: weight: an int is not a NumPy array"):
        jb.ops.prepare(3)
    with pytest.raises(TypeError, match="masked array"):
        jb.ops.prepare(np.ma.masked_array(random(2, 2)))
    prepared = jb.ops.prepare(random(F, D))
    with pytest.raises(ValueError, match=r"linear: .*weight"):
        jb.ops.linear([random(2, D + 1)], prepared)
    with pytest.raises(TypeError, match="does not give its values back"):
        np.asarray(prepared)
    with pytest.raises(TypeError, match="adamw: param is prepared"):
        jb.ops.adamw(prepared, prepared, prepared, prepared, step=1)
