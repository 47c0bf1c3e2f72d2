"""Which columns hold the sizes. It takes one unasked only if nothing else could be meant."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from . import names
from .advice import is_padded, looks_like_ids, refusal
from .request import Kind, RefusalError, Request, quote
from .table import Column, Table


class Choice(NamedTuple):
    columns: list[Column]
    kind: Kind
    counts: list[Column]  # In a histogram, the one that repeats its row.


def choose(tables: list[Table], request: Request) -> Choice:
    """Each of `tables` must have a row. The first call drops a tokenizer that is not needed."""
    if request.only_texts and request.tokenizer and not _means_text(tables, request):
        request.tokenizer = ""
    request.only_texts = False
    unasked = _only_text if request.tokenizer else _evident
    first, *_ = columns = (_asked if request.asked else unasked)(tables, request)
    if not request.asked and (first.name or first.type is list or first.table.names[1:]):
        lists = "the lengths of the lists in " * (first.type is list and not request.tokenizer)
        request.notes.append(f"took {lists}column {' and '.join(map(str, columns))} for the sizes")
    request.notes += first.table.notes
    if request.tokenizer and not first.texts:
        raise refusal(f"column {first} holds no text", tables)
    if request.count_by or request.tokenizer:
        return Choice(columns, request.kinds[0], [])
    if first.disguise:
        raise refusal(f"column {first} holds {first.disguise}", tables)
    sides = 1 if request.span else len(columns)
    pairs = request.kinds[-1:] if sides == 2 and _are_paired(columns, request) else []
    kinds = [
        kind for kind in (request.expected, *pairs, *request.kinds) if len(kind.sides) == sides
    ]
    for column in columns if pairs else ():
        if column.type is list and names.says(column.name, names.LENGTHS):
            raise RefusalError(
                f"column {column} holds a list of lengths in each row; "
                "give each item a row of its own"
            )
    if not kinds:
        raise RefusalError(f"no op takes {len(columns)} numbers for an item")
    others = [each for each in first.table.columns if each not in columns and not each.steps]
    # Cell ids rest on only the one spelling counting among images.
    pattern = "^count$" if sides > 1 else names.COUNT
    counts = [each for each in others if names.says(each.name, pattern) and not request.offsets][:1]
    request.notes += [f"repeated each row by its {each}" for each in counts]
    is_weighted = len(others) == 1 and names.says(others[0].name, names.WEIGHT)
    if is_weighted and not request.asked and len(set(first.sizes)) == len(first.sizes):
        raise refusal(f"if it is a histogram, rename column {others[0]} to count", tables)
    return Choice(columns, kinds[0], counts)


def _are_paired(columns: list[Column], request: Request) -> bool:
    """Whether two columns are queries and keys, by their names or by what the ops take."""
    first, second = (column.name for column in columns)
    if request.expected.sides[1:]:
        return False
    if names.says(first, names.KEYS, names.SEQUENCE) and names.says(second, names.QUERIES):
        raise RefusalError(
            f"--column takes the queries first, and then the keys: {columns[1]}, {columns[0]}"
        )
    if names.says(first, "height|^h$") or names.says(second, "width|^w$"):
        return False
    return request.takes_pairs or names.says(first, names.QUERIES)


def _means_text(tables: list[Table], request: Request) -> bool:
    """Unasked, ready lengths or token ids come before a text that lies beside them."""
    if request.count_by or request.span or request.offsets or request.scale:
        return False
    plain = replace(request, tokenizer="", notes=[])
    try:
        first, *_ = (_asked if request.asked else _evident)(tables, plain)
    except RefusalError:
        return any(column.is_prose for table in tables for column in table.columns)
    return bool(first.texts) and (first.type is str or first.is_prose)


def _find(tables: list[Table], asked: str) -> list[Column]:
    """Those that `asked` may mean: by number, by name, or by the end of a name in any spelling."""
    folded = names.folded(asked)
    tests: list[Callable[[Column], bool]] = [
        lambda column: asked == str(column.number or ""),
        lambda column: asked == column.label,
        lambda column: asked == column.name,
        lambda column: folded in {names.folded(column.label), names.folded(column.name)} - {""},
        lambda column: not asked.isdigit() and column.label.lower().endswith(f".{asked.lower()}"),
    ]
    columns = [column for table in tables for column in table.columns]
    return next(filter(None, (list(filter(test, columns)) for test in tests)), [])


def _of_items(tables: list[Table]) -> list[Table]:
    """In COCO's format, the other lists have ids and sizes too."""
    return [table for table in tables if table.title == "images"] or tables


