"""Lets a query join another source's small tables, which travel with it as parameters."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from evolve.sources.dialects import mentions, placeholder, quote, with_tables
from evolve.sources.engines.protocol import Declaration, Engine
from evolve.sources.engines.results import Limits, Rows
from evolve.sources.protocol import Answer, Cell, Column, Table
from evolve.sources.survey.column_types import is_missing

MOST_ROWS = 10_000
_DESCRIBING = ("label", "description", "synonyms")
_TYPES = {
    "sqlite": {"integer": "INTEGER", "real": "REAL", "decimal": "REAL", "boolean": "INTEGER"},
    "duckdb": {"integer": "BIGINT", "real": "DOUBLE", "boolean": "BOOLEAN", "datetime": "TIMESTAMP"},
    "postgres": {"integer": "BIGINT", "real": "NUMERIC", "boolean": "BOOLEAN", "datetime": "TIMESTAMP"},
    "mysql": {"integer": "BIGINT", "real": "DOUBLE", "boolean": "TINYINT", "datetime": "DATETIME(6)"},
}
"""Dates, times of day and decimals have the same names in all engines but SQLite, which keeps text."""
_DECIMAL = re.compile(r"(?i)(?:decimal|numeric) ?\((\d+), ?(\d+)\)")
_TIME_OF_DAY = re.compile(r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?")
_MOST_DIGITS = 38


@dataclass
class Loan:
    lender: str
    table: Declaration
    """Its columns have the survey's types."""
    rows: Rows
    surveyed: Table
    """As its lender's survey has it."""

    def describe(self, table: Table) -> None:
        """Give the borrower's survey of the table what the lender knows of it."""
        table.lender = self.lender
        for name in _DESCRIBING:
            setattr(table, name, getattr(self.surveyed, name))
        for column in table.columns:
            if known := next((each for each in self.surveyed.columns if each.name == column.name), None):
                for name in (*_DESCRIBING, "unit", "codes", *(["role"] if known.codes else [])):
                    setattr(column, name, getattr(known, name))


def loan_of(lender: str, table: Table, declared: Declaration | None, rows: Rows) -> Loan:
    """A table's rows, with a type for each column that all of its cells have."""
    kinds, columns = {}, []
    for place, column in enumerate(table.columns):
        cells = [row[place] for row in rows]
        kind = _kind(column, declared.columns.get(column.name, "") if declared else "", cells)
        if kind == "boolean":
            cells = [None if cell is None or is_missing(cell) else int(bool(cell)) for cell in cells]
        elif kind != "text":
            cells = [None if is_missing(cell) else cell for cell in cells]
        kinds[column.name] = kind
        columns.append(cells)
    key = [name for name in declared.primary_key if name in kinds] if declared else []
    lent = Declaration(name=table.name, columns=kinds, primary_key=key)
    return Loan(lender, lent, [list(row) for row in zip(*columns, strict=True)], table)


def _kind(column: Column, declared: str, cells: list[Cell]) -> str:
    present = [cell for cell in cells if cell is not None and not is_missing(cell)]
    if column.type in ("date", "datetime"):
        return column.type if all(map(_is_local_time, present)) else "text"
    if column.type == "text" and present and all(_TIME_OF_DAY.fullmatch(str(cell)) for cell in present):
        return "time"
    if column.stored_as_text or column.type == "other":
        return "text"
    if column.type == "real" and (exact := _DECIMAL.fullmatch(declared)):
        digits, places = int(exact[1]), int(exact[2])
        numbers = (cell for cell in present if isinstance(cell, int | float))
        # SQLite does not hold its columns to what they declare.
        if digits <= _MOST_DIGITS and all(
            round(n, places) == n and abs(n) < 10 ** (digits - places) for n in numbers
        ):
            return f"decimal({digits},{places})"
    return column.type


def _is_local_time(cell: Cell) -> bool:
    """A time with an offset stays text, since a cast would move it to another zone and day."""
    try:
        return datetime.fromisoformat(str(cell)).tzinfo is None
    except ValueError:
        return False


def _type_in(dialect: str, kind: str) -> str:
    shared = dialect != "sqlite" and kind.startswith(("date", "time", "decimal"))
    return _TYPES[dialect].get(kind.partition("(")[0], kind.upper() if shared else "TEXT")


class BorrowingEngine:
    def __init__(self, engine: Engine, loans: Sequence[Loan]) -> None:
        self.dialect = engine.dialect
        self._engine = engine
        self._loans = [(loan.table, json.dumps(loan.rows, ensure_ascii=False)) for loan in loans]

    def run(self, query: str, values: Sequence[Cell], limits: Limits) -> Answer:
        values, tables = list(values), []
        for table, rows in self._loans:
            if mentions(query, table.name, self.dialect):
                values.append(rows)
                tables.append(self._expression(table, placeholder(len(values), self.dialect)))
        return self._engine.run(with_tables(query, tables), values, limits)

    def catalog(self) -> list[Declaration]:
        return [*self._engine.catalog(), *(table for table, _ in self._loans)]

    def close(self) -> None:
        self._engine.close()

    def _expression(self, table: Declaration, mark: str) -> str:
        dialect, names = self.dialect, [quote(name, self.dialect) for name in table.columns]
        kinds = list(enumerate(_type_in(dialect, kind) for kind in table.columns.values()))
        if dialect == "sqlite":
            cells = ", ".join(f"CAST(json_extract(value, '$[{place}]') AS {kind})" for place, kind in kinds)
            rows = f"MATERIALIZED (SELECT {cells} FROM json_each({mark}))"
        elif dialect == "mysql":
            # Text of any other collation could not be compared with a column that has a third.
            exact = {"TEXT": "TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"}
            cells = ", ".join(f"c{place} {exact.get(kind, kind)} PATH '$[{place}]'" for place, kind in kinds)
            rows = f"(SELECT * FROM JSON_TABLE({mark}, '$[*]' COLUMNS ({cells})) AS lent)"
        else:
            cells = ", ".join(f"CAST(line ->> {place} AS {kind})" for place, kind in kinds)
            lines = (
                "unnest(CAST({} AS JSON[]))"
                if dialect == "duckdb"
                else "json_array_elements(CAST({} AS JSON))"
            )
            rows = f"(SELECT {cells} FROM (SELECT {lines.format(mark)} AS line) AS lent)"
        return f"{quote(table.name, dialect)} ({', '.join(names)}) AS {rows}"
