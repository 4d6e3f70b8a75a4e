"""Keeps a store's sources open, and opens one again when it, its notes or its hidden columns change."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from evolve.errors import InputError
from evolve.knowledge.applying import holding, obeying
from evolve.settings import Settings, load_settings
from evolve.sources import hidden_names, servers
from evolve.sources.address import is_site
from evolve.sources.borrowing import Loan
from evolve.sources.changes import Watch
from evolve.sources.database import DatabaseSource
from evolve.sources.opening import open_source, path_of
from evolve.sources.protocol import Source, Stale
from evolve.sources.sensitive import sensitive_columns
from evolve.sources.text.beside import DocumentsBeside
from evolve.sources.text.source import TextSource
from evolve.store.records import Note, SourceRecord
from evolve.store.store import Store
from evolve.workspace.exposure import remember_hidden
from evolve.workspace.hiding import Hidden, hidden_in, named_in
from evolve.workspace.rereading import retire_outdated
from toolstore import ToolStore


class UnavailableError(InputError):
    """One source cannot be read. The store's others may still be."""


def open_with(address: str, settings: Settings, file_stem: str = "") -> Source:
    """Open a source as the settings say to read it, with no column hidden yet."""
    reading = {"table": file_stem, **settings.reading} if file_stem else settings.reading
    return open_source(address, reading or None, settings.access, mask=not settings.shows_everything)


class Opened:
    """An open source, with all that it was made from."""

    def __init__(self, address: str, settings: Settings, file_stem: str, renew: bool = False) -> None:
        """With `renew`, nothing that is stored of a table that has changed is used, however large it is."""
        self.watch = Watch(address)
        self.source = open_with(address, settings, file_stem)
        self.location = self.source.location
        self.hidden: set[str] | None = None
        self.checked: tuple[object, object] = (None, None)
        """What `hidden` was worked out from."""
        self.seen: Source = self.source
        """With the tables that it borrows, as its notes show it."""
        self.seen_from: object = None
        """Its notes, and the state of each source that it took tables from."""
        try:
            self.watch.follow(self.source, renew)
            self.sensitive = sensitive_columns(self.source)
        except BaseException:
            self.source.close()
            raise

    @property
    def server(self) -> str:
        return servers.identity(self.source)

    def hide(self, names: list[str]) -> None:
        hidden_names.hide(self.source, names)
        self.hidden = hidden_names.columns(self.source, names)
        if isinstance(self.source, DatabaseSource):
            shown, catalog = self.sensitive.keys() - self.hidden, self.source.whole[1]
            with_secrets = {t.name for t in catalog if any(f"{t.name}.{c}" in shown for c in t.columns)}
            self.source.memory.hide(self.hidden, with_secrets)


@dataclass
class _Lender:
    opened: Opened
    notes: list[Note]

    @property
    def state(self) -> object:
        return self.opened.watch.state, self.opened.hidden, _forms(self.notes)


