"""Reads a whole source, shard by shard."""

import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from . import names
from .choice import Choice, choose
from .formats import Counted, tables_in
from .readings import Cells, Lengths, Numbers, Tally
from .request import MOST_ITEMS, RefusalError, Request, quote
from .sources import find_source, naming
from .table import DEEPEST_NESTING, Table
from .tokens import cached, load_tokenizer, text_lengths

Block = list[Numbers]  # Each side's values, for some items.
_DAMAGE = (OSError, EOFError, ValueError, KeyError, SyntaxError, pa.ArrowException)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """What the libraries raise for a bad file becomes a refusal."""
    try:
        yield
    except UnicodeError as error:
        raise RefusalError(f"its text is not UTF-8 or UTF-16; save it as UTF-8 ({error})") from None
    except MemoryError:
        raise RefusalError("it does not fit in memory; save it as JSON Lines or Parquet") from None
    except RecursionError:
        raise RefusalError(f"it nests more than {DEEPEST_NESTING} deep") from None
    except (*_DAMAGE, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, OSError) and error.filename:
            raise RefusalError(f"cannot read {quote(error.filename)}: {error.strerror}") from None
        raise RefusalError(f"it is damaged or cut short: {str(error)[:200]}") from None


class Reader:
    def __init__(self, request: Request) -> None:
        self._request, self._tokenizer = request, load_tokenizer(request.tokenizer)
        self._lengths, self._tally = Lengths(request), Tally()
        self._rows = self._items = self._stored_bytes = 0
        self.choice: Choice | None = None  # In the first shard.

    def blocks(self) -> Iterator[Block]:
        request = self._request
        with _refusing_damage():
            source, root = find_source(request)
        if isinstance(source, Table):
            yield from self._blocks_in([source], None)
            source = []
        for done, path in enumerate(source):
            with naming(path, root), _refusing_damage():
                for block, share in self._blocks_of_file(path):
                    request.show_progress((done + min(share, 1)) / len(source), self._rows)
                    yield block
        yield from self._repeated([self._lengths.scaled(self._tally.counts())])
        if not self._items:
            raise RefusalError(f"it holds no {','.join(request.expected.sides)}")
        request.notes += [f"read {len(source)} shards"] * (len(source) > 1)
        if rounded := self._lengths.rounded_away:
            request.notes.append(f"--scale rounds {rounded} of its sizes down to 0")

    def _blocks_of_file(self, path: Path) -> Iterator[tuple[Block, float]]:
        """Each with the share of the file that has been read."""
        size, before = path.stat().st_size if path.is_file() else 0, self._rows
        self._stored_bytes += size
        is_input = str(path) == "-" and not path.exists()
        with sys.stdin.buffer if is_input else path.open("rb") as file:
            tables = tables_in(counted := Counted(file), size, path.name, self._request)
            rows = max((table.rows for table in tables), default=0)
            self._require_room(0 if self._request.count_by or tables[1:] else rows)
            for block in self._blocks_in(tables, path if size else None):
                yield block, (self._rows - before) / rows if rows else size and counted.count / size

    def _blocks_in(self, tables: list[Table], path: Path | None) -> Iterator[Block]:
        request = self._request
        if not (tables := [table for table in tables if any(table.sample)]):
            return  # A shard may be empty.
        columns, kind, counts = choice = choose(tables, request)
        first = self.choice = self.choice or choice
        if len({(*map(str, each), each[0].type is list) for each in (columns, first.columns)}) > 1:
            raise RefusalError(f"its sizes are in column {columns[0]}, unlike the first shard's")
        wanted = sorted({column.position for column in columns + counts})
        batches = (
            [Cells(each, values[wanted.index(each.position)], places) for each in columns + counts]
            for values, places in columns[0].table.read(wanted)
        )
        if request.tokenizer:
            yield from self._text_blocks((cells[0] for cells in batches), columns[0].label, path)
            return
        for cells in batches:
            self._rows += len(cells[0])
            repeats = cells.pop().whole("count", 0, MOST_ITEMS).astype(np.int64) if counts else None
            if request.count_by:
                self._tally.add(cells[0])
                yield [np.empty(0)]
            elif kind.sides[1:]:
                sides = [cells[i].whole(side, *kind[1:]) for i, side in enumerate(kind.sides)]
                if kind == request.kinds[-1] and names.says(columns[1].name, names.CONTEXT):
                    why = "{} keys are too few to include the queries; add the queries to them"
                    cells[1].require(sides[1] >= sides[0], why)
                yield from self._repeated(sides, repeats)
            else:
                yield from self._repeated([self._lengths.read(cells)], repeats)

    def _text_blocks(self, texts: Iterator[Cells], name: str, path: Path | None) -> Iterator[Block]:
        request, tokenizer = self._request, self._tokenizer
        lengths: Iterator[Numbers] = (text_lengths(cells, tokenizer, request) for cells in texts)
        if tokenizer and path:
            lengths = cached(lengths, path, name + tokenizer.to_str(), request)
        for some in lengths:
            self._rows += len(some)
            yield from self._repeated([self._lengths.scaled(some)])

    def _require_room(self, items: int) -> None:
        if self._items + items > (most := max(MOST_ITEMS, self._stored_bytes // 2 + 1)):
            raise RefusalError(f"there are more than {most} items")

    def _repeated(self, sides: Block, counts: Numbers | None = None) -> Iterator[Block]:
        self._require_room(items := len(sides[0]) if counts is None else int(counts.sum()))
        self._items += items
        ends, step = np.cumsum([] if counts is None else counts), 1 << 20
        for first in range(0, items, step):
            rows = np.arange(first, min(first + step, items))
            rows = rows if counts is None else ends.searchsorted(rows, "right")
            yield [side[rows] for side in sides]
