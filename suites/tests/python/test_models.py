"""`advise --model` on Hugging Face models, in the Python that JAGBENCH_TORCH_PYTHON names.

Importing transformers takes seconds, so one worker loads every model.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import models_on_torch
from driver import ROOT
from hosting import Hosted
from model_worker import PATIENCE_S, ModelWorker
from models_on_torch import DISTILGPT2, MINILM

IN_PYTORCH = {"padded", "loop", "block-masked", "padding-free"}


@pytest.fixture(scope="module")
def python():
    path = os.environ.get("JAGBENCH_TORCH_PYTHON")
    probe = "import importlib.util as u; exit(not u.find_spec('transformers'))"
    if not path or subprocess.run([path, "-c", probe], check=False).returncode:
        pytest.skip("JAGBENCH_TORCH_PYTHON does not name a Python with PyTorch and transformers")
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def variables(python, wheel, folder):
    """The worker is the checkout's, and finds the wheel's kernels as it would a user's."""
    install = ["install", "--quiet", "--no-deps", "--target", folder / "site", wheel]
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, *install, "nanobind-backend"], check=True)
    paths = filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")])
    hub = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")  # noqa: PTH111
    return {
        "PYTHONPATH": os.pathsep.join(paths),
        "OMP_NUM_THREADS": "1",
        "XDG_CACHE_HOME": str(folder / "cache"),
        "HF_HOME": hub,
    }


@pytest.fixture(scope="module")
def script(python, variables, folder):
    def run(*arguments):
        command = [python, models_on_torch.__file__, *arguments]
        environment = os.environ | variables
        return subprocess.check_output(command, cwd=folder, env=environment, timeout=PATIENCE_S)

    return run


@pytest.fixture(scope="module")
def worker(python, variables, folder, script):
    script("build", folder / "models")
    with ModelWorker(python, cwd=folder, **variables) as started:
        yield started
        assert started.printed() == ["", ""]


def with_status(verdicts, wanted):
    return {way for way, (status, _) in verdicts.items() if status == wanted}


@pytest.mark.parametrize(
    ("name", "limit", "ways"),
    [(MINILM, 512, IN_PYTORCH | {"jagged"}), (DISTILGPT2, 1024, IN_PYTORCH)],
)
def test_real_models_pass_and_are_timed(worker, name, limit, ways):
    facts = worker.load(name)
    assert (facts["refusal"], facts["max_length"]) == (None, limit)
    assert {way["name"] for way in facts["ways"] if not way["unsupported"]} == ways
    for way in ways:
        assert worker.check(way, [2, 14, 5]) == {"status": "ok", "reason": ""}, way
        timed = worker.time(way, [3, 0, 8], read_memory=way == "padding-free")
        assert (timed["status"], len(timed["samples_ns"])) == ("ok", 1), timed
        assert way != "padding-free" or timed["peak_bytes"] >= facts["weight_bytes"]


def test_the_peak_of_training_has_the_gradients(worker):
    facts = worker.load(MINILM, train=True)
    assert worker.check("padding-free", [2, 14, 5])["status"] == "ok"
    peak = worker.time("padding-free", [3, 8], read_memory=True)["peak_bytes"]
    assert 1.9 < peak / facts["weight_bytes"] < 3


