"""Checks of autograd, nested tensors and torch.compile, run as module_on_torch.py's are."""

import functools
import itertools
import json
import operator
import runpy
import subprocess
import sys
from pathlib import Path

from module_on_torch import failure_of, refusal

CHECKS = []
EXAMPLE = Path(__file__).parents[3] / "examples/python/packed_transformer.py"
LENGTHS = (2, 0, 3)
FORMS = ("list", "packed", "loose", "cat", "nested", "holes", "transposed")
#: A list is the shape of a batch's rows, and a tuple is a dense shape, where "B" counts the items.
#: A range is a batch of indices, and a set holds the index that each item has in a dense vector.
#: An op that is not here takes one batch of rows of 3.
ARGUMENTS = {
    "chain": [([[3]], {"fns": ["sin", "silu"]})],
    "gelu": [([[3]], {}), ([[3]], {"approximate": "tanh"})],
    "add": [([[3], other], {}) for other in ([3], (3,), ("B", 1, 3))],
    "mul": [([[3], other], {}) for other in ([3], (3,), ("B", 1, 3))],
    "layer_norm": [([[3], (3,), (3,)], {"eps": 0.1}), ([[3], (3,)], {})],
    "rms_norm": [([[3], (3,)], {"eps": 0.1})],
    "rope": [([[2, 4], {2}], {"theta": 50.0}), ([[1, 2]], {})],
    "causal_conv1d": [([[3], (3, 4), (3,)], {}), ([[3], (3, 2)], {})],
    "linear": [([[3], (2, 3), (2,)], {"threads": 1}), ([[3], (2, 3)], {})],
    "bmm": [([[3], ("B", 3, 2)], {})],
    "bmm_tn": [([[3], [2]], {})],
    "bmm_nt": [([[3], [3]], {})],
    "attention": [
        ([[2, 2], [1, 2], [1, 2]], {"causal": True, "scale": 0.3}),
        ([[1, 2], [1, 2], [1, 2]], {}),
        ([[2, 2], [1, 2], [1, 3]], {"causal": True, "window": 2}),
    ],
    "paged_attention": [([[2, 2], (4, 2, 1, 2), (4, 2, 1, 2), range(4), {3}], {})],
    "expert_mlp": [([[3], ("B", 2, 3), ("B", 2, 3), ("B", 3, 2)], {})],
    "embedding_bag": [([range(4), (4, 3)], {"mode": mode}) for mode in ("sum", "mean")],
    "cross_entropy": [
        ([[3], range(3)], {"ignore_index": 1, "reduction": each}) for each in ("mean", "none")
    ],
    "lstm": [([[3], (8, 3), (8, 2)], {})],
}


def check(function):
    CHECKS.append(function)
    return function


@functools.cache
def listed(jb, *, backward):
    program = Path(jb.__file__).with_name("bin") / "jagbench"
    ops = json.loads(subprocess.check_output([program, "list", "ops", "--json"]))
    names = [op["name"] for op in ops if op["backward"] == backward]
    return [name for name in names if backward or name in jb.ops.__all__]


def cases(names):
    return [(name, *case) for name in names for case in ARGUMENTS.get(name, [([[3]], {})])]


def drawn(torch, shapes, lengths, gradients=True):
    """A tensor for each argument. That of a batch is all its rows."""

    def draw(shape):
        if isinstance(shape, range):
            return torch.arange(sum(lengths)) % len(shape)
        if isinstance(shape, set):
            return torch.full((len(lengths),), *shape)
        sizes = [len(lengths) if size == "B" else size for size in shape]
        sizes = [sum(lengths), *sizes] if isinstance(shape, list) else sizes
        return torch.randn(sizes, dtype=torch.float64, requires_grad=gradients)

    return [draw(shape) for shape in shapes]


