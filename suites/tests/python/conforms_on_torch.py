"""`assert_conforms` on PyTorch's tensors. test_module_conforms.py runs this as a script."""

import torch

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


def main():
    # A process that has used its threads, and so could not safely fork.
    torch.set_num_threads(3)
    torch.ones(1 << 20).exp().sum()

    case = {"op": "chain", "params": {"fns": ["sin"]}, "inputs": {"x": ITEMS}}
    assert assert_conforms(Sine(), "chain", framework="torch", case=case).passed == 1
    assert torch.is_grad_enabled()

    backward = {"framework": "torch", "dtypes": ["bf16"], "passes": ["backward"], "max_size": 130}
    with torch.no_grad():
        assert assert_conforms(gradient_of(torch.sin), "sin", **backward).passed > 40
        assert not torch.is_grad_enabled()
    shrunk = None
    try:
        assert_conforms(gradient_of(torch.cos), "sin", **backward)
    except ConformanceError as error:
        shrunk = error.case["inputs"]["grad_y"]["items"]
    assert [item["shape"] for item in shrunk] == [[1, 1]]
    assert torch.get_num_threads() == 3


if __name__ == "__main__":
    main()
