"""Works out what is left of a catalog once some columns are hidden."""

import re
from collections.abc import Collection, Iterator, Sequence

from evolve.sources.engines.protocol import Declaration
from evolve.sources.lineage import Relation, exposed_by, parse_view

Place = tuple[str, str]
"""A table and one of its columns."""

_QUOTATION = re.compile(r"""( = "\w+")|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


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
    """The catalog without the hidden columns, the columns of views that show them, and doubtful views."""
    hidden = set(hidden)
    waiting = {table.name: table for table in catalog if table.definition is not None}
    queries = {name: parse_view(view.definition or "", dialect) for name, view in waiting.items()}
    # A view is judged once all that it reads has been.
    while True:
        known = _relations(catalog, hidden, waiting.keys())
        judged = {
            name: exposed
            for name, view in waiting.items()
            if (query := queries[name])
            and (exposed := exposed_by(query, list(view.columns), known)) is not None
        }
        if not judged:
            break
        for name, exposed in judged.items():
            hidden |= {(name, column) for column in exposed}
            del waiting[name]
    left = (_without(hidden, table) for table in catalog if table.name not in waiting)
    return [table for table in left if table.columns]


def without_hidden_cells(warnings: Sequence[str], hidden: set[Place]) -> list[str]:
    """The warnings about reading a sheet, which quote its cells, less any quotation of a hidden one."""
    kept = []
    for warning in warnings:
        sheet, _, said = warning.partition(": ")
        # A sheet's second table is named `sheet_2`.
        columns = [column for table, column in hidden if re.fullmatch(rf"{re.escape(sheet)}(_\d+)?", table)]
        if not columns:
            kept.append(warning)
        elif not said.startswith("column "):
            kept.append(f"{sheet}: {_QUOTATION.sub(lambda match: match[1] or '…', said)}")
        elif not said.startswith(tuple(f"column {column!r}: " for column in columns)):
            kept.append(warning)
    return kept


def _relations(
    catalog: Sequence[Declaration], hidden: set[Place], doubted: Collection[str]
) -> dict[str, list[Relation]]:
    """What each name may mean in a view, whose text may leave the schema out. A doubted name is absent."""
    unknown = {_bare(table) for table in catalog if table.name in doubted}
    relations: dict[str, list[Relation]] = {}
    for table in catalog:
        if _bare(table) not in unknown:
            columns = {column: (table.name, column) in hidden for column in table.columns}
            relations.setdefault(_bare(table), []).append(columns)
    return relations


def _links(catalog: Sequence[Declaration]) -> Iterator[tuple[Place, Place]]:
    # SQLite gives a reference as it was typed.
    tables = {table.name.lower(): table for table in catalog} | {table.name: table for table in catalog}
    for table in catalog:
        for computed, expression in table.computed.items():
            for column in table.columns:
                if not expression or _words(column) <= _words(expression):
                    yield (table.name, column), (table.name, computed)
        twins = [(name, column, column) for name in table.parents for column in table.columns]
        for key in table.foreign_keys:
            if target := tables.get(key.target_table) or tables.get(key.target_table.lower()):
                pairs = zip(key.columns, key.target_columns or target.primary_key, strict=False)
                twins += [(target.name, own, other) for own, other in pairs]
        for name, own, other in twins:
            for here in _spelt(table, own):
                for there in _spelt(tables[name], other):
                    yield from ((here, there), (there, here))


def _words(sql: str) -> set[str]:
    return set(re.findall(r"\w+", sql.lower()))


def _spelt(table: Declaration, name: str) -> list[Place]:
    return [(table.name, column) for column in table.columns if column.lower() == name.lower()]


def _bare(table: Declaration) -> str:
    return (table.qualified[-1] if table.qualified else table.name).lower()


def _without(hidden: set[Place], table: Declaration) -> Declaration:
    def shown(columns: Sequence[str]) -> bool:
        return not any(place in hidden for column in columns for place in _spelt(table, column))

    return table.model_copy(
        update={
            "columns": {
                name: kind for name, kind in table.columns.items() if (table.name, name) not in hidden
            },
            "required": [name for name in table.required if shown([name])],
            "comments": {name: text for name, text in table.comments.items() if shown([name])},
            "primary_key": table.primary_key if shown(table.primary_key) else [],
            "foreign_keys": [key for key in table.foreign_keys if shown(key.columns)],
        }
    )
