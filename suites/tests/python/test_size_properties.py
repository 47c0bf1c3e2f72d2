"""Seeded properties of the size readers, which run in this process so that many cases are quick."""

import csv
import io
import json
import random

import pytest

from driver import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")

CASES = 400
TEXTS = ["so it is", "a, b; c", 'he said "no"', "two\nlines", "# not a comment", "é 12", '5" disk']
SAMPLES = [
    '# tokens\nlength\n12\n0\n"1,500"\n1e3\n',
    'Title\n\n,path,length,label\n0,"a,\n""b",12,\n1,c,7,x\n',
    "length;count\n1 024;2\n12,0;3\n",
    "/data\na.flac\t12\nb.flac\t7\n",
    "utt1 12,80 \nutt2 7,80 \n",
    "# file,width,height\na,4,5\nb,6,7\n",
    'text,input_ids\nhi,"[1, 2]"\nho,[3]\n',
    '{"id": "a\\"", "input_ids": [1, 2], "m": {"x": NaN}}\n{"input_ids": []}\n',
    '{"info": {}, "tags": ["a"], "images": [{"height": 4, "width": 5}], "n": [[1], [2, 3]]}',
    '{"a": {"length": 3}, "b": {"length": 4}}',
    '[{"m": [{"role": "a", "content": "b c"}], "attention_mask": [1, 0], "start": 1, "end": 2}]',
    "x = tensor([ 0,  3,\n  7], device='cuda:0', size=(3,))\n",
    "[[4 5]\n [6 7]]",
    "q_len,kv_len,context_len\n1,512,511\n3,20,17\n",
]
PIECES = [
    *"\"',;\t \n#[]{}():\\-.09=/|\0\x1b\xa0",
    "1e999",
    "...",
    "null",
    "total",
    "::",
    "9" * 400,
]
SETTINGS = [
    *[{}] * 3,
    *({"column": name} for name in ("1", "2", "length", "2,1", "m.content")),
    {"scale": 2.5},
    {"offsets": True},
    {"count_by": "1"},
    {"span": "1,2"},
    {"tokenizer": "words"},
    {"tokenizer": "chars", "column": "1"},
]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Each side's values, or else the refusal."""
    monkeypatch.syspath_prepend(ROOT / "impl/python")
    from jagbench._sizes import reader, request, text

    kinds = [request.Kind(["length"], 0, 2**36), request.Kind(["height", "width"], 1, 2**20)]
    kinds.append(request.Kind(["query_length", "key_length"], 0, 2**30))
    usual = {"tokenizer": "", "column": "", "count_by": "", "span": "", "scale": None}
    # Small blocks put rows and quotes astride their ends, and mix the two ways of parsing.
    monkeypatch.setattr(text, "_BLOCK", 600)

    def read(content, **settings):
        (tmp_path / "saved").write_bytes(content)
        given = usual | {"offsets": False} | settings
        try:
            blocks = list(
                reader.Reader(
                    request.Request(str(tmp_path / "saved"), kinds, kinds[0], **given)
                ).blocks()
            )
        except request.RefusalError as error:
            return str(error)
        blocks = [block for block in blocks if len(block[0])]
        return [[n for part in side for n in part.tolist()] for side in zip(*blocks, strict=True)]

    return read


@pytest.mark.parametrize(
    ("keys", "column", "sizes"),
    [
        (["text"], "", [3, 2]),
        (["text", "length"], "", [7, 9]),
        (["text", "input_ids"], "", [1, 4]),
        (["text", "length"], "text", [3, 2]),
        (["text", "length"], "length", [7, 9]),
        (["messages", "length"], "messages.content", [3, 2]),
    ],
)
def test_a_models_tokenizer_is_used_only_for_text(read, keys, column, sizes):
    records = [
        {"text": text, "length": length, "input_ids": ids, "messages": [{"content": text}]}
        for text, length, ids in [("so it is", 7, [5]), ("and so", 9, [5, 6, 7, 8])]
    ]
    lines = "".join(json.dumps({key: record[key] for key in keys}) + "\n" for record in records)
    assert read(lines.encode(), tokenizer="words", only_texts=True, column=column) == [sizes]


def saved_table(rng, records):
    """As one of the ordinary programs might save them."""
    if rng.random() < 0.2:
        return "".join(json.dumps(each) + rng.choice(["\n"] * 20 + ["\n\n"]) for each in records)
    text = io.StringIO()
    text.write(rng.choice(["", "", "Exported data\n\n", "# a comment, by hand\n"]))
    columns = rng.sample(list(records[0]), len(records[0]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    ending = rng.choice(["\n", "\r\n"])
    writer = csv.DictWriter(
        text, columns, delimiter=rng.choice(",;\t|"), quoting=quoting, lineterminator=ending
    )
    writer.writeheader()
    for record in records:
        writer.writerow(record)
        text.write(rng.choice([""] * 60 + [ending]))
    return text.getvalue()


def test_a_table_gives_its_sizes_however_it_was_saved(read):
    rng = random.Random(0)
    for _ in range(CASES):
        texts = rng.sample(TEXTS, rng.randint(1, 3))
        records = [
            {
                "user": f"u{rng.randrange(9)}",
                "text": rng.choice(["and so on"] * 9 + texts),
                "length": rng.randrange(3000),
            }
            for _ in range(rng.randint(2, 120))
        ]
        users = [each["user"] for each in records]
        settings, expected = rng.choice(
            [
                ({}, [each["length"] for each in records]),
                ({"count_by": "user"}, [users.count(user) for user in dict.fromkeys(users)]),
                ({"column": "text", "tokenizer": "chars"}, [len(each["text"]) for each in records]),
            ]
        )
        content = saved_table(rng, records)
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16"])
        assert read(content.encode(encoding), **settings) == [expected], (content, settings)


def test_a_damaged_file_is_read_within_the_limits_or_refused(read):
    rng, outcomes = random.Random(0), set()
    for _ in range(5 * CASES):
        text = rng.choice(SAMPLES)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = (
                text[:at]
                + rng.choice([*PIECES, *[""] * 9])
                + text[at + rng.choice([0, 0, 1, 5, 99]) :]
            )
        found = read(text.encode(), **rng.choice(SETTINGS))
        outcomes.add(type(found))
        if isinstance(found, str):
            # That is said only of what a library could not read, and none reads these.
            assert "damaged" not in found, text
        else:
            assert all(n % 1 == 0 and 0 <= n <= 2**36 for side in found for n in side), text
            assert len({len(side) for side in found}) == 1, text
    assert outcomes == {str, list}
