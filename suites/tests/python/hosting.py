"""What the tests of Python plug-ins share."""

import os
import sys
import textwrap

import pytest

from driver import Program


class Hosted(Program):
    """jagbench, with its Python workers in `python`."""

    def __init__(self, folder, monkeypatch, python=sys.executable):
        super().__init__("jagbench", folder)
        monkeypatch.setenv("JAGBENCH_PYTHON", python)

    @classmethod
    def with_torch(cls, folder, monkeypatch):
        python = os.environ.get("JAGBENCH_TORCH_PYTHON")
        if not python:
            pytest.skip("JAGBENCH_TORCH_PYTHON does not name a Python with PyTorch")
        return cls(folder, monkeypatch, python)

    def plugin(self, source, name="mine.py"):
        head = "import numpy as np\nimport jagbench\n"
        (self.folder / name).write_text(head + textwrap.dedent(source))
        return name

    def verdicts(self, *arguments):
        """Of `check`: each backend's results, by their status."""
        run = self("check", *arguments, "--json")
        assert run.stdout, run.stderr
        found = {}
        for result in run.json["results"]:
            found.setdefault(result["backend"], {}).setdefault(result["status"], []).append(result)
        return found
