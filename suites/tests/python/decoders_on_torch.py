"""The ops of decoders, experts and convolutions against plain PyTorch in float64, item by item.

These are run as module_on_torch.py's checks are. They share nothing with the oracles or the peers.
"""

import itertools
import json
import sys

from module_on_torch import failure_of

CHECKS = []
#: The last is long enough for threads to split it.
LENGTHS = (3, 0, 1, 37, 700)
#: A dtype, the error allowed as a share of the largest result, the batches' form, and the threads.
SETTINGS = [
    ("float64", 1e-11, "list", 1),
    ("float64", 1e-11, "packed", 3),
    ("float32", 1e-4, "strided", 2),
    ("bfloat16", 2**-6, "packed", 2),
]


def check(function):
    CHECKS.append(function)
    return function


def batch(torch, *row, lengths=LENGTHS):
    return [torch.randn(length, *row) for length in lengths]


def weights(torch, *shape):
    return torch.randn(shape) / shape[-1] ** 0.5


def mapped(function, value):
    return [function(item) for item in value] if isinstance(value, list) else function(value)


def leaves_of(arguments):
    parts = (value if isinstance(value, list) else [value] for value in arguments.values())
    return [tensor for tensor in itertools.chain(*parts) if tensor.requires_grad]


def assert_agrees(torch, jb, op, reference, inputs, params=None, gradients=False):
    """`reference` takes the inputs by name, each batch as a list, and gives a list."""

    def copied(arguments, dtype):
        def copy(tensor):
            if not tensor.is_floating_point():
                return tensor
            return tensor.detach().to(dtype, copy=True).requires_grad_(gradients)

        return {name: mapped(copy, value) for name, value in arguments.items()}

    def in_form(form, value):
        if form == "strided":
            return mapped(lambda tensor: torch.stack((tensor, tensor), -1)[..., 1], value)
        packs = form == "packed" and isinstance(value, list) and op != "conv2d"
        return jb.ops.pack(value) if packs else value

    for dtype, tolerance, form, threads in SETTINGS:
        ours = copied(inputs, getattr(torch, dtype))
        theirs = copied(ours, torch.float64)
        given = {name: in_form(form, value) for name, value in ours.items()}
        got = getattr(jb.ops, op)(**given, **params or {}, threads=threads)
        got = jb.ops.unpack(got) if isinstance(got, jb.Packed) else got
        wanted = reference(**theirs)
        if gradients:
            grad_y = [torch.randn_like(item) for item in got]
            got += torch.autograd.grad(got, leaves_of(ours), grad_y)
            wanted += torch.autograd.grad(wanted, leaves_of(theirs), [g.double() for g in grad_y])
        for number, (one, other) in enumerate(zip(got, wanted, strict=True)):
            where = f"{op} {params}, {dtype}, {form}, result {number}"
            assert one.dtype == getattr(torch, dtype), where
            largest = float(other.detach().abs().max()) if other.numel() else 0
            torch.testing.assert_close(
                one.double(),
                other,
                rtol=0,
                atol=tolerance * max(largest, 1),
                msg=lambda text, where=where: f"{where}: {text}",
            )


