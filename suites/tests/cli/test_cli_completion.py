"""Completion, as bash would ask for it."""

import subprocess

import pytest

ASK = """
eval "$("$0" completion bash)"
COMP_LINE=$1 COMP_POINT=${#1}
_jagbench "$0"
echo "${COMPREPLY[*]}"
"""


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("jagbench sw", "sweep"),
        ("jagbench --v", "--version"),
        ("jagbench list  o", "ops"),
        ("jagbench sweep qu", "quick"),
        ("jagbench sweep --json qu", "quick"),
        ("jagbench sweep --sl", "--slurm"),
        ("jagbench report --sl", ""),
        ("jagbench check --op soft", "softmax"),
        ("jagbench check --op=soft", "softmax"),
        ("jagbench sweep --backend loop,ja", "loop,jagged"),
        ("jagbench sweep --backend torch-nj", "torch-njt torch-njt-compiled"),
        ("jagbench advise --sizes sq", "squad-bert"),
        ("jagbench sweep --out ", ""),
        ("jagbench nonsense --", ""),
    ],
)
def test_bash_is_offered(jagbench, line, offered):
    done = subprocess.run(["bash", "-c", ASK, jagbench.path, line], capture_output=True, check=True)
    assert done.stdout.decode().strip() == offered


def test_unknown_shell_is_refused(jagbench):
    jagbench("completion", "bsh").assert_refused("bash")
