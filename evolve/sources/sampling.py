"""Draws a sample of a database's large tables that keeps their joins, for trying queries on.

Nothing is copied. The sample of a table is a query that fetches some rows by their addresses, so it has the
engine's own types and collations, and reads only those rows.
"""

import random
from collections.abc import Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from sqlglot import exp

from evolve.sources.dialects import path_of, quote
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.engines.protocol import Declaration
from evolve.sources.engines.results import Limits
from evolve.sources.protocol import Cell, Join, QueryError
from evolve.sources.references import NamedTables, edited, query_of_view
from evolve.sources.survey.profiles import spread

DRAWN_ROWS = 2_000
_MOST_ROWS = 10_000
"""Of one table, with those that the other tables' samples refer to."""
_OF_WHOLE_PAGES = 20
"""PostgreSQL gives whole pages, so it is asked for this many times the rows, which are then thinned."""
_LIMITS = Limits(seconds=20, rows=4 * _OF_WHOLE_PAGES * DRAWN_ROWS, bytes=1 << 26)

_Address = tuple[Cell, ...]


class Sampler:
    """Gives each large table some rows from all over it, and the rows that other samples refer to."""

    def __init__(
        self,
        engine: ChildEngine,
        catalog: Sequence[Declaration],
        large: dict[str, int],
        joins: Sequence[Join],
    ) -> None:
        """`large` has the number of rows of each table to sample, views of such tables among them."""
        self._engine, self._dialect, self._large = engine, engine.dialect, large
        self._tables = {table.name: table for table in catalog}
        self._joins = [join for join in joins if self._is_stored(join) and join.target_table in large]
        self._samples: dict[str, str] = {}

    def samples(self) -> dict[str, str]:
        """A query for each large table's sample."""
        for name in self._referring_first():
            if not self._tables[name].view:
                self._samples[name] = self._of_table(self._tables[name])
        for name in self._large:
            self._rows_of(name)
        return self._samples

    def _is_stored(self, join: Join) -> bool:
        own, theirs = (self._tables.get(name) for name in (join.table, join.target_table))
        if not own or not theirs or own.view:
            return False
        return all(one in own.columns and other in theirs.columns for one, other in join.pairs())

    def _referring_first(self) -> list[str]:
        order = TopologicalSorter(dict.fromkeys(self._large, ()))
        for join in self._joins:
            if join.table in self._large and join.table != join.target_table:
                order.add(join.target_table, join.table)
        try:
            return list(order.static_order())
        except CycleError:
            return sorted(self._large, key=self._large.__getitem__, reverse=True)

    def _of_table(self, table: Declaration) -> str:
        for columns in self._addresses(table):
            with suppress(QueryError):  # Not every table has row ids, and not every role may read them.
                drawn = self._drawn(table, columns)
                self._samples[table.name] = self._at(table, columns, drawn)
                found = list(dict.fromkeys([*self._referred_to(table, columns), *drawn]))
                return self._tried(self._at(table, columns, found[:_MOST_ROWS]))
        return f"{self._whole(table)} LIMIT {DRAWN_ROWS}"

    def _addresses(self, table: Declaration) -> list[list[str]]:
        """The sets of columns by which the engine may fetch a row without a scan."""
        own = {"postgres": ["tableoid", "ctid"], "sqlite": ["_rowid_"], "duckdb": ["rowid"]}.get(
            self._dialect
        )
        return [each for each in (own, [quote(name, self._dialect) for name in table.primary_key]) if each]

    def _drawn(self, table: Declaration, columns: list[str]) -> list[_Address]:
        size = DRAWN_ROWS * (_OF_WHOLE_PAGES if self._dialect == "postgres" else 1)
        rows = self._large[table.name]
        clause = spread(self._engine, table, min(size, rows), rows, by_pages=True)
        found = self._read(f"SELECT {', '.join(columns)} FROM {self._path(table)} {clause} LIMIT {4 * size}")
        if not found:
            raise QueryError("no row was drawn")
        return random.Random(0).sample(found, min(len(found), DRAWN_ROWS))

    def _referred_to(self, table: Declaration, columns: list[str]) -> list[_Address]:
        joins = [join for join in self._joins if join.target_table == table.name]
        found: list[_Address] = []
        for join in joins:
            own, theirs = (
                ", ".join(quote(name, self._dialect) for name in side)
                for side in zip(*join.pairs(), strict=True)
            )
            referring = self._samples.get(join.table) or self._whole(self._tables[join.table])
            share = max(100, (_MOST_ROWS - DRAWN_ROWS) // len(joins))
            keys = f"SELECT DISTINCT {own} FROM (SELECT * FROM ({referring}) AS a LIMIT {_MOST_ROWS}) AS b"
            with suppress(QueryError):
                found += self._read(
                    f"SELECT {', '.join(columns)} FROM {self._path(table)} "
                    f"WHERE ({theirs}) IN (SELECT * FROM ({keys} LIMIT {share}) AS c) LIMIT {share}"
                )
        return found

    def _at(self, table: Declaration, columns: list[str], addresses: list[_Address]) -> str:
        if columns[-1] == "ctid":
            parts, places = (",".join(f'"{cell}"' for cell in each) for each in zip(*addresses, strict=True))
            # Given a list to match, the planner would often scan. This way it fetches each row.
            row = f"{self._whole(table)} WHERE ctid = drawn.row_place AND tableoid = drawn.row_part LIMIT 1"
            drawn = f"unnest('{{{parts}}}'::oid[], '{{{places}}}'::tid[]) AS drawn (row_part, row_place)"
            return f"SELECT fetched.* FROM {drawn}, LATERAL ({row}) AS fetched"
        listed = (exp.convert(each if len(each) > 1 else each[0]).sql(self._dialect) for each in addresses)
        return f"{self._whole(table)} WHERE ({', '.join(columns)}) IN ({', '.join(listed)})"

    def _rows_of(self, name: str) -> str:
        """A view of large tables is worked out from their samples."""
        table = self._tables[name]
        if name in self._large and name not in self._samples:
            self._samples[name] = f"{self._whole(table)} LIMIT {DRAWN_ROWS}"
            with suppress(QueryError):
                sql = query_of_view(table, self._dialect)
                named = NamedTables(sql, list(self._tables.values()), self._dialect)
                if any(each.table.name in self._large for each in named.references):
                    edits = [
                        edit
                        for each in named.references
                        for edit in named.redirect(each, f"({self._rows_of(each.table.name)})")
                    ]
                    over = f"SELECT {self._columns(table)} FROM ({edited(sql, edits)}) AS sampled"
                    self._samples[name] = self._tried(over)
        return self._samples.get(name) or self._whole(table)

    def _tried(self, query: str) -> str:
        self._read(f"SELECT * FROM ({query}) AS tried LIMIT 0")
        return query

    def _whole(self, table: Declaration) -> str:
        return f"SELECT {self._columns(table)} FROM {self._path(table)}"

    def _columns(self, table: Declaration) -> str:
        return ", ".join(quote(name, self._dialect) for name in table.columns)

    def _path(self, table: Declaration) -> str:
        return path_of(table.path, self._dialect)

    def _read(self, query: str) -> list[_Address]:
        return [*map(tuple, self._engine.run_as_spelt(query, [], _LIMITS).value)]
