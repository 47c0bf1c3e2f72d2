"""The control flow of scripts/gpu-check, with fakes for every program that needs a GPU."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from driver import PATIENCE_S, ROOT, Result, wait_for

STEPS = [
    "card",
    "conformance",
    "memcheck",
    "racecheck",
    "racecheck-attention",
    "sweep",
    "pytorch",
    "report",
    "archive",
]
SANITIZED = ["memcheck", "racecheck", "racecheck-attention"]
# All that is in the script's PATH, so that it cannot come to rely on grep or sed.
TOOLS = ["bash", "tar", "gzip", "date", "dirname", "head", "mkdir", "mv", "realpath", "rm", "tee"]
SLEEP = shutil.which("sleep")

JAGBENCH = r"""
echo "jagbench $*" >>"$CALLS"
if [[ $1 == "${HANG-}" ]]; then
  "$SLEEP" 600 &
  echo $! >"$CALLS.worker"
  if [[ -z ${PATIENT-} ]]; then
    # The parent is `timeout`. Once it has settled down to wait, its alarm can go off.
    until read -r _ _ state _ <"/proc/$PPID/stat" && [[ $state == S ]]; do "$SLEEP" 0.01; done
    kill -ALRM "$PPID"
  fi
  wait
fi
case $1 in
  list) printf '%s\n' "$DEVICES" ;;
  check)
    failed=0
    [[ ${FAIL-} == check ]] && failed=1
    echo "{\"passed\":3,\"failed\":$failed,\"unsupported\":2,\"results\":[]}"
    ;;
  sweep)
    [[ ${FAIL-} == spec ]] && exit 2
    mkdir "$4"
    if [[ $4 == pytorch ]]; then
      echo "a table from $JAGBENCH_PYTHON"
      printf '{"backend":"%s","status":"%s"}\n' ${PEER_CELLS-jagged ok torch-njt ok} \
        >"$4/results.jsonl"
      exit "${PEER_STATUS-0}"
    fi
    printf '{"status":"%s"}\n' ok skipped ok >"$4/results.jsonl"
    ;;
  report) echo page >"$4" ;;
esac
[[ $1 != "${FAIL-}" ]]
"""
SANITIZER = r"""
echo "compute-sanitizer $*" >>"$CALLS"
while [[ $1 == --* ]]; do
  [[ $1 == --log-file ]] && printf '========= %s\n' COMPUTE-SANITIZER "$LOG" >"$2"
  shift 2
