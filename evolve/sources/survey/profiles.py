"""Reads a table, or a sample of a large one, and counts what each column holds."""

import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from evolve.sources.dialects import placeholder, quote
from evolve.sources.engines.protocol import Declaration, Engine
from evolve.sources.engines.results import Limits, Rows
from evolve.sources.protocol import Cell, ColumnType, QueryError, Role
from evolve.sources.survey.column_types import as_number, column_type, is_missing
from evolve.sources.survey.names import words
from evolve.sources.views import ViewedEngine

LARGE_ROWS = 50_000
"""A table with more is sampled for trials, and is not read again whenever it changes."""
SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 200_000
COUNTED_CELLS = 3_000_000
"""In a table with more, distinct values are counted only in the columns that may be keys."""
COUNTED_ROWS = 10_000_000
CLIP = 300
SURVEY_LIMITS = Limits(seconds=20, rows=SAMPLE_ROWS, bytes=4 * CLIP * SAMPLE_CELLS, clip=CLIP)
REMEMBERED = replace(SURVEY_LIMITS, remember=True)
_EMPTY_DATE = re.compile(r"\bdate$|^date\b|ed (?:at|on)$")
_FEW_VALUES = 100
_MOST_RARE_ROWS = 1_000


@dataclass(eq=False)
class Profile:
    """One column. `counts` is of the rows that were read; the other figures are of the whole table."""

    table: Declaration
    name: str
    type: ColumnType
    counts: Counter[Cell]
    stored_as_text: bool
    sampled: bool
    rows: int
    nulls: int
    distinct: int
    low: Cell
    high: Cell
    role: Role = "text"
    complete: bool = False
    """It is sampled, but `counts` has each of its values, since the table was searched for others."""

    @property
    def path(self) -> str:
        return f"{self.table.name}.{self.name}"

    @property
    def uniqueness(self) -> float:
        return self.distinct / max(1, self.rows - self.nulls)

    @property
    def is_primary_key(self) -> bool:
        return self.table.primary_key == [self.name]


@dataclass
class TableProfile:
    declaration: Declaration
    rows: int
    sample: Rows
    columns: list[Profile]
    estimated: str = ""
    """Which of its figures are a sample's."""

    def to_json(self) -> dict[str, Any]:
        columns = [vars(each) | {"table": None, "counts": list(each.counts.items())} for each in self.columns]
        return vars(self) | {"declaration": None, "columns": columns}

    @classmethod
    def from_json(cls, kept: dict[str, Any], table: Declaration) -> "TableProfile":
        columns = [
            Profile(**each | {"table": table, "counts": Counter(dict(each["counts"]))})
            for each in kept["columns"]
        ]
        return cls(table, kept["rows"], kept["sample"], columns, kept["estimated"])


def read_sample(engine: Engine, table: Declaration, limits: Limits = SURVEY_LIMITS) -> tuple[Rows, int]:
    """All the rows of a small table or a sample of a large one, and about how many rows it has."""
    relation = quote(table.name, engine.dialect)
    rows = table.estimated_rows
    if rows <= LARGE_ROWS:
        ((rows,),) = engine.run(f"SELECT COUNT(*) FROM {relation}", [], REMEMBERED).value
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, len(table.columns)))
    read: Rows = []
    if rows > size and isinstance(engine, ViewedEngine) and engine.views.changes(table.name):
        read = _spread_of_view(engine, table, size, rows)
    elif rows > size:
        with suppress(QueryError):  # Views, and SQLite's tables without a rowid, may not allow it.
            query = f"{_select(table, engine.dialect)} {relation} {spread(engine, table, size, rows)}"
            read = engine.run(f"{query} LIMIT {size}", [], limits).value
    if len(read) < size // 4:
        read = engine.run(f"{_select(table, engine.dialect)} {relation} LIMIT {size}", [], limits).value
        rows = rows if len(read) == size else len(read)
    return read, max(rows, len(read))


