"""New ops that a .py plug-in declares."""

import subprocess

import pytest

from driver import STRATEGIES, flags
from hosting import Hosted

PROJECT = """
    @jagbench.op(
        "project",
        inputs={"x": ("L", "K"), "weight": ("K", "N"), "shift": ("B", "N")},
        outputs={"y": ("L", "N"), "total": ("B", "N")},
        params={"times": 2},
        flops=lambda L, K, N: 2 * L * K * N,
        elements=lambda L, K: L * K,
    )
    def project(x, weight, shift, times):
        assert type(times) is int
        y = x @ weight * times + shift
        return y, y.sum(0)

    def declare(name, change):
        @jagbench.backend(name, op="project", layout="list", dtypes=["f32"])
        def run(x, weight, shift, times):
            ys = [change(item) @ weight * times + row for item, row in zip(x, shift)]
            return ys, np.array([y.sum(0) for y in ys], "float32").reshape(shift.shape)

    declare("sound", lambda item: item)
"""


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


def test_it_gets_the_edge_cases_and_they_tell_right_from_wrong(jagbench):
    source = """
    declare("rounds", lambda item: item.astype("float16").astype("float32"))
    declare("no-tail", lambda item: item * (np.arange(len(item)) < 128)[:, None].astype("float32"))
    """
    chosen = flags(plugin=jagbench.plugin(PROJECT + source), op="project", dtype="f32")
    found = jagbench.verdicts(*chosen)
    assert all(found[name].keys() == {"unsupported"} for name in STRATEGIES)
    assert found["sound"].keys() == {"passed"}
    cases = " ".join(result["case"] for result in found["sound"]["passed"])
    assert all(
        kind in cases for kind in ("no items", "all empty", "sizes that differ", "very long")
    )
    assert len(found["rounds"]["failed"]) > 20
    first = found["no-tail"]["failed"][0]
    assert "y, item 1, row 128" in first["reason"]
    again = subprocess.run(first["replay"], shell=True, cwd=jagbench.folder, check=False)
    assert ("--case" in first["replay"], again.returncode) == (True, 1)


def test_it_is_listed_swept_and_reported_with_its_own_counts(jagbench):
    plugin = jagbench.plugin(PROJECT)
    listed = jagbench("list", "ops", "--plugin", plugin, "--json").json[-1]
    assert (listed["name"], listed["params"]) == ("project", {"times": 2})
    run = jagbench.sweep(plugin=plugin, op="project", backend="sound", rows=500, param="times=3")
    assert run.column("status", "useful_flops", "useful_bytes", "params") == [
        ("ok", 2 * 500 * 4 * 4, 500 * 4 * 4, {"times": 3})
    ]
    page = jagbench.folder / jagbench("report", run.folder).stdout.strip()
    assert "project" in page.read_text()


def test_another_plugin_can_have_a_backend_for_it(jagbench):
    other = jagbench.plugin(
        """
        from mine import project

        @jagbench.backend("other", op="project", layout="list", dtypes=["f32"])
        def run(x, weight, shift, times):
            ys, totals = zip(*(project(item, weight, row, times) for item, row in zip(x, shift)))
            return {"y": ys, "total": np.stack(totals)}
        """,
        "other.py",
    )
    both = ["--plugin", jagbench.plugin(PROJECT), "--plugin", other]
    assert jagbench.sweep(*both, op="project", backend="sound,other").column("status") == ["ok"] * 2


def test_a_reference_that_fails_says_so(jagbench):
    plugin = jagbench.plugin(PROJECT.replace("return y, y.sum(0)", "return y, y.sum()"))
    (cell,) = jagbench.sweep(plugin=plugin, op="project", backend="sound").records
    assert cell["status"] == "crashed"
    assert "the reference of project gave the shapes" in cell["reason"]


def test_a_reference_that_raises_is_named_with_its_line(jagbench):
    plugin = jagbench.plugin(PROJECT.replace("return y, y.sum(0)", "return y, misspelt"))
    (cell,) = jagbench.sweep(plugin=plugin, op="project", backend="sound").records
    assert cell["status"] == "crashed"
    assert "the reference of project raised NameError" in cell["reason"].splitlines()[0]
    assert "return y, misspelt" in cell["reason"]


def test_a_reference_that_hangs_is_held_to_the_timeout(jagbench):
    plugin = jagbench.plugin(PROJECT.replace("return y, y.sum(0)", "__import__('signal').pause()"))
    # The requests before the one that hangs have the same limit, and a busy machine can miss it.
    for seconds in (1, 11, 61):
        run = jagbench.sweep(plugin=plugin, op="project", backend="sound", timeout=seconds)
        if not run.records[0]["reason"].startswith("no answer"):
            break
    assert run.column("status", "reason") == [
        ("timeout", f"in the op project itself: no answer in {seconds} s")
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"inputs": "{'x': ('D',)}"}, "must start with L"),
        ({"inputs": "{'x': 'LD'}"}, "must be a tuple"),
        ({"inputs": "{'x': ('L', 'L')}"}, "after its first dim"),
        ({"inputs": "{'x': ('L', -1)}"}, "the size -1"),
        ({"inputs": "['x']"}, "malformed"),
        ({"outputs": "{'y': ('L', 'N')}"}, "no input has the size N"),
        ({"outputs": "{'x': ('L', 'D')}"}, "names two things"),
        ({"flops": "lambda rows: rows"}, "flops of new"),
        ({"flops": "lambda L: -L"}, "is -2"),
        ({"params": "{'p': object()}"}, "the parameter p"),
    ],
)
def test_a_declaration_that_makes_no_sense_is_refused(jagbench, change, cause):
    shapes = {"inputs": "{'x': ('L', 'D')}", "outputs": "{'y': ('L', 'D')}"}
    arguments = {"name": "'new'", **shapes, "flops": "lambda L: L"} | change
    call = ", ".join(f"{key}={value}" for key, value in arguments.items())
    plugin = jagbench.plugin(f"jagbench.op({call})(lambda x: x)")
    jagbench("list", "ops", "--plugin", plugin).assert_refused("mine.py", cause)
