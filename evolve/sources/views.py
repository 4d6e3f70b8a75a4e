"""Shows a source's tables as people think of them, by WITH clauses that are put before each query.

A source is never written to. Each table that has a view is read through its clause, whatever name the query
gives it, and a query that names no such table is left as it is. The clauses read the engine beneath by the
tables' plain names, so they see no hidden column and can read borrowed tables.
"""

import copy
import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

from evolve.sources.cascades import cascades
from evolve.sources.dialects import mentions, quote, with_tables
from evolve.sources.engines.protocol import Declaration, Engine, ForeignKey
from evolve.sources.engines.results import Limits
from evolve.sources.protocol import Answer, Cell, Join, Survey
from evolve.sources.references import Edit, NamedTables, Reference, alias_of, edited
from evolve.sources.subjects import is_looked_up

VERDICT = "lenders_verdict"
"""A borrowed table's column that is 0 for a row that counts, 1 for one that is only looked up, or `_GONE`."""
_GONE = 2
_CLAUSE = re.compile(r"\bview_[0-9a-f]{10}\b")


@dataclass(frozen=True)
class _View:
    """One table's view so far: some expressions over a relation, which may be an earlier step of the view."""

    over: str
    columns: tuple[str, ...]
    """Those that the relation has."""
    cells: dict[str, str] = field(default_factory=dict)
    filters: dict[str, bool] = field(default_factory=dict)
    """Each column that says whether a row is kept, and whether leaving it out cascades."""
    replaced: frozenset[str] = frozenset()
    reads_filtered: bool = False


