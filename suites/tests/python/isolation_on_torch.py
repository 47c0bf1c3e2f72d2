"""`assert_isolated` on PyTorch. models_on_torch.py runs these, beside the installed wheel."""

CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def verdict(forward, items, **options):
    from jagbench.testing import assert_isolated

    try:
        assert_isolated(forward, items, **options)
    except (AssertionError, ValueError) as error:
        return f"{'refused' if isinstance(error, ValueError) else 'leaks'}: {error}"
    return "isolated"


def expect(text, forward, items, **options):
    found = verdict(forward, items, **options)
    assert text in found, found


def packed(torch, function):
    return lambda items: function(torch.cat(items)).split([len(item) for item in items])


@check
def a_convolution_leaks_unless_there_are_gaps_between_items(torch, _transformers):
    for dtype in (torch.float32, torch.bfloat16):
        layer = torch.nn.Conv1d(8, 8, 3, padding=2, dtype=dtype)

        def causal(x, layer=layer):
            return layer(x.T).T[: len(x)]

        def with_gaps(items):
            spaced = [torch.nn.functional.pad(x, (0, 0, 0, 2)) for x in items]
            return [y[:-2] for y in packed(torch, causal)(spaced)]

        items = [torch.randn(length, 8, dtype=dtype) for length in (5, 9, 0, 1, 30)]
        leak = "item 0 reaches item 1 through its values: the result changes from row 0 on (2 of 9"
        expect(leak, packed(torch, causal), items)
        expect("isolated", with_gaps, items, gradients=layer.parameters())


@check
def distilgpt2_leaks_with_a_cache_and_not_without(torch, transformers):
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    items = [torch.randint(50257, (length,)) for length in (4, 6, 2)]

    def collated(**options):
        @torch.no_grad()
        def forward(items):
            batch = transformers.DataCollatorWithFlattening()([{"input_ids": x} for x in items])
            return model(**batch, **options).logits[0].split([len(x) for x in items])

        return forward

    expect("item 0 reaches item 1 through its values", collated(), items)
    expect("isolated", collated(use_cache=False), items)


@check
def experts_are_not_blamed_for_rounding_and_do_not_hide_a_faint_leak(torch, _transformers):
    def experts(x):
        for router, weights in layers:
            chosen, y = (x @ router).argmax(1), torch.empty_like(x)
            for number, weight in enumerate(weights):
                y[chosen == number] = torch.tanh(x[chosen == number] @ weight)
            x = x + y
        return x

    layers = [(torch.randn(64, 6), torch.randn(6, 64, 64) / 8) for _ in range(4)]
    items = [torch.randn(length, 64) for length in (5, 9, 1, 3)]
    expect("isolated", packed(torch, experts), items)
    leaking = packed(torch, lambda x: experts(x) + 3e-6 * x.roll(1, 0))
    expect("through its values: the result changes from row 0", leaking, items)


@check
def a_leak_in_the_backward_pass_needs_gradients(torch, _transformers):
    layer, table = torch.nn.Linear(4, 4), torch.nn.Embedding(50, 4)
    # What is added is 0, and has a gradient.
    forward = packed(torch, lambda x: layer(x) + (x - x.detach()).roll(1, 0))
    items = [torch.randn(length, 4) for length in (3, 5)]
    expect("isolated", forward, items)
    expect("through its values: the gradient changes from row 4", forward, items, gradients=True)
    expect("isolated", packed(torch, lambda x: layer(x.relu_())), items, gradients=True)
    expect("they are all 0", torch.no_grad()(forward), items, gradients=True)

    def on_ids(ids):
        return forward([table(each) for each in ids])

    ids = [torch.randint(50, (length,)) for length in (3, 5)]
    expect("the gradient of the parameters changes", on_ids, ids, gradients=table.parameters())
    expect("give gradients=model.parameters()", on_ids, ids, gradients=True)
    expect("isolated", packed(torch, table), ids, gradients=table.parameters(), exact=True)


@check
def dropout_is_refused_and_batch_norm_leaks(torch, _transformers):
    items = [torch.randn(length, 4) for length in (3, 5)]
    expect("refused: forward gives different", packed(torch, torch.nn.Dropout()), items)
    expect("through its values", packed(torch, torch.nn.BatchNorm1d(4)), items)
    expect("isolated", packed(torch, torch.nn.BatchNorm1d(4).eval()), items)
