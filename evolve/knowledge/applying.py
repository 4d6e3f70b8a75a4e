"""Puts the notes that hold into force, under `data.sql`. Every path sees only the result."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.errors import InputError
from evolve.knowledge.meanings import describe
from evolve.knowledge.traps.cells import is_nothing
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import mentions, quote
from evolve.sources.engines.protocol import Declaration, ForeignKey
from evolve.sources.engines.results import Limits
from evolve.sources.parameters import one_part
from evolve.sources.protocol import QueryError, Source, Stale
from evolve.sources.references import query_of_view
from evolve.sources.tabular import tables_of, with_tables
from evolve.sources.views import VERDICT, Views
from evolve.store.forms import Definition, DerivedTable, Filter, Key, Meaning, Reference, Rewrite
from evolve.store.masking import MASK
from evolve.store.records import Note
from evolve.store.store import Store
from evolve.tools.runner import Runner

WHOLE_TABLE = Limits(seconds=60)
_AT_EACH_OPENING = Limits(seconds=60, remember=True)
PROBE = "probe"
"""The author of the views that mend traps. They come first, so that all other notes see mended values."""


def holding(store: Store, source: str) -> list[Note]:
    """The notes that change how the source is seen, in the order in which they were first saved."""
    return [
        note
        for note in store.each(Note, source)
        if note.form and not isinstance(note.form, Definition) and note.status == "holds" and not note.dropped
    ]


def obeying(source: Source, notes: Sequence[Note]) -> Source:
    """The source as these notes, and no others, show it. Its survey lists the notes that are stale."""
    tables = tables_of(source)
    return with_tables(source, _obeying(tables, notes)) if tables else source


def _obeying(source: DatabaseSource, notes: Sequence[Note]) -> DatabaseSource:
    if not (notes or any(VERDICT in table.columns for table in source.as_stored.views.tables.values())):
        return source.as_stored
    seen = through(source, notes)
    unread = list(_unread_values(source.as_stored, notes))
    try:
        lost = seen.unreadable_views()
    except InputError:
        lost = True
    # Only now are all the rows tried, to find the note that fails on some of them.
    seen = through(source, notes, on_all_rows=True) if lost else seen
    seen.survey().stale += unread
    seen.survey().warnings += map(str, unread)
    return seen


def through(source: DatabaseSource, notes: Sequence[Note], *, on_all_rows: bool = False) -> DatabaseSource:
    """As `obeying`, but nothing is surveyed until it is asked for."""
    stored, stale, applied = source.as_stored, list[Stale](), set[str]()
    views = stored.views
    for borrowed in [name for name, table in views.tables.items() if VERDICT in table.columns]:
        views = views.with_verdicts(borrowed)
    own_views = [table for table in views.tables.values() if table.definition or table.view]
    for note in _in_order(notes, [table.name for table in own_views]):
        if note is None:
            views = _with_own_views(stored, views, own_views, stale)
            continue
        try:
            views = _tried(stored, views, note, on_all_rows)
            applied.add(note.id)
        except QueryError as error:
            table = note.form.name if isinstance(note.form, DerivedTable) else getattr(note.form, "table", "")
            stale.append(Stale(note=note.id, kind=note.kind, text=note.text, table=table, reason=str(error)))
    return stored.through(
        views, stale, partial(describe, [n for n in notes if n.id in applied], views.dialect)
    )


def with_notes(env: Environment, notes: Iterable[Note]) -> list[Note]:
    """The notes that the store holds now, and these as if they held too."""
    return list({note.id: note for note in (*holding(env.store, env.name), *notes)}.values())


def as_if(env: Environment, *notes: Note, surveyed: bool = False) -> Environment:
    """The environment as it would be if these notes held, besides those in the store. Nothing is saved.

    Its runner and its source obey them. Its survey, names and values do so only if it is `surveyed`,
    which takes as long as opening the source.
    """
    source = env.catalog.source
    if surveyed:
        seen = obeying(source, with_notes(env, notes))
        catalog = Catalog(env.name, seen, env.record.language, env.tools.embedder, env.catalog.beside)
    else:
        catalog = copy.copy(env.catalog)
        if tables := tables_of(source):
            catalog.source = with_tables(source, through(tables, with_notes(env, notes)))
    return replace(env, catalog=catalog, runner=Runner(catalog, env.tools, env.runner.sandbox))


def spelt(name: str, names: Iterable[str]) -> str:
    """The name as the source spells it, or nothing if it has none such."""
    return min((each for each in names if each.lower() == name.lower()), key=name.__ne__, default="")


def _unread_values(stored: DatabaseSource, notes: Sequence[Note]) -> Iterator[Stale]:
    """Rows that came after a view was made may hold values that it takes for missing."""
    dialect = stored.views.dialect
    for form in (note.form for note in notes if note.author == PROBE):
        if isinstance(form, Rewrite) and form.lossless:
            with suppress(QueryError):  # It is stale.
                cell, sql = quote(form.column, dialect), one_part(form.sql, dialect, is_query=False)
                query = (
                    f"SELECT DISTINCT {cell} FROM {quote(form.table, dialect)} WHERE ({sql}) IS NULL LIMIT 99"
                )
                if not all(is_nothing(value) for (value,) in stored.run(query, _AT_EACH_OPENING).value):
                    reason = (
                        f"{form.table}.{form.column} has new values that its view takes for missing. "
                        "Run `evolve explore` to look at them."
                    )
                    yield Stale(note="", kind="view", text="", table=form.table, reason=reason)


def _in_order(notes: Sequence[Note], own_views: Sequence[str]) -> list[Note | None]:
    """Notes that read other tables come last, so that they obey rules that were given after them.

    None marks the turn of the database's own views, which come after the filters and before their own notes.
    """
    ranks: dict[str, int] = {}
    made = [(name, 2) for name in own_views]
    notes = sorted(notes, key=lambda note: note.author != PROBE)
    for note in notes:
        form = note.form
        if isinstance(form, Rewrite | Filter | DerivedTable):
            said = f"{form.sql} {getattr(form, 'table', '')}"
            own = 0 if not mentions(form.sql, "select", "") else 1 if isinstance(form, Filter) else 2
            ranks[note.id] = max([own, *(rank for name, rank in made if mentions(said, name, ""))])
            if ranks[note.id] and not isinstance(form, Filter):
                made.append((form.column if isinstance(form, Rewrite) else form.name, ranks[note.id]))
    ranked = [*((ranks.get(note.id, 3), note) for note in notes), (1.5, None)]
    return [note for _, note in sorted(ranked, key=lambda each: each[0])]


def _with_own_views(
    stored: DatabaseSource, views: Views, own: list[Declaration], stale: list[Stale]
) -> Views:
    """A view of the database's own would otherwise be a way round the filters."""
    waiting = list(own)

    def reads(view: Declaration, tables: Iterable[str]) -> bool:
        bare = (name.rpartition(".")[2] for name in tables if name != view.name)
        # One whose query is not known may read any table.
        return any(not view.definition or mentions(view.definition, name, views.dialect) for name in bare)

    while waiting:
        # One that reads another comes after it.
        table = min(waiting, key=lambda view: reads(view, [other.name for other in waiting]))
        waiting.remove(table)
        if not reads(table, filter(views.filters, views.tables)):
            continue
        try:
            if not table.view:
                raise QueryError("it keeps rows of its own")
            after = views.with_definition(table.name, query_of_view(table, views.dialect))
            stored.run(
                after.apply(f"SELECT * FROM {quote(table.name, views.dialect)} LIMIT 0"), _AT_EACH_OPENING
            )
            views = after
        except QueryError:
            # The engine's message might quote a hidden column.
            reason = f"The view {table.name} may show rows that a rule leaves out."
            stale.append(Stale(note="", kind="view", text="", table=table.name, reason=reason))
    return views


