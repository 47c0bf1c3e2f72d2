"""The examples, against the installed package and away from the checkout."""

import json
import os
import shutil
import subprocess

import pytest

from driver import BIN, PATIENCE_S, ROOT, TINY, flags


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def examples(tmp_path, monkeypatch):
    monkeypatch.delenv("JAGBENCH_PYTHON", raising=False)
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(ROOT / "examples", tmp_path / "my examples")


@pytest.fixture(params=["cmake --install", "wheel"])
def prefix(request, tmp_path):
    if request.param == "wheel":
        return request.getfixturevalue("package")
    run("cmake", "--install", BIN.parent, "--prefix", tmp_path / "first place")
    return (tmp_path / "first place").rename(tmp_path / "moved")


def checked_and_swept(program, **chosen):
    """The backends that passed their cases and were then measured."""
    results = json.loads(run(program, "check", *flags(**chosen), "--json"))["results"]
    passed = {result["backend"] for result in results if result["status"] == "passed"}
    sweep = run(program, "sweep", *flags(**TINY | chosen, rows=200, out="run"), "--json")
    return passed & {
        cell["backend"] for cell in json.loads(sweep)["cells"] if cell["status"] == "ok"
    }


def test_cpp(prefix, examples):
    run(
        "cmake", "-S", examples / "cpp", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    run("cmake", "--build", "out")
    chosen = {"plugin": "out/libexample.so", "op": "softmax", "backend": "example"}
    assert checked_and_swept(prefix / "bin/jagbench", **chosen) == {"example"}


def test_the_installed_headers_are_few_and_the_abi_is_plain_c(prefix):
    headers = sorted(path.name for path in (prefix / "include").rglob("*.h"))
    assert headers == ["abi.h", "dlpack.h", "plugin.h"]
    strict = ["-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    paths = ["-I", prefix / "include", "-isystem", prefix / "include/jagbench/third_party"]
    compiler = os.environ.get("CXX", "c++")
    run(compiler, "-xc", "-std=c99", *strict, *paths, "-", input="#include <jagbench/abi.h>\n")
    run(compiler, "-xc++", "-std=c++17", *strict, *paths, "-", input="#include <jagbench/plugin.h>")


def test_python(installed, examples):
    backends = ["numpy-packed", "numpy-loop", "numpy-padded"]
    chosen = {"plugin": examples / "python/rms_norm.py", "op": "rms_norm,sum", "backend": backends}
    assert checked_and_swept(installed / "bin/jagbench", **chosen) == set(backends)


def test_triton_in_its_interpreter(installed, examples, monkeypatch):
    python = os.environ.get("JAGBENCH_TORCH_PYTHON")
    if not python or subprocess.run([python, "-c", "import triton"], check=False).returncode:
        pytest.skip("JAGBENCH_TORCH_PYTHON does not name a Python with PyTorch and Triton")
    monkeypatch.setenv("JAGBENCH_PYTHON", python)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    chosen = {"plugin": examples / "python/triton_sum.py", "op": "sum", "backend": "triton"}
    narrowed = {"layout": "holes", "threads": 1}
    assert checked_and_swept(installed / "bin/jagbench", **chosen, **narrowed) == {"triton"}
