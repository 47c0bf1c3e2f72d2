"""`sweep --slurm`, against a real Slurm."""

import json
import os
import subprocess

import pytest

from cluster import MISSING, running_cluster
from driver import TINY, UNTIMED, contents, edit_header, flags, read_records, wait_for

SWEEP = {"op": "sum,max,mean", "backend": "loop,jagged"}
HELD = ("--sbatch-arg", "--hold")


@pytest.fixture(scope="module")
def _cluster():
    if MISSING:
        pytest.skip(f"Slurm is not installed: there is no {', '.join(MISSING)}")
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def slurm(_cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(_cluster.configuration))
    yield _cluster
    _cluster.clear()


def job(slurm, number):
    return slurm("scontrol", "show", "job", number)


def test_array_is_merged_and_reported_whatever_the_paths_hold(jagbench, slurm, write, tmp_path):
    odd = 'it\'s $(touch hacked) `touch hacked`; %a "x" \\ *\n#SBATCH --hold'
    settings = SWEEP | {"sizes": write(f"{odd}.txt", "2\n3\n9\n"), "batch": "all"}
    run = jagbench.sweep("--slurm=3", "--wait", "--json", out=odd, **settings)
    assert (run.code, run.json["counts"]["ok"]) == (0, 6), run.stderr
    assert "/6 cells" in run.stderr
    assert sorted(run.column("id")) == sorted(jagbench.sweep(**settings).column("id"))
    assert "<html" in (run.folder / "report.html").read_text()
    assert "6 ok" in (run.folder / "slurm/merge.log").read_text()
    assert not list(tmp_path.rglob("hacked"))


def test_nodes_are_exclusive_unless_told_and_options_reach_both_jobs(jagbench, slurm):
    own = ("--sbatch-arg=--partition other", "--sbatch-arg", "--time=7", *HELD)
    jobs = jagbench.sweep("--slurm=9", "--json", *own, **SWEEP).json
    array, merge = job(slurm, jobs["array_job"]), job(slurm, jobs["merge_job"])
    assert jobs["shards"] == 3
    for fact in ("ArrayTaskId=1-3", "OverSubscribe=NO", "Requeue=1"):
        assert fact in array
    for fact in ("Partition=other", "TimeLimit=00:07:00"):
        assert fact in array
        assert fact in merge
    assert f"afterany:{jobs['array_job']}" in merge
    shared = jagbench.sweep("--slurm=2", "--json", "--sbatch-arg=--oversubscribe", *HELD, **SWEEP)
    assert "OverSubscribe=NO" not in job(slurm, shared.json["array_job"])


def test_folder_with_jobs_is_refused_and_left_alone(jagbench, slurm):
    first = jagbench.sweep("--slurm=2", *HELD, out="run", **SWEEP)
    before = contents(first.folder)
    jagbench.sweep("--slurm=2", out="run", **SWEEP).assert_refused("still at work", "--wait")
    jagbench.sweep("--slurm=3", out="run", **SWEEP).assert_refused("another number of shards")
    jagbench.sweep("--slurm=2", out="run", dim=5, **SWEEP).assert_refused("another sweep")
    jagbench.sweep(out="run", **SWEEP).assert_refused("--slurm submitted")
    assert contents(first.folder) == before
    assert len(slurm("squeue", "--noheader", "--array").splitlines()) == 3


@pytest.mark.parametrize(
    "setting",
    ["SQUEUE_STATES=RUNNING", "SQUEUE_PARTITION=other", "SQUEUE_NAMES=x", "SQUEUE_ACCOUNT=x"],
)
def test_defaults_for_squeue_hide_no_job(jagbench, slurm, monkeypatch, setting):
    monkeypatch.setenv(*setting.split("="))
    assert jagbench.sweep("--slurm=1", *HELD, out="run").code == 0
    jagbench.sweep("--slurm=1", *HELD, out="run").assert_refused("still at work")


def test_defaults_for_sbatch_apply_unless_they_would_break_the_jobs(jagbench, slurm, monkeypatch):
    for name, value in {"PARTITION": "other", "WAIT": "1", "ARRAY_INX": "1-3"}.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    merge = job(slurm, jagbench.sweep("--slurm=1", "--json", *HELD).json["merge_job"])
    assert "Partition=other" in merge
    assert "ArrayTaskId" not in merge


@pytest.fixture
def mock_slurm(write, tmp_path, monkeypatch):
    """Puts scripts in place of Slurm's commands. Returns what each call was given."""

    def install(**scripts):
        for name, body in scripts.items():
            script = f'#!/bin/sh\necho "{name} $*" >> {tmp_path}/calls\n{body}\n'
            (tmp_path / write(f"mocks/{name}", script)).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'mocks'}{os.pathsep}{os.environ['PATH']}")
        return lambda: [line.split() for line in (tmp_path / "calls").read_text().splitlines()]

    return install


def test_merge_job_follows_the_array_to_its_cluster(jagbench, mock_slurm):
    calls = mock_slurm(sbatch="echo '7;b'", squeue="echo 'CLUSTER: b'; echo '7|RUNNING|None'")
    assert jagbench.sweep("--slurm=1", "--sbatch-arg=--clusters=a,b", out="run").code == 0
    jagbench.sweep("--slurm=1", out="run").assert_refused("still at work")
    last = [[word for word in call if word.startswith("--clusters")][-1] for call in calls()]
    assert last == ["--clusters=a,b", "--clusters=b", "--clusters=b"]


