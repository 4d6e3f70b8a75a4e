"""Records what is hidden in a source, and deals with the values that the store took in before they were."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Literal

from sqlalchemy.exc import DBAPIError

from evolve.knowledge.renewing import forget
from evolve.sources import hidden_names
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.engines.results import Limits
from evolve.sources.protocol import QueryError, Source
from evolve.store.masking import Finder, texts_of
from evolve.store.ratings import Rating
from evolve.store.records import CampaignRecord, Note, Question, SourceRecord, Trajectory
from evolve.store.store import Store
from evolve.workspace.hiding import Hidden, hidden_tables, named_in
from toolstore import Tool, ToolStore
from toolstore.records import Retirement

_VALUES = Limits(seconds=120, rows=1_000_000, bytes=1 << 28)


def remember_hidden(
    store: Store, tools: ToolStore, record: SourceRecord, source: Source, hidden: Hidden, server: str
) -> None:
    """Save what the stored settings hide in a source that is open, and say what is newly hidden."""
    # `record` may have been read before the source was opened for another one, which borrows from it.
    known = store.get(SourceRecord, record.id) or record
    shown = known.settings.get("shown_columns", [])
    sensitive = hidden_names.not_shown(hidden.sensitive, shown)
    now = hidden_names.columns(source, hidden.names(shown))
    new = now - set(hidden_names.columns(source, named_in(known)) if known.hidden is None else known.hidden)
    # Values stay masked when their column is dropped, and only `shown_columns` shows them again.
    exposed = {
        column: values
        for column, values in known.exposed.items()
        if column in now or not hidden_names.matching(source, [column])
    }
    readers, was_open = list[Tool](), False
    if new and store.count(CampaignRecord, record.id):
        found, readers = _traces(store, tools, record, source, new)
        exposed |= found
        was_open = bool(found or readers) or known.hidden is None
    changes: dict[str, object] = {
        "server": server,
        "hidden": sorted(now),
        "sensitive": sensitive,
        "hidden_in_store": sorted({*named_in(*store.all(SourceRecord)), *hidden.inherited}),
        "hidden_tables": hidden_tables(source, [*hidden.own, *hidden.inherited], known.hidden_tables),
        "exposed": exposed,
    }
    is_news = _change(known.model_copy(deep=True), changes, hidden.inherited) != known
    _change(record, changes, hidden.inherited)
    if is_news:
        # A store that cannot be written to is still answered from, with the same columns hidden.
        with suppress(DBAPIError), store.transaction():
            if latest := store.get(SourceRecord, record.id):
                store.save(_change(latest, changes, hidden.inherited))
                tools.save(*readers)
                forget(store, record.id, now)
    inherited = sorted(new & hidden_names.columns(source, hidden.inherited))
    _say(*(f"{name} is hidden in {record.id}, since this store hides it elsewhere." for name in inherited))
    _say(*hidden_names.explained({name: why for name, why in sensitive.items() if name in new}))
    if was_open:
        _say(
            f"{record.id} was explored before that, so this store, its old exports and its trained models "
            f"may hold such values. They are masked from now on, and {len(readers):,} tools are retired. To "
            f"be rid of them, run `evolve sources remove {record.id}`, explore again, and delete those files."
        )


def _change(record: SourceRecord, changes: dict[str, object], inherited: list[str]) -> SourceRecord:
    for field, value in changes.items():
        setattr(record, field, value)
    if inherited:  # They become its own, and so outlast the source that they came from.
        record.settings["hidden_columns"] = list(dict.fromkeys([*named_in(record), *inherited]))
    return record


def _traces(
    store: Store, tools: ToolStore, record: SourceRecord, source: Source, columns: set[str]
) -> tuple[dict[str, list[str]], list[Tool]]:
    """The values of each column that stand in the store, and, as retired, the tools that read or hold any."""
    borrowers = (each.id for each in store.each(SourceRecord) if record.location in each.companions)
    names = [record.id, *borrowers]
    stored = [tool for name in names for tool in tools.all(name, retired=True)]
    found = {}
    for column, values in hidden_values(source, columns):
        kinds = (Question, Trajectory, Note, Rating, CampaignRecord)
        records = (store.each(kind, name) for name in names for kind in kinds)
        if held := _found(Finder(values), chain(stored, *records)):
            found[column] = sorted(held)
    finder = Finder(chain(*found.values()))
    in_use = (tool for tool in stored if not tool.retired or tool.retired.cause == "stale")
    readers = (tool for tool in in_use if columns & set(tool.reads) or _found(finder, [tool]))
    return found, [_retired(tool, finder) for tool in readers]


def _retired(tool: Tool, finder: Finder) -> Tool:
    """Curation shows a stale tool's code and arguments to a model, so one with a value there is not stale."""
    shown_in_repair = tool.model_dump(exclude={"examples": {"__all__": {"rows"}}})
    cause: Literal["user", "stale"] = "user" if _found(finder, [shown_in_repair]) else "stale"
    return tool.model_copy(update={"retired": Retirement(cause=cause, reason="it reads a hidden column")})


def _say(*lines: str) -> None:
    for line in lines:  # The names come from the source, and may hold a terminal's codes.
        print("".join(each if each.isprintable() else "?" for each in line), file=sys.stderr, flush=True)


def _found(finder: Finder, records: Iterable[object]) -> set[str]:
    return {value for record in records for text in texts_of(record) for value in finder.in_text(text)}


def hidden_values(source: Source, columns: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """Each of these hidden columns with its values, which serve only to find them elsewhere."""
    assert isinstance(source, DatabaseSource)
    engine, catalog = source.whole
    for table, column in ((each.name, name) for each in catalog for name in each.columns):
        if f"{table}.{column}" in columns:
            query = f"SELECT {quote(column, engine.dialect)} FROM {quote(table, engine.dialect)}"
            with suppress(QueryError):
                rows = engine.run(f"{query} LIMIT {_VALUES.rows}", [], _VALUES).value
                yield f"{table}.{column}", [str(cell).strip() for (cell,) in rows if cell is not None]