def profile_table(engine: Engine, table: Declaration) -> TableProfile:
    read, rows = read_sample(engine, table)
    cells = {name: [row[place] for row in read] for place, name in enumerate(table.columns)}
    rare, complete = _rare_values(engine, table, cells) if len(read) < rows else ({}, [])
    columns = [_profile(table, name, [*cells[name], *rare.get(name, ())], rows) for name in table.columns]
    profile = TableProfile(table, rows, read[:5], columns, "figures" * (len(read) < rows))
    for column in columns:
        if column.name in complete and all(len(str(value)) < CLIP for value in column.counts):
            column.complete, column.distinct = True, len(column.counts)
    with suppress(QueryError):
        if profile.estimated:
            _count_in_engine(engine, profile)
    return profile


def _rare_values(
    engine: Engine, table: Declaration, cells: dict[str, list[Cell]]
) -> tuple[dict[str, list[Cell]], list[str]]:
    """The values that a sample missed where it found few, and the columns that have no more."""
    seen = {name: set(values) - {None} for name, values in cells.items()}
    few = [
        name
        for name, values in seen.items()
        if len(values) <= _FEW_VALUES
        and column_type(table.columns[name], values) in ("text", "integer", "boolean")
    ]
    rare: dict[str, list[Cell]] = {name: [] for name in few}
    # One column with many rare rows may fill the result, so the scan is repeated without what it found.
    for _ in range(3 if few else 0):
        values, tests = list[Cell](), []
        for name in few:
            marks = [placeholder(len(values) + n + 1, engine.dialect) for n in range(len(seen[name]))]
            values += sorted(seen[name], key=str)
            tests.append(
                quote(name, engine.dialect) + (f" NOT IN ({', '.join(marks)})" if marks else " IS NOT NULL")
            )
        names, relation = (
            ", ".join(quote(name, engine.dialect) for name in few),
            quote(table.name, engine.dialect),
        )
        query = f"SELECT {names} FROM {relation} WHERE {' OR '.join(tests)} LIMIT {_MOST_RARE_ROWS}"
        try:
            found = engine.run(query, values, SURVEY_LIMITS).value
        except QueryError:
            break
        for place, name in enumerate(few):
            new = sorted({row[place] for row in found} - seen[name] - {None}, key=str)
            rare[name] += new
            seen[name].update(new)
        if len(found) < _MOST_RARE_ROWS:
            return rare, few
        if not (few := [name for name in few if len(seen[name]) <= _FEW_VALUES]):
            break
    return rare, []


def _select(table: Declaration, dialect: str) -> str:
    return f"SELECT {', '.join(quote(name, dialect) for name in table.columns)} FROM"


def _spread_of_view(engine: ViewedEngine, table: Declaration, size: int, rows: int) -> Rows:
    """The stored rows are sampled first, so that the view is worked out for those alone."""
    relation = quote(table.name, engine.dialect)
    with suppress(QueryError):  # A derived table has no row ids, nor has one behind a screen.
        sample = f"SELECT * FROM {relation} {spread(engine.untouched, table, size, rows)}"
        query = f"{engine.views.sampled(table.name, sample)} LIMIT {size}"
        return list(engine.beneath.run(query, [], SURVEY_LIMITS).value)
    numbered = f"(SELECT ROW_NUMBER() OVER () AS row_place, whole.* FROM {relation} AS whole) AS numbered"
    query = f"{_select(table, engine.dialect)} {numbered} WHERE {_scattered('row_place', size, rows)}"
    with suppress(QueryError):
        return list(engine.run(f"{query} LIMIT {size}", [], SURVEY_LIMITS).value)
    return []


def _scattered(number: str, size: int, rows: int) -> str:
    return f"ABS({number} % 1000003) * 618033 % 1000003 < {1000003 * size // rows}"


def spread(engine: Engine, table: Declaration, size: int, rows: int, by_pages: bool = False) -> str:
    """A clause for rows from all over the table, the same each time: its first rows may be of one kind."""
    relation = quote(table.name, engine.dialect)
    if engine.dialect == "sqlite":
        clause = _spread_by_rowid(engine, relation, size, rows)
    elif engine.dialect == "duckdb" and table.view:
        clause = f"USING SAMPLE reservoir({size} ROWS) REPEATABLE (0)"
    elif engine.dialect == "duckdb":
        clause = f"WHERE hash(rowid) % {rows} < {size * 9 // 10}"
    elif engine.dialect == "mysql":
        clause = f"WHERE RAND(0) < {0.9 * size / rows:.12f}"
    else:
        method = (
            "SYSTEM" if by_pages or rows > COUNTED_ROWS else "BERNOULLI"
        )  # Whole pages, without a full scan.
        clause = f"TABLESAMPLE {method} ({90 * size / rows:.9f}) REPEATABLE (0)"
    return clause


