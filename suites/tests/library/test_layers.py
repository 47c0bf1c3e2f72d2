"""cmake/layers.cmake, on a small project of its own."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
FILES = {
    "app/model/a.h": "#include <vector>\n",
    "app/server/b.h": '#include "app/model/a.h"\n',
    "app/client/c.h": '#include "app/model/a.h"  // One; two.\n',
    "app/client/ui/d.cpp": '#include "app/client/c.h"\n// #include "tests/e.h"\n',
    "tests/e.h": '#include "app/server/b.h"\n',
    "CMakeLists.txt": f"""cmake_minimum_required(VERSION 3.22)
        project(small LANGUAGES NONE)
        include("{ROOT}/cmake/layers.cmake")
        add_subdirectory(app)""",
    "app/CMakeLists.txt": """add_custom_target(app)
        enforce_layers(app app/model app/server app/client app/client/ui tests
                       APART app/server app/client)""",
}


def write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


def build(folder):
    command = ["cmake", "--build", folder / "build", "--target", "app"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("name", "included", "fault"),
    [
        ("app/model/a.h", '"app/server/b.h"', "includes app/server/b.h, which is in a later"),
        ("app/model/a.h", '"../server/b.h"', "includes app/server/b.h, which is in a later"),
        ("app/model/new.cu", "<tests/e.h>", "includes tests/e.h, which is in a later"),
        ("app/client/c.h", '"app/client/ui/f.h"', "includes app/client/ui/f.h, which is in a"),
        ("app/client/ui/d.cpp", '"app/server/b.h"', "includes app/server/b.h, but their folders"),
        ("app/other/g.h", "<vector>", "is in no layer"),
    ],
)
def test_the_build_fails_and_names_the_file(tmp_path, name, included, fault):
    for path, text in FILES.items():
        write(tmp_path, path, text)
    subprocess.run(["cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build"], check=True)
    assert build(tmp_path).returncode == 0

    write(tmp_path, name, f"#include {included}\n")
    # The failure must outlast the build that found it.
    for _ in range(2):
        done = build(tmp_path)
        assert done.returncode != 0
        assert f"{name} {fault}" in done.stdout
