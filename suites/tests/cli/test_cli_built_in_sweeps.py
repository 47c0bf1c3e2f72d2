"""Every sweep that ships in the binary, planned but not timed."""

import pytest

from driver import ROOT, UNTIMED

NAMES = sorted(path.stem for path in (ROOT / "suites/sweeps").glob("*.json"))
# Its problems would take longer than all the other sweeps' together.
NARROWED = {"raggedness": {"sizes": "zipf", "fill": 0.1}}


def test_every_spec_is_listed_but_scripts_get_none_that_needs_a_missing_pytorch(jagbench):
    assert set(NAMES) <= set(jagbench("list", "sweeps").stdout.split())
    listed = [entry["name"] for entry in jagbench("list", "sweeps", "--json").json]
    assert sorted([*listed, "peers"]) == NAMES


def test_the_peers_sweep_has_the_reference_batches(jagbench):
    run = jagbench.sweep("peers", base=UNTIMED, backend="jagged")
    assert len(run.records) == 2 * 26 + 24
    assert set(run.column("threads")) == {1, 2}
    whole = [cell for cell in run.records if cell["batch"] == "all"]
    batches = {(cell["sizes"], cell["items"], cell["rows"]) for cell in whole}
    assert batches == {
        ("ud-ewt-256", 256, 3149),
        ("wikipedia-bert-32", 32, 8193),
        ("proteins-nodes-256", 256, 10016),
        ("coco-images-32", 32, 8813584),
        ("resnet50-params", 161, 25557032),
    }
    layers = [cell for cell in run.records if cell["op"] == "encoder_layer" and cell not in whole]
    keys = ("sizes", "items", "dim", "dtype", "weights")
    assert {tuple(cell[key] for key in keys) for cell in layers} == {
        (*batch, dtype, "constant")
        for batch in (("ud-ewt", 128, 384), ("squad-bert", 8, 768), ("proteins-nodes", 96, 128))
        for dtype in ("f32", "bf16")
    }


@pytest.mark.parametrize("name", NAMES)
def test_every_cell_is_planned_and_only_memory_stops_it(jagbench, name):
    run = jagbench.sweep(name, base=UNTIMED, backend="jagged", **NARROWED.get(name, {}))
    assert len(set(run.column("id"))) == run.header["cells"] > 0
    assert "note:" not in run.stderr
    stopped = [cell for cell in run.records if "needed_bytes" not in cell]
    assert [cell["reason"] for cell in stopped if "cannot reach fill" not in cell["reason"]] == []
