"""scripts/setup.sh, on a PATH whose apt-get, sudo and id are fakes. Nothing is installed."""

import shutil
import subprocess
from pathlib import Path

import pytest

from driver import PATIENCE_S, ROOT, Result

NEEDS = ["shell-deb|has_command env|a tool that is there", "widget-deb|has_command widget|Widget"]


class System:
    """A user who is not root, on a system with no apt-get, sudo or compiler until told."""

    def __init__(self, folder):
        self.bin, self.log = folder / "bin", folder / "log"
        self.bin.mkdir()
        self.log.touch()
        for name in ("dirname", "env", "ln"):
            (self.bin / name).symlink_to(shutil.which(name))
        self.fake("id", "echo 1000", logged=False)

    def fake(self, name, body="", logged=True):
        note = f'echo "{name} $*" >>"$LOG"; echo "ran {name}" >&2' if logged else ""
        (self.bin / name).write_text(f"#!/bin/sh\n{note}\n{body}\n")
        (self.bin / name).chmod(0o755)

    def working_apt(self):
        self.fake("apt-get", 'echo chatter; [ "$1" != install ] || ln -s id "$PATH/widget"')

    @property
    def calls(self):
        return self.log.read_text().splitlines()

    def bash(self, *arguments):
        done = subprocess.run(
            [shutil.which("bash"), *arguments],
            env={"PATH": str(self.bin), "LOG": str(self.log)},
            cwd=self.bin,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
            check=False,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def ensure_packages(self):
        script = 'set -euo pipefail; source "$0"; ensure_packages "$@"'
        return self.bash("-c", script, ROOT / "scripts/setup.sh", *NEEDS)


@pytest.fixture
def system(tmp_path):
    return System(tmp_path)


def assert_gave_up(run, cause):
    assert (run.code, run.stdout) == (2, "")
    for words in ("Widget", "widget-deb", "environment.yml", cause):
        assert words in run.stderr
    assert "shell-deb" not in run.stderr


def test_nothing_missing_means_no_sudo_and_no_words(system):
    for name in ("widget", "sudo", "apt-get"):
        system.fake(name)
    assert system.ensure_packages() == Result(0, "", "")
    assert system.calls == []


def test_says_what_is_missing_before_sudo_and_installs_only_that(system):
    system.fake("sudo", '"$@"')
    system.working_apt()
    run = system.ensure_packages()
    assert (run.code, run.stdout) == (0, "")
    assert run.stderr.index("widget-deb") < run.stderr.index("ran sudo")
    (install,) = (call for call in system.calls if call.startswith("apt-get install"))
    assert [word for word in install.split() if word.endswith("-deb")] == ["widget-deb"]
    assert any(call.startswith("sudo") and call.endswith(install) for call in system.calls)


def test_root_does_not_use_sudo(system):
    system.fake("id", "echo 0", logged=False)
    system.fake("sudo", "exit 1")
    system.working_apt()
    assert system.ensure_packages().code == 0
    assert {call.split()[0] for call in system.calls} == {"apt-get"}


def test_another_system(system):
    system.fake("sudo")
    assert_gave_up(system.ensure_packages(), "no apt-get")
    assert system.calls == []


def test_no_sudo(system):
    system.working_apt()
    assert_gave_up(system.ensure_packages(), "no sudo")
    assert system.calls == []


def test_sudo_that_refuses_is_asked_once(system):
    system.fake("sudo", "exit 1")
    system.working_apt()
    assert_gave_up(system.ensure_packages(), "needs root")
    assert len(system.calls) == 1


@pytest.mark.parametrize(("apt", "cause"), [("exit 100", "could not install"), ("", "still not")])
def test_install_that_does_not_help(system, apt, cause):
    system.fake("sudo", '"$@"')
    system.fake("apt-get", apt)
    assert_gave_up(system.ensure_packages(), cause)


@pytest.mark.parametrize("script", ["run", "test"])
def test_scripts_list_all_that_is_missing_at_once(system, script):
    run = system.bash(ROOT / "scripts" / script)
    assert (run.code, run.stdout) == (2, "")
    for name in ("g++", "cmake", "ninja-build", "python3-venv", "environment.yml"):
        assert name in run.stderr
    assert (ROOT / "environment.yml").exists()


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="with a GPU it is always wanted")
@pytest.mark.parametrize(
    ("arguments", "program", "built", "wanted"),
    [
        (["sweep", "quick"], None, False, False),
        (["sweep", "--device=cuda"], None, False, True),
        ([], "nvidia-smi", False, True),
        ([], "sbatch", False, True),
        ([], None, True, True),
    ],
)
def test_the_cuda_module_is_built_only_where_it_may_be_used(
    system, tmp_path, arguments, program, built, wanted
):
    if program:
        system.fake(program)
    if built:
        (tmp_path / "build/lib").mkdir(parents=True)
        (tmp_path / "build/lib/libjagbench_cuda.so").touch()
    script = 'source "$0"; root=$1; shift; wants_cuda_module "$@"'
    run = system.bash("-c", script, ROOT / "scripts/setup.sh", tmp_path, *arguments)
    assert run == Result(0 if wanted else 1, "", "")
