"""`jagbench sizes`, and the settings that say how sizes are read."""

import itertools
import json

import pytest

from driver import TINY, UNTIMED, flags, read_records

TRACE = "prompt_tokens,output_tokens\n2,1\n3,1\n10,1\n"


def padded_work(order, batch, power):
    """`order` holds (height, width) pairs."""
    batches = [order[first : first + batch] for first in range(0, len(order), batch)]
    return sum(
        len(items) * (max(h for h, _ in items) * max(w for _, w in items)) ** power
        for items in batches
    )


@pytest.mark.parametrize(
    ("items", "tolerance"),
    [
        ([(length, 1) for length in (9, 0, 4, 4, 30, 1)], 1e-12),
        ([(2, 9), (8, 3), (5, 5), (1, 4), (7, 7)], 0.005),
    ],
)
def test_fill_is_that_of_every_order_counted_out(jagbench, write, items, tolerance):
    lengths = items[0][1] == 1
    lines = [str(h) for h, _ in items] if lengths else ["h,width", *(f"{h},{w}" for h, w in items)]
    run = jagbench("sizes", write("sizes", "\n".join(lines)), "--batch", "1,2,4,100", "--json")
    orders = list(itertools.permutations(items))
    by_size = sorted(items, key=lambda item: item[0] * item[1])
    assert [entry["batch"] for entry in run.json["fill"]] == [1, 2, 4, 100]
    for entry, (work, power) in itertools.product(
        run.json["fill"], [("linear", 1), ("quadratic", 2)]
    ):
        real = padded_work(items, 1, power)
        padded = sum(padded_work(order, entry["batch"], power) for order in orders) / len(orders)
        assert entry["random"][work] == pytest.approx(real / padded, rel=tolerance)
        assert entry["sorted"][work] == pytest.approx(
            real / padded_work(by_size, entry["batch"], power)
        )


@pytest.mark.parametrize("sizes", [range(1, 1001), [n**6 for n in range(60)], [0]])
def test_histogram_counts_every_item_once(jagbench, write, sizes):
    bins = jagbench("sizes", write("sizes", str(list(sizes))), "--column=1", "--json").json[
        "histogram"
    ]
    assert sum(each["count"] for each in bins) == len(sizes)
    for each in bins:
        assert each["count"] == sum(each["from"] <= size <= each["to"] for size in sizes)


def test_text_and_json_give_the_percentiles(jagbench, write):
    sizes = write("sizes", str(list(range(2000, 0, -2))))
    summary = jagbench("sizes", sizes, "--json").json
    assert [summary["percentiles"][key] for key in ("1", "50", "99.9")] == [20, 1000, 1998]
    assert summary["mean"] == 1001
    text = jagbench("sizes", sizes).stdout
    for part in ("1,000 items", "1,001,000 rows", "1,998", "####", "quadratic, sorted"):
        assert part in text


def test_a_generator_gives_the_batch_that_a_sweep_draws(jagbench):
    settings = {"batch": 20, "rows": 900, "fill": 0.3, "seed": 4}
    summary = jagbench("sizes", "zipf", "--json", *flags(**settings)).json
    run = jagbench.sweep(sizes="zipf", **settings, **UNTIMED)
    assert run.column("items", "rows", "longest") == [(20, 900, summary["max"])]
    assert summary["fill"][-1]["random"]["linear"] == pytest.approx(run.column("fill")[0])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sizes", "needs a workload"),
        ("sizes ud-ewt zipf", "'zipf' is a second"),
        ("sizes constant --fill 0.5", "cannot reach"),
        ("sizes ud-ewt --rows 5", "--rows applies only to generators"),
        ("sizes ud-ewt --scale 2", "--scale applies only to files"),
        ("sizes coco-images --max-length 2", "--max-length applies only to the lengths"),
        ("sweep --op sum --out run --offsets", "--offsets applies only to files"),
        ("sweep --op sum --out run --sizes ud-ewt --column 2", "--column applies only to files"),
    ],
)
def test_what_would_be_ignored_is_refused(jagbench, command, cause):
    jagbench(*command.split()).assert_refused(cause)


def test_a_source_that_a_setting_passes_by_is_noted(jagbench, write):
    run = jagbench.sweep(sizes=[write("trace.csv", TRACE), "zipf"], column=1, **UNTIMED)
    assert "--column applies only to files, and not to 'zipf'" in run.stderr


def test_a_spec_holds_the_settings_until_flags_choose_other_sizes(jagbench, write):
    write("specs/trace.csv", TRACE)
    keys = {"column": 1, "offsets": True, "scale": 2, "max_length": 12}
    spec = write("specs/mine.json", json.dumps({"sizes": "trace.csv", "batch": "all"} | keys))
    run = jagbench.sweep(spec, **UNTIMED)
    assert run.column("items", "rows") == [(3, 4 + 2 + 12)]
    again = jagbench.sweep(write("stored.json", json.dumps(run.header["spec"])), base={})
    assert again.column("id") == run.column("id")
    assert jagbench.sweep(spec, sizes="ud-ewt", **UNTIMED).column("longest") == [12]


def test_an_id_follows_the_sizes_and_not_their_format(jagbench, write):
    def ids(sizes, **settings):
        return jagbench.sweep(sizes=sizes, **settings, **UNTIMED).column("id")

    assert ids(write("a/sizes.txt", "2\n3\n10\n")) == ["951528ceab4accaf"]
    assert ids(write("b/sizes.txt", TRACE), column=1) == ids("a/sizes.txt")
    assert ids("ud-ewt", max_length=9999) == ids("ud-ewt") != ids("ud-ewt", max_length=9)


def test_standard_input_serves_every_place_that_names_it(jagbench, write, tmp_path):
    settings = TINY | UNTIMED | {"op": "attention", "batch": "all", "out": "run"}
    with (tmp_path / write("sizes", "2\n3\n10\n")).open() as piped:
        run = jagbench("sweep", *flags(**settings, sizes="-", kv_sizes="-"), stdin=piped)
    assert [cell["rows"] for cell in read_records(tmp_path / "run")] == [15], run.stderr


def test_empty_standard_input_is_named(jagbench):
    jagbench("sizes", "-").assert_refused("standard input", "no length")


def test_each_sampler_has_its_fill_and_steps(jagbench, write):
    sizes = write("sizes.txt", "2\n9\n4\n12\n1\n5\n3\n")
    entries = jagbench("sizes", sizes, "--batch=3", "--tokens=10", "--json").json["samplers"]
    made = {entry["sampler"]: (entry["steps"], entry["fill"]) for entry in entries}
    assert list(made) == ["random", "sorted", "grouped", "token-budget", "packed"]
    assert made["sorted"] == (3, pytest.approx(36 / (36 + 12 + 1)))
    assert made["token-budget"] == (4, pytest.approx(36 / (12 + 9 + 10 + 9)))
    assert made["packed"] == (4, pytest.approx(36 / (12 + 30)))


def test_packing_for_ranks_reaches_multipacks_published_figures(jagbench):
    summary = jagbench("sizes", "chat-sft", "--ranks=8", "--tokens=32768", "--json").json
    packed = summary["samplers"][-1]
    assert (packed["steps"], round(packed["fill"], 3)) == (37, 0.982)
    assert packed["utilisation"] >= 0.997
