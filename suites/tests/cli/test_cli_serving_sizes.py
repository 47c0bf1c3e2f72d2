"""Sizes that give each item a query and a key length: files, decodes, mixes and vLLM's notation."""

import json

import pytest

from driver import UNTIMED

ATTENTION = {"op": "attention", "heads": 1}
PAIRS = "query_length,key_length\n1,512\n3,20\n1,7\n"


def test_the_notation_is_one_whole_batch(jagbench):
    run = jagbench.sweep(sizes="2q2k_32q1s1k", batch=[4, 8], **ATTENTION, **UNTIMED)
    pairs = 2 * 2048**2 + 32 * 1024
    assert run.column("batch", "items", "unit", "rows", "longest", "fill") == [
        ("all", 34, "pairs", pairs, 2048**2, pytest.approx(pairs / 34 / 2048**2))
    ]
    assert "whatever --batch says" in run.stderr
    summary = jagbench("sizes", "2q2k_32q1s1k", "--json").json
    assert (summary["queries"]["total"], summary["keys"]["total"]) == (4128, 4096 + 32 * 1024)


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ("2q2k_32q1kv1k", ["'32q1kv1k'", "[COUNT]qQUERIES[sKEYS]"]),
        ("q2k_", ["''", "[COUNT]"]),
        ("q2ks1k", ["1024 keys", "2048 queries"]),
        ("0q1", ["'0q1'"]),
        ("q1s99999999999999999999k", ["99999999999999999999"]),
        ("decode", ["decode:azure-conv"]),
        ("mixed:", ["mixed:azure-conv"]),
        ("decode:azure-con", ["'azure-conv'"]),
        ("decode:coco-images", ["decode: takes lengths", "image sizes"]),
        ("decode:q1s1k", ["decode: takes lengths", "query and key lengths"]),
    ],
)
def test_a_bad_name_is_refused(jagbench, sizes, words):
    jagbench("sizes", sizes).assert_refused(*words)


@pytest.mark.parametrize("name", ["q1", "decode:zipf"])
def test_a_file_of_such_a_name_is_still_read(sizes_in, write, name):
    assert sizes_in(write(name, "5\n9\n")) == [5, 9]


@pytest.mark.parametrize("keys", ["azure-conv", "lognormal"])
def test_a_decode_has_its_sources_lengths_for_keys(jagbench, keys):
    run = jagbench.sweep(sizes=[keys, f"decode:{keys}"], batch=8, **ATTENTION, **UNTIMED)
    plain, decode = run.column("size_quantiles", "fill", "target_rows")
    assert plain == decode
    assert run.column("unit") == ["rows", "pairs"]


def test_a_mixed_batch_has_a_prefill_for_each_16_items(jagbench, write):
    keys = write("keys.txt", "length\n" + "".join(f"{100 + n}\n" for n in range(32)))
    run = jagbench.sweep(sizes=f"mixed:{keys}", batch=[2, 32], **ATTENTION, **UNTIMED)
    two, whole = run.column("size_quantiles")
    assert two == [108, 124**2]
    assert whole == [n for n in range(100, 132) if n not in (108, 124)] + [108**2, 124**2]


def test_keys_are_found_beside_the_spec_and_kept_with_the_run(jagbench, write):
    write("specs/keys.csv", "id,n\na,5\nb,900\n")
    spec = {"sizes": "decode:keys.csv", "column": "n", "max_length": 9, "batch": "all"}
    run = jagbench.sweep(write("specs/step.json", json.dumps(spec)), **ATTENTION, **UNTIMED)
    assert run.column("size_quantiles") == [[5, 9]]
    (kept,) = run.folder.glob("sizes/*/*")
    sources = [f"decode:{kept}", f"mixed:{kept}", kept]
    again = jagbench.sweep(sizes=sources, batch="all", **ATTENTION, **UNTIMED)
    assert [each == run.records[0]["id"] for each in again.column("id")] == [True, False, False]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (PAIRS, None),
        ("kv_len,id,q_len\n512,a,1\n20,b,3\n7,c,1\n", None),
        ("q;k\r\n1;512\r\n3;20\r\n1;7\r\n", None),
        ("qo_len,kv_len,count\n1,512,1\n9,9,0\n3,20,1\n1,7,1\n", None),
        ('{"query_lens": [1, 3, 1], "seq_lens": [512, 20, 7]}', None),
        ("1,512\n3,20\n1,7\n", "1,2"),
        ("new,all\n1,512\n3,20\n1,7\n", "new,all"),
    ],
)
def test_a_file_gives_both_lengths(jagbench, write, text, column):
    sizes = write("step", text)
    run = jagbench.sweep(sizes=sizes, column=column, batch="all", **ATTENTION, **UNTIMED)
    assert [path.read_text() for path in run.folder.glob("sizes/*/*")] == [PAIRS], run.stderr


