"""Decides whether the rows that a sheet hides count: by its own total, or else by asking the owner."""

from collections.abc import Iterator

from evolve.environment import Environment
from evolve.knowledge.renewing import renew
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.sheets.comments import HIDDEN_ROW, HIDDEN_ROW_NOT_TOTALLED
from evolve.store.forms import Filter
from evolve.store.records import Note, key_of

SHEET = "sheet"
"""The author of these notes."""


def weigh_hidden_rows(env: Environment, _: object = None) -> list[str]:
    source = env.catalog.source
    if not isinstance(source, DatabaseSource) or source.kind != "workbook":
        return []
    new = renew(env.store, env.name, SHEET, _notes(env.name, source.as_stored))
    return [f"{'rule' if note.status == 'holds' else 'proposal'} {note.id}: {note.text}" for note in new]


def _notes(name: str, source: DatabaseSource) -> Iterator[Note]:
    for table in source.survey().tables:
        comments = {} if table.lender else source.views.tables[table.name].comments
        for column in (column for column, comment in comments.items() if comment.startswith(HIDDEN_ROW)):
            shown = f"NOT {quote(column, 'duckdb')}"
            ((kept,),) = source.run(f"SELECT COUNT(*) FROM {quote(table.name, 'duckdb')} WHERE {shown}").value
            proven = comments[column] == HIDDEN_ROW_NOT_TOTALLED
            reason = ", as its own total does" if proven else ""
            yield Note(
                id=key_of(name, SHEET, table.name, reason)[:8],
                source=name,
                kind="rule",
                text=f"Leave out the rows that the sheet {table.name} hides{reason}.",
                author=SHEET,
                form=Filter(table=table.name, sql=shown),
                status="holds" if proven else "proposed",
                evidence=f"The sheet shows {kept:,} of its {table.rows:,} rows.",
            )
