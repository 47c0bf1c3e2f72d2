"""scripts/tidy.py, which must check a unit again whenever its verdict could have changed."""

import json
import shutil
import subprocess
import sys

import pytest

from driver import PATIENCE_S, ROOT

pytestmark = pytest.mark.skipif(
    not shutil.which("clang-tidy-22"), reason="there is no clang-tidy-22; scripts/lint installs it"
)
SETTINGS = "Checks: '-*,modernize-use-nullptr'\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n"
CLEAN = {
    ".clang-tidy": SETTINGS,
    "unit.cpp": '#include "unit.h"\n#ifdef OLD\nint* old = 0;\n#endif\ntypedef int Count;\n',
    "unit.h": "int* pointer = 0;  // NOLINT\n",
    "flags": "",
}


def lint(clone, files):
    """The exit status and the output. Clones in one folder share their stamps."""
    clone.mkdir(exist_ok=True)
    for name, text in files.items():
        (clone / name).write_text(text)
    unit = clone / "unit.cpp"
    command = f"clang++-22 {files['flags']} -c {unit}"
    entry = {"directory": str(clone), "file": str(unit), "command": command}
    (clone / "compile_commands.json").write_text(json.dumps([entry]))
    script = [sys.executable, ROOT / "scripts/tidy.py", ".", clone.parent / "stamps", "unit.cpp"]
    done = subprocess.run(script, cwd=clone, capture_output=True, text=True, timeout=PATIENCE_S)
    return done.returncode, done.stdout


def test_a_unit_that_passed_is_not_checked_again_in_any_clone(tmp_path):
    assert lint(tmp_path / "a", CLEAN) == (0, "clang-tidy: 1 of 1 units to check\n")
    assert lint(tmp_path / "b", CLEAN) == (0, "clang-tidy: 0 of 1 units to check\n")


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"unit.cpp": "int* pointer = 0;\n"}, "use nullptr"),
        ({"unit.h": "int* pointer = 0;\n"}, "use nullptr"),
        ({"flags": "-DOLD"}, "use nullptr"),
        ({".clang-tidy": SETTINGS.replace("use-nullptr", "use-using")}, "use 'using'"),
        ({"unit.h": '#include "absent.h"\n'}, "'absent.h' file not found"),
    ],
)
def test_a_change_to_any_input_is_checked_and_fails_every_time(tmp_path, change, finding):
    assert lint(tmp_path / "a", CLEAN)[0] == 0
    for _ in range(2):
        status, output = lint(tmp_path / "a", CLEAN | change)
        assert (status, finding in output) == (1, True), output
