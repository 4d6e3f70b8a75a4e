"""Decides which of a store's sources an open one is."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from evolve.errors import InputError
from evolve.sources.opening import path_of
from evolve.sources.protocol import Source
from evolve.store.records import SourceRecord


def refuse_the_store(store: str | Path, addresses: Sequence[str]) -> None:
    if isinstance(store, Path) and store.resolve() in map(path_of, addresses):
        raise InputError("The store cannot be the source itself: sources are never written to.")


def record_for(source: Source, records: Collection[SourceRecord]) -> SourceRecord:
    """Its own record, moved if the source has, or else a new one with a name that no other has."""
    if known := next((record for record in records if record.location == source.location), None):
        return known
    named = {record.id: record for record in records}
    namesake = named.get(source.name)
    if namesake and (path := path_of(namesake.location)) and not path.exists():
        move(namesake, source.location, records)
        return namesake
    names = (source.name, *(f"{source.name}_{number}" for number in range(2, len(records) + 2)))
    name = next(name for name in names if name not in named)
    return SourceRecord(id=name, source=name, location=source.location)


def move(record: SourceRecord, location: str, records: Iterable[SourceRecord]) -> None:
    """Give a source a new location, in its own record and among the companions of the others."""
    for other in records:
        other.companions = [location if each == record.location else each for each in other.companions]
    if Path(record.location).stem != Path(location).stem:
        record.file_stem = record.stem
    record.location = location


def named_source(records: Sequence[SourceRecord], name: str) -> SourceRecord | None:
    """The one that a line of a file means, by its name in the store or by the end of its path."""
    by_path = [record for record in records if name and record.location.endswith(f"/{name.lstrip('/')}")]
    named = [record for record in records if record.id == name] or by_path
    return named[0] if len(named) == 1 else None
