"""The docs: the commands of the README and the tutorial run as written, and every link resolves.

The commands run in a folder that stands for a fresh clone, against the program under test. Those
in INSTALLING are the only ones that are left out, since they take minutes or change the machine.
"""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from driver import BIN, PATIENCE_S, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
INSTALLING = {
    # scripts/test installs and builds with the same functions of scripts/setup.sh, which is how the
    # program under test was made. test_cli_setup.py covers their failures.
    "scripts/run --version",
    # JAGBENCH_TORCH_PYTHON names a Python that has it already.
    "pip install torch",
}


@dataclass
class Example:
    """A `sh` block of a page."""

    script: str
    #: The `python` blocks before it that start with a comment naming a file, by that name.
    files: dict[str, str]
    #: The `text` block that follows it, which shows its standard output.
    shown: re.Match[str] | None = None

    @property
    def needs_torch(self) -> bool:
        return "pip install torch" in self.script

    @property
    def needs_a_model(self) -> bool:
        """test_models.py runs it."""
        return "[models]" in self.script


def examples_of(text: str) -> list[Example]:
    examples: list[Example] = []
    files: dict[str, str] = {}
    for block in FENCED.finditer(text):
        language, body = block.groups()
        if language == "python" and (named := re.match(r"# (\w+\.py)\n", body)):
            files[named[1]] = body
        elif language == "sh":
            examples.append(Example(body, dict(files)))
        elif language == "text":
            examples[-1].shown = block
    return examples


class Terminal:
    """A shell in a stand-in for a clone. An `export` lasts from one example to the next."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.exports: list[str] = []
        (folder / "build").symlink_to(BIN.parent)
        (folder / "suites").symlink_to(ROOT / "suites")

    def run(self, example: Example, **variables: str) -> subprocess.CompletedProcess[str]:
        for name, source in example.files.items():
            (self.folder / name).write_text(source)
        lines = example.script.splitlines()
        lines = [line for line in lines if line.partition("#")[0].strip() not in INSTALLING]
        script = "\n".join(self.exports + lines)
        self.exports += [line for line in lines if line.startswith("export ")]
        return subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_S,
            check=False,
        )


def steady_parts(output: str) -> list[list[str]]:
    """What no clock affects in a sweep's output: its table's headings, and each row's name."""
    table = output.partition("\n\n")[0].splitlines()
    start = next(i for i, line in enumerate(table) if line.startswith(("backend ", "op ")))
    whole, rows = table[: start + 1], table[start + 1 :]
    return [line.split() for line in whole] + [row.split()[:1] for row in rows]


def assert_runs_as_shown(terminal: Terminal, example: Example, **variables: str) -> None:
    done = terminal.run(example, **variables)
    assert done.returncode == 0, example.script + done.stdout + done.stderr
    if example.shown is None:
        return
    shown = example.shown[2]
    if "jagbench sweep" in example.script:
        assert steady_parts(done.stdout) == steady_parts(shown)
    elif "jagbench advise" in example.script:
        # The other lines depend on the times, even for their wording.
        (measured,) = re.findall(r"^Measured: .*, in ", shown, re.MULTILINE)
        assert measured in done.stdout
    else:
        assert done.stdout == shown


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_commands_run_as_written(page: str, tmp_path: Path) -> None:
    examples = examples_of((ROOT / page).read_text())
    assert any(example.shown for example in examples)
    terminal = Terminal(tmp_path)
    for example in examples:
        if not example.needs_torch and not example.needs_a_model:
            assert_runs_as_shown(terminal, example)


def test_commands_that_need_pytorch_run_as_written(tmp_path: Path) -> None:
    python = os.environ.get("JAGBENCH_TORCH_PYTHON")
    if not python:
        pytest.skip("JAGBENCH_TORCH_PYTHON does not name a Python with PyTorch")
    (example,) = (
        each for each in examples_of((ROOT / "README.md").read_text()) if each.needs_torch
    )
    path = f"{BIN}:{os.environ['PATH']}"
    assert_runs_as_shown(Terminal(tmp_path), example, JAGBENCH_PYTHON=python, PATH=path)


def test_commands_on_every_page_use_only_flags_that_exist(jagbench) -> None:
    used: dict[str, set[str]] = {}
    for page in PAGES:
        for language, body in FENCED.findall(page.read_text()):
            script = body.replace("\\\n", " ") if language == "sh" else ""
            for command, arguments in re.findall(r"\bjagbench ([a-z]+)([^|#&$\n]*)", script):
                used.setdefault(command, set()).update(re.findall(r" (--[a-z0-9-]+)", arguments))
    assert "--sbatch-arg" in used["sweep"]
    for command, flags in used.items():
        usage = jagbench(command, "--help")
        assert usage.code == 0, command
        assert flags <= set(re.findall(r"--[a-z0-9-]+", usage.stdout)), command


def prose_of(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def links_of(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each relative link and image."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them: in lower case, with no punctuation and with hyphens for spaces."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page: Path) -> None:
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page() -> None:
    readme = ROOT / "README.md"
    assert set(PAGES) - {target for target, _ in links_of(readme)} - {readme} == set()
