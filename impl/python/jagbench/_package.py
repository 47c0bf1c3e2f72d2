"""The parts of the package that only pip installs."""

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