class Views:
    """A source's views. Each method that adds one returns new views, and leaves these as they are."""

    def __init__(self, tables: Sequence[Declaration], dialect: str, stored: Callable[[], Survey]) -> None:
        """`stored` surveys the tables as they are stored. Only filters need it, for the joins."""
        self.dialect = dialect
        self.tables = {table.name: table for table in tables}
        """With the columns that were added, and those that were replaced."""
        self._declared, self._stored = dict(self.tables), stored
        self._surveyed, self._added_joins = stored, list[Join]()
        self._views: dict[str, _View] = {}
        self._clauses: dict[str, str] = {}
        """Each is named for its text, so all the views that are made from these can share them."""
        self._followed: dict[str, list[Join]] | None = None
        self._gone_by_key: dict[tuple[str, ...], str] = {}

    def with_column(self, table: str, column: str, sql: str, replaces: str = "") -> "Views":
        view = self._with_cell(table, column, sql)
        if column in view.columns and _as_stored(column) not in view.columns:
            view = replace(view, cells={**view.cells, _as_stored(column): quote(column, self.dialect)})
        replaced = (view.replaced | {replaces}) - {"", column}
        declaration = self.tables[table]
        columns = {**declaration.columns, column: ""}
        return self._with(
            declaration.model_copy(update={"columns": columns}), replace(view, replaced=replaced)
        )

    def with_filter(self, table: str, sql: str, cascading: bool) -> "Views":
        name = f"kept_{_digest(sql)}"
        view = self._with_cell(table, name, sql)
        filters = {**view.filters, name: cascading or view.filters.get(name, False)}
        return self._with(self.tables[table], replace(view, filters=filters))

    def with_verdicts(self, table: str) -> "Views":
        """For a borrowed table that came with the rows that its lender leaves out."""
        views = self.with_filter(table, f"{VERDICT} < {_GONE}", True).with_filter(
            table, f"{VERDICT} = 0", False
        )
        return views._with(views.tables[table], replace(views._views[table], replaced=frozenset([VERDICT])))

    def with_table(self, table: Declaration, sql: str) -> "Views":
        over = self._clause(edited(sql, self._edits(sql, for_note=True)))
        return self._with(table, _View(over, tuple(table.columns)))

    def with_key(self, table: str, columns: list[str]) -> "Views":
        """A key that the source declares stays."""
        return self._redeclared(table, primary_key=self.tables[table].primary_key or columns)

    def with_lists(self, table: str, column: str) -> "Views":
        return self._redeclared(table, lists=[*self.tables[table].lists, column])

    def with_join(self, table: str, key: ForeignKey) -> "Views":
        """The survey takes it as declared, and filters cascade along it."""
        views = self._redeclared(table, foreign_keys=[*self.tables[table].foreign_keys, key])
        (own, theirs), *also = zip(key.columns, key.target_columns, strict=True)
        join = Join(
            table=table, column=own, target_table=key.target_table, target_column=theirs, declared=True,
            also=also,
        )  # fmt: skip
        ends = ((table, key.columns), (key.target_table, key.target_columns))
        if all(
            name in self._declared and {*names} <= {*self._declared[name].columns} for name, names in ends
        ):
            surveyed, added = self._surveyed, [*self._added_joins, join]
            views._added_joins, views._stored = added, cache(lambda: _with_joins(surveyed(), added))
        return views

    def with_definition(self, table: str, sql: str) -> "Views":
        """Read a view of the database's own by its query, so that the filters reach what that reads."""
        named = NamedTables(sql, list(self.tables.values()), self.dialect)
        edits = list(named.rename_own_clauses(self._is_a_table))
        for reference in named.references:
            if self.filters(name := reference.table.name):
                # It was written for the columns as they are stored.
                view = self._views.get(name) or self._start(name)
                cells = [
                    f"{_as_stored(c)} AS " * (_as_stored(c) in {*view.columns, *view.cells})
                    + quote(c, self.dialect)
                    for c in self._declared[name].columns
                ]
                edits += named.redirect(reference, self._rows(reference, named, cells))
        columns = tuple(self.tables[table].columns)
        over = self._clause(edited(sql, edits), columns)
        return self._with(self.tables[table], _View(over, columns, reads_filtered=True))

    def filters(self, table: str) -> bool:
        """Whether some of the table's rows may be left out."""
        view = self._views.get(table)
        return bool(view and (view.filters or view.reads_filtered)) or bool(self._cascades(table))

    def catalog(self) -> list[Declaration]:
        """The tables as a query sees them."""
        return [self._shown(table) for table in self.tables.values()]

    def changes(self, table: str) -> bool:
        return table in self._views or bool(self._cascades(table))

    def apply(self, query: str, *, for_note: bool = False) -> str:
        """The query as the engine must be sent it. Applying the views twice is the same as once."""
        names = (name for table in self.tables.values() if self.changes(table.name) for name in _names(table))
        if not (self._views and any(mentions(query, name, self.dialect) for name in names)):
            return query
        query = edited(query, self._edits(query, for_note))
        clauses = [self._written(name) for name in self._needed(query, {})]
        return with_tables(query, [clause for clause in clauses if clause not in query])

    def left_out(self, table: str, columns: Sequence[str]) -> str:
        """A query for the rows that the filters leave out. Its last column says whether that cascades."""
        kept, stays = (" AND ".join(self._conditions(table, each)) or "1 = 1" for each in (False, True))
        cells = [
            *(quote(name, self.dialect) for name in columns),
            f"CASE WHEN {stays} THEN 1 ELSE {_GONE} END",
        ]
        query = f"SELECT {', '.join(cells)} FROM {self._all_rows(table)} AS own WHERE ({kept}) IS NOT TRUE"
        return with_tables(query, [self._written(name) for name in self._needed(query, {})])

    def sampled(self, table: str, rows: str) -> str:
        """A query for the view of only some of a table's rows, which the query `rows` gives as stored."""
        relation, alias = quote(table, self.dialect), alias_of(table, self.dialect)
        query = self.apply(f"SELECT * FROM {relation}")
        return query.replace(f"FROM {relation} AS {alias})", f"FROM ({rows}) AS {alias})")

    def _with(self, table: Declaration, view: _View) -> "Views":
        views = copy.copy(self)
        views.tables, views._views = {**self.tables, table.name: table}, {**self._views, table.name: view}
        views._followed, views._gone_by_key = None, {}
        return views

    def _redeclared(self, table: str, **changes: object) -> "Views":
        views = copy.copy(self)
        views.tables = {**self.tables, table: self.tables[table].model_copy(update=changes)}
        views._followed, views._gone_by_key = None, {}
        return views

    def _start(self, table: str) -> _View:
        return _View(quote(table, self.dialect), tuple(self.tables[table].columns))

    def _with_cell(self, table: str, column: str, sql: str) -> _View:
        view = self._views.get(table) or self._start(table)
        # Expressions that do not rest on each other share a step: MariaDB takes only 64 clauses.
        if column in view.cells or any(mentions(sql, name, self.dialect) for name in view.cells):
            columns = tuple(dict.fromkeys([*view.columns, *view.cells]))
            view = replace(view, over=self._all_rows(table), columns=columns, cells={})
        # The tables in its subqueries are read through their views, as if from a query of this table.
        query = f"SELECT ({sql}) FROM {quote(table, self.dialect)}"
        end = len(f"SELECT ({sql})")
        edits = [edit for edit in self._edits(query, for_note=True, always=table) if edit[0] < end]
        cell = edited(query[:end], edits).removeprefix("SELECT ")
        return replace(view, cells={**view.cells, column: cell})

    def _edits(self, query: str, for_note: bool, always: str = "") -> list[Edit]:
        named = NamedTables(query, list(self.tables.values()), self.dialect)
        ours = [self._written(name) for name in set(_CLAUSE.findall(query)) & self._clauses.keys()]
        applied = [range(at, at + len(clause)) for clause in ours if (at := query.find(clause)) >= 0]
        edits: list[Edit] = []
        for reference in named.references:
            table = reference.table.name
            if not (self.changes(table) or table == always) or any(reference.start in at for at in applied):
                continue
            view = self._views.get(table) or self._start(table)
            # A note may rest on a column that an earlier note has replaced.
            kept = {name for name in view.replaced if for_note and mentions(query, name, self.dialect)}
            shown = [
                quote(c, self.dialect) for c in self.tables[table].columns if c not in view.replaced - kept
            ]
            edits += named.redirect(reference, self._rows(reference, named, shown))
        return [*edits, *named.rename_own_clauses(self._is_a_table)]

    def _is_a_table(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.tables)

    def _with_made_joins(self) -> Survey:
        """The stored tables' survey, with the joins of derived tables, which look rows up too."""
        survey = self._stored()
        stored = {table.name for table in survey.tables}
        made = [
            Join(
                table=table.name, column=key.columns[0], target_table=key.target_table,
                target_column=key.target_columns[0], declared=True,
            )
            for table in self.tables.values() if table.name not in stored
            for key in table.foreign_keys if key.target_columns and key.target_table in stored
        ]  # fmt: skip
        return survey.model_copy(update={"joins": [*survey.joins, *made]})

    def _all_rows(self, table: str) -> str:
        """A relation with every row, every column so far, and the filters' verdicts."""
        view = self._views.get(table) or self._start(table)
        if not view.cells and _CLAUSE.fullmatch(view.over):
            return view.over
        cells = [
            f"{view.cells[name]} AS {quote(name, self.dialect)}"
            if name in view.cells
            else quote(name, self.dialect)
            for name in dict.fromkeys([*view.columns, *view.cells])
        ]
        alias = alias_of(table, self.dialect)
        return self._clause(f"SELECT {', '.join(cells)} FROM {view.over} AS {alias}")

    def _rows(self, reference: Reference, named: NamedTables, columns: list[str]) -> str:
        """A relation with the rows that count at this place in a query."""
        table = reference.table.name
        filters = self._views[table].filters if table in self._views else {}
        looked_up = not all(filters.values()) and is_looked_up(reference, named, self._with_made_joins())
        conditions = self._conditions(table, only_cascading=looked_up)
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return self._clause(f"SELECT {', '.join(columns)} FROM {self._all_rows(table)} AS own{where}")

    def _conditions(self, table: str, only_cascading: bool) -> list[str]:
        filters = self._views[table].filters if table in self._views else {}
        conditions = [name for name, cascading in filters.items() if cascading or not only_cascading]
        for join in self._cascades(table):
            own, theirs = (
                [quote(name, self.dialect) for name in side] for side in zip(*join.pairs(), strict=True)
            )
            gone = self._gone(join.target_table, theirs)
            # A row that refers to nothing stays. SQLite would go through a correlated subquery for each row.
            if self.dialect == "sqlite":
                conditions.append(f"(({', '.join(own)}) IN (SELECT * FROM {gone})) IS NOT TRUE")
            else:
                same = " AND ".join(f"gone.{b} = own.{a}" for a, b in zip(own, theirs, strict=True))
                conditions.append(f"NOT EXISTS (SELECT 1 FROM {gone} AS gone WHERE {same})")
        return conditions

    def _cascades(self, table: str) -> list[Join]:
        """The table's joins that lead to rows that are left out with all that refers to them."""
        if self._followed is None:
            roots = [name for name, view in self._views.items() if any(view.filters.values())]
            self._followed = cascades(roots, self._stored()) if roots else {}
        return self._followed.get(table, [])

    def _gone(self, table: str, keys: list[str]) -> str:
        """A relation with the keys of the rows that are left out with all that refers to them."""
        if (place := (table, *keys)) not in self._gone_by_key:
            kept = " AND ".join(self._conditions(table, only_cascading=True))
            rows = f"{self._all_rows(table)} AS own WHERE ({kept}) IS NOT TRUE"
            self._gone_by_key[place] = self._clause(f"SELECT {', '.join(keys)} FROM {rows}")
        return self._gone_by_key[place]

    def _clause(self, query: str, columns: Sequence[str] = ()) -> str:
        head = f" ({', '.join(quote(column, self.dialect) for column in columns)})" if columns else ""
        # Read twice, it would otherwise be copied whole, and lose its indexes.
        rest = f"{head} AS {'' if self.dialect == 'mysql' else 'NOT MATERIALIZED '}({query})"
        name = f"view_{_digest(rest)}"
        self._clauses[name] = rest
        return name

    def _written(self, name: str) -> str:
        return name + self._clauses[name]

    def _needed(self, query: str, found: dict[str, None]) -> dict[str, None]:
        """The clauses that the query rests on, each after those that it rests on itself."""
        for name in _CLAUSE.findall(query):
            if name in self._clauses and name not in found:
                self._needed(self._clauses[name], found)[name] = None
        return found

    def _shown(self, table: Declaration) -> Declaration:
        if not self.changes(table.name):
            return table
        replaced = self._views[table.name].replaced if table.name in self._views else frozenset()
        return table.model_copy(
            update={
                "columns": {name: kind for name, kind in table.columns.items() if name not in replaced},
                "required": [],
                "primary_key": table.primary_key if replaced.isdisjoint(table.primary_key) else [],
            }
        )


