"""A Python backend is given only those of an op's options that it declares."""

import pytest

from hosting import Hosted

ATTENTION = """
    def attend(q, k, v, causal, window=None):
        def one(q, k, v):
            scores = np.einsum("ihe,jhe->hij", q, k) / np.sqrt(np.float32(q.shape[2]))
            ago = np.arange(len(q))[:, None] - np.arange(len(k))
            seen = (ago >= 0) & (ago < (window or len(k))) if causal else True
            weights = np.exp(scores) * seen
            return np.einsum("hij,jhe->ihe", weights / weights.sum(2, keepdims=True), v)

        return list(map(one, q, k, v))

    def declare(name, function, **more):
        jagbench.backend(name, op="attention", layout="list", **more)(function)

    def swallows(q, k, v, **params):
        assert params.keys() == {"causal", "scale"}
        return attend(q, k, v, params["causal"])

    declare("swallows", swallows)
    declare("names", attend)
    declare(
        "lists",
        lambda q, k, v, scale, **params: attend(q, k, v, params["causal"], params["window"]),
        op_options=["window", "value_dim"],
    )

    class Unaware(jagbench.Backend):
        name, ops, layout = "unaware", ["attention"], "list"
        options = {"of its own": 1}

        def run(self, q, k, v):
            return swallows(q, k, v, **self.problem.params)

    class Aware(Unaware):
        name, op_options = "aware", ["window"]

        def run(self, q, k, v):
            return attend(q, k, v, self.problem.params["causal"], self.problem.params["window"])
"""
BACKENDS = ["swallows", "names", "lists", "unaware", "aware"]


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


def reasons(jagbench, *arguments):
    """Of the backends that were not measured."""
    chosen = {"plugin": jagbench.plugin(ATTENTION), "op": "attention", "backend": BACKENDS}
    run = jagbench.sweep("--param", "causal=true", *arguments, **chosen, batch=3, rows=20, heads=2)
    assert run.column("backend") == BACKENDS
    assert set(run.column("status")) <= {"ok", "unsupported"}
    return {cell["backend"]: cell["reason"] for cell in run.records if cell["status"] != "ok"}


def test_all_run_without_an_option(jagbench):
    assert reasons(jagbench) == {}


def test_a_parameter_is_declared_by_its_name_or_in_a_list(jagbench):
    cause = "does not declare the option window of attention; if it has it,"
    assert reasons(jagbench, "--param", "window=2") == {
        "swallows": f"swallows {cause} take a parameter window",
        "unaware": f'unaware {cause} give it op_options=["window"]',
    }


def test_a_shape_is_declared_in_a_list(jagbench):
    found = reasons(jagbench, "--value-dim", "6")
    assert found.keys() == set(BACKENDS) - {"lists"}
    assert all(reason.endswith('op_options=["value_dim"]') for reason in found.values())


@pytest.mark.parametrize(
    ("given", "cause"), [(["windw"], "the nearest is 'window'"), ("window", "a list of names")]
)
def test_a_list_that_makes_no_sense_is_refused(jagbench, given, cause):
    plugin = jagbench.plugin(f"jagbench.backend('mine', op='gelu', op_options={given!r})(abs)")
    jagbench("list", "backends", "--plugin", plugin).assert_refused("mine.py", "'mine'", cause)
