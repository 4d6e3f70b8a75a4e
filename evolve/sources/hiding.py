"""Works out what is left of a catalog once some columns are hidden."""

import re
from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import exp

from evolve.sources.engines.protocol import Declaration

Place = tuple[str, str]
"""A table and one of its columns."""


def hidden_by(names: Sequence[str], catalog: Sequence[Declaration]) -> set[Place]:
    """The columns that are named, and each that the catalog says may hold their values.

    A name is `table.column` in any case, where `*` is any text.
    """
    pattern = "|".join(".*".join(map(re.escape, name.split("*"))) for name in names)
    places = ((table.name, column) for table in catalog for column in table.columns)
    hidden = {place for place in places if re.fullmatch(f"(?is){pattern}", ".".join(place))}
    links = list(_links(catalog))
    while reached := {copy for original, copy in links if original in hidden} - hidden:
        hidden |= reached
    return hidden


def visible(hidden: set[Place], catalog: Sequence[Declaration], dialect: str) -> list[Declaration]:
    """A view can show a column under any name, so one stays only if nothing is hidden in what it reads."""
    affected = {table for table, _ in hidden}
    views = {table.name: _read_by(table, dialect) for table in catalog if table.definition is not None}
    unsafe = {table.name for table in catalog if table.name in affected or table.name in views}
    doubted = set(views)
    while True:
        # A view's text may leave the schema out, so a name is safe only if it is so in every schema.
        safe = {_bare(t) for t in catalog} - {_bare(t) for t in catalog if t.name in unsafe}
        cleared = {name for name in doubted if (read := views[name]) is not None and read <= safe}
        if not cleared:
            break
        doubted -= cleared
        unsafe -= cleared - affected
    left = (_without(hidden, table) for table in catalog if table.name not in doubted)
    return [table for table in left if table.columns]


def _links(catalog: Sequence[Declaration]) -> Iterator[tuple[Place, Place]]:
    # SQLite gives a reference as it was typed.
    tables = {table.name.lower(): table for table in catalog} | {table.name: table for table in catalog}
    for table in catalog:
        for computed in table.computed:
            yield from (((table.name, column), (table.name, computed)) for column in table.columns)
        twins = [(name, column, column) for name in table.parents for column in table.columns]
        for key in table.foreign_keys:
            if target := tables.get(key.target_table) or tables.get(key.target_table.lower()):
                pairs = zip(key.columns, key.target_columns or target.primary_key, strict=False)
                twins += [(target.name, own, other) for own, other in pairs]
        for name, own, other in twins:
            for here in _spelt(table, own):
                for there in _spelt(tables[name], other):
                    yield from ((here, there), (there, here))


def _spelt(table: Declaration, name: str) -> list[Place]:
    return [(table.name, column) for column in table.columns if column.lower() == name.lower()]


def _bare(table: Declaration) -> str:
    return (table.qualified[-1] if table.qualified else table.name).lower()


def _read_by(view: Declaration, dialect: str) -> set[str] | None:
    """The tables that it names. None if there is no telling: a function may read any."""
    try:
        tree = sqlglot.parse_one(view.definition or "", read=dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    query = tree.expression if isinstance(tree, exp.Create) else tree
    if not isinstance(query, exp.Query) or query.find(exp.Anonymous):
        return None
    # SQLite's `x IN name` reads a table.
    if any(test.args.get("field") for test in query.find_all(exp.In)):
        return None
    return {
        table.name.lower()
        for table in query.find_all(exp.Table)
        if table.db or table.name.lower() not in _common_tables_above(table)
    }


def _common_tables_above(node: exp.Expr) -> set[str]:
    """Those of the WITH clauses whose main query holds the node."""
    names = set()
    while parent := node.parent:
        siblings = parent.expressions[: node.index] if parent.key == "with" else []
        in_scope = siblings if node.key in ("with", "cte") else getattr(parent, "ctes", [])
        names |= {each.alias.lower() for each in in_scope}
        node = parent
    return names


def _without(hidden: set[Place], table: Declaration) -> Declaration:
    def shown(columns: Sequence[str]) -> bool:
        return not any(place in hidden for column in columns for place in _spelt(table, column))

    return table.model_copy(
        update={
            "screened": True,
            "columns": {
                name: kind for name, kind in table.columns.items() if (table.name, name) not in hidden
            },
            "primary_key": table.primary_key if shown(table.primary_key) else [],
            "foreign_keys": [key for key in table.foreign_keys if shown(key.columns)],
        }
    )
