"""A store takes one campaign at a time. The hold ends with its process, however that ends."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from evolve.errors import EvolveError
from toolstore.database import Database

_CAMPAIGN_LOCK = 0x65766F6C


class BusyError(EvolveError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            "Another campaign is running on this store. Wait for it to end, or use another --store."
        )


def sole_campaign(location: str | Path, database: Database) -> AbstractContextManager[None]:
    return _file_held(location, database) if isinstance(location, Path) else _server_held(location)


@contextmanager
def _file_held(path: Path, database: Database) -> Iterator[None]:
    try:
        held = FileLock(f"{path.resolve()}.lock").acquire(blocking=False)
    except Timeout:
        raise BusyError from None
    except OSError as error:
        raise EvolveError(f"Cannot write beside the store {path}: {error.strerror}.") from None
    with held:
        # Readers and the saving of replies then never wait for each other.
        _try(path, "PRAGMA journal_mode = WAL")
        try:
            yield
        finally:
            # At rest a store is one file. The mode changes only if nobody else has it open.
            database.close()
            _try(path, "PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA journal_mode = DELETE")


def _try(path: Path, *pragmas: str) -> None:
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as connection:
        for pragma in pragmas:
            connection.execute(pragma)


@contextmanager
def _server_held(url: str) -> Iterator[None]:
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        if not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_CAMPAIGN_LOCK))):
            raise BusyError
        yield
