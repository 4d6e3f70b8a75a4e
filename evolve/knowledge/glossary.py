"""The terms that the owner has defined, and which of them a question touches."""

import re
from collections.abc import Iterable
from functools import cache

from evolve.catalog import Catalog
from evolve.knowledge.applying import spelt
from evolve.store.forms import Definition, DerivedTable, Filter, Form
from evolve.store.records import Note, SourceRecord
from evolve.store.store import Store

_SUBSET = re.compile(r"(?is)\s*SELECT\s+\*\s+FROM\s+[\"`]?([^\"`]+?)[\"`]?\s+WHERE\s+(.+?)[;\s]*")


def environment(store: Store, record: SourceRecord) -> list[Note]:
    """The notes of a source, and of those that it was explored with."""
    others = [each.id for each in store.each(SourceRecord) if each.location in record.companions]
    return [note for name in (record.id, *others) for note in store.each(Note, name) if not note.dropped]


def subset_of(catalog: Catalog, form: Form | None) -> Filter | None:
    """The table and the condition of a named set that is only some rows of one table."""
    if not (isinstance(form, DerivedTable) and (subset := _SUBSET.fullmatch(form.sql))):
        return None
    table = spelt(subset[1], (each.name for each in catalog.survey.tables))
    return Filter(table=table, sql=subset[2]) if table else None


class Glossary:
    """Finds the definitions that a text uses. A definition need not have code yet: its sentence is enough."""

    def __init__(self, catalog: Catalog, notes: Iterable[Note]) -> None:
        self._catalog = catalog
        self.stems = cache(lambda text: frozenset(term.key for term in catalog.names.terms(text)))
        holding = [note for note in notes if note.status == "holds" and not note.dropped]
        self.definitions = [note for note in holding if note.kind == "definition" and self.stems(note.title)]
        self._filtered = [note.form.table for note in holding if isinstance(note.form, Filter)]

    def touched(self, text: str) -> list[Note]:
        """The definitions whose terms the text says. A table's own name is settled by its filters."""
        said, settled = self.stems(text), {self.stems(table.replace("_", " ")) for table in self._filtered}
        return [
            n for n in self.definitions if self.stems(n.title) <= said and self.stems(n.title) not in settled
        ]

    def near(self, text: str) -> list[Note]:
        """Those that share a word with the text, the likest first."""
        # "How many" alone must not bring in every "number of ...".
        words = {term.key for term in self._catalog.names.terms(text) if term.kind != "cue"}
        shares = [
            (len(self.stems(n.title) & self.stems(text)) / len(self.stems(n.title)), n)
            for n in self.definitions
            if self.stems(n.title) & words
        ]
        return [note for share, note in sorted(shares, key=lambda each: -each[0]) if share]

    def needs(self, note: Note) -> list[Note]:
        """The definitions that this one rests on directly: those that its code or its sentence uses."""
        listed = note.form.needs if isinstance(note.form, Definition) else []
        used = [
            other
            for other in self.touched(note.text)
            if other.citation != note.citation and self.stems(other.title) != self.stems(note.title)
        ]
        return [
            each for each in self.definitions if each.id != note.id and (each in used or each.id in listed)
        ]

    def with_needs(self, notes: Iterable[Note]) -> list[Note]:
        found = list({note.id: note for note in notes}.values())
        for note in found:
            found += [each for each in self.needs(note) if each not in found]
        return found

    def usual_rows(self, note: Note) -> Filter | None:
        """The condition of a named set that other definitions rest on. People may mean it unsaid."""
        rows = subset_of(self._catalog, note.form)
        return rows if rows and any(note in self.needs(other) for other in self.definitions) else None
