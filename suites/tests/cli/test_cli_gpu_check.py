"""scripts/gpu-check: its steps, their order, and its speed targets."""

import os

import pytest

from driver import ROOT, contents
from gpu_node import Node, files_in


@pytest.fixture(scope="module")
def whole(tmp_path_factory, example_run):
    node = Node(tmp_path_factory.mktemp("whole"), example_run)
    return node, node("--jobs", "3", meet={"jagged/": 3})


def test_every_step_passes_and_is_in_the_archive(whole):
    node, done = whole
    not_passed = {name for name, verdict in done.verdicts.items() if verdict != "passed"}
    assert (done.code, not_passed) == (0, {"bandwidth/new_op", "padded/new_op"}), done.stdout
    assert "having no CUDA kernel: new_op" in done.stdout
    assert done.archive.parent == node.out
    assert files_in(done.archive) == contents(done.folder)
    assert contents(done.folder).keys() >= {
        *("summary.txt", "card.log", "jagged/sum/journal.jsonl", "memcheck/sum/sanitizer-001.log"),
        *("cub/sum/spec.json", "sweep/run/results.jsonl", "report/report.html"),
    }
    assert done.steps["jagged/sum"]["remark"] == "2 passed, 0 failed, 1 unsupported"


def test_ops_backends_and_dtypes_are_the_programs_own(whole):
    commands = {step: " ".join(words) for step, _, *words in whole[0].noted("began")}
    assert "--op sum --backend loop,cub " in commands["others/sum"]
    assert "--op adamw --backend loop " in commands["others/adamw"]
    assert "--dtype bf16 " in commands["memcheck/sum"]
    assert "--dtype u8 " in commands["racecheck/preprocess"]


def test_memcheck_gets_exact_allocations(whole):
    assert {exact for step, _, exact in whole[0].noted("exact") if "memcheck" in step} == {"1"}


def test_a_timed_step_runs_alone(whole):
    running, most = {}, 0
    for step, kind, *words in whole[0].noted("began", "ended"):
        if kind == "ended":
            del running[step]
            continue
        running[step] = words[0]
        most = max(most, len(running))
        assert len(running) == 1 or "sweep" not in running.values()
    assert most == 3


def test_it_ends_with_each_target_beside_its_figure(whole):
    done = whole[1]
    lacking = "NO FIGURE for {}/new_op: the op has no CUDA kernel"
    # Shares are by the GPU's clock, and ratios by the wall's, which is 11 µs more in the fake.
    assert list(done.targets.values()) == [
        ("≥ 0.85", "0.91", "", lacking.format("bandwidth")),
        ("≥ 1", "5.55", "", "met"),
        ("≥ 5", "5.55", "", "met"),
        ("≥ 2", "7.36", "", "met"),
        ("≤ 1.25", "0.92", "", "met"),
        ("≥ 0.75", "0.91", "", "met"),
        ("≥ 1", "1.09", "", "met"),
        ("≥ 5", "7.36", "", "met"),
        ("≤ 1.1", "0.35", "", lacking.format("padded")),
    ]
    assert done.stdout.endswith(" |\n")


def test_the_docs_state_the_same_targets(whole):
    page = (ROOT / "docs/gpu-check.md").read_text()
    for measure, (bound, *_) in whole[1].targets.items():
        assert f"| {measure} | {bound} |" in page


def test_a_missed_target_is_named_and_fails_no_step(node):
    done = node("--step", "cub", times={"cub": {"cub": 231e3}})
    assert done.code == 0
    assert done.target("even lengths") == ("≥ 1", "2.00", "", "met")
    missed = "sum f32 fill 0.002 2.00; sum f32 fill 0.002 d1 2.00"
    assert done.target("one huge item") == ("≥ 5", "2.00", missed, "MISSED")
    assert done.target("Paged")[1:] == (
        "not measured",
        "",
        "NO FIGURE for decode/paged_attention: not run",
    )


@pytest.mark.parametrize(
    ("behaviour", "code", "cause"),
    [
        ({"statuses": {"": {"torch-packed": "unsupported"}}}, 0, "is unsupported: its reason"),
        ({"statuses": {"": {"torch-packed": "wrong"}}}, 0, "torch-packed is wrong"),
        ({"statuses": {"": {"torch-packed": "crashed"}}}, 1, "torch-packed is crashed"),
        ({"statuses": {"": {"torch-packed": "timeout"}}}, 1, "torch-packed is timeout"),
        ({"statuses": {"": {"torch-packed": "wrong", "jagged": "wrong"}}}, 1, "jagged is wrong"),
        ({"l2": 101_000_000}, 0, "less than 3 times this GPU's L2"),
        ({"status": {"": 2}}, 1, "status 2"),
        ({"status": {"": 0}}, 1, "no results"),
        ({"variables": {"LACKS": "torch"}}, 0, "No module named torch"),
        ({"hang": {"": 3}, "hang_takes": 1e6}, 1, "cut short"),
    ],
)
def test_a_target_without_its_figure_says_why(node, behaviour, code, cause):
    done = node("--step", "flash", **behaviour)
    verdict = done.target("varlen_attn")[-1]
    assert (done.code, verdict[:9]) == (code, "NO FIGURE")
    assert cause in verdict


def test_one_op_or_one_step_runs_alone(node):
    assert list(node("--op", "transfer", "--jobs", "1").steps) == [
        f"{kind}/transfer" for kind in ("jagged", "views", "memcheck", "others", "racecheck")
    ]
    done = node("--step", "bandwidth", "--op", "sum")
    assert list(done.steps) == ["bandwidth/sum"]
    assert "0.909  sum bf16 fill 0.5" in done.stderr
    assert done.target("fills from")[-1].startswith("NO FIGURE for bandwidth/adamw and 1 more")


def test_the_most_telling_steps_come_first(node):
    names = node("--list", gpu="cuda cannot be used").stdout.split()
    assert names[0] == "jagged/attention"
    order = ["jagged/adamw", "flash/attention", "memcheck/sum", "others/sum", "sweep", "report"]
    assert sorted(order, key=names.index) == order
    assert not node.out.exists()


@pytest.mark.parametrize("smi", ["Exclusive_Process, 80000", "Default, 3000", "[N/A]"])
def test_checks_take_turns_on_a_gpu_that_cannot_be_shared(node, smi):
    node("--step", "jagged", "--op", "sum,adamw", smi=smi)
    assert [kind for _, kind, *_ in node.noted("began", "ended")] == ["began", "ended"] * 2


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it takes two cores")
def test_checks_share_a_gpu_that_allows_it(node):
    assert node("--step", "jagged", "--op", "sum,adamw", meet={"": 2}).code == 0


def test_a_slow_stage_makes_way_and_then_goes_on(node):
    chosen = "--step", "jagged/sum,cub"
    done = node(*chosen, hang={"jagged/sum": 1}, hang_takes=50_000)
    assert (done.code, done.verdicts) == (0, {"jagged/sum": "passed", "cub/sum": "passed"})
    assert [each[0] for each in node.noted("began")] == ["jagged/sum", "cub/sum", "jagged/sum"]
    assert [index for _, _, index in node.noted("case")] == [0, 1, 2]
