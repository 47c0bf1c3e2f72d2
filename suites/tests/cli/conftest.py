import sys

import pytest

pytest.register_assert_rewrite("driver", "gpu_node")

from driver import UNTIMED, Program, hanging_sweep  # noqa: E402
from gpu_node import Node  # noqa: E402


@pytest.fixture(autouse=True)
def _python_for_reports(monkeypatch):
    monkeypatch.setenv("JAGBENCH_PYTHON", sys.executable)


@pytest.fixture
def jagbench(tmp_path):
    return Program("jagbench", tmp_path)


@pytest.fixture
def faulty(tmp_path):
    """jagbench with misbehaving backends. Always name backends: some of them hang."""
    return Program("jagbench_faulty", tmp_path)


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes where the programs run, and returns the name."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def sizes_in(jagbench):
    """The sizes that a source gives, in their order, as a run stores them."""

    def read(source, *settings, **more):
        run = jagbench.sweep(*settings, sizes=source, batch="all", **UNTIMED, **more)
        assert run.records, run.stderr
        (stored,) = run.folder.glob("sizes/*/*")
        return [int(line) for line in stored.read_text().splitlines()[1:]]

    return read


@pytest.fixture
def three_items(write):
    """The settings for a batch of 15 rows that pads to 30."""
    return {"sizes": write("sizes.txt", "2\n3\n10\n"), "batch": "all"}


@pytest.fixture
def stuck_sweep(faulty):
    with hanging_sweep(faulty) as processes:
        yield processes


@pytest.fixture(scope="session")
def example_run(tmp_path_factory):
    """A real run's folder, which the fakes of a GPU node take as their model."""
    return str(Program("jagbench", tmp_path_factory.mktemp("example")).sweep().folder)


@pytest.fixture
def node(tmp_path, example_run):
    """Runs scripts/gpu-check."""
    return Node(tmp_path, example_run)
