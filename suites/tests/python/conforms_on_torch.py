"""`assert_conforms` on PyTorch's tensors. test_module_conforms.py runs this as a script."""

import ctypes

import torch
from torch.nn import functional

from jagbench.testing import ConformanceError, assert_conforms

ITEMS = {"items": [{"shape": [2, 1], "data": [1, -1]}, {"shape": [1, 1], "data": [2]}]}


class Sine(torch.nn.Module):
    """It takes none of the op's parameters, though a module's call takes any."""

    def forward(self, x):
        return x.values.sin()


def gradient_of(activation):
    def backward(x, grad_y):
        values = x.values.detach().requires_grad_()
        return torch.autograd.grad(activation(values), values, grad_y.values)

    return backward


def doubling_compiler(graph, example_inputs):
    """It is right for its first two graphs, which is all that the limit in `main` allows."""
    doubling_compiler.graphs = count = getattr(doubling_compiler, "graphs", 0) + 1
    return graph if count <= 2 else lambda *inputs: [2 * each for each in graph(*inputs)]


def llama_layer(x, heads, eps, theta, **weights):
    """It rounds every step to the dtype, as a model's own code does."""

    def norm(rows, name):
        unit = functional.rms_norm(rows.float(), rows.shape[1:], eps=eps)
        return weights[f"{name}_weight"] * unit.to(rows.dtype)

    def linear(rows, name):
        return rows @ weights[f"{name}_weight"].T

    def layer(rows):
        size = rows.shape[1] // int(heads)
        angles = torch.outer(torch.arange(len(rows)), theta ** (-torch.arange(0, size, 2) / size))
        cos, sin = angles.cos().to(rows.dtype), angles.sin().to(rows.dtype)

        def turned(part):
            low, high = part.chunk(2, -1)
            return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

        normed = norm(rows, "norm1")
        q, k, v = (
            linear(normed, name).view(1, len(rows), -1, size).transpose(1, 2) for name in "qkv"
        )
        mixed = functional.scaled_dot_product_attention(
            turned(q), turned(k), v, is_causal=True, enable_gqa=True
        )
        rows = rows + linear(mixed.transpose(1, 2).reshape(rows.shape), "out")
        normed = norm(rows, "norm2")
        return rows + linear(functional.silu(linear(normed, "gate")) * linear(normed, "up"), "down")

    return [layer(item) if item.numel() else item.clone() for item in x]


def shrunk_case_of(*arguments, **keywords):
    try:
        assert_conforms(*arguments, **keywords)
    except ConformanceError as error:
        return error.case
    return None


def check_that_idle_threads_sleep(case):
    """Only LLVM's and Intel's OpenMP have the setting."""
    process = ctypes.CDLL(None)
    if not hasattr(process, "kmp_set_blocktime"):
        return
    process.kmp_set_blocktime(7)
    seen = set()

    def sine(x):
        seen.add(process.kmp_get_blocktime())
        return x.values.sin()

    assert_conforms(sine, "chain", framework="torch", case=case)
    assert seen == {0}
    assert process.kmp_get_blocktime() == 7


def check_that_a_changed_image_is_seen():
    def padding_then(spoil):
        def kernel(x, value):
            y = torch.full((2, 2, 2, 1), value)
            y[0, :1], y[1, :, :1] = x
            spoil(x[1])
            return y

        return kernel

    images = [{"shape": [1, 2, 1], "data": [1, 2]}, {"shape": [2, 1, 1], "data": [3, 4]}]
    case = {"op": "to_padded", "inputs": {"x": {"items": images}}}
    options = {"framework": "torch", "layout": "list", "case": case}
    assert assert_conforms(padding_then(torch.neg), "to_padded", **options).passed == 1
    for spoil in (torch.neg_, lambda image: image.set_(-image)):
        assert shrunk_case_of(padding_then(spoil), "to_padded", **options) is not None
    try:
        assert_conforms(padding_then(lambda image: image.unsqueeze_(0)), "to_padded", **options)
    except ConformanceError as error:
        reason = error.failures[0]["reason"]
    assert reason.startswith("the call changed the form of an input: x: item 1 has 4 dims")


def main():
    # A process that has used its threads, and so could not safely fork.
    torch.set_num_threads(3)
    torch.ones(1 << 20).exp().sum()

    case = {"op": "chain", "params": {"fns": ["sin"]}, "inputs": {"x": ITEMS}}
    assert assert_conforms(Sine(), "chain", framework="torch", case=case).passed == 1
    assert torch.is_grad_enabled()
    check_that_idle_threads_sleep(case)
    check_that_a_changed_image_is_seen()

    def lazily_negated(values):
        return torch.complex(values, values).conj().imag

    relu = {"framework": "torch", "case": {"op": "relu", "inputs": {"x": ITEMS}}}
    assert assert_conforms(lambda x: lazily_negated(-x.values.relu()), "relu", **relu).passed == 1
    assert shrunk_case_of(lambda x: lazily_negated(x.values.relu()), "relu", **relu) is not None

    backward = {"framework": "torch", "dtypes": ["bf16"], "passes": ["backward"], "max_size": 130}
    with torch.no_grad():
        assert assert_conforms(gradient_of(torch.sin), "sin", **backward).passed > 40
        assert not torch.is_grad_enabled()
    shrunk = shrunk_case_of(gradient_of(torch.cos), "sin", **backward)["inputs"]["grad_y"]["items"]
    assert [item["shape"] for item in shrunk] == [[1, 1]]

    short = {"framework": "torch", "layout": "list", "dtypes": ["bf16"], "max_size": 160}
    assert assert_conforms(llama_layer, "decoder_layer", threads=1, **short).passed > 40

    # Each of the three thread counts needs a graph of its own.
    compiled = torch.compile(Sine(), backend=doubling_compiler)
    torch._dynamo.config.cache_size_limit = 2
    assert shrunk_case_of(compiled, "chain", framework="torch", case=case) is not None
    assert torch._dynamo.config.cache_size_limit == 2
    assert torch.get_num_threads() == 3


if __name__ == "__main__":
    main()
