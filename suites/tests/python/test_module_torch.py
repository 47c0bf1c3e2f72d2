"""The module on PyTorch's tensors, in the Python that JAGBENCH_TORCH_PYTHON names."""

import json
import os
import subprocess
import sys

import pytest

import module_on_torch
from driver import PATIENCE_S


@pytest.fixture(scope="module")
def failures(wheel, tmp_path_factory):
    python = os.environ.get("JAGBENCH_TORCH_PYTHON")
    if not python:
        pytest.skip("JAGBENCH_TORCH_PYTHON does not name a Python that has PyTorch")
    folder = tmp_path_factory.mktemp("beside-torch")
    install = ["install", "--quiet", "--no-deps", "--target", folder, wheel, "nanobind-backend"]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True)
    variables = os.environ | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    return json.loads(
        subprocess.check_output(
            [python, module_on_torch.__file__], env=variables, timeout=PATIENCE_S
        )
    )


@pytest.mark.parametrize("name", [function.__name__ for function in module_on_torch.CHECKS])
def test_with_torch(failures, name):
    assert failures[name] is None, failures[name]