done
[[ -n ${SANITIZER_STATUS-} ]] && exit "$SANITIZER_STATUS"
exec "$@"
"""
PYTHON = 'exit "${IMPORT_STATUS-0}"'
# The real one, but it only notes each limit. A command that hangs makes the time run out itself.
TIMEOUT = r"""
echo "$2" >>"$CALLS.limits"
exec "$REAL_TIMEOUT" "$1" 1h "${@:3}"
"""


def devices(summary):
    return f"device    hardware\ncpu       a cuda cpu\ncuda      {summary}\ncuda-sim  a simulator"


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{shutil.which('bash')}\n{body}")
    path.chmod(0o755)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


class Checked(Result):
    @property
    def steps(self):
        rows = re.findall(r"^(\S+) +(passed|failed|timed out|skipped) +\d+ s", self.stdout, re.M)
        return dict(rows)

    @property
    def not_passed(self):
        assert list(self.steps) == STEPS, self.stdout + self.stderr
        return {step: outcome for step, outcome in self.steps.items() if outcome != "passed"}

    @property
    def archive(self):
        return Path(self.stdout.rpartition("Archive: ")[2].removesuffix("\n"))


class Node:
    """An unpacked release on a machine that has next to nothing else."""

    def __init__(self, folder):
        self.prefix = folder / "a release"
        self.path = folder / "path"
        self.out = folder / "out 100% $(x)"
        self.calls = folder / "calls"
        shutil.copytree(ROOT / "scripts/gpu", self.prefix / "scripts/gpu")
        shutil.copy(ROOT / "scripts/gpu-check", self.prefix / "scripts")
        program(self.prefix / "bin/jagbench", JAGBENCH)
        program(self.path / "compute-sanitizer", SANITIZER)
        program(self.path / "python3", PYTHON)
        program(self.path / "timeout", TIMEOUT)
        for tool in TOOLS:
            (self.path / tool).symlink_to(shutil.which(tool))

    def start(self, *arguments, **variables):
        environment = {
            "PATH": self.path,
            "CUDA_HOME": self.prefix / "cuda",
            "CALLS": self.calls,
            "SLEEP": SLEEP,
            "REAL_TIMEOUT": shutil.which("timeout"),
            "DEVICES": devices("Made-up Card"),
            "LOG": "ERROR SUMMARY: 0 errors",
        }
        return subprocess.Popen(
            [self.prefix / "scripts/gpu-check", *(arguments or [self.out.name])],
            cwd=self.out.parent,
            env=environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, *arguments, **variables):
        with self.start(*arguments, **variables) as process:
            stdout, stderr = process.communicate(timeout=PATIENCE_S)
        return Checked(process.returncode, stdout, stderr)

    def noted(self, suffix):
        path = self.calls.with_suffix(suffix)
        return [int(word) for word in path.read_text().split()] if path.exists() else []

    def make_checkout(self, build="", python_packages=""):
        (self.prefix / "bin").rename(self.prefix / "unbuilt")
        root = shlex.quote(str(self.prefix))
        build = build or f"mkdir {root}/build; mv {root}/unbuilt {root}/build/bin"
        (self.prefix / "scripts/setup.sh").write_text(
            'build_needs=(x)\nsay() { echo "$@" >&2; }\nensure_packages() { :; }\n'
            f"ensure_python_packages() {{ {python_packages or ':'}; }}\nbuild() {{ {build}; }}\n"
        )


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def test_every_step_passes_and_is_in_the_archive(node):
    done = node()
    assert (done.code, done.not_passed) == (0, {})
    for words in ("Made-up Card", "3 passed, 0 failed, 2 unsupported", "cells: 2 ok, 1 skipped"):
        assert words in done.stdout
    assert done.archive.parent == node.out
    with tarfile.open(done.archive) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names >= {f"{step}.log" for step in STEPS[:-1]}
    assert names >= {"conformance.json", "memcheck.sanitizer.log", "sweep/results.jsonl"}
    assert names >= {"pytorch.txt", "pytorch/results.jsonl", "report.html", "summary.txt"}
    calls = node.calls.read_text()
    backends = "padded,bucketed,loop,foreach,jagged,block-masked,cub"
    assert f"check --device cuda --backend {backends} --json" in calls
    tools = re.findall(r"--tool (\w+) --target-processes all ", calls)
    assert tools == ["memcheck", "racecheck", "racecheck"]


@pytest.mark.parametrize(("variables", "total"), [({}, 470), ({"GPU_CHECK_SECONDS": "4700"}, 4700)])
def test_limits_end_at_the_total(node, variables, total):
    started = time.monotonic()
    assert node(**variables).code == 0
    elapsed = time.monotonic() - started
    limits = node.noted(".limits")
    assert len(limits) >= len(STEPS)
    # A limit runs to its step's deadline, by a clock that counts whole seconds.
    assert total - elapsed - 2 < limits[-1] == max(limits) <= total
    assert limits[1] < total / 2


def test_earlier_results_are_kept(node):
    (node.path / "date").unlink()
    program(node.path / "date", "echo same-second")
    first = node().archive
    before = first.read_bytes()
    shutil.rmtree(node.out / "gpu-check-same-second")
    archives = {first, node().archive, node().archive}
    assert len(archives) == 3
    assert set(node.out.glob("*.tar.gz")) == archives
    assert first.read_bytes() == before


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"DEVICES": devices("cuda cannot be used: no *")}, "cuda cannot be used: no *"),
        ({"DEVICES": "cpu  a cuda cpu"}, "has no cuda device"),
        ({"DEVICES": "a library is missing", "FAIL": "list"}, "a library is missing"),
        ({"HANG": "list"}, "status 124"),
        ({"GPU_CHECK_SECONDS": "soon"}, "'soon'"),
    ],
)
def test_nothing_is_written_if_it_cannot_start(node, variables, cause):
    node(**variables).assert_refused(cause)
    assert not node.out.exists()


def test_bad_arguments_are_refused(node):
    node("a", "b").assert_refused("usage")
    node("--out").assert_refused("usage")
    node.out.write_text("a file")
    done = node()
    assert done.code == 2
    assert f"cannot write to {node.out.name}" in done.stderr


@pytest.mark.parametrize(
    ("failing", "outcomes"),
    [
        ("check", dict.fromkeys(["conformance", *SANITIZED], "failed")),
        ("sweep", {"sweep": "failed"}),
        ("spec", {"sweep": "failed", "pytorch": "skipped", "report": "skipped"}),
        ("report", {"report": "failed"}),
    ],
)
def test_a_failure_stops_no_later_step(node, failing, outcomes):
    done = node(FAIL=failing)
    assert (done.code, done.not_passed) == (1, outcomes)
    assert done.archive.is_file()


@pytest.mark.parametrize(
    ("cells", "status", "outcome"),
    [
        ("jagged ok torch-njt wrong torch-loop unsupported", "1", "passed"),
        ("jagged wrong torch-njt wrong", "1", "failed"),
        ("jagged ok torch-njt wrong torch-loop crashed", "1", "failed"),
        ("jagged ok torch-loop timeout", "1", "failed"),
        ("jagged ok", "1", "failed"),
        ("jagged ok torch-njt wrong", "2", "failed"),
    ],
)
def test_only_a_wrong_peer_is_no_failure(node, cells, status, outcome):
    done = node(PEER_CELLS=cells, PEER_STATUS=status)
    assert done.not_passed == ({} if outcome == "passed" else {"pytorch": "failed"})
    assert done.code == (outcome != "passed")


@pytest.mark.parametrize("has_pytorch", [True, False])
def test_peers_run_in_the_first_python_that_has_pytorch(node, has_pytorch):
    named = node.prefix / "a python"
    program(named, f"exit {int(not has_pytorch)}")
    assert node(JAGBENCH_PYTHON=named).code == 0
    (table,) = node.out.glob("*/pytorch.txt")
    assert table.read_text() == f"a table from {named if has_pytorch else 'python3'}\n"


def test_a_hang_times_out_and_leaves_no_worker(node):
    done = node(HANG="sweep")
    assert done.code == 1
    assert done.not_passed == {"sweep": "timed out", "pytorch": "skipped", "report": "skipped"}
    (worker,) = node.noted(".worker")
    assert wait_for(lambda: has_ended(worker))


def test_a_signal_ends_the_running_step(node):
    with node.start(HANG="check", PATIENT="1") as process:
        (worker,) = wait_for(lambda: node.noted(".worker"))
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE_S) == 143
    assert wait_for(lambda: has_ended(worker))


def test_a_failed_archive_is_not_left_behind(node):
    (node.path / "tar").unlink()
    program(node.path / "tar", "echo half; exit 2")
    done = node()
    assert (done.code, done.not_passed) == (1, {"archive": "failed"})
    assert list(node.out.glob("*.tar.gz")) == []


CLEAN = "\n========= ERROR SUMMARY: 0 errors"


@pytest.mark.parametrize(
    ("variables", "outcome"),
    [
        ({"LOG": "RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"}, "passed"),
        ({"LOG": "Error: process didn't terminate successfully" + CLEAN}, "passed"),
        ({"LOG": "ERROR SUMMARY: 10 errors"}, "failed"),
        ({"LOG": "RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)"}, "failed"),
        ({"LOG": "Invalid __global__ read of size 4 bytes" + CLEAN}, "failed"),
        ({"LOG": "Warning: Race reported between Write access at f" + CLEAN}, "failed"),
        ({"LOG": "Error: Could not connect to target" + CLEAN}, "failed"),
        ({"LOG": ""}, "failed"),
        ({"SANITIZER_STATUS": "9"}, "failed"),
        ({"SANITIZER_STATUS": "0"}, "failed"),  # It never ran jagbench.
        ({"SANITIZER_STATUS": "124", "LOG": ""}, "timed out"),
        ({"SANITIZER_STATUS": "124", "LOG": "Invalid __shared__ write of size 2"}, "failed"),
    ],
)
def test_sanitizer_is_judged_by_its_log_and_its_status(node, variables, outcome):
    done = node(**variables)
    assert [done.steps[step] for step in SANITIZED] == [outcome] * 3
    assert done.code == (outcome != "passed")


def test_missing_tools_skip_their_steps(node):
    (node.path / "compute-sanitizer").unlink()
    (node.path / "python3").unlink()
    done = node()
    assert done.code == 0
    assert done.not_passed == dict.fromkeys([*SANITIZED, "pytorch", "report"], "skipped")
    assert "no compute-sanitizer" in done.stdout


def test_python_without_the_packages_and_a_sanitizer_outside_path(node):
    (node.path / "compute-sanitizer").unlink()
    program(node.prefix / "cuda/bin/compute-sanitizer", SANITIZER)
    done = node(IMPORT_STATUS="1")
    assert (done.code, done.not_passed) == (0, {"pytorch": "skipped", "report": "skipped"})


def test_checkout_is_built_first_even_offline(node):
    node.make_checkout(python_packages="false; echo marked as installed")
    done = node()
    assert (done.code, done.not_passed) == (0, {})
    assert "marked as installed" not in done.stdout
    assert "without the report's Python packages" in done.stderr


def test_failed_build_runs_nothing(node):
    node.make_checkout(build="false")
    node().assert_refused("the build failed")
    assert not node.calls.exists()


def lengths_in(name):
    lines = (ROOT / "scripts/gpu" / name).read_text().splitlines()
    return [int(line) for line in lines if line.isdigit()]


def test_spec_has_its_size_files_at_the_fills_that_they_state():
    grids = json.loads((ROOT / "scripts/gpu/sweep.json").read_text())["grids"]
    fills = {}
    for name in set(re.findall(r"sizes/[\w-]+\.txt", json.dumps(grids))):
        lengths = lengths_in(name)
        fills[Path(name).stem] = round(sum(lengths) / len(lengths) / max(lengths), 2)
    expected = {"even": 1, "ragged": 0.25, "very-ragged": 0.05, "sequences": 0.5, "small": 0.52}
    assert fills == expected
