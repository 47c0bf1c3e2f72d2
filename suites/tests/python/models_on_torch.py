"""The parts of test_models.py that need PyTorch, whose Python may have no pytest.

`build FOLDER` saves tiny models there. `check FOLDER` tries the code that was written there.
"""

import importlib
import json
import sys
import traceback
from pathlib import Path

import isolation_on_torch

MINILM, DISTILGPT2 = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"
TEXTS = ["", "A short one.", "Two of a kind.", "Two of a sort.", "Rows of a batch, " * 9, "Hi"]

_TINY = {
    "vocab_size": 128,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 64,
    "max_position_embeddings": 130,
    "pad_token_id": 1,
    "bos_token_id": 0,
    "eos_token_id": 2,
}
#: Each window is wider than any item that the tests ask to have checked.
FAMILIES = {
    "llama": {},
    "mistral": {"sliding_window": 50},
    "qwen2": {
        "use_sliding_window": True,
        "sliding_window": 50,
        "layer_types": ["sliding_attention", "full_attention"],
    },
    "modernbert": {"local_attention": 100, "cls_token_id": 0, "sep_token_id": 2},
    "phi3": {
        "original_max_position_embeddings": 20,
        "rope_parameters": {
            "rope_type": "longrope",
            "rope_theta": 1e4,
            "short_factor": [1.0] * 4,
            "long_factor": [4.0] * 4,
        },
    },
    "mixtral": {"num_local_experts": 4},
    "roberta": {},
    "distilbert": {"hidden_dim": 64},
    "electra": {"embedding_size": 16},
    "bert": {"hidden_act": "relu"},
    "mpnet": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "rwkv": {"attention_hidden_size": 32},
    "bloom": {},
}

CHECKS = [*isolation_on_torch.CHECKS]


def check(function):
    CHECKS.append(function)
    return function


