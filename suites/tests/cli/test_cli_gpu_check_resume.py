"""scripts/gpu-check: what it keeps of a run that is cut short, and how it goes on."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from driver import contents, wait_for
from gpu_node import Node, files_in


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize(
    ("ending", "code"),
    [({"hang_takes": 1e6}, 1), ({"end_with": signal.SIGTERM}, 143)],
    ids=["its own limit", "a signal"],
)
def test_a_fresh_machine_goes_on_from_the_archive(node, tmp_path, example_run, ending, code):
    chosen = "--step", "jagged/attention,jagged/sum,cub", "--jobs", "1"
    first = node(*chosen, hang={"jagged/sum": 2}, **ending)
    assert first.code == code
    assert first.verdicts == {"jagged/attention": "passed", "jagged/sum": "unfinished"}
    assert "in 2 of 3 cases" in first.steps["jagged/sum"]["remark"]
    assert "2 of 3 steps are unfinished" in first.stdout
    ((*_, supervisor, worker),) = node.noted("hanging")
    assert has_ended(supervisor)
    assert has_ended(worker)

    shutil.rmtree(first.folder)
    (tmp_path / "fresh").mkdir()
    fresh = Node(tmp_path / "fresh", example_run)
    done = fresh(*chosen, "--resume", first.archive)
    assert (done.code, set(done.verdicts.values())) == (0, {"passed"})
    assert fresh.noted("case") == [("jagged/sum", "case", 2)]


def test_kill_9_leaves_an_archive_and_a_folder_to_go_on_from(node, tmp_path):
    chosen = "--step", "jagged/sum,cub", "--archive", tmp_path / "kept.tar.gz"
    first = node(*chosen, hang={"cub": 2}, end_with=signal.SIGKILL)
    ((*_, supervisor, worker),) = node.noted("hanging")
    # A real worker dies with its supervisor.
    os.kill(worker, signal.SIGKILL)
    assert wait_for(lambda: has_ended(supervisor))
    assert first.verdicts == {"jagged/sum": "passed", "cub/sum": "unfinished"}
    assert "jagged/sum  " in files_in(first.archive)["summary.txt"].decode()
    done = node(*chosen, "--resume", first.folder)
    assert (done.code, done.folder, done.archive) == (0, first.folder, tmp_path / "kept.tar.gz")
    assert [each[0] for each in node.noted("began")] == ["cub/sum"]


def test_the_simulator_is_checked_across_a_kill(node):
    chosen = "--step", "jagged/cast,memcheck/cast", "--jobs", "1"
    first = node(*chosen, simulated=True, hang={"jagged": 5}, end_with=signal.SIGTERM)
    assert first.verdicts == {"jagged/cast": "unfinished"}
    before = files_in(first.archive)["jagged/cast/journal.jsonl"].split(b"\n")[:-1]
    done = node(*chosen, "--resume", first.archive, simulated=True)
    assert (done.code, set(done.verdicts.values())) == (0, {"passed"}), done.stdout
    after = files_in(done.archive)["jagged/cast/journal.jsonl"].splitlines()
    assert after[: len(before)] == before
    assert len(after) - 1 == json.loads(after[0])["cases"] > 5


def test_another_gpu_keeps_what_is_finished_and_starts_the_rest_again(node):
    chosen = "--step", "jagged/attention,jagged/sum", "--jobs", "1"
    first = node(*chosen, hang={"jagged/sum": 2}, hang_takes=1e6)
    done = node(*chosen, "--resume", first.folder, gpu="Another Card")
    assert node.noted("case") == [("jagged/sum", "case", index) for index in range(3)]
    assert "On Another Card; a cuda cpu\nOn Made-up Card; a cuda cpu\n" in done.stdout


def test_a_failure_stops_no_later_step_and_stands(node):
    chosen = "--step", "jagged/sum,cub,others/sum"
    behaviour = {"outcomes": {"jagged": ["passed", "failed"], "others": ["unsupported"]}}
    first = node(*chosen, **behaviour)
    expected = {"jagged/sum": "failed", "cub/sum": "passed", "others/sum": "failed"}
    assert (first.code, first.verdicts) == (1, expected)
    assert "jagged on 'case 1': its reason; see jagged/sum/log.txt" in first.stdout
    assert node(*chosen, "--resume", first.folder).code == 1
    assert node.noted("began") == []


def test_large_saved_failures_stay_out_of_the_archive(node):
    folder = node("--step", "jagged/sum").folder
    (saved := folder / "jagged/sum/failures").mkdir()
    for name, size in {"a": 5_000_000, "b": 4_000_000, "c": 100}.items():
        (saved / name).write_bytes(bytes(size))
    packed = files_in(node("--step", "jagged/sum", "--resume", folder).archive)
    assert contents(folder).keys() - packed.keys() == {"jagged/sum/failures/a"}


def test_a_failure_shows_before_its_step_is_finished(node):
    behaviour = {"outcomes": {"": ["failed", "passed"]}}
    first = node("--step", "jagged/sum", hang={"": 1}, hang_takes=1e6, **behaviour)
    assert first.verdicts == {"jagged/sum": "failed"}
    node("--step", "jagged/sum", "--resume", first.folder, **behaviour)
    assert node.noted("case") == [("jagged/sum", "case", 1)]


@pytest.mark.parametrize(("ending", "verdict"), [("SIGTERM", "unfinished"), ("SIGKILL", "failed")])
def test_a_step_that_a_scheduler_ended_has_not_failed(node, ending, verdict):
    done = node("--step", "jagged/sum", status={"": -getattr(signal, ending)})
    assert (done.code, done.verdicts) == (1, {"jagged/sum": verdict})


def test_the_report_waits_for_the_whole_sweep(node):
    first = node("--step", "sweep", hang={"": 5}, hang_takes=1e6)
    done = node("--step", "report", "--resume", first.folder)
    assert (done.code, done.verdicts["report"]) == (1, "unfinished")


def test_earlier_results_are_kept_and_others_are_refused(node, tmp_path):
    def assert_refused(cause, *arguments):
        done = node("--step", "jagged/sum", *arguments)
        assert (done.code, done.stdout) == (2, "")
        assert cause in done.stderr

    first, second = node("--step", "jagged/sum"), node("--step", "jagged/sum")
    assert first.archive != second.archive
    before = contents(node.out)
    assert_refused("not an archive of this run", "--archive", first.archive)
    assert_refused("not an archive", "--archive", first.archive, "--resume", second.archive)
    assert_refused("holds no results", "--resume", tmp_path / "absent")
    assert_refused("holds no results", "--resume", node.path)
    (tmp_path / "cut").write_bytes(first.archive.read_bytes()[:-200])
    assert_refused("no archive of gpu-check's", "--resume", tmp_path / "cut")
    with (node.prefix / "bin/jagbench").open("a") as rebuilt:
        rebuilt.write("\n")
    assert_refused("another build", "--resume", first.archive)
    assert contents(node.out) == before
