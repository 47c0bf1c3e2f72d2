"""`advise --model` on a .py file, in a Python that has only NumPy."""

import json
import subprocess
import sys
import textwrap

import pytest

from model_worker import LENGTHS, PATIENCE_S, ModelWorker

#: Each row gets its position and the mean of its item.
HEAD = """
import numpy as np

weight = np.linspace(-1, 1, 64 * 64, dtype="float32").reshape(64, 64)

def item(length):
    return np.random.standard_normal((length, 64)).astype("float32")

def alone(x, first=0):
    return (x + x.mean(0) + np.arange(first, first + len(x))[:, None] / 100) @ weight

def foreach(items):
    return [alone(x) for x in items]
"""


@pytest.fixture(scope="module")
def worker():
    with ModelWorker(sys.executable) as started:
        yield started


@pytest.fixture
def model(tmp_path):
    def write(source="", head=HEAD, name="mine.py"):
        (tmp_path / name).write_text(head + textwrap.dedent(source))
        return tmp_path / name

    return write


def test_it_describes_the_model_and_derives_a_loop(worker, model):
    assert worker.ask("hello") == {}
    facts = worker.load(model("MAX_LENGTH = 50\nblock_masked = foreach"))
    assert {way["name"]: way["layout"] for way in facts["ways"]} == {
        "loop": "per-item",
        "foreach": "list",
        "block-masked": "block-masked",
    }
    assert (facts["max_length"], facts["weight_bytes"]) == (50, 64 * 64 * 4)
    assert facts.keys() == worker.load("absent.py").keys()


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ("[alone(x) for x in items]", "ok", ""),
        ("[alone(x.astype('float64')) for x in items]", "ok", ""),
        # It is below the tolerance of a comparison with the item alone.
        ("[alone(x) * (1 + 2e-5 * np.sin(items[0].sum())) for x in items]", "wrong", "leaks"),
        (
            "[alone(x) + items[i - 2].sum() * (i > 1) for i, x in enumerate(items)]",
            "wrong",
            "leaks",
        ),
        ("[alone(x, first=i) for i, x in enumerate(items)]", "wrong", "differs from the same item"),
        ("[alone(x) * (len(x) < 40) for x in items]", "wrong", "length 40 differs"),
        ("[alone(x) * np.nan for x in items]", "wrong", "NaN"),
        ("[alone(x)[:8] for x in items]", "wrong", "gives (8, 64), not (9, 64)"),
        ("[alone(x) for x in items[1:]]", "wrong", "5 results for 6 items"),
        ("['text' for x in items]", "wrong", "a result is a str"),
        ("1 / 0", "wrong", "line 15: ZeroDivisionError"),
        ("np.empty(1 << 50)", "skipped", "out of memory"),
    ],
)
def test_the_verdict_on_a_way(worker, model, body, status, reason):
    verdicts = worker.verdicts(model(f"def jagged(items):\n    return {body}"))
    assert verdicts["loop"] == verdicts["foreach"] == ("ok", "")
    assert verdicts["jagged"][0] == status
    assert reason in verdicts["jagged"][1]


def test_results_may_be_nested_and_a_way_may_write_to_its_items(worker, model):
    source = """
        def loop(items):
            return [{"rows": alone(x), "more": (float(x.sum()), None)} for x in items]

        def foreach(items):
            results = loop(items)
            for x in items:
                x[:] = 0
            return results

        def padded(items):
            return [each | {"more": (0.0, None)} for each in loop(items)]
    """
    verdicts = worker.verdicts(model(source))
    assert [verdicts[way][0] for way in ("loop", "foreach", "padded")] == ["ok", "ok", "wrong"]


def test_a_model_may_refuse_items_shorter_than_its_data_has(worker, model):
    source = "def loop(items):\n    assert min(map(len, items)) > 2\n    return foreach(items)"
    assert worker.verdicts(model(source))["foreach"] == ("ok", "")