def test_defaults_for_scancel_spare_no_orphaned_array(jagbench, mock_slurm, monkeypatch):
    refuses_merge = 'case "$*" in *--dependency*) exit 1 ;; *) echo 7 ;; esac'
    calls = mock_slurm(sbatch=refuses_merge, scancel='echo "state $SCANCEL_STATE" >> calls')
    monkeypatch.setenv("SCANCEL_STATE", "RUNNING")
    jagbench.sweep("--slurm=1").assert_refused("sbatch failed")
    assert calls()[-2:] == [["scancel", "7"], ["state"]]


def test_pre_empted_task_resumes(faulty, slurm, write, tmp_path, monkeypatch):
    settings = {"op": "sum,max,mean,relu", "backend": "loop,waits-when-told"}
    obstacle = tmp_path / write("waiting/mean", "")
    monkeypatch.setenv("JAGBENCH_FAULTY_WAIT", str(obstacle.parent))
    submitted = faulty.sweep("--slurm=1", "--json", out="run", **settings)
    task, shard = f"{submitted.json['array_job']}_1", submitted.folder / "shards/1"
    wait_for(
        lambda: (shard / "results.jsonl").exists() and (shard / "results.jsonl").stat().st_size
    )
    slurm("scontrol", "requeue", task)
    wait_for(lambda: "JobState=PENDING" in job(slurm, task))
    so_far = read_records(shard)
    assert 0 < len(so_far) < 8
    # Slurm would hold it back for two minutes. A node refuses a start in the second that it ended.
    slurm("scontrol", "update", f"JobId={task}", "StartTime=now+4")

    command = ("sweep", "--slurm=1", "--wait", *flags(**TINY | settings, out="run"))
    with faulty.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as follower:
        first_line = follower.stderr.readline()
        obstacle.unlink()
        follower.communicate()
    assert b"Following" in first_line
    records = read_records(submitted.folder)
    assert (follower.returncode, [cell["status"] for cell in records]) == (0, ["ok"] * 8)
    assert records[: len(so_far)] == so_far


def test_lost_shard_is_named_and_the_same_command_makes_it_up(jagbench, slurm, tmp_path):
    jobs = jagbench.sweep("--slurm=2", "--json", *HELD, out="run", **SWEEP).json
    command = ("sweep", "--slurm=2", "--wait", *flags(**TINY | SWEEP, out="run"))
    with jagbench.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as follower:
        assert b"Following" in follower.stderr.readline()
        slurm("scancel", f"{jobs['array_job']}_2")
        slurm("scontrol", "release", f"{jobs['array_job']}_1,{jobs['merge_job']}")
        assert b"shard 2 of 2 is missing" in follower.stderr.read()
        assert follower.wait() == 1
    so_far = read_records(tmp_path / "run")
    run = jagbench.sweep("--slurm=2", "--wait", out="run", **SWEEP)
    assert (run.code, len(run.records)) == (0, 6)
    assert all(record in run.records for record in so_far)
    assert json.loads((run.folder / "slurm/jobs.json").read_text())["array"] != jobs["array_job"]


@pytest.mark.parametrize(("op", "sizes"), [("sum", "sizes.txt"), ("attention", "decode:sizes.txt")])
def test_jobs_run_the_spec_and_the_sizes_as_submitted(jagbench, slurm, write, tmp_path, op, sizes):
    write("spec.json", json.dumps({"op": op, "sizes": sizes}))
    write("sizes.txt", "name,tokens\na,2\nb,3\n")
    jagbench.sweep("spec.json", "--slurm=1", *HELD, op=None, batch="all", out="run")
    write("spec.json", '{"op": "max"}')
    (tmp_path / "sizes.txt").unlink()
    task = os.environ | {"SLURM_ARRAY_TASK_ID": "1"}
    subprocess.run(["sh", tmp_path / "run/slurm/shard.sh"], env=task, check=True)
    cells = read_records(tmp_path / "run/shards/1")
    assert [(cell["op"], cell["sizes"], cell["rows"]) for cell in cells] == [(op, sizes, 5)]


def test_what_the_tasks_would_refuse_is_not_submitted(jagbench):
    shard = jagbench.sweep("--shard=1/1", out="run/shards/1", **UNTIMED).folder
    jagbench.sweep("--slurm=1", out="run").assert_refused("--max-memory", "--retry-failed")
    edit_header(shard, lambda header: header.update(plugins=[{"digest": "0"}]))
    jagbench.sweep("--slurm=1", out="run", **UNTIMED).assert_refused("plug-in")


def test_what_sbatch_refuses_is_passed_on(jagbench, slurm):
    run = jagbench.sweep("--slurm=1", "--sbatch-arg=--partition=nowhere")
    run.assert_refused("sbatch", "nowhere")
    assert not slurm("squeue", "--noheader")


def test_without_sbatch_it_says_so(jagbench, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    jagbench.sweep("--slurm=1").assert_refused("cannot run sbatch", "--shard")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--wait"], "--slurm"),
        (["--sbatch-arg=--time=1"], "--slurm"),
        (["--slurm=0"], "--slurm"),
        (["--slurm=2", "--shard=1/2"], "--shard"),
        (["--slurm=1", "--sbatch-arg=gpu"], "gpu"),
        (["--slurm=1", "--sbatch-arg=--array=1-9"], "--array"),
    ],
)
def test_contradictory_flags_are_refused(jagbench, arguments, named):
    run = jagbench.sweep(*arguments)
    run.assert_refused(named)
    assert not run.folder.exists()


def test_sizes_from_a_pipe_reach_the_jobs(jagbench, slurm, write, tmp_path):
    settings = flags(**TINY, sizes="-", batch="all", out="run")
    with (tmp_path / write("sizes.txt", "2\n3\n")).open() as sizes:
        run = jagbench("sweep", "--slurm=1", "--wait", *settings, stdin=sizes)
    assert [cell["rows"] for cell in read_records(tmp_path / "run")] == [5], run.stderr
