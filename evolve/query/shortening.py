"""Takes out of a query the joins that would be filled in again, so that an example costs fewer tokens."""

from collections import Counter
from typing import Any

from sqlglot import exp

from evolve.query.doubling import conjuncts
from evolve.query.filling import filled_in
from evolve.query.lookups import Lookups
from evolve.query.ways import Ways
from evolve.sources.dialects import quote
from evolve.sources.protocol import Survey, Table
from evolve.tools.queries import ParsedQuery


def shortened(sql: str, survey: Survey, lookups: Lookups, ways: Ways) -> str:
    """The query as a small model should write it. If filling in would give other joins, as it was."""
    query = ParsedQuery(sql, survey)
    reads = query.reads()
    changed = [
        _drop_joins(select, query, survey, lookups, ways) for select in list(query.tree.find_all(exp.Select))
    ]
    if not any(changed):
        return sql
    short = query.sql()
    filled = filled_in(short, survey, lookups, ways)
    return short if filled != short and ParsedQuery(filled, survey).reads() == reads else sql


def _drop_joins(select: Any, query: ParsedQuery, survey: Survey, lookups: Lookups, ways: Ways) -> bool:
    """Only the table that looks all the others up stays."""
    joins = select.args.get("joins") or []
    first = next((each for each in select.iter_expressions() if isinstance(each, exp.From)), None)
    if not (first and joins and all(map(_only_joins, joins))):
        return False
    nodes = [each.this for each in (first, *joins)]
    tables = {n.alias_or_name.lower(): t for n in nodes if isinstance(n, exp.Table) and (t := query.table(n))}
    if len({table.name for table in tables.values()}) != len(nodes):
        return False
    root = next((each for each in tables.values() if _looks_up(each, list(tables.values()), ways)), None)
    named = [node for node in select.find_all(exp.Column) if not node.find_ancestor(exp.Join)]
    own = [(node, query.place(node)) for node in named if node.parent_select is select]
    is_correlated = any(node.table.lower() in tables and node.parent_select is not select for node in named)
    if root is None or is_correlated or any(each.is_star for each in select.selects):
        return False

    def name(text: str) -> Any:
        return exp.Identifier(this=text, quoted=quote(text, survey.dialect) != text)

    looked_up = {(each.path[-1].other_table, each.column.name): each.name for each in lookups[root.name]}
    outputs = {each.alias.lower() for each in select.selects}
    holders = Counter(column.name.lower() for table in survey.tables for column in table.columns)
    for node, place in own:
        if place and (node.table.lower() in tables or (not node.table and node.name.lower() not in outputs)):
            table, column = place[0].name, place[1].name
            is_plain = table == root.name or holders[column.lower()] == 1
            is_bare = (is_plain and column.lower() not in outputs) or (table, column) in looked_up
            node.set("this", name(looked_up.get((table, column), column) if table != root.name else column))
            node.set("table", None if is_bare else name(table))
    select.set("joins", None)
    first.set("this", exp.Table(this=name(root.name)))
    return True


def _only_joins(join: Any) -> bool:
    tests = conjuncts(join.args.get("on"))
    sides = (side for test in tests for side in test.iter_expressions())
    is_equality = all(isinstance(test, exp.EQ) for test in tests) and all(
        isinstance(s, exp.Column) for s in sides
    )
    return bool(tests) and is_equality and not join.side


def _looks_up(root: Table, tables: list[Table], ways: Ways) -> bool:
    found = (ways.clear({root.name: root.name}, [table.name]) for table in tables)
    return all(way and not ways.multiplies(way[1]) for way in found)
