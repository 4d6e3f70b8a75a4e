"""Reads a table, or a sample of a large one, and counts what each column holds."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

from evolve.sources.dialects import placeholder, quote
from evolve.sources.engines.protocol import Declaration, Engine
from evolve.sources.engines.results import Limits, Rows
from evolve.sources.protocol import Cell, ColumnType, QueryError, Role
from evolve.sources.survey.column_types import as_number, column_type, is_missing
from evolve.sources.views import ViewedEngine

SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 200_000
COUNTED_CELLS = 3_000_000
"""The survey runs on every question, so a table with more is not counted column by column."""
COUNTED_ROWS = 10_000_000
CLIP = 300
SURVEY_LIMITS = Limits(seconds=20, rows=SAMPLE_ROWS, bytes=4 * CLIP * SAMPLE_CELLS, clip=CLIP)
_ONE_SCAN = replace(SURVEY_LIMITS, seconds=5)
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
    estimated: bool = False


def read_sample(engine: Engine, table: Declaration, limits: Limits = SURVEY_LIMITS) -> tuple[Rows, int]:
    """All the rows of a small table or a sample of a large one, and the number of rows that it has."""
    relation = quote(table.name, engine.dialect)
    rows = table.estimated_rows
    if rows <= COUNTED_ROWS:
        ((rows,),) = engine.run(f"SELECT COUNT(*) FROM {relation}", [], limits).value
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, len(table.columns)))
    read: Rows = []
    if rows > size and isinstance(engine, ViewedEngine) and engine.views.changes(table.name):
        read = _spread_of_view(engine, table, size, rows)
    elif rows > size:
        with suppress(QueryError):  # Views, and SQLite's tables without a rowid, may not allow it.
            spread = f"{_select(table, engine.dialect)} {relation} {_spread(engine, table, size, rows)}"
            read = engine.run(f"{spread} LIMIT {size}", [], limits).value
    if len(read) < size // 4:
        read = engine.run(f"{_select(table, engine.dialect)} {relation} LIMIT {size}", [], limits).value
    return read, max(rows, len(read))


def profile_table(engine: Engine, table: Declaration) -> TableProfile:
    read, rows = read_sample(engine, table)
    cells = {name: [row[place] for row in read] for place, name in enumerate(table.columns)}
    rare = _rare_values(engine, table, cells) if len(read) < rows else {}
    columns = [_profile(table, name, [*cells[name], *rare.get(name, ())], rows) for name in table.columns]
    profile = TableProfile(table, rows, read[:5], columns, estimated=len(read) < rows)
    if profile.estimated and rows * len(columns) <= COUNTED_CELLS:
        with suppress(QueryError):
            _count_in_engine(engine, quote(table.name, engine.dialect), columns)
            profile.estimated = False
    return profile


def _rare_values(engine: Engine, table: Declaration, cells: dict[str, list[Cell]]) -> dict[str, list[Cell]]:
    """The values that a sample missed, in the columns where it found few."""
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
            found = engine.run(query, values, _ONE_SCAN).value
        except QueryError:
            break
        for place, name in enumerate(few):
            new = sorted({row[place] for row in found} - seen[name] - {None}, key=str)
            rare[name] += new
            seen[name].update(new)
        if len(found) < _MOST_RARE_ROWS or not (
            few := [name for name in few if len(seen[name]) <= _FEW_VALUES]
        ):
            break
    return rare


def _select(table: Declaration, dialect: str) -> str:
    return f"SELECT {', '.join(quote(name, dialect) for name in table.columns)} FROM"


def _spread_of_view(engine: ViewedEngine, table: Declaration, size: int, rows: int) -> Rows:
    """The stored rows are sampled first, so that the view is worked out for those alone."""
    relation = quote(table.name, engine.dialect)
    with suppress(QueryError):  # A derived table has no row ids, nor has one behind a screen.
        sample = f"SELECT * FROM {relation} {_spread(engine.untouched, table, size, rows)}"
        query = f"{engine.views.sampled(table.name, sample)} LIMIT {size}"
        return list(engine.beneath.run(query, [], SURVEY_LIMITS).value)
    numbered = f"(SELECT ROW_NUMBER() OVER () AS row_place, whole.* FROM {relation} AS whole) AS numbered"
    query = f"{_select(table, engine.dialect)} {numbered} WHERE {_scattered('row_place', size, rows)}"
    with suppress(QueryError):
        return list(engine.run(f"{query} LIMIT {size}", [], _ONE_SCAN).value)
    return []


def _scattered(number: str, size: int, rows: int) -> str:
    return f"ABS({number} % 1000003) * 618033 % 1000003 < {1000003 * size // rows}"


def _spread(engine: Engine, table: Declaration, size: int, rows: int) -> str:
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
        method = "SYSTEM" if rows > COUNTED_ROWS else "BERNOULLI"  # Whole pages, without a full scan.
        clause = f"TABLESAMPLE {method} ({90 * size / rows:.9f}) REPEATABLE (0)"
    return clause


def _spread_by_rowid(engine: Engine, relation: str, size: int, rows: int) -> str:
    ends = f"SELECT (SELECT MIN(_rowid_) FROM {relation}), (SELECT MAX(_rowid_) FROM {relation})"
    ((low, high),) = engine.run(ends, [], SURVEY_LIMITS).value
    if high - low < 2 * rows:
        chosen = random.Random(0).sample(range(low, high + 1), size)
        return f"WHERE _rowid_ IN ({', '.join(map(str, chosen))})"
    return f"WHERE {_scattered('_rowid_', size, rows)}"


def _profile(table: Declaration, name: str, cells: list[Cell], rows: int) -> Profile:
    counts = Counter(cells)
    del counts[None]
    kind = column_type(table.columns[name], counts)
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


def _count_in_engine(engine: Engine, relation: str, columns: list[Profile]) -> None:
    """Replace a sample's estimates with the engine's figures."""
    countable = [column for column in columns if column.type != "other" and not column.stored_as_text]
    for start in range(0, len(countable), 50):
        batch = countable[start : start + 50]
        figures = []
        for column in batch:
            name = quote(column.name, engine.dialect)
            ordered = column.type in ("integer", "real", "date", "datetime")
            ends = f"MIN({name}), MAX({name})" if ordered else "NULL, NULL"
            figures.append(f"COUNT({name}), COUNT(DISTINCT {name}), {ends}")
        (row,) = engine.run(f"SELECT {', '.join(figures)} FROM {relation}", [], SURVEY_LIMITS).value
        for place, column in enumerate(batch):
            present, column.distinct, low, high = row[4 * place : 4 * place + 4]
            column.nulls = max(0, column.rows - present)
            # In SQLite, a stray word among numbers would be their maximum.
            if low is not None and high is not None and column_type("", [low, high]) != "text":
                column.low, column.high = low, high
