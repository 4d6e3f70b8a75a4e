"""Lets a query join another source's small tables, which travel with it as parameters."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from evolve.sources.dialects import mentions, placeholder, quote, with_tables
from evolve.sources.engines.protocol import Declaration, Engine
from evolve.sources.engines.results import Limits, Rows
from evolve.sources.protocol import Answer, Cell, Described, Table

MOST_ROWS = 10_000
_TYPES = {
    "duckdb": {"integer": "BIGINT", "real": "DOUBLE", "boolean": "BOOLEAN", "date": "DATE"},
    "postgres": {"integer": "BIGINT", "real": "DOUBLE PRECISION", "boolean": "BOOLEAN", "date": "DATE"},
    "mysql": {"integer": "BIGINT", "real": "DOUBLE", "date": "DATE"},
}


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
        for name in Described.model_fields:
            setattr(table, name, getattr(self.surveyed, name))
        for column in table.columns:
            if known := next((each for each in self.surveyed.columns if each.name == column.name), None):
                for name in (*Described.model_fields, "unit", "codes", *(["role"] if known.codes else [])):
                    setattr(column, name, getattr(known, name))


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
        kinds = list(enumerate(_TYPES.get(dialect, {}).get(kind, "TEXT") for kind in table.columns.values()))
        if dialect == "sqlite":
            cells = ", ".join(f"json_extract(value, '$[{place}]')" for place, _ in kinds)
            rows = f"MATERIALIZED (SELECT {cells} FROM json_each({mark}))"
        elif dialect == "mysql":
            cells = ", ".join(f"c{place} {kind} PATH '$[{place}]'" for place, kind in kinds)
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