class OpenSources:
    """The sources that a workspace has open. Several threads may ask for them."""

    def __init__(self, store: Callable[[], Store], tools: Callable[[SourceRecord], ToolStore]) -> None:
        self._store, self._tools = store, tools
        self._lock = threading.RLock()
        self._opened: dict[tuple[str, str], Opened] = {}
        self._addresses: dict[str, str] = {}
        """Each server's location as the user gave it, with its password."""
        self._screened: set[tuple[str, frozenset[str]]] = set()
        self._notes: dict[str, tuple[object, list[Note]]] = {}
        self._just_checked: set[tuple[str, str]] | None = None

    @contextmanager
    def checking_once(self) -> Iterator[None]:
        """Meanwhile each source is checked for changes once, however many others borrow from it."""
        with self._lock:
            self._just_checked = set()
            try:
                yield
            finally:
                self._just_checked = None

    def get(self, record: SourceRecord, settings: Settings) -> Source:
        """The source now, with its notes and borrowed tables. The same object while nothing changes."""
        with self._lock:
            opened = self._current(record, settings)
            lenders = self._lenders(record) if isinstance(opened.source, DatabaseSource) else []
            notes = self._holding(record)
            state = (_forms(notes), [each if isinstance(each, str) else each.state for each in lenders])
            if opened.seen_from == state:
                return opened.seen
            with _naming_the_remedy(record):
                opened.seen = obeying(_borrowing(opened, lenders), notes)
                opened.seen.survey()
            opened.seen_from = state
            return opened.seen

    def renew(self, record: SourceRecord, settings: Settings) -> None:
        """Open a source again, and read the large tables that have changed since they were surveyed."""
        with self._lock:
            self.forget(record.id)
            self._current(record, settings, renew=True)

    def documents_beside(self, record: SourceRecord, source: Source) -> DocumentsBeside:
        """The documents that a source of tables was explored with. `get` has just checked them."""
        with self._lock:
            records = self._store().all(SourceRecord) if record.companions else []
            names = {each.id for each in records if each.location in record.companions}
            texts = {
                name: opened.source.prose()
                for (name, _), opened in sorted(self._opened.items())
                if name in names and isinstance(opened.source, TextSource)
            }
        if not isinstance(source, DatabaseSource):
            return DocumentsBeside()
        return DocumentsBeside({record.id: source.documents} | texts)

    def screen(self, records: Iterable[SourceRecord]) -> None:
        """Before what was learnt is handed out, open each source that may have more to hide than it knows."""
        store = self._store()
        listed = frozenset(named_in(*store.all(SourceRecord)))
        for record in records:
            may_hide = not (is_site(record.location) or record.location.endswith(".py"))
            in_doubt = record.hidden_in_store is None or not listed.issubset(record.hidden_in_store)
            if may_hide and in_doubt and (record.id, listed) not in self._screened:
                with self._lock, suppress(InputError):  # A store is of use without its source.
                    self._current(record, load_settings(record.settings))
                self._screened.add((record.id, listed))

    def server_of(self, record: SourceRecord) -> str:
        """What its server says now that its database is. Empty if it cannot be reached."""
        with self._lock, suppress(InputError):
            return servers.identity(self._current(record, load_settings(record.settings)).source)
        return ""

    def open(self, address: str, settings: Settings, file_stem: str, renew: bool = True) -> Opened:
        """Open an address, with nothing hidden yet. The caller keeps it or closes it."""
        opened = Opened(address, settings, file_stem, renew)
        if not path_of(address):
            self._addresses[opened.location] = address
        return opened

    def hidden_in(self, opened: Opened, record: SourceRecord, settings: Settings) -> Hidden:
        """What to hide in a stored source."""
        records = self._store().all(SourceRecord)
        hidden = hidden_in(opened.source, opened.sensitive, record, settings, records)
        hidden_names.require_matched(settings.hidden_columns, [*hidden.own, *named_in(*records)])
        return hidden

    def keep(self, record: SourceRecord, settings: Settings, opened: Opened) -> None:
        with self._lock:
            self.forget(record.id)
            self._opened[_key(record, settings)] = opened

    def forget(self, name: str) -> None:
        """Close a source, so that its next use reads it afresh."""
        with self._lock:
            for key in [key for key in self._opened if key[0] == name]:
                self._drop(key)

    def keep_only(self, names: Iterable[str]) -> None:
        """Close the sources that another process has removed."""
        with self._lock:
            for name in {name for name, _ in self._opened}.difference(names):
                self.forget(name)

    def close(self) -> None:
        self.keep_only([])

    def _current(self, record: SourceRecord, settings: Settings, renew: bool = False) -> Opened:
        key, store = _key(record, settings), self._store()
        is_due = self._just_checked is None or key not in self._just_checked
        if self._just_checked is not None:
            self._just_checked.add(key)
        opened = self._opened.get(key)
        if opened and (opened.location != record.location or (is_due and opened.watch.has_changed())):
            self._drop(key)
        if key not in self._opened:
            with _naming_the_remedy(record):
                address = self._addresses.get(record.location, record.location)
                self._opened[key] = self.open(address, settings, record.file_stem, renew)
            self._opened[key].location = record.location  # It may have become a link to another place.
        opened, lists = self._opened[key], (named_in(record), settings.hidden_columns, record.hidden)
        inputs = (store.revision(SourceRecord) if is_due else opened.checked[0], lists)
        if opened.checked != inputs:
            hidden = self.hidden_in(opened, record, settings)
            names = hidden.names(settings.shown_columns)
            if opened.hidden is None:
                opened.hide(names)
            elif opened.hidden != hidden_names.columns(opened.source, names):
                self._drop(key)
                return self._current(record, settings, renew)
            retire_outdated(store, self._tools(record), record, opened.source)
            remember_hidden(store, self._tools(record), record, opened.source, hidden, opened.server)
            opened.checked = inputs
        return opened

    def _holding(self, record: SourceRecord) -> list[Note]:
        store = self._store()
        revision = store.revision(Note), store.mask(record.id)
        if self._notes.get(record.id, (None, []))[0] != revision:
            self._notes[record.id] = revision, holding(store, record.id)
        return self._notes[record.id][1]

    def _lenders(self, borrower: SourceRecord) -> list[_Lender | str]:
        """Each companion, or why it cannot be read. Only the tools that read its tables are then stale."""
        lenders: list[_Lender | str] = []
        records = self._store().all(SourceRecord) if borrower.companions else []
        located = {record.location: record for record in records}
        for record in filter(None, map(located.get, borrower.companions)):
            try:
                lenders.append(
                    _Lender(self._current(record, load_settings(record.settings)), self._holding(record))
                )
            except InputError as error:
                lenders.append(str(error))
        return lenders

    def _drop(self, key: tuple[str, str]) -> None:
        self._opened.pop(key).source.close()


@contextmanager
def _naming_the_remedy(record: SourceRecord) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise UnavailableError(
            f"{str(error).rstrip('. ')}. If it has moved, run `evolve sources repoint {record.id} LOCATION`. "
            f"If it is gone for good, run `evolve sources remove {record.id}`."
        ) from None


def _key(record: SourceRecord, settings: Settings) -> tuple[str, str]:
    """One run's settings may read a source in another way than the stored ones do."""
    return record.id, settings.way_of_reading


def _forms(notes: list[Note]) -> list[object]:
    return [(note.id, note.kind, note.author, note.form) for note in notes]


def _borrowing(borrower: Opened, lenders: list[_Lender | str]) -> Source:
    """The source with its lenders' tables, each as its own notes show it."""
    if not (lenders and isinstance(source := borrower.source, DatabaseSource)):
        return borrower.source
    loans, failures = list[Loan](), [each for each in lenders if isinstance(each, str)]
    readable = [each for each in lenders if isinstance(each, _Lender)]
    stale: list[Stale] = []
    for lender in readable:
        try:
            seen = obeying(lender.opened.source, lender.notes)
            if any(
                each.note for each in seen.survey().stale
            ):  # Its notes may name tables that it borrows in its turn.
                others = [borrower, *(each.opened for each in readable if each is not lender)]
                joined = _borrowing(lender.opened, [_Lender(each, []) for each in others])
                seen = obeying(joined, lender.notes)
            if isinstance(seen, DatabaseSource):
                loans += map(seen.with_rows_left_out, seen.loans())
            stale += seen.survey().stale
        except InputError as error:
            failures.append(str(error))
    return source.borrowing(
        loans, [f"A source that it joins is left out: {each}" for each in failures], stale
    )
