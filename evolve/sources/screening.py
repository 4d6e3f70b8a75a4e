"""Keeps hidden columns from every query.

A WITH clause gives each table's name to its visible columns. That alone could be gone round, so the engine
is first sent the same query under a clause of empty stand-ins, and must find that it then reads nothing.
"""

from collections.abc import Mapping, Sequence

from evolve.sources.dialects import mentions, path_of, quote, with_tables
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.engines.protocol import Declaration
from evolve.sources.engines.results import Limits, Screen
from evolve.sources.protocol import Answer, Cell


class ScreenedEngine:
    """An engine whose queries can read only the visible columns, and of sampled tables only the samples."""

    def __init__(
        self, engine: ChildEngine, visible: Sequence[Declaration], samples: Mapping[str, str] | None = None,
        hides: bool = True,
    ) -> None:  # fmt: skip
        """`samples` has a query for the rows of each table that is not read whole."""
        self.dialect = engine.dialect
        self._engine = engine
        self._visible, self._samples, self._hides = list(visible), samples or {}, hides

    def run(self, query: str, values: Sequence[Cell], limits: Limits) -> Answer:
        # A name that this misses has no stand-in, so the engine refuses the query.
        tables = [table for table in self._visible if mentions(query, table.name, self.dialect)]
        screen = Screen(
            with_tables(query, [self._stand_in(table) for table in tables]),
            {table.name: list(table.columns) for table in tables},
        )
        screened = with_tables(query, [self._projection(table) for table in tables])
        return self._engine.run_as_spelt(screened, values, limits, screen if self._hides else None)

    def catalog(self) -> list[Declaration]:
        return list(self._visible)

    def close(self) -> None:
        self._engine.close()

    def _projection(self, table: Declaration) -> str:
        columns = ", ".join(quote(column, self.dialect) for column in table.columns)
        # Read twice, it would otherwise be copied whole, and lose its indexes.
        rows, how = self._path(table), "NOT MATERIALIZED "
        if sample := self._samples.get(table.name):
            rows, how = f"({sample}) AS sampled", "MATERIALIZED "
        how = "" if self.dialect == "mysql" else how
        return f"{quote(table.name, self.dialect)} AS {how}(SELECT {columns} FROM {rows})"

    def _stand_in(self, table: Declaration) -> str:
        names = [quote(column, self.dialect) for column in table.columns]
        # PostgreSQL checks types as it parses. Each table is also a type, which names no rows.
        cells = [
            f"(NULL::{self._path(table)}).{name}" if self.dialect == "postgres" else f"NULL AS {name}"
            for name in names
        ]
        return f"{quote(table.name, self.dialect)} AS (SELECT {', '.join(cells)})"

    def _path(self, table: Declaration) -> str:
        return path_of(table.path, self.dialect)