def _tried(stored: DatabaseSource, views: Views, note: Note, on_all_rows: bool) -> Views:
    """The views with one more note, or a `QueryError` that says why it does not fit."""
    form = note.form
    if isinstance(form, Meaning):
        table = _table(views, form.table)
        _column(table, form.column)
    if isinstance(form, Key | Reference):
        return _with_key(views, form)
    if not isinstance(form, Rewrite | Filter | DerivedTable):
        return views
    if MASK in form.sql:
        raise QueryError("it quotes a value of a hidden column")
    sql = one_part(form.sql, views.dialect, is_query=isinstance(form, DerivedTable))
    if isinstance(form, DerivedTable):
        table = _declared(stored, views, form, sql)
        after = views.with_table(table, sql)
        for key in table.foreign_keys[:1] if form.splits else ():
            after = after.with_lists(key.target_table, form.splits)
    elif isinstance(form, Filter):
        table = _table(views, form.table)
        after = views.with_filter(table.name, sql, form.cascades)
    else:
        table = _table(views, form.table)
        column = spelt(form.column, table.columns) or _new_name(form.column)
        after = views.with_column(table.name, column, sql, _column(table, form.replaces))
    cascading = isinstance(form, Filter) and form.cascades
    for name in filter(after.changes, after.tables) if cascading else [table.name]:
        relation = quote(name, views.dialect)
        stored.run(after.apply(f"SELECT * FROM {relation} LIMIT 0"), _AT_EACH_OPENING)
        if on_all_rows:
            counted = quote(column, views.dialect) if isinstance(form, Rewrite) else "*"
            stored.run(after.apply(f"SELECT COUNT({counted}) FROM {relation}"), WHOLE_TABLE)
    return after


def _with_key(views: Views, form: Key | Reference) -> Views:
    table = _table(views, form.table)
    columns = [_column(table, _new_name(name)) for name in form.columns]
    if isinstance(form, Key):
        return views.with_key(table.name, columns)
    target = _table(views, form.target)
    theirs = [_column(target, _new_name(name)) for name in form.target_columns]
    if len(theirs) != len(columns) or (target.name, theirs) == (table.name, columns):
        raise QueryError("each of its columns must refer to one other column")
    return views.with_join(
        table.name, ForeignKey(columns=columns, target_table=target.name, target_columns=theirs)
    )


def _declared(stored: DatabaseSource, views: Views, form: DerivedTable, sql: str) -> Declaration:
    if spelt(_new_name(form.name), views.tables):
        raise QueryError(f"there is already a table called {form.name}")
    heading = views.apply(f"SELECT * FROM ({sql}) AS made LIMIT 0", for_note=True)
    columns = stored.run(heading, _AT_EACH_OPENING).columns
    if len(set(map(str.lower, columns))) < len(columns) or any(":" in name for name in columns):
        raise QueryError("each of its columns needs a name of its own")
    table = Declaration(name=form.name, columns=dict.fromkeys(columns, ""), view=True)
    for own, target in form.refers.items():
        other = _table(views, target[0])
        key = ForeignKey(
            columns=[_column(table, own)], target_table=other.name, target_columns=[_column(other, target[1])]
        )
        table.foreign_keys.append(key)
    return table


def _table(views: Views, name: str) -> Declaration:
    if not (found := spelt(name, views.tables)):
        raise QueryError(f"no such table: {name}")
    return views.tables[found]


def _column(table: Declaration, name: str) -> str:
    if not (found := spelt(name, table.columns)) and name:
        raise QueryError(f"no such column: {table.name}.{name}")
    return found


def _new_name(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name.encode()) > 63:
        raise QueryError(f"{name!r} cannot be the name of a table or a column")
    return name