def in_form(torch, jb, form, rows, lengths):
    items = list(rows.split(lengths))
    offsets = torch.tensor([0, *itertools.accumulate(lengths)])
    spare = rows.new_full((1, *rows.shape[1:]), torch.nan if rows.is_floating_point() else -7)
    nested = torch.nested.nested_tensor_from_jagged
    if form == "loose":
        return jb.ops.from_offsets(torch.cat([spare, rows, spare]), offsets + 1)
    if form == "holes":
        values = torch.cat([part for item in items for part in (item, spare)])
        return nested(values, offsets + torch.arange(len(offsets)), torch.tensor(lengths))
    if form == "cat":
        return jb.cat([item.movedim(0, -1) for item in items], -1)
    if form == "transposed" and rows.ndim > 1:
        return nested(rows, offsets).transpose(1, 2)
    if form in ("nested", "transposed"):
        return nested(rows, offsets)
    return items if form == "list" else jb.ops.pack(items)


def rows_of(torch, jb, result):
    if isinstance(result, jb.Packed):
        return torch.cat(jb.ops.unpack(result))
    if isinstance(result, jb.Concatenation):
        return result.materialise().movedim(result.dim, 0)
    if isinstance(result, list | tuple):
        return torch.cat([rows_of(torch, jb, part).flatten() for part in result])
    if not result.is_nested:
        return result
    dim = next(dim for dim, size in enumerate(result.shape) if not isinstance(size, int))
    values, starts = result.values().movedim(dim - 1, 0), result.offsets()
    lengths = starts.diff() if result.lengths() is None else result.lengths()
    return torch.cat([values[start:][:n] for start, n in zip(starts, lengths, strict=False)])


def arguments_of(torch, jb, forms, shapes, tensors, lengths):
    return [
        tensor if isinstance(shape, tuple | set) else in_form(torch, jb, form, tensor, lengths)
        for shape, tensor, form in zip(shapes, tensors, itertools.cycle(forms))
    ]


def on_rows(torch, jb, case, forms, lengths, *tensors):
    name, shapes, params = case
    arguments = arguments_of(torch, jb, forms, shapes, tensors, lengths)
    return rows_of(torch, jb, getattr(jb.ops, name)(*arguments, **params)).flatten()


def lengths_for(name):
    """The mean and the maximum of an empty item are not finite."""
    return (2, 1, 3) if name in ("mean", "max") else LENGTHS


def with_gradients(torch, result, tensors):
    wanted = [tensor for tensor in tensors if tensor.requires_grad]
    weights = torch.arange(result.numel(), dtype=result.dtype).cos()
    return result, torch.autograd.grad(result, wanted, weights) if wanted else ()


def runtime_error(call):
    try:
        call()
    except RuntimeError as error:
        return str(error)
    raise AssertionError("it raised no error")


def counting_compile(torch, function):
    from torch._dynamo.testing import CompileCounterWithBackend

    counter = CompileCounterWithBackend("aot_eager")
    return torch.compile(function, fullgraph=True, backend=counter), counter


@check
def gradcheck_passes_for_every_op_that_has_a_backward_pass(torch, jb):
    assert {"attention", "relu"} < set(listed(jb, backward=True))
    for case, form in itertools.product(cases(listed(jb, backward=True)), ("list", "packed")):
        lengths = lengths_for(case[0])
        function = functools.partial(on_rows, torch, jb, case, [form], lengths)
        assert torch.autograd.gradcheck(function, drawn(torch, case[1], lengths)), (case, form)


@check
def every_form_has_the_results_and_gradients_of_a_list(torch, jb):
    mixed = [["list", "holes"], ["holes", "list"], ["loose", "nested"]]
    for case in cases(listed(jb, backward=True)):
        lengths = lengths_for(case[0])
        tensors = drawn(torch, case[1], lengths)
        wanted, *others = (
            with_gradients(torch, on_rows(torch, jb, case, forms, lengths, *tensors), tensors)
            for forms in [[form] for form in FORMS] + mixed
        )
        for got in others:
            torch.testing.assert_close(got, wanted, msg=lambda text, case=case: f"{case}: {text}")


