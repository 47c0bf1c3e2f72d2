"""A script of checks for test_module_torch.py, since PyTorch's Python may have no pytest."""

import copy
import json
import sys
import traceback

CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def refusal(call):
    try:
        call()
    except (TypeError, ValueError) as error:
        return str(error)
    raise AssertionError("it was not refused")


@check
def each_form_and_dtype_comes_back_as_it_went(torch, jb):
    for dtype in (torch.float64, torch.float32, torch.bfloat16, torch.float16):
        x = [torch.randn(8, length).to(dtype).T for length in (3, 0, 40)]
        wanted = [item.double().softmax(0).to(dtype) for item in x]
        torch.testing.assert_close(jb.ops.softmax(x), wanted)
        torch.testing.assert_close(jb.ops.softmax(jb.cat(x)).members, wanted)
        packed = jb.ops.softmax(jb.ops.pack(x))
        torch.testing.assert_close(packed.values, torch.cat(wanted))
        torch.testing.assert_close(packed.offsets, torch.tensor([0, 3, 3, 43]))


@check
def a_nested_tensor_goes_by_its_values_and_offsets(torch, jb):
    items = [torch.randn(length, 4) for length in (2, 5)]
    nested = torch.nested.nested_tensor(items, layout=torch.jagged)
    assert "nested" in refusal(lambda: jb.ops.sum([nested]))
    assert "torch.jagged" in refusal(lambda: jb.ops.sum(torch.nested.nested_tensor(items)))
    got = jb.ops.sum(jb.ops.from_offsets(nested.values(), nested.offsets()))
    torch.testing.assert_close(got, torch.stack([item.sum(0) for item in items]))


@check
def cat_gives_views_that_keep_the_tape(torch, jb):
    parts = [torch.randn(2, length, requires_grad=True) for length in (3, 4)]
    view = jb.cat(parts, 1)
    assert view[:, 4].data_ptr() == parts[1][:, 1].data_ptr()
    torch.testing.assert_close(view[1, 1::2].materialise(), torch.cat(parts, 1)[1, 1::2])
    view[:, 2:4].materialise().sum().backward()
    assert parts[1].grad.tolist() == [[1, 0, 0, 0]] * 2


@check
def adamw_steps_parameters_as_the_optimiser_does(torch, jb):
    ours = [torch.nn.Parameter(torch.randn(length, 4)) for length in (3, 9)]
    theirs = [torch.nn.Parameter(param.detach().clone()) for param in ours]
    for param in theirs:
        param.grad = torch.randn_like(param)
    torch.optim.AdamW(theirs).step()
    state = [[param.grad for param in theirs], *([torch.zeros_like(p) for p in ours] for _ in "mv")]
    assert "no_grad" in refusal(lambda: jb.ops.adamw(ours, *state, step=1))
    stale = ours[0].square().sum()
    with torch.no_grad():
        jb.ops.adamw(ours, *state, step=1)
    torch.testing.assert_close(ours, theirs)
    try:
        stale.backward()
    except RuntimeError as error:
        message = str(error)
    assert "modified by an inplace operation" in message


@check
def inference_mode_works(torch, jb):
    with torch.inference_mode():
        state = [[torch.ones(2, 3)] for _ in range(4)]
        jb.ops.adamw(*state, step=1)
    assert (state[0][0] < 1).all()


@check
def tensors_that_are_not_plain_memory_are_refused(torch, jb):
    x = torch.ones(3, 2)
    assert "on meta" in refusal(lambda: jb.ops.sum([x.to("meta")]))
    assert "dense" in refusal(lambda: jb.ops.sum([x.to_sparse()]))
    assert "resolve_neg" in refusal(lambda: jb.ops.sum([torch.complex(x, x).conj().imag]))
    assert "dtype" in refusal(lambda: jb.ops.sum([x.bool()]))
    assert "mixed" in refusal(lambda: jb.ops.linear([x], x.numpy()))
    assert "mixed" in refusal(lambda: jb.cat([x, x.numpy()]))
    assert "dense" in refusal(lambda: torch.vmap(lambda row: jb.ops.sum([row]))(x))
    freed = x.clone()
    freed.untyped_storage().resize_(0)
    assert "no memory" in refusal(lambda: jb.ops.sum([freed]))


@check
def a_prepared_weight_is_a_copy_in_each_dtype(torch, jb):
    for dtype in (torch.float64, torch.float32, torch.bfloat16, torch.float16):
        x, weight = [torch.randn(20, 40).to(dtype)], torch.randn(40, 24).to(dtype).T
        wanted, prepared = jb.ops.linear(x, weight), jb.ops.prepare(weight)
        assert (prepared.shape, prepared.dtype) == ((24, 40), dtype)
        weight.zero_()
        for each in (prepared, prepared, copy.deepcopy(prepared)):
            torch.testing.assert_close(jb.ops.linear(x, each), wanted)
    parameter = torch.nn.Parameter(torch.ones(2, 2))
    assert "weight.detach()" in refusal(lambda: jb.ops.prepare(parameter))
    assert "meta" in refusal(lambda: jb.ops.prepare(torch.ones(2, device="meta")))
    assert "dense" in refusal(lambda: jb.ops.prepare(torch.ones(2, 2).to_sparse()))
    assert "mixed" in refusal(lambda: jb.ops.linear([parameter.detach().numpy()], prepared))


@check
def a_prepared_weight_stays_packed_under_autograd_and_compile(torch, jb):
    def total(x, weight):
        return jb.ops.linear([x], weight)[0].sum()

    for function in (total, torch.compile(total, fullgraph=True, backend="aot_eager")):
        # The second weight must not find what was made of the first.
        for _ in range(2):
            x, weight = torch.randn(5, 8, requires_grad=True), torch.randn(6, 8)
            with torch.inference_mode():
                prepared = jb.ops.prepare(weight)
            result = function(x, prepared)
            result.backward()
            torch.testing.assert_close(result, (x @ weight.T).sum())
            torch.testing.assert_close(x.grad, weight.sum(0).expand(5, 8))
            assert prepared.nbytes > weight.nbytes


def failure_of(function):
    import torch

    import jagbench

    torch.manual_seed(0)
    try:
        function(torch, jagbench)
    except Exception:
        return traceback.format_exc()
    return None


if __name__ == "__main__":
    json.dump({function.__name__: failure_of(function) for function in CHECKS}, sys.stdout)
