"""The archive that cpack makes, unpacked far from the build."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from driver import BIN, PATIENCE_S, TINY, flags

GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread))\.so.*")


def run(*command, **options):
    environment = {"PATH": os.defpath, "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=PATIENCE_S, **options
    )


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    if BIN.parent.name == "sanitize":
        pytest.skip("only the optimised build is packaged")
    folder = tmp_path_factory.mktemp("archive")
    subprocess.run(["cpack", "-B", folder], cwd=BIN.parent, check=True, capture_output=True)
    (made,) = folder.glob("*.tar.gz")
    return made


@pytest.fixture(scope="module")
def prefix(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("some where")
    run("tar", "-xzf", archive, cwd=folder, check=True)
    (unpacked,) = folder.iterdir()
    return unpacked


def test_it_is_small_and_has_no_simulator(archive, prefix):
    assert archive.stat().st_size < 40e6
    assert not list(prefix.rglob("*_sim*"))


def test_it_brings_every_library_but_glibc(prefix):
    found = re.findall(r"(\S+) => (.*) \(0x", run("ldd", prefix / "bin/jagbench").stdout)
    ours = [Path(path).resolve() for name, path in found if not GLIBC.fullmatch(Path(name).name)]
    assert ours
    assert all(path.is_relative_to(prefix) for path in ours), ours


def test_it_sweeps(prefix, tmp_path):
    done = run(prefix / "bin/jagbench", "sweep", *flags(**TINY, out="run"), cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_gpu_check_gets_as_far_as_the_missing_gpu(prefix, tmp_path):
    done = run(prefix / "scripts/gpu-check", cwd=tmp_path)
    assert done.returncode == 2
    assert "cuda cannot be used" in done.stderr
    assert (prefix / "lib/libjagbench_cuda.so").exists() != ("no CUDA kernels" in done.stderr)
