import importlib.util
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytest.register_assert_rewrite("driver")


@pytest.fixture(scope="session")
def wheel():
    path = os.environ.get("JAGBENCH_WHEEL")
    if not path:
        pytest.skip("JAGBENCH_WHEEL does not name a wheel; scripts/test builds one")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    """The folder of a new virtual environment that has the wheel and its dependencies."""
    folder = tmp_path_factory.mktemp("installed") / "venv"
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", wheel], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def package(installed):
    """The wheel's own folder there, which has `bin`, `lib`, `include` and `share`."""
    (folder,) = installed.glob("lib/python*/site-packages/jagbench")
    return folder


@pytest.fixture(scope="session")
def jb(package):
    """The installed module, under a name that cannot be taken for the repository's."""
    spec = importlib.util.spec_from_file_location("installed_jagbench", package / "__init__.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
