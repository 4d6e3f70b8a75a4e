"""Puts on the survey what the notes say that its tables and columns mean."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import sqlglot
from sqlglot import exp

from evolve.sources.protocol import Column, Table
from evolve.store.forms import DerivedTable, Meaning, Rewrite
from evolve.store.records import Note


def describe(notes: Sequence[Note], dialect: str, tables: Sequence[Table]) -> None:
    """A later note outranks an earlier one, and the owner's outranks all others."""
    places: dict[tuple[str, str], Table | Column] = {(table.name.lower(), ""): table for table in tables}
    places |= {(t.name.lower(), c.name.lower()): c for t in tables for c in t.columns}
    for note in sorted(notes, key=lambda note: note.author == "user"):
        form = note.form
        if isinstance(form, DerivedTable) and form.splits:
            for table, _ in form.refers.values():
                if isinstance(lists := places.get((table.lower(), form.splits.lower())), Column):
                    lists.split_into, lists.role = form.name, "code"
        if not isinstance(form, Meaning | Rewrite):
            continue
        place = places.get((form.table.lower(), form.column.lower()))
        if place and isinstance(form, Meaning):
            place.label, place.description = form.label or place.label, form.description or place.description
            place.synonyms = list(dict.fromkeys([*place.synonyms, *form.synonyms]))
        if isinstance(place, Column) and isinstance(form, Meaning):
            place.unit, place.codes = form.unit or place.unit, form.codes or place.codes
            place.allowed = form.values or place.allowed
            if place.codes and place.role not in ("key", "constant"):
                place.role = "category"
        elif isinstance(place, Column) and isinstance(form, Rewrite):
            if note.kind == "rule":  # What was said of cents is not true of dollars.
                place.unit = place.description = ""
            place.unit = form.unit or place.unit
    for form in (note.form for note in notes if isinstance(note.form, DerivedTable)):
        for name, origin in _copied(form.sql, dialect, places):
            if isinstance(copy := places.get((form.name.lower(), name)), Column):
                for field in ("label", "description", "synonyms", "unit", "codes"):
                    setattr(copy, field, getattr(copy, field) or getattr(origin, field))
                copy.role = "category" if copy.codes and copy.role not in ("key", "constant") else copy.role


def _copied(
    sql: str, dialect: str, places: dict[tuple[str, str], Table | Column]
) -> Iterator[tuple[str, Column]]:
    """The columns that a derived table takes over as they are, each with its name there, in lower case."""
    with suppress(sqlglot.errors.SqlglotError):
        select = sqlglot.parse_one(sql, read=dialect)
        if not isinstance(select, exp.Select) or select.ctes:
            return
        parts = [part.this for part in (select.args.get("from_"), *select.args.get("joins", ())) if part]
        read = {
            part.alias_or_name.lower(): table
            for part in parts
            if isinstance(part, exp.Table) and isinstance(table := places.get((part.name.lower(), "")), Table)
        }
        for selected in select.selects:
            if isinstance(cell := selected.unalias(), exp.Column | exp.Star):
                qualifier = cell.text("table").lower()
                for column in (c for alias, t in read.items() if qualifier in ("", alias) for c in t.columns):
                    if cell.is_star or cell.name.lower() == column.name.lower():
                        yield (selected.alias or column.name).lower(), column
