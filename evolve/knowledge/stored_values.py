"""Finds where SQL that was written for a column's stored values would go wrong under its view."""

from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from evolve.knowledge.applying import WHOLE_TABLE, through
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import mentions, quote
from evolve.sources.protocol import QueryError
from evolve.store.forms import DerivedTable, Rewrite
from evolve.store.records import Note
from evolve.tools.queries import ParsedQuery
from toolstore.records import digest

_PLAIN = (exp.Alias, exp.Group, exp.Order, exp.Ordered, exp.Distinct, exp.Paren, exp.Is, exp.Not)
_SUMMARIES = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)


def refuse_if_misread(source: DatabaseSource, notes: Sequence[Note], sql: str) -> None:
    """Raise a `QueryError` if the query computes with a column that a note rewrites, to another result.

    A query that only shows, groups or adds up such a column gains from the view.
    """
    stored, dialect = source.as_stored, source.views.dialect
    tables = [note for note in notes if isinstance(note.form, DerivedTable)]
    rewrites = [note for note in notes if isinstance(note.form, Rewrite)]
    for note in rewrites:
        form = note.form
        assert isinstance(form, Rewrite)
        if not mentions(sql, form.column, dialect):
            continue
        query, after = ParsedQuery(sql, stored.survey()), through(source, [*rewrites, *tables])
        uses = [each for each in query.tree.find_all(exp.Column) if each.name.lower() == form.column.lower()]
        # A column of a subquery or a derived table may be the same one.
        own = [c for c in uses if not (at := query.place(c)) or at[0].name.lower() == form.table.lower()]
        if all(_is_plain(each, after, form) for each in own) and query.is_parsed:
            continue
        before = _result(through(source, tables), sql)
        if before and before != _result(through(source, [note, *tables]), sql):
            raise QueryError(
                f"it was written for {form.table}.{form.column} as that is stored, and note {note.id} "
                "changes its values"
            )


def _result(source: DatabaseSource, sql: str) -> str:
    """Nothing if it fails. Two queries with too many rows to compare never count as equal."""
    applied = source.views.apply(sql, for_note=True)
    try:
        return digest(source.as_stored.run(applied, WHOLE_TABLE).value)
    except QueryError:
        try:
            source.as_stored.run(f"SELECT * FROM ({applied}) AS tried LIMIT 0")
        except QueryError:
            return ""
        return applied


def _is_plain(column: Any, seen: DatabaseSource, form: Rewrite) -> bool:
    node = column.parent
    if isinstance(node, exp.Is):
        return True
    if isinstance(node, exp.EQ | exp.NEQ | exp.In):
        others = [each for each in node.iter_expressions() if each is not column]
        return all(each.is_string and _holds(seen, form, each.name) for each in others)
    while isinstance(node, _PLAIN + _SUMMARIES):
        node = node.parent
    # What a subquery selects may be computed with further out, under another name.
    return isinstance(node, exp.Select) and not (node.parent_select and column.find_ancestor(exp.Alias))


def _holds(seen: DatabaseSource, form: Rewrite, value: str) -> bool:
    table, column = (quote(name, seen.views.dialect) for name in (form.table, form.column))
    try:
        query = f"SELECT 1 FROM {table} WHERE {column} = :value LIMIT 1"
        return bool(seen.answer("sql", [query], {"value": value}).value)
    except QueryError:
        return False