def test_pairs_stay_together_in_a_batch_of_quantiles(jagbench, write):
    sizes = write("step.csv", "q_len,kv_len\n" + "2,50\n30,1\n7,7\n" * 4)
    run = jagbench.sweep(sizes=sizes, batch=3, seed=[0, 1, 2], **ATTENTION, **UNTIMED)
    assert run.column("size_quantiles") == [[30, 49, 100]] * 3


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("query_len,context_len\n1,5\n2,6\n", None, ["'context_len'", "include the queries"]),
        ("q_len,k_len,kv_len\n1,5,5\n2,6,7\n", None, ["'k_len', 'kv_len'", "--column"]),
        ("q_len,kv_len\n1,5\n2,6\n", "kv_len,q_len", ["queries first"]),
        ("q_len,kv_len\n1,5\n2,-6\n", None, ["line 3", "-6"]),
        ("q_len,context_len\n1,5\n100,0\n", "q_len,context_len", ["line 3", "too few"]),
        ("num_scheduled_tokens,num_computed_tokens\n9,0\n1,9\n", "1,2", ["line 2", "too few"]),
        ('q_lens,seq_lens\n"[9, 3]","[9, 8]"\n"[1]","[4]"\n', "1,2", ["a list of lengths"]),
        ("1,5\n2,6\n", None, ["no column is clearly the size"]),
    ],
)
def test_an_ambiguous_file_is_refused(jagbench, write, text, column, words):
    run = jagbench.sweep(sizes=write("step.csv", text), column=column, **ATTENTION)
    run.assert_refused("step.csv", *words)


def test_a_column_of_lengths_is_not_displaced(sizes_in, write):
    assert sizes_in(write("step.csv", "queries,keys,length\n1,5,30\n2,6,40\n")) == [30, 40]


def test_what_cannot_take_pairs_says_so(jagbench):
    jagbench.sweep(sizes="q1s9").assert_refused("sum takes lengths", "query and key lengths")
    run = jagbench.sweep(sizes="q1s9", kv_sizes="ud-ewt", **ATTENTION)
    run.assert_refused("gives each item its keys", "'ud-ewt'")
    advice = jagbench("advise", "--op", "attention", "--sizes", "q4s9_q1s9")
    advice.assert_refused("only for decoding", "4 queries")


def test_paged_and_unpaged_attention_do_the_same_work(jagbench):
    run = jagbench.sweep(
        op="attention,paged_attention", sizes="q3s20_2q1s7", heads=1, param="causal=true"
    )
    seen = 18 + 19 + 20 + 2 * 7
    assert run.column("status", "rows", "useful_flops") == [("ok", 74, 4 * 4 * seen)] * 2


def test_a_table_names_a_window_even_if_all_its_cells_have_it(jagbench):
    flags = "--op attention,paged_attention --sizes q1s20 --dim 8 --min-time 0.01 --out run"
    run = jagbench("sweep", *flags.split(), "--param", "causal=true", "--param", "window=8")
    assert run.stdout.count("window=8") == 1


def test_the_usual_batch_of_experts_is_the_whole_layer(jagbench):
    run = jagbench.sweep(sizes="moe-experts", batch=[64, "all"], **UNTIMED)
    drawn, whole = run.column("items", "longest", "size_quantiles")
    assert drawn == whole
    assert whole[:2] == (64, 504)
