"""Puts on the survey what the notes say that its tables and columns mean."""

from collections.abc import Sequence

from evolve.sources.protocol import Column, Table
from evolve.store.forms import DerivedTable, Meaning, Rewrite
from evolve.store.records import Note


def describe(notes: Sequence[Note], tables: Sequence[Table]) -> None:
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
