"""Which Python hosts a plug-in, where JAGBENCH_PYTHON does not say."""

import shlex
import shutil
import sys

import pytest

from driver import BIN
from hosting import Hosted

NAMED_AFTER_ITS_PYTHON = """
import os

@jagbench.backend(os.environ["WHICH"], op="relu")
def relu(x):
    return np.maximum(x.values, 0)
"""


def make_python(path, name, options=""):
    path.parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\nWHICH={name} exec {shlex.quote(sys.executable)} {options} "$@"\n')
    path.chmod(0o755)


# Without its site-packages, a Python has no NumPy.
@pytest.mark.parametrize(
    ("active", "chosen"), [("", "active"), ("-S -E", "checkout"), (None, "checkout")]
)
def test_active_python_wins_if_it_can_host_a_backend(tmp_path, monkeypatch, active, chosen):
    jagbench = Hosted(tmp_path, monkeypatch)
    build = tmp_path / "build"
    (build / "bin").mkdir(parents=True)
    jagbench.path = shutil.copy(BIN / "jagbench", build / "bin")
    for folder in ("lib", "share"):
        (build / folder).symlink_to(BIN.parent / folder)
    make_python(build / "venv/bin/python", "checkout")
    if active is not None:
        make_python(tmp_path / "active/python3", "active", active)
    monkeypatch.delenv("JAGBENCH_PYTHON")
    monkeypatch.setenv("PATH", str(tmp_path / "active"))
    plugin = jagbench.small_plugin(NAMED_AFTER_ITS_PYTHON)
    run = jagbench("check", "--plugin", plugin, "--op=relu", "--dtype=f32", "--backend", chosen)
    assert run.code == 0, run.stderr
