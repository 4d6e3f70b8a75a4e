"""Tries a note on its source before it is saved, and says what it changes."""

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.knowledge.applying import PROBE, WHOLE_TABLE, spelt, through, with_notes
from evolve.knowledge.keys import key_evidence
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import as_text, mentions, quote
from evolve.sources.parameters import one_part
from evolve.sources.protocol import Cell, QueryError
from evolve.sources.tabular import tables_of
from evolve.sources.views import Views
from evolve.store.forms import Definition, DerivedTable, Filter, Key, Meaning, Reference, Rewrite
from evolve.store.records import Note

_SHOWN = 3
_MOST_DRIFT = 20
_LONGEST_SHOWN = 40


def check(env: Environment, note: Note) -> str:
    """The note's evidence, or an `InputError` that says why it cannot hold.

    It is tried with the notes that the store holds now, in place of the one that has its id.
    """
    if note.form is None or isinstance(note.form, Definition):
        return ""
    if not (source := tables_of(env.catalog.source)):
        raise InputError(f"{env.name} has no tables, so the note cannot run on it.")
    return check_among(source, with_notes(env, [note]), note)


def check_among(source: DatabaseSource, notes: list[Note], note: Note) -> str:
    """As `check`, for one of these notes."""
    try:
        before = through(source, [each for each in notes if each.id != note.id])
        after = through(source, notes)
        if stale := [each for each in after.stale if each.note == note.id]:
            raise QueryError(stale[0].reason + before.hint(stale[0].reason))
        if broken := [each for each in after.stale if each.note and each not in before.stale]:
            raise QueryError(f"note {broken[0].note} would no longer run: {broken[0].reason}")
        match note.form:
            case Rewrite() as form:
                return _cells_changed(before, after, form, trusted=note.author == PROBE)
            case Filter() as form:
                return _rows_left_out(before, after, form)
            case DerivedTable() as form:
                if not any(mentions(form.sql, name, before.views.dialect) for name in before.views.tables):
                    raise QueryError("it names no table of the source")
                return f"{form.name} has {_count(after, form.name):,} rows."
            case Key() | Reference() as form:
                return key_evidence(after, form)
            case Meaning() as form if form.codes:
                return _codes_found(after, form)
    except QueryError as error:
        raise InputError(f"The note does not fit {source.name}: {error}.") from None
    return ""


def _cells_changed(before: DatabaseSource, after: DatabaseSource, form: Rewrite, trusted: bool) -> str:
    """SQL that is `trusted` is known to keep each row once."""
    dialect, table = before.views.dialect, _table_named(before, form)
    relation, run = quote(table, dialect), before.as_stored.run
    column = spelt(form.column, after.views.tables[table].columns)
    path = f"{table}.{column}"

    def counted(views: Views, cell: str) -> tuple[int, str]:
        query = views.apply(f"SELECT COUNT(*), COUNT({cell}) FROM {relation}")
        ((now, cells),) = run(query, WHOLE_TABLE).value
        # The table may be written to meanwhile. It is counted again to see how fast it changes.
        if not trusted and now != (rows := _count(before, table)):
            drift = abs(_count(before, table) - rows)
            if abs(now - rows) > _MOST_DRIFT * drift:
                raise QueryError(
                    f"it must keep each row once, but {table} would have {now:,} rows, not {rows:,}"
                )
        return cells, f"Each of the {now:,} rows is kept once."

    if not (old := spelt(form.replaces or column, before.views.tables[table].columns)):
        filled, kept = counted(after.views, quote(column, dialect))
        return f"It adds {path}, with a value in {filled:,} rows. {kept}"
    # The old and the new value stand side by side in a view that is made for this alone.
    views = before.views.with_column(table, "old value", quote(old, dialect))
    views = views.with_column(table, "new value", one_part(form.sql, dialect, is_query=False))
    was, becomes = quote("old value", dialect), quote("new value", dialect)
    one, other = (as_text(name, dialect) for name in (was, becomes))
    differs = {
        "sqlite": f"+{was} IS NOT +{becomes} COLLATE BINARY",
        "mysql": f"NOT BINARY {one} <=> BINARY {other}",
    }.get(dialect, f"{one} IS DISTINCT FROM {other}")
    changed = f"FROM {relation} WHERE {differs}"
    count, kept = counted(views, f"CASE WHEN {differs} THEN 1 END")
    pairs = run(views.apply(f"SELECT {was}, {becomes} {changed} LIMIT 200"), WHOLE_TABLE).value
    shown = list(dict.fromkeys(f"{_shown(a)} becomes {_shown(b)}" for a, b in pairs))[:_SHOWN]
    cells = "1 cell" if count == 1 else f"{count:,} cells"
    return f"It changes {cells} of {path}{': ' * bool(shown)}{', '.join(shown)}. {kept}"


def _rows_left_out(before: DatabaseSource, after: DatabaseSource, form: Filter) -> str:
    table = _table_named(before, form)
    reached = filter(after.views.changes, after.views.tables) if form.cascades else ()
    counts = {name: (_count(before, name), _count(after, name)) for name in (table, *sorted(reached))}
    if counts[table][0] and not counts[table][1]:
        raise QueryError(f"it would leave out every row of {table}")
    said = [
        f"{was - now:,} of the {was:,} rows of {name}"
        for name, (was, now) in counts.items()
        if was != now or name == table
    ]
    return f"It leaves out {', and '.join(said)}."


def _codes_found(source: DatabaseSource, form: Meaning) -> str:
    dialect, table = source.views.dialect, spelt(form.table, source.views.tables)
    if not (column := spelt(form.column, source.views.tables[table].columns)):
        raise QueryError("only a column can have codes")
    query = f"SELECT DISTINCT {quote(column, dialect)} FROM {quote(table, dialect)} LIMIT 1000"
    held = {as_code(value) for (value,) in source.run(query, WHOLE_TABLE).value if value is not None}
    if held and held.isdisjoint(form.codes):
        raise QueryError(f"{table}.{column} holds none of these codes")
    return (
        f"{len(held.intersection(form.codes))} of the {len(held)} values of {table}.{column} are explained."
    )


def as_code(value: Cell) -> str:
    """A value as it is written among a column's codes."""
    return str(int(value)) if isinstance(value, int | float) and value == int(value) else str(value)


def _table_named(source: DatabaseSource, form: Rewrite | Filter) -> str:
    table = source.views.tables[spelt(form.table, source.views.tables)]
    if not any(mentions(form.sql, name, source.views.dialect) for name in table.columns):
        raise QueryError(f"it names no column of {table.name}")
    return table.name


def _count(source: DatabaseSource, table: str) -> int:
    query = f"SELECT COUNT(*) FROM {quote(table, source.views.dialect)}"
    return int(source.run(query, WHOLE_TABLE).value[0][0])


def _shown(value: Cell) -> str:
    if isinstance(value, str) and len(value) > _LONGEST_SHOWN:
        value = value[:_LONGEST_SHOWN] + "…"
    return "NULL" if value is None else repr(value)
