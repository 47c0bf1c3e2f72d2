"""What pip builds with: scikit-build-core and then auditwheel, so that no wheel needs repair."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename
from scikit_build_core import build
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]

Settings = dict[str, list[str] | str]

# A second OpenMP runtime beside PyTorch's slows both. cuBLAS is hundreds of megabytes.
_NOT_BUNDLED = ("libgomp.so*", "libomp.so*", "libcublas*")

# pip brings CMake, Ninja and Python itself.
_LIST_MISSING = """
for need in "${build_needs[@]}"; do [[ $need =~ has_(header|compiler) ]] && needs+=("$need"); done
find_missing "${needs[@]}"
((${#missing_packages[@]})) || exit 0
(give_up "With apt: apt-get install ${missing_packages[*]}") || true
"""


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings | None = None
) -> str:
    return build.prepare_metadata_for_build_wheel(metadata_directory, config_settings)


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    # It has the conda environment, if that is one to build against.
    os.environ["CMAKE_PREFIX_PATH"] = _with_setup('printf %s "${CMAKE_PREFIX_PATH:-}"')
    with tempfile.TemporaryDirectory() as scratch:
        try:
            built = Path(scratch, build.build_wheel(scratch, config_settings, metadata_directory))
        except SystemExit:
            _with_setup(_LIST_MISSING)
            raise
        _prefer_our_patchelf()
        wheel = _portable(built, Path(scratch))
        if wheel is None:
            print(
                "warning: this compiler is newer than the system's C++ library, so the wheel "
                "bundles nothing, and works only where its build's libraries are",
                file=sys.stderr,
            )
        return Path(shutil.copy(wheel or built, wheel_directory)).name


def _prefer_our_patchelf() -> None:
    """The system's may be too old, and is first in PATH if the environment is not activated."""
    for file in importlib.metadata.files("patchelf") or ():
        if file.name == "patchelf":
            folder = Path(file.locate()).resolve().parent
            os.environ["PATH"] = os.pathsep.join([str(folder), *os.get_exec_path()])


def _portable(built: Path, scratch: Path) -> Path | None:
    """The wheel with its libraries and its glibc floor; None if that is above this machine's."""
    excluded = [f"--exclude={pattern}" for pattern in _NOT_BUNDLED]
    options = ["--plat=auto", "--lib-sdir=/lib", f"--wheel-dir={scratch / 'repaired'}", *excluded]
    # The start-up code of RHEL 9's glibc, which conda builds with, is marked x86-64-v2.
    options.append("--disable-isa-ext-check")
    done = subprocess.run(
        [sys.executable, "-m", "auditwheel", "repair", *options, built],
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    if "too-recent versioned symbols" in done.stderr:
        return None
    sys.stderr.write(done.stderr)
    done.check_returncode()
    (repaired,) = (scratch / "repaired").iterdir()
    if parse_wheel_filename(repaired.name)[3].isdisjoint(sys_tags()):
        return None
    if paths := _outside_search_paths(built, scratch / "built"):
        _add_search_paths(repaired, paths, scratch / "unpacked")
    return repaired


def _outside_search_paths(wheel: Path, scratch: Path) -> dict[str, str]:
    """By file. auditwheel drops them, but they lead to the libraries that are not bundled."""
    paths = {}
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith((".so", "/bin/jagbench")):
                rpath = _run("patchelf", "--print-rpath", archive.extract(name, scratch))
                paths[name] = ":".join(p for p in rpath.strip().split(":") if p.startswith("/"))
    return {name: path for name, path in paths.items() if path}


def _add_search_paths(wheel: Path, paths: dict[str, str], scratch: Path) -> None:
    _run(sys.executable, "-m", "wheel", "unpack", "--dest", scratch, wheel)
    (tree,) = scratch.iterdir()
    for name, path in paths.items():
        _run("patchelf", "--add-rpath", path, tree / name)
    _run(sys.executable, "-m", "wheel", "pack", "--dest-dir", wheel.parent, tree)


def _with_setup(script: str) -> str:
    return _run("bash", "-c", f"source scripts/setup.sh\n{script}")


def _run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