def test_a_random_model_is_not_called_wrong(worker, model):
    source = "def loop(items):\n    return [alone(x) * np.random.random() for x in items]"
    for status, reason in worker.verdicts(model(source)).values():
        assert (status, "random" in reason) == ("unsupported", True)


@pytest.mark.parametrize(
    ("source", "settings", "refusal"),
    [
        ("del item", {}, "needs a function item(length)"),
        ("del foreach", {}, "needs a function named one of loop, padded"),
        ("def item(): pass", {}, "item(length) fails"),
        ("MAX_LENGTH = 'long'", {}, "MAX_LENGTH to be a whole number"),
        ("import no_such_package", {}, "line 14: ModuleNotFoundError"),
        ("raise SystemExit('two\\nlines')", {}, "SystemExit: two"),
        ("def broken(:", {}, "SyntaxError"),
        ("", {"dtype": "bf16"}, "setup(device, dtype, train)"),
        ("", {"train": True}, "requires gradients"),
    ],
)
def test_a_file_that_breaks_the_contract_is_refused(worker, model, source, settings, refusal):
    said = worker.load(model(source), **settings)["refusal"]
    assert refusal in said
    assert "mine.py" in said
    assert "\n" not in said


def test_each_sample_is_one_call_on_new_items(worker, model, tmp_path):
    source = f"""
        def padded(items):
            with open({str(tmp_path / "calls")!r}, "a") as calls:
                print([len(x) for x in items], items[0].sum(), file=calls)
            return items
    """
    worker.load(model(source))
    once, more = worker.time("padded"), worker.time("padded", seconds=0.02)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert (len(once["samples_ns"]), once["peak_bytes"]) == (1, None)
    assert len(set(calls)) == len(calls) == 1 + len(more["samples_ns"])
    assert all(call.startswith(str(LENGTHS)) for call in calls)


def test_the_peak_is_that_of_the_batch_and_not_of_an_earlier_one(model):
    # In the shared worker an allocation has failed, after which glibc uses an arena that it does
    # not trim to the end.
    with ModelWorker(sys.executable) as worker:
        worker.load(model("def padded(items):\n    np.ones(len(items) << 20)\n    return items"))
        for count in (8, 1, 2):
            peak = worker.time("padded", [1] * count, read_memory=True)["peak_bytes"]
            assert peak == pytest.approx(count * (8 << 20), abs=2 << 20)


def test_timing_reports_what_cannot_run(worker, model):
    worker.load(model("MAX_LENGTH = 40\ndef padded(items):\n    raise KeyError('lost')"))
    assert worker.time("loop", [41])["status"] == "unsupported"
    failed = worker.time("padded")
    assert (failed["status"], failed["samples_ns"]) == ("crashed", [])
    assert "KeyError: 'lost'" in failed["reason"]


def test_what_a_file_prints_stays_off_standard_output(worker, model):
    worker.load(model("print('loading')"))
    output, errors = worker.printed()
    assert (output, errors.splitlines()[-1]) == ("", "loading")


def test_the_code_runs_elsewhere_whatever_the_file_is_called(worker, model, tmp_path):
    source = """
        def setup(device, dtype, train):
            global foreach
            foreach = lambda items: [[device, dtype, train, len(items)] for _ in items]
    """
    worker.load(model(source, name='it\'s """ a\\n model.py'), dtype="f64")
    for way, count in (("foreach", 2), ("loop", 1)):
        script = worker.code(way) + "import json; print(json.dumps(forward([1, 2])))"
        printed = subprocess.check_output(
            [sys.executable, "-c", script], cwd="/", timeout=PATIENCE_S
        )
        assert json.loads(printed) == [["cpu", "float64", False, count]] * 2


def test_a_missing_extra_is_named_with_its_python(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['transformers'] = None\n")
    with ModelWorker(sys.executable, PYTHONPATH=str(tmp_path)) as bare:
        refusal = bare.load("distilbert/distilgpt2")["refusal"]
    assert f"{sys.executable} -m pip install 'jagbench[models]'" in refusal
