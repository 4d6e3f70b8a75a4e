"""Which proposals still wait for the owner."""

import re
from collections.abc import Iterable

from evolve.store.forms import Filter, Meaning, Rewrite
from evolve.store.records import Note

_KEYWORDS = {
    "and",
    "or",
    "not",
    "is",
    "null",
    "in",
    "like",
    "true",
    "false",
    "coalesce",
    "ifnull",
    "lower",
    "trim",
}


def open_proposals(notes: Iterable[Note]) -> list[Note]:
    notes = [note for note in notes if not note.dropped]
    return [note for note in notes if note.status == "proposed" and not is_settled(note, notes)]


def is_settled(proposal: Note, notes: Iterable[Note]) -> bool:
    """Whether the owner has given a rule on the same column. Without it, the proposal is open again."""
    return any(
        (note.citation and _covers(note, proposal))
        or (note.kind == proposal.kind == "view" and note.title and note.title == proposal.title)
        for note in notes
        if note.status == "holds" and not note.dropped and note.source == proposal.source
    )


def names_in(sql: str) -> set[str]:
    """The names in a condition, in lower case."""
    found = re.findall(r"'(?:[^']|'')*'|\"([^\"]+)\"|`([^`]+)`|([^\W\d]\w*)", sql)
    return {"".join(each).lower() for each in found} - _KEYWORDS - {""}


def _covers(note: Note, proposal: Note) -> bool:
    own, other = note.form, proposal.form
    if (
        not isinstance(own, Filter | Rewrite | Meaning)
        or own.table.lower() != getattr(other, "table", "").lower()
    ):
        return False
    if isinstance(own, Filter):
        return isinstance(other, Filter) and bool(
            names_in(own.sql) & names_in(other.sql) - {own.table.lower()}
        )
    if not isinstance(other, Rewrite) or (other.replaces or other.column).lower() != _column(own):
        return False
    return isinstance(own, Rewrite) or (proposal.kind == "rule" and bool(own.unit))


def _column(form: Rewrite | Meaning) -> str:
    return (getattr(form, "replaces", "") or form.column).lower()
