"""jagbench.cat, against NumPy's concatenation."""

import gc
import itertools
import weakref

import numpy as np
import pytest

SLICES = [
    slice(start, stop, step)
    for start, stop in itertools.product([None, 0, 2, 3, -2, 99], repeat=2)
    for step in (None, 2, 5, -1, -3)
]


def members(dim):
    random = np.random.default_rng(0)
    return [np.moveaxis(random.random((rows, 3, 4)), 0, dim) for rows in (2, 0, 1, 5, 0)]


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_it_is_indexed_as_the_copy_is_and_gives_views(jb, dim):
    parts = members(dim)
    view, whole = jb.cat(iter(parts), dim), np.concatenate(parts, dim)
    assert (view.shape, view.dtype, len(view)) == (whole.shape, whole.dtype, len(whole))
    indices = [*SLICES, 0, 2, -1, np.int64(1)]
    keys = [(), ..., *indices, *((..., i) for i in indices), *((1, i) for i in indices)]
    for key in [*keys, (slice(1, None), 1, slice(None, None, 2))]:
        got = view[key]
        np.testing.assert_array_equal(np.asarray(got), whole[key], strict=True)
        for piece in got.members if isinstance(got, jb.Concatenation) else [got]:
            assert piece.size == 0 or any(np.shares_memory(piece, part) for part in parts)
    assert view[1, 2, 3] == whole[1, 2, 3]
    np.testing.assert_array_equal([np.asarray(entry) for entry in view], whole)


def test_it_shows_later_writes_until_it_is_materialised(jb):
    parts = [np.zeros((2, 3), "int16"), np.zeros((1, 3), "int16")]
    view = jb.cat(parts)
    before = view.materialise()
    parts[1][0, 1] = 7
    view[0][2] = 5
    assert (view[2, 1], parts[0][0, 2]) == (7, 5)
    assert not before.any()
    with pytest.raises(ValueError, match="without a copy"):
        view.__array__(copy=False)


def test_it_keeps_its_members_alive_and_no_longer(jb):
    parts = [np.ones(3), np.ones(2)]
    watcher, view = weakref.ref(parts[1]), jb.cat(parts)
    parts.clear()
    gc.collect()
    assert watcher() is view.members[1]
    del view
    assert watcher() is None


def test_it_costs_nothing_for_members_too_large_to_copy(jb):
    view = jb.cat([np.broadcast_to(np.float32(value), (2**40, 8)) for value in (1, 2)])
    assert view.shape == (2**41, 8)
    assert view[2**40 - 1 :][:2, 0].materialise().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("parts", "dim", "error", "words"),
    [
        ([], 0, ValueError, "at least one"),
        ([np.ones((2, 3)), np.ones((2, 4))], 0, ValueError, r"item 1 is float64 \(2, 4\)"),
        ([np.ones((2, 3)), np.ones(2)], 1, ValueError, "item 1"),
        ([np.ones(2), np.ones(2, "float32")], 0, ValueError, "item 1 is float32"),
        ([np.ones(2)], 1, ValueError, "no dim 1"),
        ([np.ones(())], 0, ValueError, "no dim 0"),
        ([[1, 2]], 0, TypeError, "a list is not"),
    ],
)
def test_what_cannot_be_joined_is_refused(jb, parts, dim, error, words):
    with pytest.raises(error, match=words):
        jb.cat(parts, dim)


def test_bad_indices_are_refused(jb):
    view = jb.cat(members(0))
    for key in (8, -9, (0, 3), (0, 0, 0, 0), (..., ...)):
        with pytest.raises(IndexError):
            view[key]
    for key in ([0, 1], np.array([0]), True, np.True_, None, 1.0):
        with pytest.raises(TypeError, match="materialise"):
            view[key]