@pytest.mark.parametrize("settings", [{}, {"train": True}, {"dtype": "bf16"}], ids=str)
@pytest.mark.parametrize(
    ("family", "right", "leaking"),
    [
        ("llama", IN_PYTORCH, set()),
        ("mistral", IN_PYTORCH, set()),
        ("qwen2", IN_PYTORCH, set()),
        ("modernbert", IN_PYTORCH, set()),
        ("phi3", IN_PYTORCH, set()),
        ("mixtral", IN_PYTORCH, set()),
        ("roberta", IN_PYTORCH | {"jagged"}, set()),
        ("distilbert", IN_PYTORCH | {"jagged"}, set()),
        ("electra", IN_PYTORCH | {"jagged"}, set()),
        ("bert", IN_PYTORCH, set()),  # This one has ReLU.
        ("mpnet", IN_PYTORCH - {"padding-free"}, set()),
        ("bloom", {"padded", "loop"}, set()),
        ("lfm2", {"padded", "loop"}, {"block-masked", "padding-free"}),
        ("rwkv", {"padded", "loop"}, {"block-masked"}),
    ],
)
def test_each_family(worker, family, right, leaking, settings):
    verdicts = worker.verdicts(f"models/{family}", **settings)
    assert with_status(verdicts, "ok") == right - {"jagged" if "train" in settings else ""}, (
        verdicts
    )
    assert with_status(verdicts, "wrong") == leaking, verdicts
    assert all("leaks" in verdicts[way][1] for way in leaking)
    assert all(reason for status, reason in verdicts.values() if status != "ok")


def test_which_ways_of_packing_distilgpt2_leak(worker):
    expected = {
        **dict.fromkeys(["concatenated", "collator", "positions-ones"], "values"),
        **dict.fromkeys(["positions-no-cache", "positions-block-mask"], "isolated"),
        "left-padded": "length",
        "jagged": "unsupported",
    }
    ways = {way["name"] for way in worker.load(DISTILGPT2)["packings"]}
    assert ways == {*expected, *IN_PYTORCH, "right-padded"}
    found = {way: worker.ask("find leaks", way=way) for way in expected}
    assert {way: each["through"] or each["verdict"] for way, each in found.items()} == expected
    assert found["collator"]["difference"] > 1
    assert found["positions-no-cache"]["difference"] < 1e-3


@pytest.mark.parametrize(
    ("family", "settings", "way", "verdict"),
    [
        ("roberta", {}, "collator", "wrong"),  # Its positions do not start at 0.
        ("roberta", {}, "positions-no-cache", "isolated"),
        ("roberta", {}, "left-padded", "isolated"),
        ("distilbert", {}, "right-padded", "isolated"),
        ("lfm2", {}, "positions-block-mask", "leaks"),
        ("mixtral", {}, "positions-no-cache", "isolated"),
        ("mixtral", {"dtype": "bf16"}, "positions-block-mask", "isolated"),
        ("llama", {"train": True}, "positions-no-cache", "isolated"),
    ],
)
def test_leaks_in_other_families(worker, family, settings, way, verdict):
    worker.load(f"models/{family}", **settings)
    found = worker.ask("find leaks", way=way)
    assert found["verdict"] == verdict, found


def test_the_limit_leaves_out_the_positions_that_roberta_skips(worker):
    facts = worker.load("models/roberta")
    assert (facts["max_length"], facts["tokenizer"]) == (128, None)
    assert worker.check("block-masked", [128, 2])["status"] == "ok"


@pytest.mark.parametrize(
    ("config", "refusal"),
    [
        ({"model_type": "t5"}, "encoder-decoder"),
        ({"model_type": "vit"}, "takes pixel_values"),
        ({"model_type": "whisper"}, "takes input_features"),
        ({"model_type": "of-tomorrow"}, "upgrade transformers"),
        (
            {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}},
            "repository's own code",
        ),
        ({"model_type": "bert", "auto_map": {"AutoModel": "mine.Model"}}, "repository's own code"),
        ({"model_type": "bert", "quantization_config": {"bits": 4}}, "quantised"),
        ({"model_type": "bert"}, "cannot load"),  # It has no weights.
        ({}, "model_type"),
    ],
)
def test_an_unsuitable_model_is_refused(worker, tmp_path, config, refusal):
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert refusal in worker.load(tmp_path)["refusal"]
    assert not (tmp_path / "ran").exists()


def test_a_config_cannot_choose_a_kernel_to_download(worker, folder, tmp_path):
    copy = shutil.copytree(folder / "models/llama", tmp_path / "llama")
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"attn_implementation": "a kernel"}))
    assert worker.verdicts(copy)["padding-free"] == ("ok", "")


