"""Backends that misbehave, and a supervisor that dies."""

import os
import signal

import pytest

from driver import wait_for, with_short_timeout

FAULTS = {
    "wrong": ("wrong", "item 2"),
    "idle": ("wrong", "item 0"),
    "result-cached": ("wrong", "on a later call"),
    "crashes": ("crashed", "signal 11"),
    "crashes-when-timed": ("crashed", "signal 11"),
    "throws": ("crashed", "a kernel's own message"),
    "refuses": ("unsupported", "never willing"),
}


@pytest.mark.parametrize("backend", FAULTS)
def test_fault_costs_only_its_own_cell(faulty, three_items, backend):
    status, reason = FAULTS[backend]
    run = faulty.sweep("--json", backend=["padded", backend, "jagged"], **three_items)
    assert run.code == (0 if status == "unsupported" else 1)
    assert run.column("status") == ["ok", status, "ok"]
    assert run.json["cells"] == run.records
    assert run.json["counts"][status] == 1
    assert reason in run.by_backend[backend]["reason"]
    assert not {"time_ns", "samples_ns", "peak_bytes"} & set(run.by_backend[backend])


def test_hang_costs_only_its_own_cell(faulty, three_items):
    settings = {"backend": "padded,hangs,jagged", **three_items}
    run = with_short_timeout(lambda seconds: faulty.sweep("--json", timeout=seconds, **settings))
    assert (run.code, run.column("status")) == (1, ["ok", "timeout", "ok"])


def test_sweep_goes_on_to_the_next_problem(faulty):
    run = faulty.sweep(op="sum,max", backend="crashes,jagged")
    assert run.column("op", "status") == [
        ("sum", "crashed"),
        ("sum", "ok"),
        ("max", "crashed"),
        ("max", "ok"),
    ]


def test_table_ranks_no_faulty_backend_and_says_why(faulty, three_items):
    run = faulty.sweep(backend=[*FAULTS, "loop"], **three_items)
    rows = {line.split()[0]: line for line in run.stdout.splitlines() if line}
    assert " * " in rows["loop"]
    for backend, (status, reason) in FAULTS.items():
        assert f"{status}: " in rows[backend]
        assert reason in rows[backend]
        assert " * " not in rows[backend]


def test_what_a_backend_prints_stays_out_of_json(faulty):
    swept = faulty.sweep("--json", backend="prints")
    checked = faulty("check", "--op", "sum", "--dtype", "f32", "--backend", "prints", "--json")
    assert (swept.code, swept.json["counts"]["ok"]) == (0, 1)
    assert (checked.code, checked.json["failed"]) == (0, 0)
    assert "chatter" in swept.stderr
    assert "chatter" in checked.stderr


def test_only_unsupported_cells_is_no_success(faulty):
    run = faulty.sweep(backend="refuses")
    assert (run.code, run.column("status")) == (2, ["unsupported"])


def has_ended(process):
    """A zombie counts: in a container, nothing may be there to reap it."""
    try:
        return (process / "stat").read_text().rpartition(")")[2].split()[0] in "ZX"
    except OSError:
        return True


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_no_worker_outlives_its_supervisor(stuck_sweep, how):
    supervisor, worker = stuck_sweep
    assert not has_ended(worker)
    supervisor.send_signal(how)
    try:
        wait_for(lambda: has_ended(worker))
    except AssertionError:
        os.kill(int(worker.name), signal.SIGKILL)
        raise
    assert supervisor.wait() != 0
