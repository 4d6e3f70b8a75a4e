"""Lets a user read and correct what the solver is told about a source."""

import builtins
from collections.abc import Callable

from evolve.errors import InputError
from evolve.files import checked_text
from evolve.notebook import LONGEST_PROCEDURE, note_of
from evolve.store.records import Note
from evolve.workspace.resources import Resources

_LONGEST_NOTE = 2_000


class Notes:
    def __init__(self, resources: Resources, changed: Callable[[], None]) -> None:
        self._resources = resources
        self._changed = changed

    def list(self, source: str | None = None) -> builtins.list[Note]:
        self._resources.records(source)
        return [note for note in self._resources.store.each(Note, source) if not note.dropped]

    def add(self, text: str, source: str | None = None) -> Note:
        text = checked_text(text, "A note", _LONGEST_NOTE)
        return self._save(note_of(self._resources.record(source).id, "fact", text, "user"))

    def edit(self, key: str, text: str) -> Note:
        note = self._get(key)
        text = checked_text(text, "A note", LONGEST_PROCEDURE if note.kind == "procedure" else _LONGEST_NOTE)
        return self._save(note.model_copy(update={"text": text, "author": "user"}))

    def remove(self, key: str) -> Note:
        """It stays removed when a later campaign finds the same thing."""
        return self._save(self._get(key).model_copy(update={"dropped": True}))

    def _get(self, key: str) -> Note:
        if (note := self._resources.store.get(Note, checked_text(key, "An id"))) is None or note.dropped:
            raise InputError(f"There is no note {key}. `evolve notes list` shows their ids.")
        return note

    def _save(self, note: Note) -> Note:
        self._resources.store.save(note)
        self._changed()
        return note
