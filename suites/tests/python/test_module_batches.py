"""`jagbench.batches`, from the wheel."""

import csv
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

BY_COUNT = ["random", "sequential", "sorted", "grouped"]
BY_TOKENS = ["token-budget", "packed"]
ORDERS = {
    "any": BY_COUNT + BY_TOKENS,
    "shuffled": ["random", "grouped", *BY_TOKENS],
    "given": ["sequential", *BY_TOKENS],
}


def size_for(sampler, batch=8, tokens=300):
    return {"tokens": tokens} if sampler in BY_TOKENS else {"batch": batch}


def steps_of(jb, lengths, ranks, **settings):
    shares = [jb.batches(lengths, ranks=ranks, rank=rank, **settings) for rank in range(ranks)]
    assert all(len(share) == len(list(share)) for share in shares)
    return list(zip(*shares, strict=True))


def some_lengths(count, seed=0):
    draws = random.Random(seed)
    return [int(draws.lognormvariate(3, 1.3)) for _ in range(count)]


@pytest.mark.parametrize(
    ("order", "sampler"), [(order, sampler) for order in ORDERS for sampler in ORDERS[order]]
)
def test_every_item_comes_once_within_the_size_and_in_whole_steps(jb, order, sampler):
    for seed in range(40):
        draws = random.Random(seed)
        lengths, ranks = some_lengths(draws.randint(40, 400), seed), draws.choice([1, 2, 3, 8])
        settings = {"sampler": sampler, "order": order, "seed": seed, **size_for(sampler)}
        batches = [batch for step in steps_of(jb, lengths, ranks, **settings) for batch in step]
        items = [item for batch in batches for item in batch]
        assert (items if order == "given" else sorted(items)) == list(range(len(lengths)))
        for own in ([lengths[item] for item in batch] for batch in batches):
            assert own
            if sampler in BY_COUNT:
                assert len(own) <= 8
            elif len(own) > 1:
                assert (sum(own) if sampler == "packed" else len(own) * max(own)) <= 300


@pytest.mark.parametrize("sampler", ORDERS["shuffled"])
def test_the_seed_and_the_epoch_alone_decide_the_shuffle(jb, sampler):
    def made(seed):
        return jb.batches(some_lengths(500), sampler, seed=seed, **size_for(sampler))

    batches = made(1)
    first = list(batches)
    assert first == list(batches) == list(made(1)) != list(made(2))
    batches.set_epoch(1)
    assert first != list(batches) != list(made(2))
    assert list(pickle.loads(pickle.dumps(batches))) == list(batches)
    batches.set_epoch(0)
    assert list(batches) == first


def test_each_sampler_follows_its_rule(jb):
    lengths = [2, 9, 4, 12, 1, 5, 3]

    def groups(*arguments, **settings):
        batches = jb.batches(lengths, *arguments, **settings)
        return sorted(sorted(lengths[item] for item in batch) for batch in batches)

    assert list(jb.batches(lengths, "sorted", batch=3)) == [[3, 1, 5], [2, 6, 0], [4]]
    assert groups("token-budget", tokens=10) == [[1, 2, 3], [4, 5], [9], [12]]
    assert groups("packed", tokens=10) == [[1, 4, 5], [2, 3], [9], [12]]
    assert groups("packed", tokens=11, order="given") == [[1, 3, 5], [2, 9], [4], [12]]


def test_grouping_pads_far_less_than_a_shuffle_and_more_than_a_sort(jb):
    lengths = some_lengths(5000)

    def padded(sampler):
        batches = jb.batches(lengths, sampler, batch=8)
        return sum(len(batch) * max(lengths[item] for item in batch) for batch in batches)

    assert padded("sorted") < padded("grouped") < padded("random") / 2


def test_packing_chats_for_eight_ranks_matches_multipack(jb):
    with (Path(__file__).parents[2] / "workloads/chat-sft.csv").open() as file:
        rows = list(csv.DictReader(file))
    lengths = np.repeat([int(row["length"]) for row in rows], [int(row["count"]) for row in rows])
    steps = steps_of(jb, lengths, 8, sampler="packed", tokens=32768)
    assert len(steps) == 37
    for cost in (lengths, lengths**2):
        slowest = sum(max(cost[batch].sum() for batch in step) for step in steps)
        assert cost.sum() / (8 * slowest) >= 0.997


@pytest.mark.parametrize("form", [tuple, iter, np.array, lambda each: np.array(each, np.uint16)])
def test_lengths_come_in_any_form(jb, form):
    assert list(jb.batches(form([1, 3, 2]), "sorted", batch=2)) == [[1, 2], [0]]
    assert len(jb.batches([], "packed", tokens=4, ranks=2)) == 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sampler": "sortd"}, "nearest is 'sorted'"),
        ({"sampler": "packed"}, "needs tokens="),
        ({"tokens": 5}, "takes no tokens="),
        ({"batch": 0}, "batch must be from 1"),
        ({"batch": 2.5}, "batch must be a whole number"),
        ({"ranks": 2, "rank": 2}, "rank must be from 0 to 1"),
        ({"ranks": 2, "batch": 1}, "3 items .* 2 ranks"),
        ({"sampler": "sorted", "order": "shuffled"}, "cannot keep to the order"),
        ({"lengths": [4, -1]}, "item 1 must be from 0"),
        ({"lengths": [1.5]}, "one whole number an item"),
        ({"lengths": [[1, 2]]}, "one whole number an item"),
    ],
)
def test_misuse_names_its_cause(jb, settings, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        jb.batches(**{"lengths": [1, 2, 3], "batch": 2} | settings)
