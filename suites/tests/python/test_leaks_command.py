"""`jagbench leaks` on a model that needs only NumPy. test_models.py has Hugging Face models."""

import pytest

from hosting import Hosted

MODEL = """
import numpy as np

item = lambda length: np.random.rand(length, 4).astype("float32")
loop = foreach = lambda items: [x + np.arange(len(x))[:, None] for x in items]


def packed(items, function):
    return np.split(function(np.concatenate(items)), np.cumsum([len(x) for x in items])[:-1])
"""
FAULTS = """
import os

jagged = lambda items: packed(items, lambda x: x.cumsum(0))
padding_free = lambda items: packed(items, lambda x: loop([x])[0])
padded = lambda items: [2 * y for y in loop(items)]
bucketed = lambda items: os._exit(9)
block_masked = lambda items: 1 / 0
"""


@pytest.fixture
def leaks(tmp_path, monkeypatch):
    jagbench = Hosted(tmp_path, monkeypatch)

    def leaks(source, *arguments):
        (jagbench.folder / "model.py").write_text(source)
        return jagbench("leaks", "--model", "model.py", *arguments)

    return leaks


def test_each_way_gets_its_verdict(leaks):
    done = leaks(MODEL + FAULTS, "--json")
    ways = {way["way"]: way for way in done.json["ways"]}
    assert {name: (way["verdict"], way["through"]) for name, way in ways.items()} == {
        "loop": ("isolated", None),
        "foreach": ("isolated", None),
        "jagged": ("leaks", "values"),
        "padding-free": ("leaks", "length"),
        "padded": ("wrong", None),
        "bucketed": ("crashed", None),
        "block-masked": ("crashed", None),
    }
    assert (done.code, ways["loop"]["difference"]) == (1, 0)
    assert ways["padding-free"]["difference"] == pytest.approx(56)


def test_only_the_named_ways_decide_the_status(leaks):
    assert leaks(MODEL + FAULTS, "--backend", "loop,foreach").code == 0
    done = leaks(MODEL + FAULTS, "--backend", "jagged")
    assert done.code == 1
    assert "jagged: item 0 reaches item 1 through its values" in done.stdout


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        ("", ["--backend", "paded"], "paded"),
        ("", ["--dtype", "f32,f64"], "one value of --dtype"),
        ("", ["--pass", "backward"], "forward or train"),
        ("loop = foreach = lambda items: [x * np.random.rand() for x in items]", [], "random"),
    ],
)
def test_what_cannot_be_checked_is_refused(leaks, source, arguments, cause):
    done = leaks(MODEL + source, *arguments)
    assert done.code == 2
    assert cause in done.stderr
