"""Textbook 16-bit code is timed as ordinary, and real losses of precision are wrong."""

import pytest

from driver import flags
from hosting import Hosted

SOFTMAX = """
    def declare(name, softmax):
        @jagbench.backend(name, op="softmax", dtypes=["f16"], layout="list")
        def run(x):
            return [softmax(item) if len(item) else item.copy() for item in x]

    def textbook(x, total=lambda e: e.sum(0, dtype="f").astype(e.dtype)):
        e = np.exp(x - x.max(0))
        return e / total(e)

    declare("once", lambda x: textbook(x.astype("f")).astype(x.dtype))
    declare("textbook", textbook)
    declare("running-sum", lambda x: textbook(x, lambda e: e.cumsum(0)[-1]))
"""
DECLARED = """
    @jagbench.op("rotate", inputs={"x": ("L", "D")}, outputs={"y": ("L", "D")}, flops=lambda L: L)
    def rotate(x):
        angles = np.arange(len(x))[:, None] * 0.37
        return x / np.sqrt((x * x).sum(-1, keepdims=True) + 1) * np.cos(angles)

    def declare(name, total_type, angle_type, narrow=lambda x: x):
        def one(x):
            squares = (narrow(x) * narrow(x)).astype(total_type or x.dtype)
            total = squares.cumsum(-1)[:, -1:].astype(x.dtype)
            angles = np.arange(len(x), dtype=angle_type)[:, None] * angle_type(0.37)
            return narrow(x) / np.sqrt(total + 1) * np.cos(angles).astype(x.dtype)

        @jagbench.backend(name, op="rotate", dtypes=["f32", "f16"], layout="list")
        def run(x):
            return [one(item) for item in x]

    declare("textbook", "d", np.float32)
    declare("half-angles", "d", np.float16)
    declare("running-sum", None, np.float32)
    declare("half-inside", "d", np.float32, lambda x: x.astype("e").astype(x.dtype))
"""
LONG = {"sizes": "constant", "batch": 2, "rows": 4000}


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


def grades(run):
    return {name: cell.get("accuracy", cell["status"]) for name, cell in run.by_backend.items()}


def test_each_softmax_gets_its_grade(jagbench):
    names = "once,textbook,running-sum,jagged"
    chosen = {"plugin": jagbench.plugin(SOFTMAX), "op": "softmax", "dtype": "f16", "backend": names}
    run = jagbench.sweep(**chosen, **LONG)
    expected = {"once": "tight", "textbook": "ordinary", "running-sum": "wrong", "jagged": "tight"}
    assert grades(run) == expected
    cells = run.by_backend
    assert cells["once"]["error_ulps"] <= 0.51 < cells["textbook"]["error_ulps"]
    assert "ulps off" in cells["running-sum"]["reason"]
    strict = jagbench.sweep(**chosen, **LONG, accuracy="tight")
    assert grades(strict) == expected | {"textbook": "wrong"}


def test_check_takes_the_grade_and_replays_with_it(jagbench):
    case = '{"op": "softmax", "dtype": "f16", "inputs": {"x": {"items": [%s]}}}'
    item = {"shape": [40, 1], "data": [(7 * i % 40) / 9.1 for i in range(40)]}
    (jagbench.folder / "case.json").write_text(case % str(item).replace("'", '"'))
    chosen = flags(plugin=jagbench.plugin(SOFTMAX), backend="textbook", case="case.json")
    (passed,) = jagbench.verdicts(*chosen)["textbook"]["passed"]
    assert passed["accuracy"] == "ordinary"
    (failed,) = jagbench.verdicts(*chosen, "--accuracy=tight")["textbook"]["failed"]
    assert "--accuracy tight" in failed["replay"]


@pytest.mark.parametrize(("dtype", "lossy"), [("f16", "running-sum"), ("f32", "half-inside")])
def test_a_declared_op_needs_no_roundoffs(jagbench, dtype, lossy):
    names = ["textbook", "half-angles", lossy]
    wide = {"sizes": "constant", "batch": 1, "rows": 300, "dim": 2048}
    run = jagbench.sweep(
        plugin=jagbench.plugin(DECLARED), op="rotate", dtype=dtype, backend=names, **wide
    )
    assert [run.by_backend[name]["status"] for name in names] == ["ok", "wrong", "wrong"]


def test_eager_peers_lose_no_cell_to_rounding(tmp_path, monkeypatch):
    run = Hosted.with_torch(tmp_path, monkeypatch).sweep(
        op="mean,softmax,layer_norm,attention,cross_entropy,embedding_bag,adamw",
        backend="torch-padded,torch-packed",
        dtype="bf16",
        dim=32,
        batch=8,
    )
    assert set(run.column("status")) <= {"ok", "unsupported"}, run.stdout
    assert "ordinary" in {record.get("accuracy") for record in run.records}