def test_a_pickle_is_not_run(worker, folder):
    assert "pickle that could run code" in worker.load("models/pickled")["refusal"]
    assert not (folder / "models/ran").exists()


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("./absent", "there is no folder"),
        ("models/absent", "there is no folder"),
        ("my/own/model", "there is no folder"),
        ("~nobody-at-all/model", "there is no folder"),
        ("models", "has no config.json"),
        ("models/llama/config.json", "is a file"),
        ("not a name", "neither a folder nor a model"),
    ],
)
def test_a_name_that_leads_nowhere_is_refused(worker, name, refusal):
    assert refusal in worker.load(name)["refusal"]


@pytest.mark.parametrize("train", [False, True])
def test_the_example(worker, train):
    verdicts = worker.verdicts(ROOT / "examples/python/gru_model.py", train=train)
    assert verdicts == dict.fromkeys(["loop", "padded", "jagged"], ("ok", ""))
    assert worker.time("jagged")["status"] == "ok"


def test_a_files_dropout_is_off_for_the_check_and_its_batch_norm_is_not(worker, tmp_path):
    (tmp_path / "mine.py").write_text("""
import torch
norm = torch.nn.BatchNorm1d(4)
layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout())
item = lambda length: torch.randn(length, 4)
loop = lambda items: [layers(norm(x)) for x in items]
jagged = lambda items: layers(norm(torch.cat(items))).split([len(x) for x in items])
foreach = lambda items: [layers(norm(x).detach()) for x in items]
""")
    verdicts = worker.verdicts(tmp_path / "mine.py", train=True)
    assert verdicts["loop"] == ("ok", "")
    assert "leaks" in verdicts["jagged"][1]
    assert "gradient" in verdicts["foreach"][1]


@pytest.fixture(scope="module")
def failures(worker, folder, script):
    models = {"minilm": MINILM, "distilgpt2": DISTILGPT2}
    for prefix in ("minilm", "distilgpt2", "roberta", "qwen2"):
        facts = worker.load(models.get(prefix, f"models/{prefix}"), train=prefix == "qwen2")
        (folder / f"{prefix}.tokenizer").write_text(facts["tokenizer"] or "")
        for way in (way["name"] for way in facts["ways"] if not way["unsupported"]):
            (folder / f"{prefix}_{way.replace('-', '_')}.py").write_text(worker.code(way))
    return json.loads(script("check", folder))


@pytest.mark.parametrize("name", [function.__name__ for function in models_on_torch.CHECKS])
def test_with_torch(failures, name):
    assert failures[name] is None, failures[name]


def test_the_readmes_first_example_gives_the_models_own_results(variables, tmp_path, monkeypatch):
    """With the least budget, and one text that is over the model's limit."""
    jagbench = Hosted.with_torch(tmp_path, monkeypatch)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    texts = [" ".join(["batch", "of", "words"] * (1 + i * i % 7)) for i in range(70)]
    texts.append("long " * 600)
    pq.write_table(pa.table({"id": range(71), "text": texts}), jagbench.folder / "texts.parquet")
    readme = (ROOT / "README.md").read_text()
    command = re.search(r"^jagbench (advise .*?)\n```", readme, re.MULTILINE | re.DOTALL)[1]
    arguments = command.replace("\\\n", "").replace("--budget 120", "--budget 1").split()
    done = jagbench(*arguments, "--json")
    assert (done.code, done.json["rejected"]) == (0, []), done.stderr
    assert {plan["backend"] for plan in done.json["plans"]} == IN_PYTORCH | {"jagged"}
    assert "the model's limit cut 1 of 71 items to 512" in done.stderr

    usage = re.search(r"```python\n(import plan\n.*?)```", readme, re.DOTALL)[1]
    checked = f"""texts, seen = {texts!r}, []
{usage}    for i, rows in zip(batch, states, strict=True):
        seen.append(i)
        assert (rows - model(items[i][None]).last_hidden_state[0]).abs().max() < 1e-4
assert sorted(seen) == list(range(71))
"""
    subprocess.run([os.environ["JAGBENCH_PYTHON"], "-c", checked], cwd=tmp_path, check=True)