def _asked(tables: list[Table], request: Request) -> list[Column]:
    is_one_name = any(request.asked in table.names for table in tables)
    parts = [request.asked] if is_one_name else [part.strip() for part in request.asked.split(",")]
    takes_one = request.count_by or request.tokenizer
    if (request.span and len(parts) != 2) or (takes_one and len(parts) != 1):
        raise RefusalError("--span takes two columns, and --count-by and --tokenizer take one")
    holding = tables
    for part in parts:
        if not (holding := list({column.table: None for column in _find(holding, part)})):
            raise refusal(f"there is no column {quote(part)}", tables)
    found = [_find(holding if request.count_by else _of_items(holding), part) for part in parts]
    for rivals in (each for each in found if each[1:]):
        raise refusal(f"the column could be {' or '.join(map(str, rivals[:12]))}", tables)
    return [each[0] for each in found]


def _only_text(tables: list[Table], _request: Request) -> list[Column]:
    columns = [column for table in tables for column in table.columns]
    texts = [column for column in columns if column.is_prose] or columns
    if len(texts) != 1:
        raise refusal("--tokenizer needs --column here", tables)
    return texts


def _evident(tables: list[Table], request: Request) -> list[Column]:
    """Cell ids rest on a file's sizes, so queries and keys never displace a column of lengths."""
    numbers = [c for table in tables for c in table.columns if c.type is float and not c.parent]
    queries, keys, sequences, contexts = (
        [column for column in numbers if names.says(column.name, pattern)]
        for pattern in (names.QUERIES, names.KEYS, names.SEQUENCE, names.CONTEXT)
    )
    pair = queries + (keys := keys or sequences)
    is_pair = len(queries) == len(keys) == 1 and queries[0].table is keys[0].table
    try:
        columns = _lengths_or_images(tables, request)
    except RefusalError:
        if not queries or request.scale or request.offsets:
            raise
        if is_pair:
            return pair
        if keys and (queries[1:] or keys[1:]):
            why = f"the queries and keys could be any of {', '.join(map(str, pair))}"
        elif contexts and not keys:
            why = f"the keys include the queries, and column {contexts[0]} may not"
        else:
            raise
        raise refusal(f"{why}; --column QUERIES,KEYS names the two", tables) from None
    if is_pair:
        request.notes.append(f"for queries and keys, give --column {pair[0].label},{pair[1].label}")
    return columns


def _lengths_or_images(tables: list[Table], request: Request) -> list[Column]:
    if tables[1:] and any(names.says(table.names[0], names.OFFSETS) for table in tables):
        # Beside offsets, a flat array of tokens holds the values of a ragged tensor.
        tables = [each for each in tables if not names.says(each.names[0], names.PARTS)] or tables
    likely = _of_items(tables)
    with_sides = [sides for table in likely if (sides := _named_sides(table, request))]
    if len(with_sides) == 1:
        return with_sides[0]
    columns = [each for table in likely for each in table.columns if not each.parent]
    if len(tables) == 1 and all(column.name in ("", "index") for column in columns):
        return _only_unnamed(tables, request)
    named = [column for column in columns if _is_named_size(column, request)]
    whole = [each for each in named if 2 * sum(n % 1 > 0 for n in each.sizes) <= len(each.sizes)]
    if not named or with_sides:
        raise refusal("no column is clearly the size", tables)
    first, *rivals = named = named if request.scale else whole or named
    if any(map(is_padded, named)):
        raise refusal("its lists seem padded; with --column their padding would count", tables)
    # A tokenizer's ids and its mask are one answer.
    if any(list not in (each.type, first.type) or each.sizes != first.sizes for each in rivals):
        raise refusal(f"the size could be column {' or '.join(map(str, named[:12]))}", tables)
    return [first]


def _named_sides(table: Table, request: Request) -> list[Column]:
    columns = [column for column in table.columns if column.type is float and not column.parent]
    for kind in (request.expected, *request.kinds[:-1]):
        found = [names.side_among([column.name for column in columns], side) for side in kind.sides]
        if len(set(found) - {None}) == len(found) > 1:
            return [columns[i] for i in found if i is not None]
    return []


def _is_named_size(column: Column, request: Request) -> bool:
    if column.type is list:
        return names.says(column.name, names.PARTS) and not column.disguise
    is_total = names.says(column.name, names.OFFSETS, names.END)
    could_be = column.type is float or len(column.table.names) == 1
    return could_be and (request.offsets if is_total else names.says_size(column.name))


def _only_unnamed(tables: list[Table], request: Request) -> list[Column]:
    columns = [c for c in tables[0].columns if c.present and not c.name and not c.parent]
    numeric = [column for column in columns if column.type in (float, list)]
    sides = request.expected.sides
    if sides[1:] and columns[1:]:
        if len(numeric) == len(columns) == len(sides):
            return numeric
        raise refusal(f"no header names the {' and the '.join(sides)}", tables)
    chosen = numeric if columns[1:] else columns
    if len(chosen) != 1 or any(each.is_prose for each in columns):
        raise refusal("no column is clearly the size, though --column N can name one", tables)
    if looks_like_ids(chosen[0]):
        advice = f"only if they are sizes, give --column {chosen[0].number}"
        raise refusal(f"its numbers look like ids or labels; {advice}", tables)
    return chosen
