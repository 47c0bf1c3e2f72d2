"""`advise --model` from the command line, on a model that needs only NumPy."""

import json
import runpy
import sys

import numpy as np
import pytest

from driver import flags
from hosting import Hosted

MODEL = """
import numpy as np

MAX_LENGTH = 50
item = lambda length: np.random.rand(length, 4)
loop = lambda items: [x.cumsum(0) for x in items]


def padded(items):
    block = np.zeros((len(items), max(map(len, items)), 4))
    for rows, x in zip(block, items):
        rows[: len(x)] = x
    return [rows[: len(x)] for rows, x in zip(block.cumsum(1), items)]
"""
LEAKING = """
def jagged(items):
    return np.split(np.concatenate(items).cumsum(0), np.cumsum([len(x) for x in items])[:-1])
"""
LENGTHS = [1 + 7 * i * i % 41 for i in range(90)]


@pytest.fixture
def jagbench(tmp_path, monkeypatch):
    return Hosted(tmp_path, monkeypatch)


@pytest.fixture
def advise(jagbench):
    (jagbench.folder / "sizes.txt").write_text("".join(f"{length}\n" for length in LENGTHS))

    def advise(*arguments, source=MODEL, **settings):
        (jagbench.folder / "model.py").write_text(source)
        usual = {"model": "model.py", "sizes": "sizes.txt", "batch": 8, "budget": 0.001}
        return jagbench("advise", *arguments, *flags(**usual | settings))

    return advise


def test_a_way_that_leaks_is_reported_and_not_ranked(advise):
    done = advise("--json", source=MODEL + LEAKING)
    (rejected,) = done.json["rejected"]
    assert (done.code, rejected["backend"], rejected["status"]) == (1, "jagged", "wrong")
    assert {plan["backend"] for plan in done.json["plans"]} == {"padded", "loop"}


@pytest.mark.parametrize(
    ("results", "reason"),
    [
        ("[x.cumsum(0) for x in items[:20]]", "20 results for 32 items"),
        ("[x[:45].cumsum(0) for x in items]", "length 50 gives (45, 4)"),
        ("[x.cumsum(0) + (i > 30) for i, x in enumerate(items)]", "differs from the same item"),
    ],
)
def test_a_fault_that_only_the_plans_largest_batch_shows_is_found(
    advise, jagbench, results, reason
):
    (jagbench.folder / "tail.txt").write_text("3\n4\n" * 200 + "50\n")
    source = f"{MODEL}\njagged = lambda items: {results}"
    only = {"backend": "jagged", "baseline": "jagged", "sampler": "random", "batch": 32}
    done = advise(source=source, sizes="tail.txt", budget=3, **only)
    assert (done.code, done.stdout) == (1, "")
    assert reason in done.stderr


def test_the_peak_of_a_rare_long_item_is_read_and_not_guessed(advise, jagbench):
    (jagbench.folder / "tail.txt").write_text("3\n4\n" * 200 + "3000\n")
    source = "import numpy as np\nitem = np.random.rand\n"
    source += "loop = lambda items: [np.outer(x, x).sum(0) for x in items]"
    only = {"sampler": "random", "batch": 1, "max_memory": "50M"}
    advice = advise("--json", source=source, sizes="tail.txt", budget=30, **only).json
    assert advice["plan"] is None
    assert advice["plans"][0]["worst_peak_bytes"] == pytest.approx(8 * 3000**2, rel=0.1)


def test_the_code_gives_every_rank_its_share(advise, jagbench, jb, monkeypatch):
    done = advise("--json", code="plan.py", ranks=3, order="given")
    assert done.code == 0, done.stderr
    monkeypatch.setitem(sys.modules, "jagbench", jb)
    plan = runpy.run_path(str(jagbench.folder / "plan.py"))
    batches = plan["batches"](LENGTHS)
    assert [item for batch in batches for item in batch] == list(range(90))
    assert list(plan["batches"](LENGTHS, rank=1)) == batches[1::3]
    assert len(batches) == 3 * done.json["plan"]["steps"]
    assert plan["forward"]([np.ones((3, 4))])[0][-1, 0] == 3


def test_its_run_has_the_advice_and_no_cells(advise, jagbench):
    advice = advise("--json", out="run").json
    header = json.loads((jagbench.folder / "run/run.json").read_text())
    assert (header["advice"], header["cells"]) == (advice, 0)
    assert jagbench("report", "run").code == 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sizes": "ud-ewt"}, "the model takes 50; if you truncate, give --max-length 50"),
        ({"sizes": "coco-images"}, "a model takes lengths"),
        ({"backend": "lop"}, "the nearest is 'loop'"),
        ({"dim": 8}, "--dim does not go with --model"),
        ({"pass": "backward"}, "forward or train"),
        ({"code": "model.py"}, "an input is never overwritten"),
        ({"model": "absent.py"}, "absent.py"),
    ],
)
def test_a_question_without_an_answer_is_refused(advise, settings, cause):
    advise(**settings).assert_refused(cause)
