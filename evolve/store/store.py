"""Reads and writes records, in the order in which they were first saved."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Literal, TypeVar, cast, get_args

import sqlalchemy as sa

from evolve.errors import InputError
from evolve.files import home_expanded
from evolve.models.protocol import Reply
from evolve.sources.urls import parse_url, without_password
from evolve.store.following import followed
from evolve.store.masking import Mask, mask_of
from evolve.store.records import CampaignRecord, Record, SourceRecord
from evolve.store.tables import RECORDS, calls
from evolve.store.upkeep import secure
from toolstore.database import Database, StoreError

R = TypeVar("R", bound=Record)

Spending = Literal["ask", "curate", "train"]

_PAGE = 500


def payer_of(job: Spending, source: str) -> str:
    """What a reply outside a campaign is kept under, so that it is removed with its source."""
    return f"{job}:{source}"


def store_location(location: str | Path) -> str | Path:
    """A path wherever the store is a file, even one that is named by a URL."""
    if not str(location).strip():
        raise InputError("The store must be a path or a SQLAlchemy URL.")
    if "://" not in str(location):
        return home_expanded(location)
    url = parse_url(str(location))
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return Path(str(url.database))
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("The store must be a SQLite file or a postgresql:// URL.")
    return url.set(drivername="postgresql+psycopg").render_as_string(hide_password=False)


class Store:
    def __init__(self, location: str | Path, create: bool = True) -> None:
        shown = without_password(parse_url(str(location))) if "://" in str(location) else location
        self._path = None if "://" in str(location) else Path(location).resolve()
        try:
            self.database = Database(location)
        except ImportError as error:
            raise InputError(
                f"That store needs {error.name}: pip install 'evolve-tools[postgres]'."
            ) from None
        try:
            tables = set(self.database.table_names())
            # A source given as the store by mistake must not be written to.
            if tables and not tables & {"evolve_version", "tools_version"}:
                raise InputError(f"{shown} holds other data, so it cannot be the store.")
            if not (tables or create):
                raise InputError(f"There is no store at {shown}. Make one with `evolve explore SOURCE`.")
            self.database.migrate(Path(__file__).parent / "migrations", "evolve_version")
            if "://" not in str(location):
                secure(Path(location), self.database)
        except (sa.exc.DBAPIError, StoreError, InputError) as error:
            self.database.close()
            if isinstance(error, sa.exc.DBAPIError):
                cause = str(error.orig).partition("\n")[0]
                raise InputError(f"Cannot open the store {shown}: {cause}.") from None
            raise InputError(str(error).replace(self.database.location, str(shown))) from None
        self.transaction = self.database.transaction
        self._exposed: dict[str, frozenset[str]] = {}
        self._keep_new_paths()

    @property
    def format(self) -> str:
        return self.database.format("evolve_version")

    def save(self, *records: Record) -> None:
        with self.transaction() as connection:
            for record in records:
                table = RECORDS[type(record)]
                revision = (connection.scalar(sa.select(sa.func.max(table.c.revision))) or 0) + 1
                if isinstance(record, SourceRecord):
                    record.store = str(self._path or "")
                values = {"source": record.source, "record": record.model_dump_json(), "revision": revision}
                if not connection.execute(table.update().where(table.c.id == record.id), values).rowcount:
                    connection.execute(table.insert(), {"id": record.id, "position": revision, **values})
            if any(isinstance(record, SourceRecord) for record in records):
                self._sources()

    def remove(self, kind: type[R], key: str) -> None:
        with self.transaction() as connection:
            connection.execute(RECORDS[kind].delete().where(RECORDS[kind].c.id == key))

    def remove_source(self, source: SourceRecord) -> None:
        """Delete its records, its place among companions, and each reply not known to be another's."""
        with self.transaction() as connection:
            for table in RECORDS.values():
                connection.execute(table.delete().where(table.c.source == source.id))
            others = self.all(SourceRecord)
            for other in others:
                if source.location in other.companions:
                    other.companions.remove(source.location)
                    other.exposed |= source.exposed  # Its own records may hold values that it borrowed.
                    self.save(other)
            campaigns = sa.select(RECORDS[CampaignRecord].c.id)
            payers = [payer_of(job, other.id) for other in others for job in get_args(Spending)]
            connection.execute(
                calls.delete().where(calls.c.payer.not_in(campaigns), calls.c.payer.not_in(payers))
            )

    def scrub(self) -> None:
        """Rewrite a SQLite store, whose free pages still hold what was deleted."""
        if self._path:
            # A reader may be in the way, or the disk full. The rows are gone all the same.
            with suppress(sqlite3.OperationalError), closing(sqlite3.connect(self._path)) as connection:
                connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def count(self, kind: type[R], source: str) -> int:
        table = RECORDS[kind]
        return int(self.database.rows(sa.select(sa.func.count()).where(table.c.source == source))[0][0])

    def revision(self, kind: type[R]) -> object:
        """It changes when a record of that kind is saved or removed."""
        return tuple(self.database.rows(sa.select(sa.func.max(RECORDS[kind].c.revision), sa.func.count()))[0])

    def get(self, kind: type[R], key: str) -> R | None:
        if kind is SourceRecord:
            return next(self.each(kind, key), None)
        table = RECORDS[kind]
        rows = self.database.rows(sa.select(table.c.record).where(table.c.id == key))
        return self._masked(kind.model_validate_json(rows[0].record)) if rows else None

    def each(self, kind: type[R], source: str | None = None) -> Iterator[R]:
        if kind is SourceRecord:
            return (cast(R, record) for record in self._sources() if source in (None, record.id))
        return map(self._masked, self._as_stored(kind, source))

    def mask(self, source: str) -> Mask | None:
        """It covers the values that reached a source's records before their column was hidden."""
        return mask_of(values) if (values := self._exposed.get(source)) else None

    def since(self, kind: type[R], source: str, revision: int) -> tuple[int, Iterator[R]]:
        """The latest revision, and the records that were saved after the one given."""
        table = RECORDS[kind]
        query = sa.select(table.c.position, table.c.revision).where(table.c.revision > revision)
        changed = sorted(map(tuple, self.database.rows(query.where(_of(table, source)))))
        pages = (
            [position for position, _ in changed[at : at + _PAGE]] for at in range(0, len(changed), _PAGE)
        )
        read = sa.select(table.c.record).order_by("position")
        rows = (row for page in pages for row in self.database.rows(read.where(table.c.position.in_(page))))
        latest = max((each for _, each in changed), default=revision)
        return latest, (self._masked(kind.model_validate_json(row.record)) for row in rows)

    def all(self, kind: type[R], source: str | None = None) -> list[R]:
        return list(self.each(kind, source))

    def reply(self, key: str) -> Reply | None:
        rows = self.database.rows(sa.select(calls.c.reply).where(calls.c.key == key))
        return Reply(**json.loads(rows[0].reply)) if rows else None

    def keep_reply(self, key: str, payer: str, model: str, role: str, reply: Reply) -> None:
        text = json.dumps(asdict(reply))
        self.database.put(
            calls, key=key, payer=payer, model=model, role=role, tokens=reply.computed_tokens, reply=text
        )

    def tokens(self, payer: str) -> dict[str, int]:
        """What was paid for, by role."""
        query = sa.select(calls.c.role, sa.func.sum(calls.c.tokens)).where(calls.c.payer == payer)
        return {role: int(tokens) for role, tokens in self.database.rows(query.group_by(calls.c.role))}

    def _masked(self, record: R) -> R:
        return mask.apply(record) if (mask := self.mask(record.source)) else record

    def _sources(self) -> list[SourceRecord]:
        """Their paths are as seen from where the store is now. Reading them brings the masks up to date."""
        records = list(self._as_stored(SourceRecord))
        records = followed(records, self._path) if self._path else records
        lent = {record.location: [*chain(*record.exposed.values())] for record in records}
        self._exposed = {
            record.id: frozenset(
                chain(*(lent.get(each, []) for each in (record.location, *record.companions)))
            )
            for record in records
        }
        return records

    def _keep_new_paths(self) -> None:
        """Files that were followed here are then still found if the store moves on without them."""
        if self._sources() != list(self._as_stored(SourceRecord)):
            with suppress(sa.exc.OperationalError), self.transaction():  # It may be on a read-only disk.
                self.save(*self._sources())

    def _as_stored(self, kind: type[R], source: str | None = None) -> Iterator[R]:
        table = RECORDS[kind]
        query = sa.select(table).where(_of(table, source)).order_by("position").limit(_PAGE)
        after = 0
        while rows := self.database.rows(query.where(table.c.position > after)):
            yield from (kind.model_validate_json(row.record) for row in rows)
            after = rows[-1].position


def _of(table: sa.Table, source: str | None) -> sa.ColumnElement[bool]:
    """With a plain comparison SQLite would take the source's index, and go through all its rows each time."""
    return sa.true() if source is None else table.c.source + "" == source
