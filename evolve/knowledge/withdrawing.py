"""Takes back what was made from a note or a document, and what rests on that."""

from collections.abc import Sequence

from evolve.store.forms import Definition
from evolve.store.records import Note
from evolve.store.store import Store
from toolstore import ToolStore


def made_from(store: Store, text: Note, dropped: bool = False) -> list[Note]:
    """The notes that cite this note of the owner's, or this document."""
    notes = store.each(Note, text.source)
    return [
        note for note in notes if _is_origin(text, note) and note.read_by and (dropped or not note.dropped)
    ]


def withdraw(store: Store, tools: ToolStore, notes: Sequence[Note], sparing: Note | None = None) -> None:
    """Drop the notes and all that they gave. A definition that needs one keeps only its sentence.

    The text of such a definition is then read again, unless it is `sparing`, which is being read now.
    """
    gone = [*notes, *(made for note in notes for made in made_from(store, note))]
    stored = store.all(Note, notes[0].source) if notes else []
    spared = {note.id for note in made_from(store, sparing)} if sparing else set()
    keys, resting = {note.id for note in gone}, list[Note]()
    while more := [n for n in stored if n.id not in keys | spared and not n.dropped and _needs(n, keys)]:
        keys, resting = keys | {note.id for note in more}, [*resting, *more]
    with store.transaction():
        for note in (*gone, *resting):
            if isinstance(note.form, Definition) and (tool := tools.get(note.form.tool)) and not tool.retired:
                tools.retire(tool.name, f'the definition of "{note.title}" was changed or removed')
            store.save(note.model_copy(update={"dropped": True}))
        for note in resting:
            words = note.model_copy(
                update={"id": f"{note.id}w", "form": None, "read_by": "rules", "evidence": ""}
            )
            unread = [text for text in stored if _is_origin(text, note) and text.id not in keys]
            store.save(words, *(text.model_copy(update={"read_by": ""}) for text in unread))


def forget_document(store: Store, tools: ToolStore, document: Note) -> None:
    """Unlike one that the owner has removed from the notes, it is read anew if it comes back."""
    with store.transaction():
        withdraw(store, tools, [document])
        for note in (document, *made_from(store, document, dropped=True)):
            store.remove(Note, note.id)


def _needs(note: Note, keys: set[str]) -> bool:
    return isinstance(note.form, Definition) and not keys.isdisjoint(note.form.needs)


def _is_origin(text: Note, note: Note) -> bool:
    return bool(
        note.citation and note.citation.origin == (text.title if text.kind == "document" else text.id)
    )