def _spread_by_rowid(engine: Engine, relation: str, size: int, rows: int) -> str:
    ends = f"SELECT (SELECT MIN(_rowid_) FROM {relation}), (SELECT MAX(_rowid_) FROM {relation})"
    ((low, high),) = engine.run(ends, [], SURVEY_LIMITS).value
    if high - low < 2 * rows:
        chosen = random.Random(0).sample(range(low, high + 1), min(size, high + 1 - low))
        return f"WHERE _rowid_ IN ({', '.join(map(str, chosen))})"
    return f"WHERE {_scattered('_rowid_', size, rows)}"


def _profile(table: Declaration, name: str, cells: list[Cell], rows: int) -> Profile:
    counts = Counter(cells)
    del counts[None]
    kind = column_type(table.columns[name], counts)
    if kind == "text" and all(map(is_missing, counts)) and _EMPTY_DATE.search(" ".join(words(name))):
        kind = "date"  # An empty column of a file or a view has only its name to go by.
    numeric = kind in ("integer", "real")
    if numeric or kind in ("date", "datetime"):
        counts = Counter({value: count for value, count in counts.items() if not is_missing(value)})
    as_text = numeric and any(isinstance(value, str) for value in counts)
    if as_text:
        counts = Counter(as_number(value) for value in counts.elements())
    scale = rows / max(1, len(cells))
    present = round(counts.total() * scale)
    # Values seen once stand for those not seen at all; where nothing repeats, for the whole table.
    once = sum(count == 1 for count in counts.values())
    distinct = present if once == len(counts) else round(len(counts) + once * (scale**0.5 - 1))
    ends: list[Cell] = [None]
    if counts and kind != "other":
        ends = sorted(counts, key=lambda value: (value or 0) if numeric else str(value))
    return Profile(
        table,
        name,
        kind,
        counts,
        as_text,
        len(cells) < rows,
        rows,
        rows - present,
        distinct,
        ends[0],
        ends[-1],
    )


def _count_in_engine(engine: Engine, table: TableProfile) -> None:
    """Replace a sample's estimates with the engine's figures. One scan serves 200 columns."""
    is_small = table.rows * len(table.columns) <= COUNTED_CELLS
    countable = [each for each in table.columns if each.type != "other" and not each.stored_as_text]
    relation = quote(table.declaration.name, engine.dialect)
    for start in range(0, len(countable) or 1, 200):
        batch, figures = countable[start : start + 200], ["COUNT(*)"]
        for column in batch:
            name = quote(column.name, engine.dialect)
            ordered = column.type in ("integer", "real", "date", "datetime")
            ends = f"MIN({name}), MAX({name})" if ordered else "NULL, NULL"
            distinct = f"COUNT(DISTINCT {name})" if is_small or _may_be_a_key(column) else "NULL"
            figures.append(f"COUNT({name}), {distinct}, {ends}")
        ((rows, *row),) = engine.run(f"SELECT {', '.join(figures)} FROM {relation}", [], SURVEY_LIMITS).value
        for column in table.columns if not start else ():
            # The rows were only estimated until now.
            was_unique = column.distinct == column.rows - column.nulls
            column.rows, column.nulls = rows, round(column.nulls * rows / table.rows)
            column.distinct = rows - column.nulls if was_unique else column.distinct
        table.rows = rows
        for place, column in enumerate(batch):
            present, distinct, low, high = row[4 * place : 4 * place + 4]
            column.nulls, column.distinct = rows - present, distinct or min(present, column.distinct)
            # In SQLite, a stray word among numbers would be their maximum.
            if low is not None and high is not None and column_type("", [low, high]) != "text":
                column.low, column.high = low, high
    table.estimated = "" if is_small else "counts of distinct values"


def _may_be_a_key(column: Profile) -> bool:
    """Nothing repeats in its sample, and no constraint says that nothing does in the table."""
    is_unique = column.type in ("integer", "text") and len(column.counts) == column.counts.total()
    return is_unique and not column.is_primary_key and column.rows <= COUNTED_ROWS
