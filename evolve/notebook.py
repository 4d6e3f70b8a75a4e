"""What is known about a source besides its structure: facts, lessons and the user's procedures."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

from evolve.errors import InputError
from evolve.files import read_text
from evolve.store.records import Note, key_of
from evolve.workbench import Workbench

_RELEVANT = 0.35
_PROCEDURE_FITS = 0.45


def note_of(
    source: str, kind: Literal["fact", "lesson", "procedure"], text: str, author: str, title: str = ""
) -> Note:
    """Saying a thing twice gives one note."""
    key = key_of(source, kind, (title or text).casefold())[:8]
    return Note(id=key, source=source, kind=kind, text=text, title=title, author=author)


def read_procedures(path: Path) -> dict[str, str]:
    """Markdown, with a heading for each procedure. A file with no headings is one procedure."""
    preface, *parts = re.split(r"(?m)^#+[ \t]*(\S.*?)[ \t#]*$", read_text(path))
    sections = [(path.stem, preface), *zip(parts[::2], parts[1::2], strict=True)]
    sections = [(title, text.strip()) for title, text in sections if text.strip()]
    if not sections:
        raise InputError(f"{path} holds no procedures. Write each under a Markdown heading.")
    if len({title.casefold() for title, _ in sections}) < len(sections):
        raise InputError(f"Two procedures in {path} have the same heading.")
    return dict(sections)


class Notebook:
    """The notes as they stood when it was opened."""

    def __init__(self, bench: Workbench) -> None:
        self.notes = [note for note in bench.store.each(Note, bench.name) if not note.dropped]
        self._vector = cache(lambda text: bench.embed([text])[0])

    def standing(self) -> list[Note]:
        """Facts that were measured or that a user gave. They go into every prompt."""
        return [note for note in self.notes if note.kind == "fact" and note.author in ("survey", "user")]

    def relevant(self, question: str, kinds: tuple[str, ...], limit: int) -> list[Note]:
        standing = self.standing()
        notes = [note for note in self.notes if note.kind in kinds and note not in standing]
        return self._nearest(question, notes, _RELEVANT)[:limit]

    def procedures(self) -> list[Note]:
        return [note for note in self.notes if note.kind == "procedure"]

    def procedure(self, question: str) -> Note | None:
        return next(iter(self._nearest(question, self.procedures(), _PROCEDURE_FITS)), None)

    def _nearest(self, question: str, notes: list[Note], least: float) -> list[Note]:
        scored = [
            (
                max(
                    float(self._vector(question) @ self._vector(text))
                    for text in (note.title, note.text)
                    if text
                ),
                note,
            )
            for note in notes
        ]
        return [note for score, note in sorted(scored, key=lambda each: -each[0]) if score >= least]
