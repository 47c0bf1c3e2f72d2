"""`Packed` as a value, unaligned arrays, and columns from Arrow and Awkward."""

import json
import operator
import pickle
import subprocess

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from driver import PATIENCE_S, TINY, flags

ROWS = np.arange(1.0, 13).reshape(6, 2)
LISTS = [ROWS[:1].tolist(), [], ROWS[1:4].tolist(), ROWS[4:].tolist()]
PAIR = pa.list_(pa.float64(), 2)


def lists_of(jb, batch):
    return [item.tolist() for item in jb.ops.unpack(batch)]


@pytest.fixture
def x(jb):
    return jb.ops.from_offsets(ROWS, [0, 1, 1, 4, 6])


def test_len_counts_the_items_and_the_fields_stay(jb, x):
    for batch in (x, jb.Packed(ROWS, x.offsets), pickle.loads(pickle.dumps(x))):
        assert (len(batch), batch.longest, lists_of(jb, batch)) == (4, 3, LISTS)
    assert jb.Packed(values=ROWS[:0], offsets=np.array([0])).longest == 0


@pytest.mark.parametrize("apply", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_arithmetic_works_on_the_elements(jb, x, apply):
    for other, elements in [(jb.ops.exp(x), None), (2, 2), (np.float64(3), 3), (ROWS[1], ROWS[1])]:
        elements = other.values if elements is None else elements
        assert_array_equal(apply(x, other).values, apply(ROWS, elements))
        assert_array_equal(apply(other, x).values, apply(elements, ROWS))
        assert apply(x, other).offsets is x.offsets


def test_a_residual_connection_works_on_part_of_an_array(jb):
    x = jb.ops.from_offsets(ROWS, [1, 2, 4])
    assert lists_of(jb, x + jb.ops.relu(x)) == [[[6, 8]], [[10, 12], [14, 16]]]
    assert lists_of(jb, -x) == [[[-3, -4]], [[-5, -6], [-7, -8]]]


def test_a_backend_may_unpack_its_input_and_return_a_packed(installed, tmp_path, monkeypatch):
    monkeypatch.delenv("JAGBENCH_PYTHON", raising=False)
    (tmp_path / "mine.py").write_text(
        "import jagbench\n"
        "@jagbench.backend('mine', op='relu')\n"
        "def relu(x):\n"
        "    values, offsets, longest = x\n"
        "    return jagbench.Packed(values.clip(0), offsets, longest)\n"
    )
    chosen = flags(**TINY | {"plugin": "mine.py", "op": "relu", "backend": "mine", "rows": 200})
    command = [installed / "bin/jagbench", "sweep", *chosen, "--out", "run", "--json"]
    cells = json.loads(subprocess.check_output(command, cwd=tmp_path, timeout=PATIENCE_S))["cells"]
    assert {cell["status"] for cell in cells} == {"ok"}


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda jb, x: list(x), TypeError, r"ops\.unpack"),
        (lambda jb, x: x[0], TypeError, r"x\.values"),
        (lambda jb, x: np.asarray(x), TypeError, r"x\.values"),
        (lambda jb, x: x + jb.ops.from_offsets(ROWS, [0, 2, 2, 4, 6]), ValueError, "same lengths"),
        (lambda jb, x: x + jb.ops.from_offsets(ROWS, [0, 6]), ValueError, "same lengths"),
        (lambda jb, x: x + x.with_values(ROWS[:, 0]), ValueError, "number of dims"),
        (lambda jb, x: x + ROWS, ValueError, "with_values"),
        (lambda jb, x: x + jb.ops.unpack(x), TypeError, r"ops\.pack"),
        (lambda jb, x: x.with_values(ROWS[1:]), ValueError, "6 rows"),
        (lambda jb, x: jb.ops.unpack([ROWS]), TypeError, "not a Packed"),
    ],
)
def test_misuse_names_the_remedy(jb, x, misuse, error, words):
    with pytest.raises(error, match=words):
        misuse(jb, x)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_unaligned_arrays_are_read(jb, dtype):
    aligned = ROWS.astype(dtype)
    unaligned = np.frombuffer(b"\0" + aligned.tobytes(), dtype, offset=1).reshape(6, 2)
    for part in (np.s_[:], np.s_[1::2], np.s_[:0]):
        (got,) = jb.ops.linear([unaligned[part]], unaligned[::2])
        assert_array_equal(got, aligned[part] @ aligned[::2].T, strict=True)


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, pa.list_view])
@pytest.mark.parametrize("row", [PAIR, pa.list_(pa.float64())])
def test_an_arrow_column_is_taken_without_a_copy(jb, kind, row):
    column = pa.array(LISTS, kind(row))
    memory = column.values.values.to_numpy()
    for part in (np.s_[:], np.s_[1:3], np.s_[3:]):
        for given in (column[part], pa.table({"x": column})["x"][part]):
            batch = jb.ops.from_column(given)
            assert lists_of(jb, batch) == lists_of(jb, jb.ops.relu(given)) == LISTS[part]
            assert batch.offsets.dtype == "int64"
            assert np.shares_memory(batch.values, memory)