class ViewedEngine:
    """An engine whose queries see the tables through their views."""

    def __init__(self, engine: Engine, views: Views, untouched: Engine | None = None) -> None:
        """`untouched` runs the queries that no view changes, if `engine` is not to."""
        self.dialect = engine.dialect
        self.views = views
        self.beneath = engine
        self.untouched = untouched or engine
        self._apply = lru_cache(1_000)(views.apply)

    def run(self, query: str, values: Sequence[Cell], limits: Limits) -> Answer:
        applied = self._apply(query)
        as_it_was = applied == query and not _CLAUSE.search(query)
        return (self.untouched if as_it_was else self.beneath).run(applied, values, limits)

    def catalog(self) -> list[Declaration]:
        return self.views.catalog()

    def close(self) -> None:
        self.beneath.close()


def _names(table: Declaration) -> list[str]:
    return [table.name, *table.qualified[-1:]]


def _with_joins(survey: Survey, joins: Sequence[Join]) -> Survey:
    """These take the place of any that were inferred for the same columns."""
    read = {table.name for table in survey.tables}
    added = [join for join in joins if {join.table, join.target_table} <= read]
    own = {(join.table, join.column) for join in added}
    kept = [join for join in survey.joins if join.declared or (join.table, join.column) not in own]
    return survey.model_copy(update={"joins": [*kept, *(join for join in added if join not in kept)]})


def _as_stored(column: str) -> str:
    """The name under which a column's stored values are kept, once it is rewritten."""
    return f"stored_{_digest(column)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]
