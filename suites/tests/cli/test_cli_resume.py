"""Running a sweep into a folder that is not new."""

import pytest

from driver import STUCK, UNTIMED, contents

SETTINGS = {"backend": "loop,foreach,jagged", "out": "run"}


@pytest.fixture
def results(jagbench):
    """The results file of a finished sweep of three cells."""
    run = jagbench.sweep(**SETTINGS)
    assert run.code == 0
    return run.folder / "results.jsonl"


def test_finished_run_is_shown_again_and_left_alone(jagbench, results):
    before = contents(results.parent)
    run = jagbench.sweep("--json", **SETTINGS)
    assert (run.code, run.json["counts"]["ok"]) == (0, 3)
    assert contents(results.parent) == before


@pytest.mark.parametrize("torn_bytes", [0, 40], ids=["whole lines", "torn last line"])
def test_missing_cells_are_added_and_the_rest_kept(jagbench, results, torn_bytes):
    first, second, _ = results.read_bytes().splitlines(keepends=True)
    results.write_bytes(first + second[:torn_bytes])
    run = jagbench.sweep(**SETTINGS)
    assert run.code == 0
    assert run.column("backend", "status") == [("loop", "ok"), ("foreach", "ok"), ("jagged", "ok")]
    assert results.read_bytes().startswith(first)


@pytest.mark.parametrize(
    "resaved",
    [
        pytest.param(lambda line: line.rstrip(), id="no last newline"),
        pytest.param(lambda line: line.decode().encode("utf-16"), id="UTF-16"),
        pytest.param(lambda line: line + bytes(500), id="zeros after a power cut"),
    ],
)
def test_results_that_were_saved_otherwise_are_kept_and_added_to(jagbench, results, resaved):
    first = results.read_bytes().splitlines(keepends=True)[0]
    results.write_bytes(resaved(first))
    run = jagbench.sweep(**SETTINGS)
    assert (run.code, run.column("backend")) == (0, ["loop", "foreach", "jagged"])
    assert results.read_bytes().startswith(first)


def test_a_cell_that_was_skipped_for_time_runs_once_the_timeout_is_raised(jagbench, write):
    long_item = {"op": "attention", "sizes": write("long.txt", "3000\n"), "batch": "all"}
    settings = long_item | {"backend": "jagged", "dim": 4, "heads": 1, "out": "run"}
    assert jagbench.sweep(**settings, timeout=0.001).column("status") == ["skipped"]
    jagbench.sweep(**settings).assert_refused("another --timeout")
    assert jagbench.sweep("--retry-failed", **settings).column("status") == ["ok"]


def test_stored_failure_still_fails_the_run(faulty):
    for _ in range(2):
        run = faulty.sweep(backend="wrong,jagged", out="run")
        assert (run.code, run.column("status")) == (1, ["wrong", "ok"])


def test_corrupt_line_is_named_and_nothing_is_lost(jagbench, results):
    first, _, third = results.read_bytes().splitlines(keepends=True)
    results.write_bytes(first + b"oops\n" + third)
    before = contents(results.parent)
    jagbench.sweep(**SETTINGS).assert_refused("results.jsonl", "line 2")
    assert contents(results.parent) == before


def test_folder_of_another_sweep_is_refused(jagbench, results):
    before = contents(results.parent)
    for change in ({"op": "max"}, {"seed": 1}, {"dim": 5}):
        jagbench.sweep(**SETTINGS | change).assert_refused("'run'", "another sweep")
    assert contents(results.parent) == before


def test_edited_size_file_makes_another_sweep(jagbench, write):
    assert jagbench.sweep(sizes=write("sizes.txt", "2\n3\n"), out="run").code == 0
    jagbench.sweep(sizes=write("sizes.txt", "2\n4\n"), out="run").assert_refused("other sizes")


def test_results_without_a_header_are_not_overwritten(jagbench, write, tmp_path):
    write("run/results.jsonl", "someone else's")
    jagbench.sweep(out="run").assert_refused("run.json")
    assert contents(tmp_path / "run") == {"results.jsonl": b"someone else's"}


def test_folder_being_written_is_refused_until_its_sweep_dies(faulty, stuck_sweep):
    supervisor, _ = stuck_sweep
    settings = STUCK | UNTIMED
    faulty.sweep(**settings).assert_refused("another sweep is writing", "stuck")
    supervisor.kill()
    supervisor.wait()
    assert faulty.sweep(**settings).column("backend") == ["jagged", "hangs-aloud"]


def test_limit_may_change_until_it_has_stopped_a_cell(jagbench):
    jagbench.sweep(out="free")
    assert jagbench.sweep(out="free", max_memory="1G").header["spec"]["max_memory"] == 2**30
    jagbench.sweep(out="stopped", max_memory=1)
    jagbench.sweep(out="stopped", max_memory="1G").assert_refused("--max-memory")


def test_stored_record_without_its_keys_is_bad_input(jagbench, write):
    jagbench.sweep(out="run")
    write("run/results.jsonl", '{"id": "x", "status": "ok"}\n')
    jagbench.sweep(out="run").assert_refused("results.jsonl", "line 1")
