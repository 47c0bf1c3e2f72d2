"""Runs the built programs, and reads what they leave."""

import contextlib
import functools
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("JAGBENCH_BUILD", ROOT / "build")).resolve() / "bin"
# Only ever waited out by a test that is failing, so it can allow for sanitizers on a busy machine.
PATIENCE_S = 600
TINY = {"op": "sum", "backend": "jagged", "dim": 4, "threads": 1, "min_time": 0.001}
# Each cell is planned, drawn and recorded, then skipped: the fast way to see how input was read.
UNTIMED = {"max_memory": 1}
STUCK = {"backend": "jagged,hangs-aloud", "out": "stuck"}


@functools.cache
def __getattr__(name):
    """STRATEGIES, the default backends. They are listed late, since some tests need no build."""
    if name != "STRATEGIES":
        raise AttributeError(name)
    # With no Python to run in, no peer is listed.
    environment = os.environ | {"JAGBENCH_PYTHON": os.devnull}
    command = [BIN / "jagbench", "list", "backends", "--json"]
    listed = json.loads(subprocess.check_output(command, env=environment))
    assert listed
    return [entry["name"] for entry in listed if not entry["only_if_named"]]


def flags(**settings):
    """`min_time=1` as `--min-time 1`. None leaves a flag out, and a list is joined by commas."""
    words = []
    for name, value in settings.items():
        if value is not None:
            values = value if isinstance(value, list) else [value]
            words += [f"--{name.replace('_', '-')}", ",".join(map(str, values))]
    return words


def read_records(folder):
    path = folder / "results.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def contents(folder):
    """Every file under it, with its bytes."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def edit_header(folder, edit):
    header = json.loads((folder / "run.json").read_text())
    edit(header)
    (folder / "run.json").write_text(json.dumps(header))


def rewrite_records(folder, change):
    """Replaces each with `change(record)`, or drops it if that is false."""
    records = filter(None, map(change, read_records(folder)))
    (folder / "results.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return value


def with_short_timeout(attempt, least=1):
    """The result of `attempt(seconds)`, in which only the backend called "hangs" should time out.

    The command must have `--json`. Its `--timeout` binds the healthy backends too, and on a busy
    machine they can miss any short one. The limit is then raised, so load costs time and not the
    test. A backend that is wrongly blamed for the hang is blamed at every limit, and still fails.
    """
    for seconds in (least, least + 10, least + 60):
        done = attempt(seconds)
        if done.stdout:
            entries = done.json.get("cells") or done.json["results"]
            others = json.dumps([each for each in entries if each["backend"] != "hangs"])
        else:
            others = done.stderr
        if "no answer in" not in others:
            break
    return done


def _children(parent):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == parent:
                found.append(stat.parent)
        except OSError:  # It ended while we looked.
            continue
    return found


@contextlib.contextmanager
def hanging_sweep(faulty):
    """The STUCK sweep, once it hangs: the supervisor, and its worker's /proc folder."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with faulty.start("sweep", *flags(**TINY | STUCK), **quiet) as supervisor:
        try:
            # Any sooner, and a signal to the worker could land in another cell.
            assert any(b"now hanging" in line for line in supervisor.stderr)
            (worker,) = _children(supervisor.pid)
            yield supervisor, worker
        finally:
            supervisor.kill()


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    def assert_refused(self, *names):
        """Bad input: status 2, and one line on standard error that has all of `names`."""
        assert (self.code, self.stdout) == (2, ""), self.stderr
        # On a busy machine even a short read shows its progress.
        (line,) = (line for line in self.stderr.splitlines() if not line.startswith("reading "))
        for name in names:
            assert name in line


@dataclass
class Sweep(Result):
    folder: Path
    records: list

    @property
    def header(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def by_backend(self):
        cells = {record["backend"]: record for record in self.records}
        assert len(cells) == len(self.records)
        return cells

    def column(self, *keys):
        """One key's values, or tuples of several keys' values."""
        rows = [tuple(record[key] for key in keys) for record in self.records]
        return rows if len(keys) > 1 else [value for (value,) in rows]


class Program:
    """One binary, run in one folder."""

    def __init__(self, name, folder):
        self.path = BIN / name
        assert self.path.exists(), f"no {self.path}: run scripts/test, or set JAGBENCH_BUILD"
        self.folder = folder
        self._sweeps = 0

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [self.path, *arguments], cwd=self.folder, stdin=subprocess.DEVNULL, **options
        )

    def __call__(self, *arguments, stdin=subprocess.DEVNULL):
        done = subprocess.run(
            [self.path, *arguments],
            cwd=self.folder,
            stdin=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_S,
            check=False,
        )
        # A worker's report need not change the exit status.
        assert "Sanitizer" not in done.stderr, done.stderr
        assert "runtime error:" not in done.stderr, done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    def gate(self, *arguments, **settings):
        """One look at a tiny cell, with a threshold that no noise reaches."""
        usual = TINY | {"budget": 0, "threshold": "5000%"}
        return self("gate", *arguments, *flags(**usual | settings))

    def sweep(self, *arguments, out=None, base=TINY, **settings):
        """A sweep with the `base` flags and `settings` over them, by default into a new folder."""
        self._sweeps += 1
        out = out or f"{self.path.name}-{self._sweeps}"
        done = self("sweep", *arguments, *flags(**base | settings, out=out))
        return self.result_in(out, done)

    def result_in(self, out, done):
        """A command's result, with the run that it left in the folder `out`."""
        folder = self.folder / out
        records = [] if done.code == 2 and not done.stdout else read_records(folder)
        return Sweep(done.code, done.stdout, done.stderr, folder, records)