@check
def gradients_may_be_expanded_or_strided_and_inputs_frozen(torch, jb):
    for case in cases(listed(jb, backward=True)):
        tensors = drawn(torch, case[1], (2, 1, 3))
        function = functools.partial(on_rows, torch, jb, case, ["packed"], (2, 1, 3))
        for chosen in (tensor for tensor in tensors if tensor.requires_grad):
            frozen = [tensor if tensor is chosen else tensor.detach() for tensor in tensors]
            arguments = arguments_of(torch, jb, ["packed"], case[1], frozen, (2, 1, 3))
            y = getattr(jb.ops, case[0])(*arguments, **case[2])
            y = y.values if isinstance(y, jb.Packed) else y
            strided = torch.randn((2, *y.shape[::-1]), dtype=y.dtype).permute(
                *range(y.ndim, -1, -1)
            )
            for grad in (torch.ones((), dtype=y.dtype).expand_as(y), strided[..., 0]):
                torch.testing.assert_close(
                    torch.autograd.grad(y, chosen, grad, retain_graph=True),
                    torch.autograd.grad(function(*tensors), chosen, grad.flatten().clone()),
                )


@check
def an_item_of_a_list_may_be_frozen_or_unused(torch, jb):
    items = [torch.randn(length, 3, requires_grad=length != 2) for length in (1, 2, 3)]
    jb.ops.exp(items)[2].sum().backward()
    assert items[1].grad is None
    torch.testing.assert_close([items[0].grad, items[2].grad], [torch.zeros(1, 3), items[2].exp()])


@check
def what_cannot_be_differentiated_is_refused(torch, jb):
    x = torch.randn(3, 2, requires_grad=True)
    assert "cumsum: x requires a gradient" in refusal(lambda: jb.ops.cumsum([x]))
    bags = jb.ops.embedding_bag([torch.tensor([0, 1])], x, mode="max")
    assert "no backward pass in mode max" in refusal(bags.sum().backward)
    (grad,) = torch.autograd.grad(jb.ops.sin([x])[0].sum(), x, create_graph=True)
    torch.testing.assert_close(grad, x.cos())
    assert "sin: jagbench.ops has no second" in runtime_error((grad.sum() + x.sum()).backward)
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x.detach(), torch.ones(3, 2))
        assert "x has a tangent" in refusal(lambda: jb.ops.sin([dual]))
    compiled = counting_compile(torch, jb.ops.var)[0]
    assert "var: x requires a gradient" in runtime_error(lambda: compiled([x]))
    changed = x * 2
    (y,) = jb.ops.sin([changed])
    changed += 1
    assert "inplace" in runtime_error(y.sum().backward)


@check
def a_nested_result_shares_its_offsets_and_adds_to_its_input(torch, jb):
    for form in ("nested", "holes", "transposed"):
        x = in_form(torch, jb, form, torch.randn(5, 3), LENGTHS)
        y = jb.ops.sin(x)
        assert (y.offsets() is x.offsets(), y.shape) == (True, x.shape)
        torch.testing.assert_close(rows_of(torch, jb, x + y), rows_of(torch, jb, x + x.sin()))
    x = torch.nested.nested_tensor([torch.randn(2, 3)], layout=torch.jagged, requires_grad=True)
    jb.ops.sum(jb.ops.sin(x) + x).sum().backward()
    torch.testing.assert_close(x.grad.values(), x.values().cos() + 1)
    # A copy of these values would take 4 TiB.
    huge = torch.ones(1).expand(2**38, 4)
    x = torch.nested.nested_tensor_from_jagged(huge, torch.tensor([0, 2, 5], dtype=torch.int32))
    assert jb.ops.sum(x).tolist() == [[2] * 4, [3] * 4]


@check
def a_packed_works_with_tensors_and_tells_layers_what_to_take(torch, jb):
    x, row = jb.ops.pack([torch.randn(2, 3)]), torch.randn(3)
    for apply in (operator.add, operator.sub, operator.mul, operator.truediv):
        torch.testing.assert_close(apply(row, x).values, apply(row, x.values))
        torch.testing.assert_close(apply(x, row).values, apply(x.values, row))
    assert "x.with_values" in refusal(lambda: torch.nn.Linear(3, 3)(x))


@check
def unaligned_weights_train(torch, jb):
    weight = torch.frombuffer(bytearray(25), dtype=torch.float32, offset=1).view(2, 3)
    weight.copy_(torch.randn(2, 3)).requires_grad_()
    x = torch.randn(4, 3, requires_grad=True)
    torch.testing.assert_close(
        with_gradients(torch, jb.ops.linear([x], weight)[0].flatten(), [x, weight]),
        with_gradients(torch, (x @ weight.clone().T).flatten(), [x, weight]),
    )


