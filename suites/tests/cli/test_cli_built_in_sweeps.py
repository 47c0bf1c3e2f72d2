"""Every sweep that ships in the binary, planned but not timed."""

import pytest

from driver import ROOT, UNTIMED

NAMES = sorted(path.stem for path in (ROOT / "suites/sweeps").glob("*.json"))
# Its problems would take longer than all the other sweeps' together.
NARROWED = {"raggedness": {"sizes": "zipf", "fill": 0.1}}


def test_every_spec_is_listed(jagbench):
    assert sorted(entry["name"] for entry in jagbench("list", "sweeps", "--json").json) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_every_cell_is_planned_and_only_memory_stops_it(jagbench, name):
    run = jagbench.sweep(name, base=UNTIMED, backend="jagged", **NARROWED.get(name, {}))
    assert len(set(run.column("id"))) == run.header["cells"] > 0
    assert "note:" not in run.stderr
    stopped = [cell for cell in run.records if "needed_bytes" not in cell]
    assert [cell["reason"] for cell in stopped if "cannot reach fill" not in cell["reason"]] == []
