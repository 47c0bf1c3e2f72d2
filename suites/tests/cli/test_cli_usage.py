"""Help, and mistakes on the command line."""

import pytest


def test_help_has_an_example_for_each_command(jagbench):
    overview = jagbench("--help")
    commands = [line.split()[0] for line in overview.stdout.splitlines() if line.startswith("  ")]
    assert overview.code == 0
    assert {"list", "check", "sweep", "merge", "report"} <= set(commands)
    for command in commands:
        own = jagbench(command, "--help")
        assert own.code == 0
        assert f"Example: jagbench {command}" in own.stdout


def test_version(jagbench):
    run = jagbench("--version")
    assert (run.code, run.stdout.split()[0]) == (0, "jagbench")


def test_no_command_shows_usage_and_fails(jagbench):
    run = jagbench()
    assert (run.code, run.stdout) == (2, "")
    assert "Usage" in run.stderr


@pytest.mark.parametrize(
    ("command", "typed", "nearest"),
    [
        ("swep", "swep", "sweep"),
        ("--verison", "--verison", "--version"),
        ("list backend", "backend", "backends"),
        ("check --op sofmax", "sofmax", "softmax"),
        ("check --cases a.json", "--cases", "--case"),
        ("report run --basline loop", "--basline", "--baseline"),
        ("sweep --out run quik", "quik", "quick"),
        ("sweep --out run --bakend=loop", "--bakend", "--backend"),
        ("sweep --out run --op sum,layernorm", "layernorm", "layer_norm"),
        ("sweep --out run --backend jaged", "jaged", "jagged"),
        ("sweep --out run --baseline paded", "paded", "padded"),
        ("sweep --out run --dtype float32", "float32", "f32"),
        ("sweep --out run --pass foward", "foward", "forward"),
        ("sweep --out run --layout contigous", "contigous", "contiguous"),
        ("sweep --out run --timing end2end", "end2end", "end-to-end"),
        ("sweep --out run --sizes ud_ewt", "ud_ewt", "ud-ewt"),
        ("sweep --out run --op layer_norm --param esp=1", "esp", "eps"),
    ],
)
def test_unknown_name_is_refused_with_the_nearest(jagbench, tmp_path, command, typed, nearest):
    jagbench(*command.split()).assert_refused(f"'{typed}'", f"'{nearest}'")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--batch", "0"),
        ("--batch", "some"),
        ("--dim", "2.5"),
        ("--fill", "1.5"),
        ("--fill", "nan"),
        ("--rows", "9" * 20),
        ("--threads", "-1"),
        ("--seed", "1.5"),
        ("--buckets", "0"),
        ("--max-memory", "lots"),
        ("--timeout", "0"),
        ("--param", "eps"),
    ],
)
def test_bad_value_is_refused_with_its_flag(jagbench, tmp_path, flag, value):
    jagbench("sweep", "--op", "sum", flag, value, "--out", "run").assert_refused(flag, value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("list", "workloads"),
        ("report", "folder"),
        ("sweep --op sum", "--out"),
        ("sweep --op sum --out", "--out"),
        ("sweep --op sum --out run --sizes ud-ewt --fill 0.5", "fill"),
        ("sweep --op sum --out run --sizes zipf --batch all", "zipf"),
        ("sweep --op layer_norm --out run --param eps=-1", "eps"),
        ("sweep quick --out run --op sum max", "commas"),
    ],
)
def test_incomplete_or_contradictory_command_is_refused(jagbench, command, name):
    jagbench(*command.split()).assert_refused(name)


def test_newline_in_a_name_leaves_the_message_one_line(jagbench):
    jagbench.sweep(op="soft\nmax").assert_refused("'softmax'")


def test_output_that_is_a_file_is_refused(jagbench, write):
    jagbench.sweep(out=write("taken", "")).assert_refused("taken")