def assert_compiles(torch, jb, all_cases, form, gradients):
    """One graph holds them all, since each graph takes a while."""
    calls = [(getattr(jb.ops, name), params) for name, _, params in all_cases]

    def function(arguments):
        return [op(*given, **params) for (op, params), given in zip(calls, arguments, strict=True)]

    lengths = (2, 4, 3)
    tensors = [drawn(torch, shapes, lengths, gradients) for _, shapes, _ in all_cases]
    outcomes = []
    torch.compiler.reset()
    for run in (function, counting_compile(torch, function)[0]):
        each = zip(all_cases, tensors, strict=True)
        results = run([arguments_of(torch, jb, [form], c[1], own, lengths) for c, own in each])
        leaves = list(itertools.chain(*tensors))
        outcomes.append(with_gradients(torch, rows_of(torch, jb, results), leaves))
    torch.testing.assert_close(*outcomes)


@check
def every_op_that_has_a_backward_pass_compiles(torch, jb):
    assert_compiles(torch, jb, cases(listed(jb, backward=True)), "packed", gradients=True)


@check
def every_form_compiles(torch, jb):
    for form in FORMS:
        # PyTorch cannot compile the gradient of a graph whose result is nested and has holes.
        assert_compiles(torch, jb, cases(["linear"])[:1], form, gradients=form != "holes")
    assert_compiles(torch, jb, cases(["sum"]), "holes", gradients=True)


@check
def compiled_arithmetic_ignores_the_rows_outside_the_items(torch, jb):
    def function(x, other, row):
        return jb.ops.sum(row / jb.ops.exp(x) + x * other * row).flatten()

    values, others = torch.rand(5, 2), torch.rand(9, 2)
    values[[0, 4]] = others[:5] = torch.nan
    leaves = [each.requires_grad_() for each in (values, others, torch.ones(2))]
    x = jb.Packed(values, torch.tensor([1, 3, 4]))
    other = jb.Packed(others, torch.tensor([5, 7, 8]))
    torch.compiler.reset()
    runs = (function, counting_compile(torch, function)[0])
    outcomes = [with_gradients(torch, run(x, other, leaves[2]), leaves) for run in runs]
    torch.testing.assert_close(*outcomes)


@check
def a_compiled_graph_knows_the_shapes_of_results(torch, jb):
    def function(q, v, logits, target, images, filters):
        results = (
            jb.ops.attention(q, q, v).values,
            jb.ops.cross_entropy(logits, target, reduction="none").values,
            *jb.ops.conv2d(images, filters, stride=2, padding=1),
        )
        return [(result, list(result.shape)) for result in results]

    shapes = [[2, 4], [2, 6], [3], range(3)]
    compiled, counter = counting_compile(torch, function)
    for lengths in ((3, 4), (6, 5), (8, 7)):
        given = arguments_of(torch, jb, ["packed"], shapes, drawn(torch, shapes, lengths), lengths)
        images = [torch.randn(length + 4, 2 * length, 3) for length in lengths]
        for result, traced in compiled(*given, images, torch.randn(5, 3, 2, 3)):
            assert list(result.shape) == traced
    assert counter.frame_count <= 2


@check
def every_other_op_compiles(torch, jb):
    ops = jb.ops
    shapes = {"in": (12, 4), "out": (4, 4), "ff1": (2, 4), "ff2": (4, 2), "norm1": 4, "norm2": 4}
    weights = {f"{name}_weight": torch.randn(shape) for name, shape in shapes.items()}
    matrices = ("q", "k", "v", "out", "gate", "up", "down")
    llama = {f"{name}_weight": torch.randn(4, 4) for name in matrices}
    llama |= {name: weight for name, weight in weights.items() if name.startswith("norm")}
    filters = torch.randn(2, 3, 2, 3)

    def function(x, images, lengths):
        planes = [image.float() for image in images]
        return {
            "decoder_layer": ops.decoder_layer(x, heads=2, **llama).values,
            "conv2d": ops.conv2d(planes, filters, stride=2, padding=1),
            "encoder_layer": ops.encoder_layer(x, heads=2, **weights).values,
            "from_padded": ops.from_padded(ops.to_padded(x), lengths).values,
            "to_padded": ops.to_padded(images, value=7),
            "resize": ops.resize(images, (2, 3), mode="nearest"),
            "preprocess": ops.preprocess(images, short=3, crop=2),
        }

    images = [torch.randint(256, (n, 9 - n, 3), dtype=torch.uint8) for n in (4, 6)]
    given = ops.pack([torch.randn(n, 4) for n in (2, 5)]), images, torch.tensor([1, 3])
    wanted = function(*given)
    torch.testing.assert_close(counting_compile(torch, function)[0](*given), wanted)
    convolve = counting_compile(torch, ops.conv2d)[0]
    assert "image 0 is 1 by 5" in refusal(lambda: convolve([torch.ones(1, 5, 3)], filters))
    others = [name for name in listed(jb, backward=False) if name not in {*wanted, "adamw"}]
    assert_compiles(torch, jb, cases(others), "packed", gradients=False)


