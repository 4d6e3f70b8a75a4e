"""Tells whether a query's joins repeat the rows that it adds up."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from sqlglot import exp

from evolve.query.lookups import is_unique
from evolve.sources.protocol import Table


def conjuncts(condition: Any) -> list[Any]:
    """The parts that a condition joins with AND."""
    if condition is None:
        return []
    condition = condition.unnest() if isinstance(condition, exp.Paren) else condition
    if isinstance(condition, exp.And):
        return conjuncts(condition.this) + conjuncts(condition.expression)
    return [condition]


def is_changed_by_repeats(node: Any) -> bool:
    """Whether it is an aggregate that gives another result if a row comes twice."""
    is_aggregate = isinstance(node, exp.AggFunc) or (isinstance(node, exp.Anonymous) and node.name == "TOTAL")
    return is_aggregate and not (isinstance(node, exp.Min | exp.Max) or isinstance(node.this, exp.Distinct))


class Grain:
    """Knows which tables of one SELECT have each of their rows at most once in its joined rows."""

    def __init__(self, select: Any, tables: Mapping[str, Table | None], homes: Mapping[int, str]) -> None:
        """`tables` are by alias, with None for a subquery. `homes` has each column's alias, by its `id`."""
        self._tables, self._homes = tables, homes
        self._equal: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each table, the columns that are equal to one of another table, each with that table."""
        where = select.args.get("where")
        conditions = [where and where.this, *(join.args.get("on") for join in select.args.get("joins") or [])]
        for test in (part for condition in conditions for part in conjuncts(condition)):
            sides = [test.this, test.expression] if isinstance(test, exp.EQ) else []
            if sides and all(id(side) in homes for side in sides):
                for near, far in (sides, sides[::-1]):
                    self._equal[homes[id(near)]].append((near.name.lower(), homes[id(far)]))

    def keeps_once(self, aliases: Collection[str]) -> bool:
        """Whether a row of each of these tables decides the row of every other."""
        decided = set(aliases)
        while more := {alias for alias in self._tables.keys() - decided if self._is_decided(alias, decided)}:
            decided |= more
        return decided >= self._tables.keys()

    def adds_once(self, value: Any, counted: Collection[str]) -> bool:
        """Whether a sum of the value takes each amount once. One with no column counts the `counted` rows."""
        value = value.unnest() if isinstance(value, exp.Paren) else value
        if isinstance(value, exp.Add | exp.Sub):
            terms = [term for term in (value.this, value.expression) if self._amounts(term)]
            if terms:
                return all(self.adds_once(term, counted) for term in terms)
        # A price times a quantity is an amount of the row that has the quantity.
        return self.keeps_once(self._amounts(value) or counted)

    def _amounts(self, value: Any) -> set[str]:
        """The tables whose columns the value is made of. A column that is only tested does not count."""
        tested = value.walk(prune=lambda node: isinstance(node, exp.Predicate | exp.Query))
        return {self._homes[id(node)] for node in tested if id(node) in self._homes}

    def _is_decided(self, alias: str, decided: set[str]) -> bool:
        if (table := self._tables[alias]) is None:
            return False
        equal = {column for column, other in self._equal[alias] if other in decided}
        return is_unique(table, [column.name for column in table.columns if column.name.lower() in equal])
