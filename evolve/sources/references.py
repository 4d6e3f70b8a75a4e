"""Finds where a query names tables, so that they can be changed and the rest left as it was written."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import sqlglot
from sqlglot import exp

from evolve.sources.dialects import quote
from evolve.sources.engines.protocol import Declaration
from evolve.sources.parameters import one_part
from evolve.sources.protocol import QueryError

Edit = tuple[int, int, str]
"""The start and end of a stretch of a query, and the text to put there."""

_CREATE_VIEW = re.compile(r"(?is)\A\s*CREATE\b.*?\bAS\b(?=[\s(]*(?:SELECT|WITH|FROM|VALUES|--|/\*))")
_PLACEHOLDER = re.compile(r"(?<![\w\"`])[?$](?=\d)|\0")
_NAMED_PLACEHOLDER = re.compile(r"(?<![\w:'\"`]):(?=[^\W\d])")


@dataclass
class Reference:
    """One place where a query reads a table of the source."""

    table: Declaration
    node: exp.Table

    @property
    def start(self) -> int:
        return _span(self.node.parts)[0]


class NamedTables:
    """The tables that one query reads, however it spells them."""

    def __init__(self, query: str, tables: Sequence[Declaration], dialect: str) -> None:
        self._dialect, self._tables = dialect, tables
        # Each placeholder becomes a number or a name of the same length, which every dialect parses.
        masked = _NAMED_PLACEHOLDER.sub("_", _PLACEHOLDER.sub("0", query))
        try:
            self.tree = sqlglot.parse_one(masked, read=dialect)
        except (sqlglot.errors.SqlglotError, RecursionError) as error:
            raise QueryError(f"syntax error: {_fault(error)}") from None
        if not isinstance(self.tree, exp.Query | exp.Values | exp.Pivot) or self._reads_without_from():
            raise QueryError("only a SELECT that names its tables after FROM or JOIN can run here")
        self.references: list[Reference] = []
        self._own: list[tuple[exp.Table, exp.CTE]] = []
        for node in self.tree.find_all(exp.Table):
            if not isinstance(node.this, exp.Identifier) or "start" not in node.this.meta:
                continue
            if own := self.own_clause(node):
                self._own.append((node, own))
            elif table := self._resolve(node):
                self.references.append(Reference(table, node))

    def own_clause(self, node: exp.Table) -> exp.CTE | None:
        """The query's own WITH clause that this name means, if it means one."""
        inside: list[exp.Expr] = [node]
        while not node.db and (outer := inside[-1].parent):
            if clauses := outer.args.get("with_"):
                sees_all = self._dialect == "sqlite" or clauses.args.get("recursive")
                for clause in clauses.expressions:
                    if not sees_all and any(clause is each for each in inside):
                        break
                    if self._folded(clause.args["alias"].this) == self._folded(node.this):
                        return clause if isinstance(clause, exp.CTE) else None
            inside.append(outer)
        return None

    def redirect(self, reference: Reference, relation: str) -> Iterator[Edit]:
        """Read another relation there, under the name that the query uses."""
        node = reference.node
        if node.alias:
            yield *_span(node.parts), relation
            return
        alias = alias_of(node.name, self._dialect)
        if "." not in node.name:
            alias = node.this.sql(self._dialect)
        yield *_span(node.parts), f"{relation} AS {alias}"
        for column in self.tree.find_all(exp.Column):
            if column.table.lower() == node.name.lower() and (column.db or "." in node.name):
                yield *_span(column.parts[:-1]), alias

    def rename_own_clauses(self, is_taken: Callable[[str], bool]) -> Iterator[Edit]:
        """A WITH clause that is called as a table is would stand in for that table in the clauses we add."""
        for clause in self.tree.find_all(exp.CTE):
            if is_taken(clause.alias):
                name = quote(f"own {clause.alias}", self._dialect)
                yield *_span([clause.args["alias"].this]), name
                for node in (node for node, meant in self._own if meant is clause):
                    alias = "" if node.alias else f" AS {node.this.sql(self._dialect)}"
                    yield *_span(node.parts), name + alias

    def _resolve(self, node: exp.Table) -> Declaration | None:
        name, schema = node.name.lower(), node.db.lower()
        if schema:
            found = [
                table
                for table in self._tables
                if table.path
                and table.path[-1].lower() == name
                and (self._dialect == "sqlite" or schema in map(str.lower, table.path[:-1]))
            ]
        else:
            found = [table for table in self._tables if table.name.lower() == name]
        spelt = node.name if node.this.quoted or self._dialect != "postgres" else name
        return min(found, key=lambda t: ((t.path or [t.name])[-1] != spelt, bool(t.qualified)), default=None)

    def _folded(self, name: exp.Expr) -> str:
        return name.name if self._dialect == "postgres" and name.args.get("quoted") else name.name.lower()

    def _reads_without_from(self) -> bool:
        """SQLite reads a table in `x IN orders`, and PostgreSQL in `TABLE orders`."""
        if self._dialect == "sqlite":
            return any(each.args.get("field") for each in self.tree.find_all(exp.In))
        names = self.tree.find_all(exp.Identifier)
        return any(not name.quoted and name.name.lower() == "table" for name in names)


def query_of_view(view: Declaration, dialect: str) -> str:
    """Some engines keep a view's definition as its whole CREATE statement."""
    return one_part(_CREATE_VIEW.sub("", view.definition or ""), dialect, is_query=True)


def alias_of(table: str, dialect: str) -> str:
    """A name with a dot in it stands for a schema and a table, so it cannot be an alias."""
    return quote(table.replace(".", " "), dialect)


def edited(query: str, edits: Sequence[Edit]) -> str:
    pieces, end = [], 0
    for start, stop, text in sorted(set(edits)):
        pieces += [query[end:start], text]
        end = stop
    return "".join([*pieces, query[end:]])


def _span(names: Sequence[exp.Expr]) -> tuple[int, int]:
    return names[0].meta["start"], names[-1].meta["end"] + 1


def _fault(error: Exception) -> str:
    if isinstance(error, sqlglot.ParseError) and error.errors:
        return f"near {error.errors[0]['highlight']!r}"
    return "the query cannot be read"
