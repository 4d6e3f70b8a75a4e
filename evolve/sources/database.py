"""A source that answers `data.sql`, whatever its engine."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from evolve.errors import InputError
from evolve.sources.borrowing import MOST_ROWS, BorrowingEngine, Loan, loan_of
from evolve.sources.dialects import as_text, mentions, quote
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.engines.protocol import Declaration, Engine, tables_under
from evolve.sources.engines.results import Limits, tool_limits
from evolve.sources.memory import Memory, digest
from evolve.sources.parameters import bind
from evolve.sources.pivots import with_listed_values
from evolve.sources.protocol import Answer, Cell, QueryError, Stale, Survey, Table
from evolve.sources.sampling import Sampler
from evolve.sources.screening import ScreenedEngine
from evolve.sources.survey.column_types import as_number
from evolve.sources.survey.profiles import LARGE_ROWS, TableProfile, profile_table
from evolve.sources.survey.tables import Surveyed, survey_tables
from evolve.sources.views import VERDICT, ViewedEngine, Views

if TYPE_CHECKING:
    from evolve.sources.text.documents import Text

T = TypeVar("T")

MOST_VALUES = 50_000
"""The values of one column that are indexed. Others are looked up when a question may name one."""

_UNKNOWN_NAME = re.compile(
    r"""(?:no such |Unknown |)(table|column|relation):? ["']?(?:\w+\.)?([^"']+)(?:$|'|" (?:does not|-))""",
    re.IGNORECASE,
)