@check
def adamw_compiles_once_for_a_schedule(torch, jb):
    def update(state, step, lr):
        jb.ops.adamw(*state, step=step, lr=lr)

    compiled, counter = counting_compile(torch, update)
    ours = [[torch.rand(2, 3), torch.rand(4)[:, None]] for _ in range(4)]
    theirs = [[tensor.clone() for tensor in each] for each in ours]
    for step in range(2, 7):
        compiled(ours, step, 0.1 / step)
        update(theirs, step, 0.1 / step)
    torch.testing.assert_close(ours, theirs)
    assert counter.frame_count <= 2


@check
def the_helpers_compile_and_new_lengths_do_not_compile_again(torch, jb):
    ops = jb.ops

    def function(items, values, offsets, nested):
        row = values[0]
        x = ops.softmax(ops.pack(ops.sin(items))) * ops.from_offsets(values, offsets)
        return (
            ops.unpack(row / (row + row * (row - x)))[1].sum()
            + ops.sum(ops.exp(nested) + nested).sum()
        )

    compiled, counter = counting_compile(torch, function)
    for lengths in ((2, 4), (5, 6), (7, 2), (3, 9)):
        rows, values = drawn(torch, [[8], [8]], lengths)
        outcomes = []
        for run in (compiled, function):
            items = [item.clone() for item in rows.split(lengths)]
            nested = in_form(torch, jb, "nested", rows.clone(), lengths)
            result = run(items, values, nested.offsets().clone(), nested)
            outcomes.append(with_gradients(torch, result.flatten(), [rows, values]))
        torch.testing.assert_close(*outcomes)
    # PyTorch first compiles for fixed sizes, and then for any.
    assert counter.frame_count <= 2


@check
def a_packed_transformer_trains_as_a_loop_of_pytorch_s_layers_does(torch, jb):
    example, functional = runpy.run_path(str(EXAMPLE)), torch.nn.functional

    def logits_of(model, ids):
        x = model.embedding(ids)
        for block in model.blocks:
            qkv = block.qkv(block.norm1(x)).unflatten(1, (3, example["HEADS"], -1))
            mixed = functional.scaled_dot_product_attention(*qkv.movedim(0, 2), is_causal=True)
            x = x + block.out(mixed.transpose(0, 1).flatten(1))
            x = x + block.down(functional.gelu(block.up(block.norm2(x))))
        return model.head(x)

    def looped(model, ids, targets):
        items = ids.values.split(ids.offsets.diff().tolist())
        logits = torch.cat([logits_of(model, item) for item in items])
        return functional.cross_entropy(logits, targets.values)

    def losses(loss_of):
        torch.manual_seed(0)
        model = example["Model"]()
        return torch.tensor(list(example["train"](model, functools.partial(loss_of, model))))

    wanted = losses(looped)
    assert len(wanted) == 50
    assert wanted[-5:].mean() < wanted[0] / 2
    compiled, counter = counting_compile(torch, example["Model"].forward)
    for loss_of in (example["Model"].forward, compiled):
        torch.testing.assert_close(losses(loss_of), wanted, rtol=1e-4, atol=0)
    assert counter.frame_count <= 3


if __name__ == "__main__":
    json.dump({function.__name__: failure_of(function) for function in CHECKS}, sys.stdout)
