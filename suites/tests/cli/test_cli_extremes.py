"""Hand-written cases at the edges, where a checker can cry wolf or fall asleep."""

import json

import pytest


def column(*values):
    return {"items": [{"shape": [len(values), 1], "data": list(values)}]}


def result(*shape, data):
    return {"y": {"shape": list(shape), "data": data}}


NO_ITEMS = {"items": []}
RIGHT = {
    "small terms are absorbed": {"op": "cumsum", "inputs": {"x": column(1e4, *[4e-4] * 39)}},
    "an input beyond its dtype": {
        "op": "sum",
        "dtype": "f16",
        "inputs": {"x": column(70000)},
        "expect": result(1, 1, data=[70000]),
    },
    "a sum beyond its dtype": {
        "op": "sum",
        "inputs": {"x": column(3e38, 3e38)},
        "expect": result(1, 1, data=[6e38]),
    },
    "no items": {"op": "sum", "inputs": {"x": NO_ITEMS}, "expect": result(0, 2, data=[])},
    "no items, backward": {
        "op": "max",
        "dtype": "bf16",
        "pass": "backward",
        "inputs": {"x": NO_ITEMS, "grad_y": {"shape": [0, 2], "data": []}},
    },
    "a gradient that overflows on the way": {
        "op": "softmax",
        "pass": "backward",
        "inputs": {"x": column(0, 0, -9), "grad_y": column(3.3e38, 3.3e38, -3.3e38)},
    },
    "padding with -inf": {
        "op": "to_padded",
        "params": {"value": "-inf", "length": 2},
        "inputs": {"x": column(1)},
        "expect": result(1, 2, 1, data=[1, "-inf"]),
    },
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_case_passes(jagbench, write, name):
    done = jagbench("check", "--case", write("case.json", json.dumps(RIGHT[name])))
    assert done.code == 0, done.stdout + done.stderr


def test_overflow_does_not_excuse_a_wrong_expectation(jagbench, write):
    case = RIGHT["a sum beyond its dtype"] | {"expect": result(1, 1, data=[42])}
    assert jagbench("check", "--case", write("case.json", json.dumps(case))).code == 1


def test_absurd_output_is_refused_by_name(jagbench, write):
    case = {"name": "vast", "op": "to_padded", "params": {"length": 1e12}}
    path = write("case.json", json.dumps(case | {"inputs": {"x": column(1)}}))
    jagbench("check", "--case", path).assert_refused("vast", "elements")
