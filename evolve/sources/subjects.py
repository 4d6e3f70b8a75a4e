"""Tells whether a query is about a table's rows, or only looks them up for the rows that refer to them.

A deleted customer is not counted or ranked, but their past orders still count by region.
"""

from collections.abc import Iterator

from sqlglot import exp

from evolve.sources.protocol import Join, Survey
from evolve.sources.references import NamedTables, Reference


def is_looked_up(reference: Reference, query: NamedTables, survey: Survey) -> bool:
    """Whether leaving out rows of this table would make rows of another vanish from the result."""
    name = reference.table.name
    joins = [join for join in survey.joins if join.target_table == name]
    if any(_is_target(reference, join, query) for join in joins if join.table == name):
        return True
    referring = {join.table for join in joins} - {name}
    select = reference.node.find_ancestor(exp.Select) if referring else None
    while select:
        if referring.intersection(_tables_joined(select, query, ())):
            return not _is_listed(reference, select, _identifying(name, joins, survey))
        if any(each.parent_select is select for each in select.find_all(exp.AggFunc)):
            return False
        select = select.parent_select
    return False


def _is_target(reference: Reference, join: Join, query: NamedTables) -> bool:
    """Whether this is the manager, where a table of employees is joined to itself."""
    alias = reference.node.alias_or_name.lower()
    for test in query.tree.find_all(exp.EQ):
        for one, other in ((test.left, test.right), (test.right, test.left)):
            if isinstance(one, exp.Column) and isinstance(other, exp.Column):
                said = (one.table.lower(), one.name.lower(), other.name.lower())
                if said == (alias, join.target_column.lower(), join.column.lower()):
                    return True
    return False


def _tables_joined(select: exp.Expr, query: NamedTables, within: tuple[exp.CTE, ...]) -> Iterator[str]:
    """Those after its FROM and JOINs, and those that their subqueries and WITH clauses read."""
    for part in filter(None, [select.args.get("from_"), *select.args.get("joins", ())]):
        yield from _tables_in(part.this, query, within)


def _tables_in(part: exp.Expr, query: NamedTables, within: tuple[exp.CTE, ...]) -> Iterator[str]:
    for node in part.find_all(exp.Table):
        if (clause := query.own_clause(node)) and clause not in within:
            yield from _tables_in(clause.this, query, (*within, clause))
        yield from (each.table.name for each in query.references if each.node is node)


def _identifying(table: str, joins: list[Join], survey: Survey) -> set[str]:
    labels = [column.name for column in survey.table(table).columns if column.role == "label"]
    return {name.lower() for name in (*labels, *(join.target_column for join in joins))}


def _is_listed(reference: Reference, select: exp.Select, identifying: set[str]) -> bool:
    """Whether the result has a row, or a count, for each row of the table."""
    keys: list[exp.Expr] = []
    for key in group.expressions if (group := select.args.get("group")) else ():
        named = [
            each
            for place, each in enumerate(select.selects, 1)
            if key.name in (str(place), each.alias or None)
        ]
        keys += [each.unalias() for each in named] or [key]
    for each in select.selects:
        keys += [key for distinct in each.find_all(exp.Distinct) for key in distinct.expressions]
    alias = reference.node.alias_or_name.lower()
    if select.args.get("distinct"):
        keys += [each.unalias() for each in select.selects]
    columns = [column for key in keys for column in key.find_all(exp.Column)]
    own = {name.lower() for name in reference.table.columns}
    # Orders that are listed with their customer's name are still the subject.
    if any(c.table.lower() not in ("", alias) or c.name.lower() not in own for c in columns):
        return False
    return any(column.name.lower() in identifying for column in columns)
