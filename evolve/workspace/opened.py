"""Keeps a store's sources open, and opens one again when it, or what is hidden in it, has changed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from evolve.errors import InputError
from evolve.settings import Settings, load_settings
from evolve.sources import hidden_names
from evolve.sources.borrowing import Loan
from evolve.sources.changes import file_marks
from evolve.sources.database import DatabaseSource
from evolve.sources.opening import open_source, path_of
from evolve.sources.protocol import Source
from evolve.store.records import SourceRecord
from evolve.store.store import Store


class UnavailableError(InputError):
    """One source cannot be read. The store's others may still be."""


@dataclass
class Opened:
    """An open source, with all that it was made from."""

    source: Source
    location: str
    marks: object
    """The state of its data just before it was read."""
    hidden: list[str] | None = None
    checked: object = None
    """What `hidden` was worked out from."""
    borrowed: list[object] | None = None
    """The state of each source that it took tables from."""


Hiding = Callable[[Source, SourceRecord, Settings], list[str]]
"""Gives the names to hide in a stored source."""


class OpenSources:
    """The sources that a workspace has open. Several threads may ask for them."""

    def __init__(self, store: Callable[[], Store], hiding: Hiding) -> None:
        self._store, self._hiding = store, hiding
        self._lock = threading.RLock()
        self._opened: dict[tuple[str, str], Opened] = {}
        self._addresses: dict[str, str] = {}
        """Each location as the user gave it, with its password."""

    def get(self, record: SourceRecord, settings: Settings) -> Source:
        """The source as it is now, with the tables that it borrows. The same object while nothing changes."""
        with self._lock:
            opened = self._current(record, settings)
            if not isinstance(opened.source, DatabaseSource):
                return opened.source
            lenders = list(self._lenders(record))
            states: list[object] = [
                each if isinstance(each, str) else (each.marks, each.hidden) for each in lenders
            ]
            if opened.borrowed not in (None, states):
                self._drop(_key(record, settings))
                opened = self._current(record, settings)
            if opened.borrowed is None and lenders and isinstance(opened.source, DatabaseSource):
                opened.source.borrow(*_loans(lenders))
            opened.borrowed = states
            return opened.source

    def open(self, address: str, settings: Settings, file_stem: str = "") -> Opened:
        """Open an address, with nothing hidden yet. The caller keeps it or closes it."""
        path = path_of(address)
        marks = path and file_marks(path)
        reading = {"table": file_stem, **settings.reading} if file_stem else settings.reading
        source = open_source(address, reading or None, settings.access)
        if not path:
            self._addresses[source.location] = address
        return Opened(source, source.location, marks)

    def keep(self, record: SourceRecord, settings: Settings, opened: Opened) -> None:
        with self._lock:
            self.forget(record.id)
            self._opened[_key(record, settings)] = opened

    def forget(self, name: str) -> None:
        """Close a source, so that its next use reads it afresh."""
        with self._lock:
            for key in [key for key in self._opened if key[0] == name]:
                self._drop(key)

    def close(self) -> None:
        with self._lock:
            for key in list(self._opened):
                self._drop(key)

    def _current(self, record: SourceRecord, settings: Settings) -> Opened:
        key = _key(record, settings)
        opened = self._opened.get(key)
        if opened and (opened.location != record.location or self._has_changed(opened)):
            self._drop(key)
        if key not in self._opened:
            self._opened[key] = self._reopen(record, settings)
            self._opened[key].location = record.location  # It may have become a link to another place.
        opened = self._opened[key]
        lists = (record.settings.get("hidden_columns"), settings.model_dump(include={"hidden_columns"}))
        if opened.checked != (inputs := (self._store().revision(SourceRecord), lists)):
            hidden = self._hiding(opened.source, record, settings)
            if opened.hidden is None:
                hidden_names.hide(opened.source, hidden)
            elif set(hidden) != set(opened.hidden):
                self._drop(key)
                return self._current(record, settings)
            opened.hidden, opened.checked = hidden, inputs
        return opened

    def _has_changed(self, opened: Opened) -> bool:
        path = path_of(opened.location)
        return (path and file_marks(path)) != opened.marks

    def _reopen(self, record: SourceRecord, settings: Settings) -> Opened:
        try:
            return self.open(
                self._addresses.get(record.location, record.location), settings, record.file_stem
            )
        except InputError as error:
            raise UnavailableError(
                f"{str(error).rstrip('. ')}. If it has moved, run `evolve sources repoint {record.id} "
                f"LOCATION`. If it is gone for good, run `evolve sources remove {record.id}`."
            ) from None

    def _lenders(self, borrower: SourceRecord) -> list[Opened | str]:
        """Each companion, or why it cannot be read. Only the tools that read its tables are then stale."""
        lenders: list[Opened | str] = []
        records = self._store().all(SourceRecord) if borrower.companions else []
        located = {record.location: record for record in records}
        for record in filter(None, map(located.get, borrower.companions)):
            try:
                lenders.append(self._current(record, load_settings(record.settings)))
            except InputError as error:
                lenders.append(str(error))
        return lenders

    def _drop(self, key: tuple[str, str]) -> None:
        self._opened.pop(key).source.close()


def _key(record: SourceRecord, settings: Settings) -> tuple[str, str]:
    """One run's settings may read a source in another way than the stored ones do."""
    return record.id, settings.model_dump_json(include={"reading", "access"})


def _loans(lenders: list[Opened | str]) -> tuple[list[Loan], list[str]]:
    loans, failures = list[Loan](), [each for each in lenders if isinstance(each, str)]
    for each in lenders:
        try:
            if isinstance(each, Opened) and isinstance(each.source, DatabaseSource):
                loans += each.source.loans()
        except InputError as error:
            failures.append(str(error))
    return loans, [f"A source that it joins is left out: {failure}" for failure in failures]
