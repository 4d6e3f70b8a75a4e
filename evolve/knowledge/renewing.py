"""Brings up to date the notes that need no model: those from comments, and the views that mend traps."""

from collections.abc import Collection, Iterable

from evolve.environment import Environment
from evolve.knowledge.applying import PROBE, holding
from evolve.knowledge.comments import COMMENT, comment_notes
from evolve.knowledge.outdating import retire_outdated, yielding_to_the_owner
from evolve.knowledge.traps.finding import TrapFinder
from evolve.sources.database import DatabaseSource
from evolve.sources.sheets.settings import Reading
from evolve.sources.tabular import tables_of
from evolve.store.forms import DerivedTable, Meaning, Rewrite
from evolve.store.records import Note
from evolve.store.store import Store

_TOLD = 5


def read_comments(env: Environment, _: object = None) -> list[str]:
    if not isinstance(source := env.catalog.source, DatabaseSource):
        return []
    new, news = _renew_for(env, COMMENT, comment_notes(env.name, source))
    return [f"comments on tables and columns: {len(new):,}", *news] if new else news


def mend_traps(env: Environment, _: object = None) -> list[str]:
    logs = {pattern.name for pattern in env.catalog.survey.patterns}
    if not (source := tables_of(env.catalog.source)):
        return []
    others = [note.form for note in holding(env.store, env.name) if note.author != PROBE]
    rewritten = {(form.table.lower(), form.column.lower()) for form in others if isinstance(form, Rewrite)}
    viewed = [note.form for note in env.store.each(Note, env.name) if note.author == PROBE]
    # The owner's rule may rest on a view that was there before it.
    rewritten -= {(form.table.lower(), form.column.lower()) for form in viewed if isinstance(form, Rewrite)}
    reading = Reading.checked(env.settings.reading if source.kind == "workbook" else {})
    typed = {column for each in (reading, *reading.sheet.values()) for column in each.types}

    def is_settled(table: str, column: str) -> bool:
        return table in logs or column in typed or (table.lower(), column.lower()) in rewritten

    found = TrapFinder(env.name, source, is_settled).notes()
    new, news = _renew_for(env, PROBE, yielding_to_the_owner(env, found))
    told = [f"{'view' if note.status == 'holds' else 'proposal'} {note.id}: {note.text}" for note in new]
    if len(told) > _TOLD:
        told[_TOLD:] = [f"and {len(told) - _TOLD:,} more, which `evolve notes list` shows"]
    return [*told, *news]


def forget(store: Store, source: str, hidden: Collection[str]) -> None:
    """Remove the notes that were made from these columns, which may quote their values."""
    notes = [note for note in store.each(Note, source) if note.author in (PROBE, COMMENT)]
    places = {note.id: _made_from(note) for note in notes}
    items = {
        note.form.name
        for note in notes
        if isinstance(note.form, DerivedTable) and ".".join(places[note.id]) in hidden
    }
    for key, (table, column) in places.items():
        if table in items or f"{table}.{column}" in hidden:
            store.remove(Note, key)


def _made_from(note: Note) -> tuple[str, str]:
    """Its table and column."""
    if isinstance(form := note.form, DerivedTable):
        return next((table for table, _ in form.refers.values()), ""), form.splits
    return (form.table, form.column) if isinstance(form, Meaning | Rewrite) else ("", "")


def _renew_for(env: Environment, author: str, found: Iterable[Note]) -> tuple[list[Note], list[str]]:
    """The new notes, and news of the tools that they outdate."""
    before = holding(env.store, env.name)
    new = renew(env.store, env.name, author, found)
    retired = retire_outdated(env) if holding(env.store, env.name) != before else []
    return new, [
        f"retired, as they were written for the stored values: {len(retired):,} tools"
    ] if retired else []


def renew(store: Store, source: str, author: str, found: Iterable[Note]) -> list[Note]:
    """Make these the author's notes, and give those that are new. What the owner decided of each stays."""
    notes, known = list(found), {note.id: note for note in store.each(Note, source)}
    changed = []
    for note in notes:
        if earlier := known.get(note.id):
            note.status, note.dropped = earlier.status, earlier.dropped
        if earlier is None or (
            earlier.author == author and (earlier.form, earlier.text) != (note.form, note.text)
        ):
            changed.append(note)
    kept = {note.id for note in notes}
    with store.transaction():
        store.save(*changed)
        for note in known.values():
            if (
                note.author == author
                and note.id not in kept
                and note.status != "refused"
                and not note.dropped
            ):
                store.remove(Note, note.id)
    return [note for note in changed if note.id not in known]
