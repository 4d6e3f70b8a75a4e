"""Lays out what is not a table as tables, so that the survey and the probes serve every kind of source."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from evolve.sources.copies import Copy
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.protocol import Cell


@dataclass
class Projected:
    name: str
    columns: list[str]
    rows: Iterable[Sequence[Cell]]
    key: str = ""
    references: dict[str, str] = field(default_factory=dict)
    """The table whose key a column holds."""
    comments: dict[str, str] = field(default_factory=dict)


def write_tables(path: Path, tables: Iterable[Projected]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        for table in tables:
            name = quote(table.name, "sqlite")
            database.execute(f"CREATE TABLE {name} ({', '.join(_declared(table, c) for c in table.columns)})")
            marks = ", ".join("?" * len(table.columns))
            database.executemany(
                f"INSERT INTO {name} VALUES ({marks})", ([*map(_storable, row)] for row in table.rows)
            )


def open_tables(name: str, location: str, file: Copy | Path) -> DatabaseSource:
    path = file.path if isinstance(file, Copy) else file
    engine = ChildEngine("sqlite", location, {"path": str(path)})
    return DatabaseSource(name, location, engine.hold(file) if isinstance(file, Copy) else engine)


def unused(name: str, taken: Collection[str]) -> str:
    """SQLite's names ignore case, and some are its own."""
    folded = {each.lower() for each in taken}
    name = f"_{name}" if name.lower().startswith("sqlite_") else name
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}_{n}").lower() not in folded)


def _declared(table: Projected, column: str) -> str:
    key = " PRIMARY KEY" if column == table.key else ""
    target = table.references.get(column)
    refers = f" REFERENCES {quote(target, 'sqlite')}" if target else ""
    comment = " ".join((table.comments.get(column) or "").split())
    return quote(column, "sqlite") + key + refers + (f" -- {comment}\n" if comment else "")


def _storable(cell: Cell) -> Cell:
    return str(cell) if isinstance(cell, int) and abs(cell) >= 1 << 63 else cell
