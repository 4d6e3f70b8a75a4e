"""What a SQL query reads, does and gives."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import sqlglot
from sqlglot import exp

from evolve.sources.domains import about, column_type
from evolve.sources.protocol import Column, Survey, Table
from toolstore import Field

logging.getLogger("sqlglot").setLevel(logging.ERROR)

_OPERATIONS: dict[type, str] = {
    exp.Max: "max", exp.Min: "min", exp.Sum: "sum", exp.Avg: "avg", exp.Count: "count", exp.NEQ: "not",
    exp.Except: "not", exp.GT: "above", exp.LT: "below", exp.GTE: "from", exp.LTE: "until", exp.Or: "or",
    exp.Union: "or", exp.Between: "between", exp.Like: "like", exp.ILike: "like", exp.Div: "ratio",
    exp.Group: "each", exp.Sub: "change",
}  # fmt: skip
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between, exp.Like, exp.ILike)


def other_side(node: Any) -> Any:
    """What a value is compared with, if anything, whatever its letter case or type is changed to."""
    if isinstance(node.parent, exp.Lower | exp.Upper | exp.Cast):
        node = node.parent
    if not isinstance(test := node.parent, _COMPARISONS):
        return None
    return test.args.get("expression") if test.this is node else test.this


def _computed_name(value: Any) -> str:
    """`avg_width` for AVG(width). The mean of a difference is not named after one of its columns."""
    if isinstance(value, exp.Column):  # It is a subquery's column.
        return str(value.name)
    if not isinstance(value, exp.AggFunc):
        return "value"
    inner = value.this.expressions[0] if isinstance(value.this, exp.Distinct) else value.this
    return f"{value.key}_{inner.name}" if isinstance(inner, exp.Column) else str(value.key)


class ParsedQuery:
    """A query that cannot be parsed is treated as one that does nothing."""

    def __init__(self, sql: str, survey: Survey) -> None:
        self._dialect = survey.dialect
        self._tables = {table.name.lower(): table for table in survey.tables}
        self.tree: Any
        try:
            self.tree = sqlglot.parse_one(sql, dialect=survey.dialect)
        except (sqlglot.errors.SqlglotError, RecursionError):
            self.tree = exp.Null()

    @property
    def is_parsed(self) -> bool:
        return isinstance(self.tree, exp.Query)

    @property
    def is_constant(self) -> bool:
        """It selects only what it spells out."""
        selects = self.tree.selects if isinstance(self.tree, exp.Select) else []
        return bool(selects) and all(isinstance(each.unalias(), exp.Literal) for each in selects)

    def sql(self, node: Any = None) -> str:
        tree = (self.tree if node is None else node).copy()
        for mark in list(tree.find_all(exp.Placeholder)):
            # Dialects would respell `:name`, which is what `data.sql` takes.
            mark.replace(exp.var(f":{mark.name}" if mark.this else "?"))
        return str(tree.sql(dialect=self._dialect))

    def with_values(self, arguments: Mapping[str, Any]) -> str:
        def fill(node: Any) -> Any:
            known = isinstance(node, exp.Placeholder) and node.name in arguments
            return exp.convert(arguments[node.name]) if known else node

        tree = self.tree.transform(fill)
        # A pattern that was put together from a parameter becomes one text again.
        for pattern in [each.expression for each in tree.find_all(exp.Like, exp.ILike)]:
            parts = list(pattern.flatten()) if isinstance(pattern, exp.DPipe) else pattern.expressions
            if isinstance(pattern, exp.DPipe | exp.Concat) and all(each.is_string for each in parts):
                pattern.replace(exp.Literal.string("".join(each.name for each in parts)))
        return self.sql(tree)

    def over(self, rows_of: Callable[[Table, str], str]) -> str:
        """With a subquery in the place of each table. `rows_of` is also given the table's name as spelt."""
        for node in list(self.tree.find_all(exp.Table)):
            if table := self.table(node):
                alias = node.args.get("alias") or exp.TableAlias(this=node.this.copy())
                inner = rows_of(table, ".".join(part.sql(self._dialect) for part in node.parts))
                node.replace(exp.Subquery(this=exp.var(inner), alias=alias, joins=node.args.get("joins")))
        return self.sql()

    def reads(self) -> set[str]:
        tables = {table.name for node in self.tree.find_all(exp.Table) if (table := self.table(node))}
        places = filter(None, map(self.place, self.tree.find_all(exp.Column)))
        return tables | {f"{table.name}.{column.name}" for table, column in places}

    def operations(self) -> set[str]:
        found = set()
        for node in self.tree.walk():
            if type(node) in _OPERATIONS:
                found.add(_OPERATIONS[type(node)])
            elif isinstance(node, exp.Not) and not isinstance(node.this, exp.Is):
                found.add("not")
            elif isinstance(node, exp.In) and len(node.expressions) > 1:
                found.add("or")
            elif isinstance(node, exp.Order) and isinstance(node.parent, exp.Query):
                limited = node.parent.args.get("limit")
                descending = node.expressions[0].args.get("desc")
                found |= (
                    {"max" if descending else "min"} if limited else {"sort", *["max"] * bool(descending)}
                )
            elif isinstance(node, exp.Order) and isinstance(node.parent, exp.Window):
                found |= {"sort", "max" if node.expressions[0].args.get("desc") else "min"}
        return found

    def fields(self) -> list[Field]:
        fields = []
        for selected in self.tree.selects if isinstance(self.tree, exp.Query) else []:
            value = selected.unalias()
            if selected.is_star:
                return []
            if isinstance(value, exp.Column) and (place := self.place(value)):
                table, column = place
                said = about(table, column)
                fields.append(
                    Field(name=column.name, type=column_type(column), domain=column.domain, description=said)
                )
            else:
                kind: Any = "int" if isinstance(value, exp.Count) else "any"
                fields.append(Field(name=selected.alias or _computed_name(value), type=kind, domain="number"))
        return fields

    def unit(self) -> str:
        """That of its one result column, if that is a column with a unit, or its sum, mean or extreme."""
        if not (isinstance(self.tree, exp.Select) and len(self.tree.selects) == 1):
            return ""
        value = self.tree.selects[0].unalias()
        while isinstance(value, exp.Sum | exp.Avg | exp.Min | exp.Max | exp.Round | exp.Coalesce | exp.Cast):
            value = value.this
        return place[1].unit if isinstance(value, exp.Column) and (place := self.place(value)) else ""

    def compared(self) -> Iterator[tuple[Any, tuple[Table, Column] | None, bool]]:
        """Each literal or placeholder that rows are tested against, its column, and whether that is bare."""
        for node in list(self.tree.find_all(exp.Literal, exp.Placeholder, bfs=False)):
            if isinstance(node.parent, exp.Neg) and node.is_number:
                node = node.parent
            if isinstance(node.parent, exp.Limit):
                yield node, None, False
            elif other := other_side(node):
                other = other.this if isinstance(other, exp.Lower | exp.Upper) else other
                column = not other.find(exp.Count) and other.find(exp.Column)
                yield node, self.place(column) if column else None, isinstance(other, exp.Column)

    def place(self, column: Any) -> tuple[Table, Column] | None:
        select = column.parent_select
        while select:
            for node in select.find_all(exp.Table):
                named = column.table.lower() in ("", node.alias_or_name.lower())
                if node.parent_select is select and named and (table := self.table(node)):
                    for known in table.columns:
                        if known.name.lower() == column.name.lower():
                            return table, known
            select = select.parent_select
        return None

    def table(self, node: Any) -> Table | None:
        return self._tables.get(f"{node.db}.{node.name}".lower()) or self._tables.get(node.name.lower())