def test_arrow_s_own_values_and_offsets(jb):
    column = pa.array(LISTS, pa.list_(PAIR))[2:]
    assert lists_of(jb, jb.ops.from_offsets(column.values, column.offsets)) == LISTS[2:]


@pytest.mark.parametrize("count", [0, 1, 3])
def test_chunks_are_joined(jb, count):
    column = pa.chunked_array([LISTS, []] * count, pa.list_(PAIR))
    assert lists_of(jb, jb.ops.from_column(column)) == LISTS * count
    assert jb.ops.sum(column).shape == (4 * count, 2)


def test_narrow_token_ids_become_indices(jb):
    bags = jb.ops.embedding_bag(pa.array([[0, 5], [], [1]], pa.list_(pa.int32())), ROWS)
    assert bags.tolist() == [[12, 14], [0, 0], [3, 4]]


def test_nulls_outside_a_slice_do_not_matter(jb):
    assert lists_of(jb, jb.ops.from_column(pa.array([None, [None], [1.0]])[2:])) == [[1]]


@pytest.mark.parametrize(
    ("column", "error", "words"),
    [
        (pa.array([[1.0], None]), ValueError, r"has null lists \(1 of 2\); drop them"),
        (pa.array([[1.0, None]]), ValueError, "has null values"),
        (pa.array([[[1.0, 2], None]], pa.list_(PAIR)), ValueError, "has null values"),
        (pa.array([[[1.0], [2, 3]]]), ValueError, "has rows of 1 to 2 values"),
        (pa.array([["a"]]), TypeError, "holds values of the type string"),
        (pa.array([1.0]), TypeError, "holds double; give one column whose entries are lists"),
        (pa.table({"x": [[1.0]]}), TypeError, "is a table"),
    ],
)
def test_a_column_that_is_no_batch_is_refused(jb, column, error, words):
    with pytest.raises(error, match=f"sum: x {words}"):
        jb.ops.sum(column)


def test_arrow_s_memory_is_not_updated(jb):
    with pytest.raises(ValueError, match=r"param: .*read-only"):
        jb.ops.adamw(*(pa.array([[1.0]]) for _ in range(4)), step=1)


def test_an_awkward_array(jb):
    ak = pytest.importorskip("awkward")
    array = ak.unflatten(ROWS, [1, 0, 3, 2])
    assert np.shares_memory(jb.ops.from_column(array[2:]).values, ROWS)
    assert lists_of(jb, jb.ops.relu(array[[3, 0]])) == [LISTS[3], LISTS[0]]
    assert lists_of(jb, jb.ops.from_offsets(array.layout.content, array.layout.offsets)) == LISTS
    with pytest.raises(ValueError, match="sum: x has null lists"):
        jb.ops.sum(array.mask[[True, False, True, True]])
