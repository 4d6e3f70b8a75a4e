"""One reading of a note or a document: the notes and tools that it has made so far, none of them saved."""

from collections.abc import Sequence

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.knowledge.applying import as_if, with_notes
from evolve.knowledge.checking import check_among
from evolve.knowledge.glossary import subset_of
from evolve.knowledge.statements import bare, note_for, says
from evolve.sources.tabular import tables_of
from evolve.store.forms import Citation, DerivedTable, Form, Rewrite
from evolve.store.records import Note, Reader
from toolstore import Tool


class Reading:
    """Checks each note as it is made, with those before it in force."""

    def __init__(self, env: Environment, replaced: Sequence[Note], author: str, reader: Reader) -> None:
        """`replaced` are the notes of an earlier reading. The source is seen as if they were gone."""
        self._gone = [note.model_copy(update={"form": None}) for note in replaced if note.form]
        self.env = as_if(env, *self._gone, surveyed=True) if self._gone else env
        self.author, self.reader, self.replaced = author, reader, replaced
        self.notes: dict[str, Note] = {}
        self.tools: dict[str, Tool] = {}
        self.faults: list[tuple[str, str]] = []
        """Each sentence that gave no rule that runs, and why."""

    def add(self, form: Form | None, citation: Citation, term: str = "", proposed: bool = False) -> None:
        if isinstance(form, DerivedTable) and (rows := subset_of(self.env.catalog, form)):
            joins = (
                join for join in self.env.catalog.survey.joins if join.table == rows.table and not join.also
            )
            form.refers = {join.column: (join.target_table, join.target_column) for join in joins}
        note = note_for(self.env.catalog, form, citation, self.author, term)
        note.read_by, note.status = self.reader, "proposed" if proposed else "holds"
        source = tables_of(self.env.catalog.source)
        assert source
        notes = with_notes(self.env, [*self._in_force, note])
        if earlier := next(
            (each for each in notes if each.id != note.id and _converts_twice(each, note)), None
        ):
            self.fault(citation.sentence, f"note {earlier.id} already converts that column")
            return
        try:
            note.evidence = check_among(source, notes, note)
        except InputError as error:
            self.fault(citation.sentence, str(error).partition(": ")[2].rstrip("."))
        else:
            self.notes[note.id] = note

    def fault(self, sentence: str, reason: str) -> None:
        self.faults.append((sentence, reason))

    def cites(self, sentence: str) -> bool:
        """Whether the sentence has given a note, or a fault."""
        cited = [note.citation.sentence for note in self.notes.values() if note.citation]
        return any(bare(sentence) in bare(each) for each in (*cited, *(each for each, _ in self.faults)))

    def so_far(self) -> Environment:
        """The environment with these notes in force."""
        return as_if(self.env, *self._in_force, surveyed=True) if self.notes else self.env

    @property
    def _in_force(self) -> list[Note]:
        return [*self._gone, *(note for note in self.notes.values() if note.status == "holds")]


def _converts_twice(earlier: Note, note: Note) -> bool:
    """Whether the note would convert the values that an earlier rule has converted."""
    first, second = earlier.form, note.form
    if not (isinstance(first, Rewrite) and isinstance(second, Rewrite) and earlier.kind == "rule"):
        return False
    is_same = (
        first.table.lower() == second.table.lower()
        and (second.replaces or second.column).lower() == first.column.lower()
    )
    return (
        is_same
        and bool(says(second.sql, first.column))
        and bool(first.unit or second.unit or first.sql == second.sql)
    )
