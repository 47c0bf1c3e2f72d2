"""The gate's base as a process: wrappers, failures to start, and what an interruption leaves."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from driver import BIN, TINY, flags, wait_for

JAGBENCH = shlex.quote(str(BIN / "jagbench"))
WRAPPERS = {
    "exec": f'exec {JAGBENCH} "$@"',
    "child": f'echo chatter; {JAGBENCH} "$@"; exit $?',
    "another session": f'setsid --wait timeout 600 {JAGBENCH} "$@"; exit $?',
    "only the standard streams": f"exec {shlex.quote(sys.executable)} -c "
    f"'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))' {JAGBENCH} \"$@\"",
}


@pytest.fixture
def script(jagbench, write):
    def script(body):
        path = jagbench.folder / write("my base", f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return script


def processes_marked(mark):
    """The name and state of each live process that has `mark` in its environment."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if mark.encode() in (folder / "environ").read_bytes():
                name, _, facts = (folder / "stat").read_text().partition("(")[2].rpartition(")")
                found.append((name, facts.split()[0]))
        except OSError:  # It ended while we looked.
            continue
    return found


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_serves_as_the_base(jagbench, script, wrapper):
    run = jagbench.gate("--base", script(WRAPPERS[wrapper]), "--json")
    assert run.code == 0, run.stderr
    assert len(run.json["cells"][0]["pair_ratios"]) == 6
    assert "Killed" not in run.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_the_idle_base_is_stopped_and_dies_with_the_gate(faulty, script, wrapper, ending):
    mark = f"{faulty.folder}/mark"
    arguments = ["gate", "--base", script(WRAPPERS[wrapper]), *flags(**TINY | {"min_time": 1e6})]

    def freeze_with_the_base_stopped():
        gate.send_signal(signal.SIGSTOP)
        base = [
            state for name, state in processes_marked(f"BASE={mark}") if name == "jagbench-worker"
        ]
        if base == ["T"]:
            return True
        gate.send_signal(signal.SIGCONT)
        return False

    script(f'export BASE="$MARK"; {WRAPPERS[wrapper]}')
    with faulty.start(
        *arguments,
        env=os.environ | {"MARK": mark},
        stderr=subprocess.DEVNULL,
        # A test run in the background has it ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as gate:
        try:
            wait_for(freeze_with_the_base_stopped)
        finally:
            gate.send_signal(ending)
            gate.send_signal(signal.SIGCONT)
    assert gate.returncode == -ending
    wait_for(lambda: processes_marked(mark) == [])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("exit 0", "exited with status 0"),
        ("sleep 600", "no answer in 1 s"),
        ("read -r request; echo nonsense >&3; sleep 600", "garbled"),
        ("read -r request; echo '{\"protocol\": 99}' >&3; sleep 600", "protocol 99, not 3"),
        ("read -r request; echo '{}' >&3; sleep 600", "protocol null, not 3"),
    ],
)
def test_a_base_that_is_no_jagbench_exits_2(jagbench, script, body, cause):
    timeout = 1 if "no answer" in cause else None
    jagbench.gate("--base", script(body), timeout=timeout).assert_refused("my base", cause)


def test_a_base_that_stops_starting_exits_2(jagbench, script):
    base = script(f'echo >>starts; [ "$(wc -l <starts)" = 5 ] || {WRAPPERS["exec"]}')
    run = jagbench.gate("--base", base, backend="jagged,loop")
    assert (run.code, "the base will not start" in run.stderr) == (2, True)


def test_a_base_that_cannot_be_run_exits_2(jagbench, write):
    jagbench.gate("--base", "./absent").assert_refused("absent", "No such file")
    jagbench.gate("--base", "./" + write("plain", "")).assert_refused("Permission denied")
    jagbench.gate("--base", "nice jagbench").assert_refused("in a script")


def test_a_plugin_that_will_not_load_replaces_an_earlier_summary(jagbench, write):
    summary = write("summary.md", "### jagbench: passed\n")
    broken = write("broken.so", "no library")
    jagbench.gate("--plugin", broken, "--markdown", summary).assert_refused("broken.so")
    assert (jagbench.folder / summary).read_text().startswith("### jagbench: nothing judged")