class Payload:
    """Unpickling it makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.mkdir, (self.path,)


def build(folder, torch, transformers):
    for family, settings in FAMILIES.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(family, **_TINY | settings)
        transformers.AutoModel.from_config(config).save_pretrained(folder / family)
    config.save_pretrained(folder / "pickled")
    torch.save({"weight": Payload(folder / "ran")}, folder / "pickled/pytorch_model.bin")


def plans(prefix):
    found = [importlib.import_module(path.stem) for path in sorted(Path().glob(f"{prefix}_*.py"))]
    assert len(found) >= 4
    return found


def assert_as_alone(torch, plan, model, items):
    results = plan.forward(model, items)
    for item, result in zip(items, results, strict=True):
        assert not result.requires_grad
        if len(item):
            with torch.no_grad():
                alone = model.base_model(item[None]).last_hidden_state[0]
            torch.testing.assert_close(result, alone, rtol=1e-4, atol=2e-4, msg=plan.__name__)
        else:
            assert result.shape == (0, model.config.hidden_size)


@check
def the_code_gives_the_results_of_a_plain_model_and_leaves_it_as_it_was(torch, transformers):
    for prefix, name in (("minilm", MINILM), ("distilgpt2", DISTILGPT2)):
        model = transformers.AutoModel.from_pretrained(name)
        ids, mask = torch.tensor([[5, 6, 7], [8, 9, 0]]), torch.tensor([[1, 1, 1], [1, 1, 0]])
        before, config = model(ids, attention_mask=mask)[0], model.config.to_dict()
        items = plans(prefix)[0].tokenize(TEXTS)
        for plan in plans(prefix):
            assert_as_alone(torch, plan, model, items)
        assert torch.equal(model(ids, attention_mask=mask)[0], before)
        assert model.config.to_dict() == config


@check
def the_saved_tokenizer_counts_as_the_models_own_does(torch, transformers):
    from tokenizers import Tokenizer

    for prefix in ("minilm", "distilgpt2"):
        saved = Tokenizer.from_file(Path(f"{prefix}.tokenizer").read_text())
        expected = [item.tolist() for item in plans(prefix)[0].tokenize(TEXTS)]
        assert [saved.encode(text).ids for text in TEXTS] == expected


@check
def the_code_takes_a_head_odd_batches_and_changed_weights(torch, transformers):
    model = transformers.AutoModelForSequenceClassification.from_pretrained("models/roberta")
    # 1 is the padding token, which RoBERTa gives no position.
    items = [torch.tensor(ids, dtype=torch.long) for ids in ([7], [], [4, 1, 5], [3] * 128, [8, 9])]
    for plan in plans("roberta"):
        for batch in (items, items[:1], items[1:2], []):
            assert_as_alone(torch, plan, model, batch)
        model.roberta.encoder.layer[0].attention.self.value.weight.data.normal_()
        with torch.inference_mode():
            assert_as_alone(torch, plan, model, items)


@check
def weights_at_odd_addresses_stay_trainable(torch, transformers):
    model = transformers.AutoModel.from_pretrained("models/roberta")
    for weight in model.encoder.parameters():
        data = bytearray(1) + weight.detach().numpy().tobytes()
        weight.data = torch.frombuffer(data, dtype=weight.dtype, offset=1).view_as(weight)
    for plan in plans("roberta"):
        with torch.inference_mode():
            assert_as_alone(torch, plan, model, [torch.tensor([4, 5, 6])])
    model(torch.tensor([[4, 5, 6]]))[0].sum().backward()
    assert all(weight.grad is not None for weight in model.encoder.parameters())


@check
def training_code_gives_the_gradients_beyond_a_window_and_with_checkpoints(torch, transformers):
    model = transformers.AutoModel.from_pretrained("models/qwen2").train()
    items = [torch.randint(128, (length,)) for length in (60, 3, 120, 55)]

    def gradients(results):
        model.zero_grad()
        sum(result[:, 0].sum() for result in results).backward()
        return [weight.grad for weight in model.parameters()]

    expected = gradients([model(item[None])[0][0] for item in items])
    model.gradient_checkpointing_enable()
    for plan in plans("qwen2"):
        found = gradients(plan.forward(model, items))
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
        with torch.no_grad():
            assert not plan.forward(model, items)[0].requires_grad


@check
def the_check_finds_faults_planted_in_a_way(torch, transformers):
    from jagbench._models.checking import Checker, WrongError
    from jagbench._models.model import Request
    from jagbench._models.pretrained import Pretrained

    restart = "before - before[sizes.cumsum(0) - sizes].repeat_interleave(sizes)"
    faults = [
        ("mistral", "f32", "block-masked", "not window or window >= width", "True", "differs"),
        ("modernbert", "f32", "padding-free", "triu_(1 - window)", "triu_(-window)", "differs"),
        ("distilbert", "f32", "padding-free", restart, "before", "differs"),
        ("roberta", "bf16", "block-masked", "torch.finfo(model.dtype).min", "-4", "leaks"),
        ("llama", "f32", "padding-free", "x.unflatten(", "x.detach().unflatten(", "gradient"),
    ]
    for family, dtype, name, right, wrong, verdict in faults:
        model = Pretrained(Request(f"models/{family}", "cpu", dtype, verdict == "gradient", 1, 0))
        way = model.ways[name]
        assert right in way.source.code
        way.source = way.source._replace(code=way.source.code.replace(right, wrong))
        try:
            Checker(model).check(name, [4, 10])
            reason = "it passed"
        except WrongError as error:
            reason = str(error)
        assert verdict in reason, (family, wrong, reason)


def failure_of(function, torch, transformers):
    torch.manual_seed(0)
    try:
        function(torch, transformers)
    except Exception:
        return traceback.format_exc()
    return None


def main(verb, folder):
    import torch
    import transformers

    if verb == "build":
        build(Path(folder), torch, transformers)
    else:
        sys.path.append(folder)
        failures = {each.__name__: failure_of(each, torch, transformers) for each in CHECKS}
        json.dump(failures, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
