"""The parts of the package that only pip installs."""

import functools
import importlib
import importlib.util
from pathlib import Path

FOLDER = Path(__file__).resolve().parent

NOT_INSTALLED = (
    f"the jagbench in {FOLDER} has no compiled code; pip install its wheel or its repository"
)


def explain_loading(error: str) -> str:
    """`error` is the dynamic loader's."""
    if "libgomp" not in error:
        return error
    return (
        f"{error}. jagbench needs GCC's OpenMP runtime: install libgomp1 (Debian, Ubuntu) or "
        "libgomp (Fedora), or put a folder that has it in LD_LIBRARY_PATH"
    )


@functools.cache
def load_extension() -> None:
    """As late as can be: loaded after PyTorch, it shares PyTorch's OpenMP runtime."""
    name = f"{__package__}._native"
    if importlib.util.find_spec(name) is None:
        raise ImportError(NOT_INSTALLED, name=name)
    try:
        importlib.import_module(name)
    except ImportError as error:
        raise ImportError(explain_loading(str(error)), name=name) from error
