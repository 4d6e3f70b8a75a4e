"""Decides which of a store's sources an open one is."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from evolve.errors import InputError
from evolve.sources import servers
from evolve.sources.address import is_site
from evolve.sources.opening import path_of
from evolve.sources.protocol import Source
from evolve.sources.urls import database_at, parse_url
from evolve.store.records import SourceRecord


def refuse_the_store(store: str | Path, addresses: Sequence[str]) -> None:
    if isinstance(store, Path) and store.resolve() in map(path_of, addresses):
        raise InputError("The store cannot be the source itself: sources are never written to.")


def record_at(address: str, records: Iterable[SourceRecord]) -> SourceRecord | None:
    """The one whose location is this address, however it is spelt."""
    place = _place(address)
    return next((record for record in records if _place(record.location) == place), None)


def same_database(
    source: Source, records: Collection[SourceRecord], server_of: Callable[[SourceRecord], str]
) -> SourceRecord | None:
    """The record of an open source. Under another user or host, only the server can tell it."""
    if known := record_at(source.location, records):
        return known
    if not (server := servers.identity(source)):
        return None
    # What is stored dates from before the server's last restart, perhaps.
    database = parse_url(source.location).database
    on_servers = (each for each in records if not path_of(each.location) and not is_site(each.location))
    alike = (each for each in on_servers if parse_url(each.location).database == database)
    stored = (each for each in records if each.server == server)
    return next(stored, None) or next((each for each in alike if server_of(each) == server), None)


def record_for(
    source: Source, records: Collection[SourceRecord], server_of: Callable[[SourceRecord], str]
) -> SourceRecord:
    """Its own record, with its new location, or else a new one with a name that no other has."""
    if known := same_database(source, records, server_of):
        move(known, source.location, records)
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
    if path_of(location) and Path(record.location).stem != Path(location).stem:
        record.file_stem = record.stem
    record.location = location


def named_source(records: Sequence[SourceRecord], name: str) -> SourceRecord | None:
    """The one that a line of a file means, by its name in the store or by the end of its path."""
    by_path = [record for record in records if name and record.location.endswith(f"/{name.lstrip('/')}")]
    named = [record for record in records if record.id == name] or by_path
    return named[0] if len(named) == 1 else None


def _place(address: str) -> object:
    return path_of(address) or (address.rstrip("/") if is_site(address) else database_at(parse_url(address)))


def reaches_out(record: SourceRecord) -> bool:
    """Whether it is a site or a module of functions. No other source can be changed, or call elsewhere."""
    location = record.location.lower()
    return location.startswith(("http://", "https://")) or location.endswith(".py")
