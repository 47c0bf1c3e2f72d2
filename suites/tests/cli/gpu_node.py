"""A release on a GPU node, with the simulator and with fakes for every program that needs a GPU."""

import json
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from driver import BIN, PATIENCE_S, ROOT, Result, wait_for

FAKES = Path(__file__).with_name("gpu_node_fakes.py")
TOOLS = ["bash", "dirname", "realpath", "timeout", "mkdir", "mv"]
# It runs gpu-check itself, and has what LACKS does not name.
PYTHON = f"""
[[ $2 == *'assert sys'* || $2 == 'import triton' ]] || exec {shlex.quote(sys.executable)} "$@"
[[ $2 != *"${{LACKS:-nothing}}"* ]] || {{ echo "No module named $LACKS" >&2; exit 1; }}
"""
# A step that hangs moves the clock on, so that no test waits for a time limit.
CLOCK = """
import pathlib, time
real, ahead = time.monotonic, pathlib.Path(__file__).with_name("clock")
time.monotonic = lambda: real() + (float(ahead.read_text()) if ahead.exists() else 0)
"""


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{shutil.which('bash')}\n{body}")
    path.chmod(0o755)


def fake(path, name):
    program(path, f'exec {shlex.join([sys.executable, "-IS", str(FAKES), name])} "$@"')


def files_in(archive):
    with tarfile.open(archive) as tar:
        return {each.name.partition("/")[2]: tar.extractfile(each).read() for each in tar}


class Checked(Result):
    def _path(self, label):
        return Path(self.stderr.partition(f"{label}: ")[2].partition("\n")[0])

    @property
    def folder(self):
        return self._path("Results")

    @property
    def archive(self):
        return self._path("Archive")

    @property
    def steps(self):
        """As the archive has them."""
        return json.loads(files_in(self.archive)["steps.json"])["steps"]

    @property
    def verdicts(self):
        return {name: step["verdict"] for name, step in self.steps.items()}

    @property
    def targets(self):
        """Each one's bound, figures, misses and verdict."""
        rows = self.stdout.partition("|---|--:|--:|---|---|\n")[2].splitlines()
        cells = ([cell.strip() for cell in row.split("|")[1:-1]] for row in rows)
        return {measure: tuple(rest) for measure, *rest in cells}

    def target(self, words):
        (row,) = (row for measure, row in self.targets.items() if words in measure)
        return row


class Node:
    """An unpacked release on a machine that has next to nothing else."""

    def __init__(self, folder, example):
        self.prefix, self.path, self.notes = folder / "a release", folder / "path", folder / "notes"
        self.out = folder / "out 100% $(x)"
        self.given = {"notes": str(self.notes), "real": str(BIN / "jagbench"), "example": example}
        shutil.copytree(ROOT / "scripts", self.prefix / "scripts")
        (self.prefix / "share/jagbench").mkdir(parents=True)
        for place in ("share/jagbench/reports", "reports"):
            (self.prefix / place).symlink_to(ROOT / "reports")
        fake(self.prefix / "bin/jagbench", "jagbench")
        fake(self.path / "compute-sanitizer", "sanitizer")
        fake(self.path / "nvidia-smi", "nvidia_smi")
        program(self.path / "python3", PYTHON)
        for tool in TOOLS:
            (self.path / tool).symlink_to(shutil.which(tool))
        self.notes.mkdir()
        (self.notes / "sitecustomize.py").write_text(CLOCK)

    def start(self, *arguments, variables=None, **behaviour):
        for note in ("calls", "clock"):
            (self.notes / note).unlink(missing_ok=True)
        environment = {
            "PATH": self.path,
            "PYTHONPATH": self.notes,
            "PYTHONUTF8": "1",
            "CUDA_HOME": self.prefix / "cuda",
            "GPU_CHECK_SECONDS": "100000",
            "FAKES": json.dumps(self.given | behaviour),
        }
        in_place = "--resume" in arguments and Path(arguments[-1]).is_dir()
        return subprocess.Popen(
            [self.prefix / "scripts/gpu-check", *([] if in_place else [self.out.name]), *arguments],
            cwd=self.out.parent,
            env=environment | (variables or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def __call__(self, *arguments, end_with=None, **behaviour):
        """`end_with` is a signal, for when a step hangs."""
        with self.start(*arguments, **behaviour) as process:
            if end_with:
                wait_for(lambda: self.noted("hanging") or process.poll() is not None)
                process.send_signal(end_with)
            stdout, stderr = process.communicate(timeout=PATIENCE_S)
        assert "Traceback" not in stderr, stderr
        return Checked(process.returncode, stdout, stderr)

    def noted(self, *kinds):
        """The last command's events of those kinds, each with its step and what else it says."""
        calls = self.notes / "calls"
        lines = calls.read_text().split("\n")[:-1] if calls.exists() else []
        events = (json.loads(line) for line in lines)
        return [(step, kind, *rest) for step, kind, *rest in events if kind in kinds]

    def make_checkout(self, build="", python_packages=""):
        (self.prefix / "bin").rename(self.prefix / "unbuilt")
        root = shlex.quote(str(self.prefix))
        build = build or f"mkdir {root}/build; mv {root}/unbuilt {root}/build/bin"
        (self.prefix / "scripts/setup.sh").write_text(
            'build_needs=(x)\nsay() { echo "$@" >&2; }\nensure_packages() { :; }\n'
            f"ensure_python_packages() {{ {python_packages or ':'}; }}\nbuild() {{ {build}; }}\n"
        )