class DatabaseSource:
    """A database or a workbook: it surveys its tables, hides columns and borrows other sources' tables."""

    def __init__(
        self,
        name: str,
        location: str,
        engine: ChildEngine,
        kind: Literal["database", "workbook"] = "database",
        warnings: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.location = location
        self.limits = Limits()
        self._own_engine = engine
        self._engine: Engine = engine
        # The survey's own queries name only visible columns, and need row ids to sample, so skip the screen.
        self._surveying_engine: Engine = engine
        self.kind = kind
        self._warnings = list(warnings)
        self._survey: Survey | None = None
        self._lenders: dict[str, Loan] = {}
        self._profiles: dict[str, dict[str, Any]] = {}
        """Of its own tables as they are stored. Its copies share them, so that each is read once."""
        self._few_values: dict[str, list[Cell]] = {}
        self._samples: dict[str, dict[str, str]] = {}
        """By the joins that they keep. Its copies share these too."""
        self._costly: list[str] | None = None
        self._hides = self.is_sample = False
        self._stored: DatabaseSource | None = None
        self._describe: Callable[[Sequence[Table]], None] = lambda _: None
        self.stale: list[Stale] = []
        self.documents: dict[str, Text] = {}
        """Those that lie in a folder of tables, by name."""
        try:
            self._catalog = self._read_catalog()
        except BaseException:
            engine.close()
            raise
        self._whole_catalog = list(self._catalog)

    @property
    def whole(self) -> tuple[ChildEngine, list[Declaration]]:
        """Its own engine and tables, with nothing hidden or borrowed. No tool or model may be given them."""
        return self._own_engine, self._whole_catalog

    @property
    def as_stored(self) -> "DatabaseSource":
        """The same source with no note in force. Hidden columns stay hidden."""
        return self._stored or self

    @property
    def memory(self) -> Memory:
        return self._own_engine.memory

    @property
    def views(self) -> Views:
        if isinstance(self._engine, ViewedEngine):
            return self._engine.views
        return Views(self._catalog, self._engine.dialect, self.survey)

    def through(
        self, views: Views, stale: list[Stale], describe: Callable[[Sequence[Table]], None]
    ) -> "DatabaseSource":
        """A copy that shows its tables through these views. It shares the engine, and closes with it."""
        seen = copy.copy(stored := self.as_stored)
        seen._stored, seen._survey, seen._describe = stored, None, describe
        seen._costly = None
        seen.stale = [*stale, *stored.stale]
        seen._engine = ViewedEngine(stored._engine, views)
        # A note's SQL may be a model's, so it never skips the screen.
        seen._surveying_engine = ViewedEngine(stored._engine, views, stored._surveying_engine)
        seen._catalog = views.catalog()
        return seen

    def unreadable_views(self) -> bool:
        """Whether the survey lost a table because of its view."""
        lost = {table.name for table in self._catalog}.difference(t.name for t in self.survey().tables)
        return any(map(self.views.changes, lost - self._lenders.keys()))

    def columns_hidden_by(self, names: Sequence[str]) -> set[str]:
        """The columns that these names hide, as `table.column`, with those that would give them away."""
        if not names:
            return set()
        from evolve.sources.hiding import hidden_by

        return set(map(".".join, hidden_by(names, self._whole_catalog)))

    def hide(self, names: Sequence[str]) -> None:
        """Keep these columns from the survey and from every query. Call it once, before `borrowing`."""
        if not names:
            return
        from evolve.sources.hiding import hidden_by, visible, without_hidden_cells

        hidden = hidden_by(names, self._whole_catalog)
        self._catalog = visible(hidden, self._whole_catalog, self._engine.dialect)
        self._engine, self._survey = ScreenedEngine(self._own_engine, self._catalog), None
        self._profiles, self._samples, self._hides = {}, {}, True
        left = {table.name: table.columns for table in self._catalog}
        absent = [
            f"{t.name}.{c}" for t in self._whole_catalog for c in t.columns if c not in left.get(t.name, [c])
        ]
        self._warnings = without_hidden_cells(self._warnings, hidden)
        self._warnings.append(f"Hidden: {', '.join(sorted({*map('.'.join, hidden), *absent}))}.")
        if gone := [table.name for table in self._whole_catalog if table.name not in left]:
            self._warnings.append(f"Left out, since they may show a hidden column: {', '.join(gone)}.")

    def survey(self) -> Survey:
        if self._survey is None:
            found = self._surveyed()
            tables, joins, warnings, self._few_values = (
                found.tables,
                found.joins,
                found.warnings,
                found.values,
            )
            if not any(table.rows for table in tables):
                raise InputError(f"{self.location} has no rows that can be read. {' '.join(warnings[:1])}")
            for table in tables:
                if loan := self._lenders.get(table.name):
                    loan.describe(table)
            self._describe(tables)
            self._survey = Survey(
                kind=self.kind,
                dialect=self._engine.dialect,
                tables=tables,
                joins=joins,
                warnings=[*self._warnings, *warnings, *map(str, self.stale)],
                stale=self.stale,
            )
            if self._stored is None:
                self.memory.note_large(self.large_tables())
        return self._survey

    def large_tables(self) -> dict[str, int]:
        """The number of rows of each stored table that is costly to read, as a view of a large table is."""
        rows = {table.name: table.rows for table in self.as_stored.survey().tables}
        large = {name for name, count in rows.items() if count > LARGE_ROWS}
        views = (each for each in self._whole_catalog if large and each.view and each.name in rows)
        large |= {view.name for view in views if large & tables_under(view, self._whole_catalog)}
        return {name: rows[name] for name in sorted(large)}

    def is_costly(self, code: str) -> bool:
        """Whether SQL or code names a large table, or one whose view reads one."""
        return any(mentions(code, name, self._engine.dialect) for name in self._costly_tables())

    def _costly_tables(self) -> list[str]:
        if self._costly is None:
            large, views = [name.rpartition(".")[2] for name in self.large_tables()], self.views
            self._costly = [
                name.rpartition(".")[2]
                for name in views.tables
                if large and any(mentions(self._sql_of(name, views), each, views.dialect) for each in large)
            ]
        return self._costly

    def on_sample(self) -> "DatabaseSource":
        """A copy whose queries read a sample of each large table, or itself if it has none.

        It is for trying queries. Its survey is the whole's, and its results are no answers.
        """
        if self.is_sample or not (large := self.large_tables()):
            return self
        joins = (self._survey or self.as_stored.survey()).joins
        own = [table for table in self.as_stored._catalog if table.name not in self._lenders]
        if (key := repr([join for join in joins if join.target_table in large])) not in self._samples:
            self._samples[key] = Sampler(self._own_engine, self._whole_catalog, large, joins).samples()
        engine: Engine = ScreenedEngine(self._own_engine, own, self._samples[key], self._hides)
        if self._lenders:
            engine = BorrowingEngine(engine, list(self._lenders.values()))
        sample = copy.copy(self)
        sample._engine = ViewedEngine(engine, self.views) if self._stored else engine
        sample._stored, sample.is_sample = self.as_stored, True
        return sample

    def in_one_go(self) -> AbstractContextManager[None]:
        """The queries in this block do not wait for the server's budget, which is waited for before it."""
        return self._own_engine.budget.in_one_go() if self._own_engine.budget else nullcontext()

    def recall(self, what: object, table: str, read: Callable[[], T]) -> T:
        """What `read` gives of a table as it is seen here. It is stored until the table changes."""
        sql = self._sql_of(table, self.views)
        return read() if self.is_sample else self.memory.recall([what, self._with_loans(sql)], sql, read)

    def _surveyed(self) -> Surveyed:
        views = self.views
        sql = {table.name: self._sql_of(table.name, views) for table in self._catalog}

        def profile(table: Declaration) -> TableProfile:
            def read() -> dict[str, Any]:
                return profile_table(self._surveying_engine, table).to_json()

            is_plain = not (table.name in self._lenders or views.changes(table.name))
            known = self._profiles if is_plain else {}
            if table.name not in known:
                what = ["profile", table.columns, self._with_loans(sql[table.name])]
                known[table.name] = self.memory.recall(what, sql[table.name], read)
            return TableProfile.from_json(known[table.name], table)

        everything = "\n".join(sql.values())
        kept = self.memory.recall(
            ["survey", [table.as_declared() for table in self._catalog], self._with_loans(everything)],
            everything,
            lambda: survey_tables(self._surveying_engine, self._catalog, profile).model_dump(),
            is_failure=lambda found: len(found["tables"]) < len(self._catalog),
        )
        return Surveyed(**kept)

    def _sql_of(self, table: str, views: Views) -> str:
        try:
            return views.apply(f"SELECT * FROM {quote(table, views.dialect)}")
        except QueryError:  # The survey then says why.
            return quote(table, views.dialect)

    def _with_loans(self, sql: str) -> list[str]:
        """All that decides a query's rows, besides the stored tables."""
        named = (loan for name, loan in self._lenders.items() if mentions(sql, name, self._engine.dialect))
        return [sql, *(digest([loan.table.columns, loan.rows]) for loan in named)]

    def loans(self) -> Iterator[Loan]:
        """Its own tables that are small enough to travel with another source's queries."""
        dialect, declared = self._engine.dialect, {table.name: table for table in self._catalog}
        for table in self.survey().tables:
            if not table.lender and 0 < table.rows <= MOST_ROWS:
                names = ", ".join(quote(column.name, dialect) for column in table.columns)
                with suppress(QueryError):  # It is too wide.
                    query = f"SELECT {names} FROM {quote(table.name, dialect)}"
                    rows = self._engine.run(query, [], replace(self.limits, remember=True)).value
                    yield loan_of(self.name, table, declared.get(table.name), rows)

    def with_rows_left_out(self, loan: Loan) -> Loan:
        """Add the rows that its filters leave out, since the borrower's rows may refer to them."""
        with suppress(QueryError):  # They are too many to travel.
            if self.views.filters(loan.table.name):
                query = self.views.left_out(loan.table.name, list(loan.table.columns))
                rows = self.as_stored.run(query).value
                loan.rows = [*([*row, 0] for row in loan.rows), *rows]
                loan.table.columns[VERDICT] = "integer"
        return loan

    def borrowing(
        self, loans: Sequence[Loan], warnings: Sequence[str], stale: Sequence[Stale] = ()
    ) -> "DatabaseSource":
        """A copy with other sources' tables. One whose name is taken gets its lender's name as a prefix."""
        joined = copy.copy(self)
        joined._lenders, joined.stale, joined._costly = {}, list(stale), None
        taken = {table.name.lower() for table in self._catalog}
        for loan in loans:
            name = re.sub(r"\W+", "_", loan.table.name).lower()
            loan.table.name = f"{loan.lender}_{name}" if name in taken else name
            taken.add(loan.table.name)
            joined._lenders[loan.table.name] = loan
        joined._engine = BorrowingEngine(self._engine, loans)
        joined._surveying_engine = BorrowingEngine(self._surveying_engine, loans)
        joined._catalog = [*self._catalog, *(loan.table for loan in loans)]
        joined._warnings, joined._survey = [*self._warnings, *warnings], None
        return joined

    def run(self, query: str, limits: Limits | None = None) -> Answer:
        """Run a query that Evolve wrote, which has no parameters and may need other limits than a tool's."""
        return self._engine.run(query, [], limits or self.limits)

    def answer(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Answer:
        if method != "sql":
            raise QueryError(f"this source has no data.{method}; use data.sql(query, **parameters)")
        dialect = self._engine.dialect
        if dialect == "duckdb" and args and isinstance(args[0], str) and mentions(args[0], "pivot", dialect):
            rest = args[1:]
            args = [with_listed_values(args[0], lambda sql: self.answer("sql", [sql, *rest], kwargs)), *rest]
        query, values = bind(args, kwargs, dialect)
        try:
            return self._engine.run(query, values, tool_limits.get() or self.limits)
        except QueryError as error:
            raise QueryError(f"{error}{self.hint(str(error))}") from None

    def acts(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> bool:
        return False

    def values(self, table: str, column: str, limit: int) -> list[Cell]:
        """A column's distinct values, in order. Numbers stored as text come as numbers, as in the survey."""
        dialect = self._engine.dialect
        name, relation = quote(column, dialect), quote(table, dialect)
        surveyed = [c for t in self.survey().tables if t.name == table for c in t.columns if c.name == column]
        if not surveyed:
            raise QueryError(f"no such column: {table}.{column}")
        if (few := self._few_values.get(f"{table}.{column}")) is not None:
            return few[:limit]
        # Not every type can be compared: PostgreSQL's json, for one.
        selected = as_text(name, dialect) if surveyed[0].type == "other" and dialect != "sqlite" else name
        query = f"SELECT DISTINCT {selected} FROM {relation} WHERE {name} IS NOT NULL ORDER BY 1"
        # The probes for traps and the index of values share this scan.
        is_shared = self.survey().table(table).rows > LARGE_ROWS and surveyed[0].distinct < MOST_VALUES
        limits = Limits(60, limit, 1 << 28, remember=is_shared)
        rows = self._engine.run(f"{query} LIMIT {limit:d}", [], limits).value
        found = [value for (value,) in rows if value is not None]
        if surveyed[0].type in ("integer", "real"):
            return [*sorted({number for value in found if (number := as_number(value)) is not None})]
        return found

    def close(self) -> None:
        self._engine.close()

    def _read_catalog(self) -> list[Declaration]:
        try:
            catalog = self._engine.catalog()
        except QueryError as error:
            raise InputError(f"Cannot read {self.location}: {error}") from None
        if not catalog:
            raise InputError(f"{self.location} has no tables.")
        if any(table.estimated_rows for table in catalog):
            return catalog
        failure = ""
        for table in catalog:
            query = f"SELECT 1 FROM {quote(table.name, self._engine.dialect)} LIMIT 1"
            try:
                if self._engine.run(query, [], self.limits).value:
                    return catalog
            except QueryError as error:
                failure = f" that can be read: {error}"
        raise InputError(f"{self.location} has no rows{failure}.")

    def hint(self, message: str) -> str:
        """The names nearest to one that the engine did not know, where it suggests none itself."""
        if "Perhaps" in message or not (unknown := _UNKNOWN_NAME.match(message)):
            return ""
        dialect = self._engine.dialect
        wanted = unknown[2].lower()
        spellings: dict[str, list[str]] = {}
        for table in self._catalog:
            relation = quote(table.name, dialect)
            if unknown[1] == "column":
                for column in table.columns:
                    spellings.setdefault(column.lower(), []).append(f"{relation}.{quote(column, dialect)}")
            else:
                spellings[table.name.lower()] = [relation]
        nearest = [name for close in get_close_matches(wanted, spellings) for name in spellings[close]]
        return f" (nearest: {', '.join(nearest[:3])})" if nearest else ""
