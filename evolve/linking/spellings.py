"""The index of a source's text values, by how a question would spell them. A database's is stored."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from evolve.language.words import tokens
from evolve.sources.database import MOST_VALUES, DatabaseSource
from evolve.sources.dialects import as_text, quote
from evolve.sources.engines.results import Limits
from evolve.sources.protocol import Cell, Column, QueryError, Source, Table

Holder = tuple[str, str, Cell]
"""A column as `table.column`, its domain, and a value that it holds."""

LONGEST_VALUE = 16
"""In words."""
_OUTLINES = Limits(seconds=60, rows=200_000, bytes=1 << 26)
_LAST = chr(0x10FFFF)


def spelling_of(text: str) -> str:
    return " ".join(token for token, _, _ in tokens(text))


@dataclass
class _Indexed:
    """One column's values, in the order of their spellings."""

    table: str
    column: Column
    spellings: list[str]
    values: list[Cell]
    outlines: Collection[str] | None
    """If it has too many values to hold, the `_outline` of each. With none at all, any text may be one."""
    width: int
    looked_up: set[str] = field(default_factory=set)

    def starting_with(self, start: str) -> range:
        return range(bisect_left(self.spellings, start), bisect_left(self.spellings, start + _LAST))

    def may_hold(self, text: str) -> bool:
        return not self.outlines or _outline(text[: self.width], len(text)) in self.outlines


class Spellings:
    """Says which columns hold a value. Only the part of the index that a question needs is unpacked."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._columns = [each for table in source.survey().tables for each in _indexed(source, table)]
        self._added: dict[str, list[Holder]] = defaultdict(list)
        self._starting = cache(self._unpacked)
        self._with_initial = cache(self._listed)
        self._only_exact: set[str] = set()

    def holders(self, spelling: str) -> list[Holder]:
        return [*self._added.get(spelling, ()), *self._starting(spelling[:2]).get(spelling, ())]

    def with_initial(self, letter: str) -> list[str]:
        """The spellings that a typo with this first letter may stand for."""
        added = [each for each in self._added if each[0] == letter and each not in self._only_exact]
        return [*added, *self._with_initial(letter)] if added else self._with_initial(letter)

    def add(self, text: str, table: str, column: Column, value: Cell, only_exact: bool = False) -> None:
        """Know a value by another text, or one that no row holds."""
        spelling, holder = spelling_of(text), (f"{table}.{column.name}", column.domain, value)
        if _is_short(spelling) and holder not in self.holders(spelling):
            self._added[spelling].append(holder)
            self._only_exact |= {spelling} if only_exact else set()

    def look_up(self, texts: Iterator[str]) -> None:
        """Ask the source for those of these texts that may be among the values that the index lacks."""
        partly_read = [each for each in self._columns if each.outlines is not None]
        said = set(texts) if partly_read else set()
        for indexed in partly_read:
            path = f"{indexed.table}.{indexed.column.name}"
            wanted = {
                text
                for text in filter(indexed.may_hold, said - indexed.looked_up)
                if all(holder[0] != path for holder in self.holders(spelling_of(text)))
            }
            indexed.looked_up = wanted | (
                indexed.looked_up if len(indexed.looked_up) < MOST_VALUES else set()
            )
            with suppress(QueryError):
                for value in self._found(indexed, wanted) if wanted else ():
                    self.add(str(value), indexed.table, indexed.column, value)

    def _found(self, indexed: _Indexed, texts: set[str]) -> list[Cell]:
        """The usual letter cases come first, since an index of the column serves them."""
        dialect = self._source.survey().dialect
        name = as_text(quote(indexed.column.name, dialect), dialect)
        name = quote(indexed.column.name, dialect) if dialect in ("sqlite", "mysql") else name
        query = f"SELECT DISTINCT {name} FROM {quote(indexed.table, dialect)} WHERE "
        cases = sorted({case for text in texts for case in (text, text.title(), text.upper(), text.lower())})
        rows = self._source.answer("sql", [f"{query}{name} IN :texts"], {"texts": cases}).value
        if not rows and indexed.outlines:
            rows = self._source.answer("sql", [f"{query}LOWER({name}) IN :texts"], {"texts": cases}).value
        return [value for (value,) in rows]

    def _unpacked(self, start: str) -> dict[str, list[Holder]]:
        holders = defaultdict(list)
        for each in self._columns:
            path = f"{each.table}.{each.column.name}"
            places = each.starting_with(start)
            for at in places:
                if len(start) < 2 and each.spellings[at] != start:
                    break
                holders[each.spellings[at]].append((path, each.column.domain, each.values[at]))
        return holders

    def _listed(self, letter: str) -> list[str]:
        return [each.spellings[at] for each in self._columns for at in each.starting_with(letter)]


def _is_short(spelling: str) -> bool:
    return bool(spelling) and spelling.count(" ") < LONGEST_VALUE


def _outline(start: str, length: int) -> str:
    return f"{length} {start.lower()}"


def _indexed(source: Source, table: Table) -> list[_Indexed]:
    columns = [c for c in table.columns if c.type == "text" and c.role != "constant" and not c.split_into]
    read = partial(_read, source, table.name, columns)
    if columns and isinstance(source, DatabaseSource):
        kept = source.recall(["spellings", [column.name for column in columns]], table.name, read)
    else:
        kept = read()
    return [
        _Indexed(table.name, column, spellings, values, outlines and set(outlines), width)
        for column, (spellings, values, outlines, width) in zip(columns, kept, strict=True)
    ]


def _read(source: Source, table: str, columns: list[Column]) -> list[list[Any]]:
    read = []
    for column in columns:
        try:
            values = source.values(table, column.name, MOST_VALUES)
            is_whole = len(values) < MOST_VALUES or not source.survey().dialect
        except QueryError:  # They take too long to sort.
            values, is_whole = list(column.examples), False
        spelt = [(spelling, each) for each in values if _is_short(spelling := spelling_of(str(each)))]
        spelt.sort(key=lambda pair: pair[0])
        # Long texts are no values that a question would spell out.
        outlines = (None, 0) if is_whole or not spelt else _outlines(source, table, column)
        read.append([[spelling for spelling, _ in spelt], [value for _, value in spelt], *outlines])
    return read


def _outlines(source: Source, table: str, column: Column) -> tuple[list[str], int]:
    """How each value starts and how long it is, which spares most questions a look at the table."""
    dialect = source.survey().dialect
    text = as_text(quote(column.name, dialect), dialect)
    length = f"{'CHAR_LENGTH' if dialect == 'mysql' else 'LENGTH'}({text})"
    for width in (4, 1) if isinstance(source, DatabaseSource) else ():
        assert isinstance(source, DatabaseSource)
        query = f"SELECT DISTINCT SUBSTR({text}, 1, {width}), {length} FROM {quote(table, dialect)}"
        with suppress(QueryError):  # They are too many.
            rows = source.run(f"{query} WHERE {text} IS NOT NULL", _OUTLINES).value
            return sorted({_outline(*row) for row in rows}), width
    return [], 0
