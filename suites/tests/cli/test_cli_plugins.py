"""Plug-ins that are shared objects."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from driver import BIN, STRATEGIES, TINY, flags, wait_for, with_short_timeout

LAYOUTS, MISBEHAVING, OTHER_VERSION = (
    BIN.parent / f"lib/libplugin_{name}.so" for name in ("layouts", "misbehaving", "other_version")
)
IN_EACH_LAYOUT = ["in-packed", "in-padded", "in-list"]


def test_it_is_listed_with_what_it_supports(jagbench):
    listed = jagbench("list", "backends", "--plugin", MISBEHAVING, "--json").json
    sound = next(entry for entry in listed if entry["name"] == "sound")
    assert sound["ops"] == {"sum": {"dtypes": ["f32"], "backward": False}}
    shown = jagbench("list", "backends", "--plugin", MISBEHAVING)
    assert "sound on cpu (f32): sum" in shown.stdout
    assert "\x1b" not in shown.stdout
    assert "undecided failed when asked" in shown.stderr


@pytest.mark.parametrize("op", ["relu", "add", "cat", "to_padded"])
def test_each_layout_meets_its_contract_in_every_case(jagbench, op):
    chosen = flags(plugin=LAYOUTS, backend=IN_EACH_LAYOUT, op=op, dtype="f32")
    run = jagbench("check", *chosen, "--pass", "forward", "--json")
    assert (run.code, run.json["failed"]) == (0, 0)
    passed = [result["backend"] for result in run.json["results"] if result["status"] == "passed"]
    assert all(passed.count(name) > 40 for name in IN_EACH_LAYOUT)


@pytest.mark.parametrize("timing", ["op", "end-to-end"])
def test_it_runs_beside_the_strategies_unasked(jagbench, three_items, timing):
    run = jagbench.sweep(plugin=LAYOUTS, op="relu", backend=None, timing=timing, **three_items)
    assert run.column("backend", "status") == [(name, "ok") for name in STRATEGIES + IN_EACH_LAYOUT]
    padded = run.by_backend["in-padded"]
    assert padded["padding_bytes"] == 2 * 15 * 4 * 4
    assert padded["workspace_bytes"] >= 1000
    assert (padded["launches"], padded["memory_method"]) == (None, "allocator")


def test_a_bad_one_costs_only_its_own_cells(jagbench):
    backends = ["segfaults", "jagged", "hangs", "sound", "throws", "remembers", "undecided"]
    chosen = {"plugin": MISBEHAVING, "backend": backends}
    run = with_short_timeout(lambda seconds: jagbench.sweep("--json", timeout=seconds, **chosen))
    assert run.code == 1
    assert run.column("status") == ["crashed", "ok", "timeout", "ok", "crashed", "wrong", "crashed"]
    assert "signal 11" in run.by_backend["segfaults"]["reason"]
    assert run.by_backend["throws"]["reason"] == "sum has no 'absent'"


def test_a_failure_in_check_replays_with_its_plugin(jagbench):
    chosen = flags(plugin=MISBEHAVING, backend="overruns,jagged", op="sum", dtype="f32")
    run = jagbench("check", *chosen, "--pass", "forward", "--json")
    failed = [result for result in run.json["results"] if result["status"] == "failed"]
    assert {result["backend"] for result in failed} == {"overruns"}
    assert "outside an allocation" in failed[0]["reason"]
    again = subprocess.run(failed[0]["replay"], shell=True, cwd=jagbench.folder, check=False)
    assert again.returncode == 1


def test_a_plan_that_is_kept_by_address_fails_check(jagbench):
    chosen = flags(plugin=MISBEHAVING, backend="stale-plan", op="sum", dtype="f32", layout="holes")
    results = jagbench("check", *chosen, "--pass", "forward", "--json").json["results"]
    (saved,) = (result for result in results if "saved" in result)
    assert "with other lengths" in saved["reason"]
    again = subprocess.run(saved["replay"], shell=True, cwd=jagbench.folder, check=False)
    assert again.returncode == 1


def test_idle_workers_are_stopped_and_die_with_the_sweep(jagbench):
    settings = TINY | {"plugin": MISBEHAVING, "backend": "jagged,hangs", "out": "stuck"}
    with jagbench.start("sweep", *flags(**settings), stderr=subprocess.DEVNULL) as sweep:

        def state(pid):
            try:
                return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
            except OSError:
                return "gone"

        def one_stopped_and_one_not():
            pids = Path(f"/proc/{sweep.pid}/task/{sweep.pid}/children").read_text().split()
            # The plug-in has two workers, and hangs in the one that reads its memory.
            return sorted(map(state, pids)) == ["S", "S", "T"] and pids

        try:
            workers = wait_for(one_stopped_and_one_not)
        finally:
            sweep.send_signal(signal.SIGKILL)
    wait_for(lambda: {state(pid) for pid in workers} <= {"gone", "Z"})


def test_a_run_is_finished_only_by_the_same_build_of_it(jagbench):
    copy = Path(shutil.copy(MISBEHAVING, jagbench.folder / "my plug-in.so"))
    first = jagbench.sweep(plugin=copy.name, backend="sound", out="run")
    assert first.header["plugins"][0]["file"] == str(copy)
    assert jagbench.sweep(plugin=MISBEHAVING, backend="sound", out="run").records == first.records
    with copy.open("ab") as file:
        file.write(b"\0")
    jagbench.sweep(plugin=copy.name, backend="sound", out="run").assert_refused("another build")


def test_the_report_names_it_and_keeps_its_text_as_text(jagbench):
    run = jagbench.sweep(plugin=MISBEHAVING, backend="jagged,sound")
    page = Path(jagbench.folder, jagbench("report", run.folder).stdout.strip()).read_text()
    assert "&lt;b&gt;sums" in page
    assert run.header["plugins"][0]["digest"] in page


def test_what_is_no_plugin_is_refused(jagbench, write, monkeypatch):
    def listing(*files):
        return jagbench("list", "ops", *(word for file in files for word in ("--plugin", file)))

    listing(OTHER_VERSION).assert_refused("ABI version 2", "takes version 1")
    listing("absent.so").assert_refused("absent.so", "No such file")
    listing(".").assert_refused("not a file")
    listing(write("notes.txt", "text " * 50)).assert_refused("notes.txt", "shared object")
    listing(BIN.parent / "lib/libjagbench_cuda_sim.so").assert_refused("exports no jagbench_plugin")
    twin = shutil.copy(LAYOUTS, jagbench.folder / "twin.so")
    listing(LAYOUTS, twin).assert_refused("already a backend 'in-packed'")
    assert listing(LAYOUTS, LAYOUTS).code == 0
    monkeypatch.setenv("CRASH_WHILE_LOADING", "1")
    listing(MISBEHAVING).assert_refused("libplugin_misbehaving.so", "signal 11")


def test_it_is_run_only_with_the_op_options_that_it_declares(jagbench):
    chosen = {"plugin": BIN.parent / "lib/libplugin_options.so", "backend": "unaware,aware"}
    assert jagbench.sweep(op="gelu", **chosen).column("status") == ["ok", "ok"]
    run = jagbench.sweep(op="gelu", param="approximate=tanh", **chosen)
    assert run.column("status") == ["unsupported", "ok"]
    assert 'list "approximate" in its kOpOptions' in run.by_backend["unaware"]["reason"]
    run = jagbench.sweep(op="gelu,cross_entropy", param="reduction=none", **chosen)
    assert run.column("reason")[2:] == ["only gelu"] * 2