def attention(torch, q, k, v, causal=False, window=None, scale=None):
    seen = torch.ones(len(q), len(k), dtype=torch.bool)
    if causal:
        seen = seen.tril(len(k) - len(q))
    if window:
        seen = seen.triu(len(k) - len(q) - window + 1)
    k, v = (each.repeat_interleave(q.shape[1] // k.shape[1], 1) for each in (k, v))
    scores = torch.einsum("lhe,mhe->hlm", q, k) * (scale or q.shape[2] ** -0.5)
    chances = scores.masked_fill(~seen, -1e300).softmax(2) * seen
    return torch.einsum("hlm,mhe->lhe", chances, v)


def rope(torch, x, start=0, theta=10000):
    size = x.shape[2]
    speeds = theta ** -(torch.arange(0, size, 2).double() / size)
    angles = (start + torch.arange(len(x)))[:, None, None] * speeds
    turned = torch.complex(*x.chunk(2, 2)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat((turned.real, turned.imag), 2)


def mlp(torch, x, gate, up, down):
    return (torch.nn.functional.silu(x @ gate.T) * (x @ up.T)) @ down.T


@check
def rms_norm_and_the_tanh_gelu_are_pytorchs(torch, jb):
    functional, x = torch.nn.functional, batch(torch, 70)
    assert_agrees(
        torch,
        jb,
        "rms_norm",
        lambda x, weight: [functional.rms_norm(item, (70,), weight, 0.1) for item in x],
        {"x": x, "weight": torch.randn(70)},
        {"eps": 0.1},
        gradients=True,
    )
    assert_agrees(
        torch,
        jb,
        "gelu",
        lambda x: [functional.gelu(item, approximate="tanh") for item in x],
        {"x": [3 * item for item in x]},
        {"approximate": "tanh"},
        gradients=True,
    )


@check
def cross_entropy_gives_a_loss_for_each_row(torch, jb):
    def reference(logits, target):
        loss = torch.nn.CrossEntropyLoss(ignore_index=2, reduction="none")
        return list(map(loss, logits, target))

    inputs = {"logits": batch(torch, 19), "target": [torch.randint(19, (n,)) for n in LENGTHS]}
    params = {"ignore_index": 2, "reduction": "none"}
    assert_agrees(torch, jb, "cross_entropy", reference, inputs, params, gradients=True)


@check
def rope_counts_from_each_items_start(torch, jb):
    def reference(x, start=(0,) * 5):
        return [rope(torch, *item, theta=500) for item in zip(x, start, strict=True)]

    for heads, size in ((3, 2), (2, 70)):
        for start in ({}, {"start": torch.tensor([7, 1, -2, 90, 0])}):
            inputs = {"x": batch(torch, heads, size), **start}
            assert_agrees(torch, jb, "rope", reference, inputs, {"theta": 500}, gradients=True)


@check
def causal_conv1d_is_a_depthwise_convolution_of_each_item(torch, jb):
    def reference(x, weight, bias=None):
        # One zero more than the filter needs, since conv1d refuses to give no rows.
        padded = (torch.nn.functional.pad(item.T, (weight.shape[1], 0)) for item in x)
        conv = torch.nn.functional.conv1d
        return [conv(item, weight[:, None], bias, groups=21).T[1:] for item in padded]

    for taps, bias in ((1, {}), (4, {"bias": torch.randn(21)}), (9, {})):
        inputs = {"x": batch(torch, 21), "weight": weights(torch, 21, taps), **bias}
        assert_agrees(torch, jb, "causal_conv1d", reference, inputs, gradients=True)


@check
def attention_has_a_window_and_values_of_any_width(torch, jb):
    shapes = [((3, 0, 300), (3, 0, 300)), ((1, 5, 70, 2), (700, 2, 200, 0))]
    options = [({"causal": True, "window": 1}, 8), ({"causal": True, "window": 65}, 19), ({}, 3)]
    for (queries, keys), (params, width) in itertools.product(shapes, options):

        def reference(q, k, v, params=params):
            return [attention(torch, *item, **params) for item in zip(q, k, v, strict=True)]

        inputs = {
            "q": batch(torch, 4, 8, lengths=queries),
            "k": batch(torch, 2, 8, lengths=keys),
            "v": batch(torch, 2, width, lengths=keys),
        }
        assert_agrees(torch, jb, "attention", reference, inputs, params, gradients=True)


def paged_inputs(torch, queries, keys, page, heads, groups, size):
    """The pages are shuffled, each item has a spare one, and every unused slot holds NaN."""
    counts = [-(-length // page) + 1 for length in keys]
    pages = list(torch.randperm(sum(counts)).split(counts))
    caches = torch.full((2, sum(counts) * page, groups, size), torch.nan)
    for own, length in zip(pages, keys, strict=True):
        slots = (own[:, None] * page + torch.arange(page)).flatten()[:length]
        caches[:, slots] = torch.randn(2, length, groups, size)
    k_cache, v_cache = caches.unflatten(1, (-1, page))
    # One more item shares the start of the first one's keys.
    return {
        "q": batch(torch, heads, size, lengths=(*queries, 1)),
        "k_cache": k_cache,
        "v_cache": v_cache,
        "pages": [*pages, pages[0]],
        "kv_lengths": torch.tensor([*keys, keys[0] // 2]),
    }


@check
def paged_attention_is_attention_on_the_gathered_keys(torch, jb):
    decode = ((1,) * 5, (33, 0, 1, 16, 250), 16, 8, 2, 64)
    one_long = ((1,), (6000,), 16, 3, 1, 24)
    mixed = ((150, 1, 4, 0, 9), (170, 77, 300, 5, 6), 5, 2, 2, 10)
    options = ({}, {"causal": False, "scale": 0.2})
    for sizes, params in itertools.product((decode, one_long, mixed), options):

        def reference(q, k_cache, v_cache, pages, kv_lengths, params=params):
            def item(queries, own, length):
                k, v = (cache[own].flatten(0, 1)[:length] for cache in (k_cache, v_cache))
                return attention(torch, queries, k, v, **{"causal": True} | params)

            return list(map(item, q, pages, kv_lengths))

        assert_agrees(torch, jb, "paged_attention", reference, paged_inputs(torch, *sizes), params)


@check
def expert_mlp_gives_each_item_its_own_weights(torch, jb):
    def reference(x, **own):
        return [mlp(torch, *item) for item in zip(x, *own.values(), strict=True)]

    shapes = {"gate": (5, 70, 24), "up": (5, 70, 24), "down": (5, 24, 70)}
    inputs = {f"{name}_weight": weights(torch, *shape) for name, shape in shapes.items()}
    assert_agrees(torch, jb, "expert_mlp", reference, {"x": batch(torch, 24), **inputs})


@check
def decoder_layer_is_llamas(torch, jb):
    def layer(x, norm1, norm2, q, k, v, out, gate, up, down):
        normed = torch.nn.functional.rms_norm(x, (24,), norm1, 0.1)
        q, k, v = ((normed @ weight.T).unflatten(1, (-1, 6)) for weight in (q, k, v))
        q, k = (rope(torch, each, theta=500) for each in (q, k))
        x = x + attention(torch, q, k, v, causal=True).flatten(1) @ out.T
        return x + mlp(torch, torch.nn.functional.rms_norm(x, (24,), norm2, 0.1), gate, up, down)

    rows = {"q": 24, "k": 12, "v": 12, "out": 24, "gate": 40, "up": 40}
    inputs = {
        "x": batch(torch, 24),
        **{f"{name}_weight": torch.rand(24) + 0.5 for name in ("norm1", "norm2")},
        **{f"{name}_weight": weights(torch, count, 24) for name, count in rows.items()},
        "down_weight": weights(torch, 24, 40),
    }
    assert_agrees(
        torch,
        jb,
        "decoder_layer",
        lambda x, **shared: [layer(item, *shared.values()) for item in x],
        inputs,
        {"heads": 4, "eps": 0.1, "theta": 500},
    )


@check
def conv2d_is_pytorchs_on_each_image(torch, jb):
    mixed, one_height = ((3, 2), (4, 9), (61, 45)), ((5, 3), (5, 8))
    for sides, side, params in (
        (mixed, (3, 2), {}),
        (mixed, (5, 3), {"stride": 2, "padding": 1}),
        (one_height, (1, 1), {"stride": 3, "padding": 2}),
    ):

        def reference(image, weight, bias=None, params=params):
            filters, conv = weight.permute(0, 3, 1, 2), torch.nn.functional.conv2d
            planes = (conv(each.permute(2, 0, 1), filters, bias, **params) for each in image)
            return [each.permute(1, 2, 0) for each in planes]

        inputs = {
            "image": [torch.randn(*each, 5) for each in sides],
            "weight": weights(torch, 19, *side, 5),
            **({"bias": torch.randn(19)} if params else {}),
        }
        assert_agrees(torch, jb, "conv2d", reference, inputs, params)


if __name__ == "__main__":
    json.dump({function.__name__: failure_of(function) for function in CHECKS}, sys.stdout)
