"""What is known about a source besides its structure: facts, lessons and the user's procedures."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path

from evolve.catalog import Catalog
from evolve.errors import InputError
from evolve.files import checked_text, read_text
from evolve.store.records import Note, NoteKind, key_of
from evolve.store.store import Store

LONGEST_PROCEDURE = 8_000
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n\w+:.*?\n---[ \t]*\n", re.DOTALL)
_MOST_NOTED = 40
_RELEVANT = 0.35
_PROCEDURE_FITS, _PROCEDURE_FITS_CLOSELY = 0.45, 0.7


def note_of(source: str, kind: NoteKind, text: str, author: str, title: str = "") -> Note:
    """Saying a thing twice gives one note."""
    key = key_of(source, kind, (title or text).casefold())[:8]
    return Note(id=key, source=source, kind=kind, text=text, title=title, author=author)


def is_rule(note: Note) -> bool:
    return note.kind == "rule" and note.status == "holds" and note.form is not None


def read_procedures(path: str | Path) -> dict[str, str]:
    """Markdown, with a heading for each procedure. A file with no headings is one procedure."""
    from markdown_it import MarkdownIt

    text = _FRONT_MATTER.sub("", read_text(path).replace("\N{NO-BREAK SPACE}", " "))
    lines, tokens = text.split("\n"), MarkdownIt().parse(text)
    headings = [
        (opening.tag, title.content, opening.map)
        for opening, title in pairwise(tokens)
        if opening.type == "heading_open" and not opening.level and opening.map
    ]
    tags = [tag for tag, _, _ in headings]
    # A lone heading above all others is the file's title. Those below the procedures' level are their steps.
    titled = len(tags) > 1 and tags[0] < min(tags[1:])
    level = min(tags[titled:], default="")
    starts = [(Path(path).stem, [0, 0]), *((title, span) for tag, title, span in headings if tag <= level)]
    ends = [*(span[0] for _, span in starts[1:]), len(lines)]
    sections = [
        (" ".join(title.split()) or Path(path).stem, body)
        for (title, span), end in zip(starts, ends, strict=True)
        if (body := "\n".join(map(str.rstrip, lines[span[1] : end])).strip())
    ]
    if not sections:
        raise InputError(f"{path} holds no procedures. Write each under a Markdown heading.")
    if len({title.casefold() for title, _ in sections}) < len(sections):
        raise InputError(f"Two procedures in {path} have the same heading.")
    return {
        title: checked_text(body, f'The procedure "{title}" in {path}', LONGEST_PROCEDURE)
        for title, body in sections
    }


class Notebook:
    """Finds the notes that bear on a question, among those that the store had when it was opened."""

    def __init__(self, catalog: Catalog, store: Store) -> None:
        self.notes = [note for note in store.each(Note, catalog.name) if not note.dropped]
        self._vector = cache(lambda text: catalog.embed([text])[0])
        self._stems = catalog.lexicon.stems

    def standing(self) -> list[Note]:
        """Facts that were measured or that a user gave. They go into every prompt."""
        facts = [note for note in self.notes if note.kind == "fact" and note.author in ("survey", "user")]
        return [note for note in map(self._without_rules, facts) if note.text]

    def noted_by_models(self) -> list[Note]:
        """The latest facts that explorers wrote down."""
        facts = [note for note in self.notes if note.kind == "fact" and note.author not in ("survey", "user")]
        return facts[-_MOST_NOTED:]

    def rules(self) -> list[Note]:
        """The owner's filters and conversions, which the tables already obey."""
        return list(filter(is_rule, self.notes))

    def _without_rules(self, fact: Note) -> Note:
        """A model that was told to convert would do it a second time."""
        text = fact.text
        for rule in self.rules():
            if rule.citation and rule.citation.origin == fact.id:
                text = text.replace(rule.citation.sentence, "").strip()
        return fact if text == fact.text else fact.model_copy(update={"text": text})

    def relevant(self, question: str, kinds: tuple[str, ...], limit: int) -> list[Note]:
        notes = [
            note
            for note in self.notes
            if note.kind in kinds and not (note.kind == "fact" and note.author in ("survey", "user"))
        ]
        return self._nearest(question, notes, _RELEVANT)[:limit]

    def procedures(self) -> list[Note]:
        return [note for note in self.notes if note.kind == "procedure"]

    def procedure(self, question: str) -> Note | None:
        """Questions about one source are all somewhat alike, so a loose fit must share the title's words."""
        said, procedures = set(self._stems(question)), self.procedures()
        close = self._nearest(question, procedures, _PROCEDURE_FITS_CLOSELY)
        for note in self._nearest(question, procedures, _PROCEDURE_FITS):
            title = set(self._stems(note.title))
            if note in close or 2 * len(title & said) >= len(title):
                return note
        return None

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
