"""The module on PyTorch's tensors, in the Python that JAGBENCH_TORCH_PYTHON names."""

import json
import os
import subprocess
import sys

import pytest

import decoders_on_torch
import module_on_torch
import training_on_torch
from driver import PATIENCE_S

SCRIPTS = (module_on_torch, training_on_torch, decoders_on_torch)


@pytest.fixture(scope="module")
def failures(wheel, tmp_path_factory):
    python = os.environ.get("JAGBENCH_TORCH_PYTHON")
    if not python:
        pytest.skip("JAGBENCH_TORCH_PYTHON does not name a Python that has PyTorch")
    folder = tmp_path_factory.mktemp("beside-torch")
    install = ["install", "--quiet", "--no-deps", "--target", folder, wheel, "nanobind-backend"]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True)
    variables = os.environ | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    # Their tensors are tiny, and threads that wait for work would only take cores from other tests.
    variables["OMP_NUM_THREADS"] = "1"
    found = {}
    for script in SCRIPTS:
        command = [python, script.__file__]
        found |= json.loads(subprocess.check_output(command, env=variables, timeout=PATIENCE_S))
    return found


@pytest.mark.parametrize(
    "name", [function.__name__ for script in SCRIPTS for function in script.CHECKS]
)
def test_with_torch(failures, name):
    assert failures[name] is None, failures[name]
