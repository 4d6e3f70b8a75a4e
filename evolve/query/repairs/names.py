"""Mends the spelling of names. A name that only resembles a real one is left to fail."""

import re
from collections.abc import Iterable
from typing import Any

from sqlglot import exp

from evolve.language.words import spoken
from evolve.query.doubling import conjuncts
from evolve.query.repairs.case import Case
from evolve.query.schema import Schema
from evolve.sources.dialects import quote
from evolve.sources.protocol import Described, Table

_QUOTED = r"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`"""


def with_quotes(sql: str, schema: Schema) -> str:
    """The query with quotes around each name of several words. Without them it cannot be parsed."""
    names = {*schema.tables, *(place.column for place in schema.places)}
    odd = {name.lower(): name for name in names if re.search(r"\W", name) and name.lower() in sql.lower()}
    if not odd:
        return sql
    choices = "|".join(map(re.escape, sorted(odd, key=len, reverse=True)))
    return re.sub(
        rf"(?i){_QUOTED}|(?<!\w)({choices})(?!\w)",
        lambda found: quote(odd.get(found[1].lower(), found[1]), schema.dialect) if found[1] else found[0],
        sql,
    )


def respell_names(case: Case) -> None:
    """`OrderItems` becomes `order_item`, and `shelf.shelf_id` becomes `shelf.id`."""
    made = {node.alias.lower() for node in case.all(exp.CTE, exp.Alias, exp.Subquery)}
    made |= {name.lower() for node in case.all(exp.TableAlias) for name in node.parent.alias_column_names}
    for node in case.all(exp.Table):
        if isinstance(node.this, exp.Identifier) and node.name.lower() not in made:
            _respell_table(case, node)
    for node in case.all(exp.Column):
        if not node.is_star and node.parent_select:
            _respell_column(case, node, made)


def name_tables_once(case: Case) -> None:
    """A table that is joined again under the same name is dropped. A query with no table is given one."""
    for select in case.all(exp.Select):
        seen = {
            node.this.alias_or_name.lower()
            for node in select.iter_expressions()
            if isinstance(node, exp.From)
        }
        for join in list(select.args.get("joins") or []):
            tests = conjuncts(join.args.get("on"))
            only_joins = all(isinstance(test, exp.EQ) and not test.find(exp.Literal) for test in tests)
            if (alias := join.this.alias_or_name.lower()) and alias in seen and only_joins:
                join.pop()
            seen.add(alias)
    select = case.query.tree
    if isinstance(select, exp.Select) and not case.all(exp.From) and case.all(exp.Column):
        tables = list(case.schema.tables)
        if len(meant := tables if len(tables) == 1 else list(filter(case.says, tables))) == 1:
            select.from_(exp.Table(this=case.name(meant[0])), copy=False)


def qualify_shared_keys(case: Case) -> None:
    """A key that two joined tables both have is the same in either, so it is taken from the first."""
    for node in case.all(exp.Column):
        if node.table or not (select := node.parent_select) or select.find(exp.Join) is None:
            continue
        holders = {
            alias: column.domain
            for alias, table in case.tables(select).items()
            for column in table.columns
            if column.name.lower() == node.name.lower()
        }
        merged = any(join.args.get("using") or join.method for join in select.args.get("joins") or [])
        is_output = any(each.alias.lower() == node.name.lower() for each in select.selects)
        if len(holders) > 1 and len(set(holders.values())) == 1 and not (merged or is_output):
            node.set("table", case.name(next(iter(holders))))


def _respell_table(case: Case, node: Any) -> None:
    if case.query.table(node) or not (name := _only(node.name, case.schema.tables.values())):
        return
    for column in case.all(exp.Column):
        if not node.alias and column.table.lower() == node.name.lower():
            column.set("table", case.name(name))
    node.set("this", case.name(name))
    node.set("db", None)


def _respell_column(case: Case, node: Any, made: set[str]) -> None:
    name, tables = node.name.lower(), case.tables(node.parent_select)
    near = {alias: table for alias, table in tables.items() if node.table.lower() in ("", alias.lower())}
    if not near or any(column.name.lower() == name for table in near.values() for column in table.columns):
        return
    if (name in made and not node.table) or any(
        each.name.lower() == name for table in near.values() for each in case.lookups[table.name]
    ):
        return
    is_elsewhere = any(place.column.lower() == name for place in case.schema.places)
    found = [
        (alias, own) for alias, table in near.items() if (own := _own_name(node.name, table, is_elsewhere))
    ]
    # An outer query's column of that name is meant, unless this subquery is selecting it.
    if len(found) == 1 and not (case.query.place(node) and node.arg_key != "expressions"):
        node.set("this", case.name(found[0][1]))
        if len(tables) > 1:
            node.set("table", case.name(found[0][0]))
    elif is_elsewhere or found:
        return
    elif other := _only(node.name, case.catalog.columns.values()):
        node.set("this", case.name(other))
    elif node.this.quoted and not node.table and case.catalog.values.columns_holding(node.name):
        node.replace(exp.Literal.string(node.name))


def _own_name(written: str, table: Table, is_elsewhere: bool) -> str:
    """The table's column that is meant. Its name may have been written with the table's name in front."""
    if not is_elsewhere and (own := _only(written, table.columns)):
        return own
    prefixed = [c.name for c in table.columns if _bare(table.name) + _bare(c.name) == _bare(written)]
    return prefixed[0] if prefixed else ""


def _only(written: str, things: Iterable[Described]) -> str:
    """The one name that differs only in letter case, breaks or number, or that has this label."""
    names = {
        each.name
        for each in things
        if _bare(written) in (_bare(said) for said in (each.name, each.label, *each.synonyms) if said)
    }
    return names.pop() if len(names) == 1 else ""


def _bare(name: str) -> str:
    return "".join(re.sub(r"(?<=\w\w)(ies|(?<!s)s|y)$", "", word) for word in spoken(name).split())
