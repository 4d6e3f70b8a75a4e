"""A store takes one campaign at a time. The hold ends with its process, however that ends."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from evolve.errors import EvolveError, InputError
from toolstore.database import engine_for
from toolstore.private import private_file

_CAMPAIGN_LOCK = 0x65766F6C


class BusyError(EvolveError):
    def __init__(self, *_: object) -> None:
        super().__init__(
            "Another campaign is running on this store. Wait for it to end, or use another --store."
        )


def sole_campaign(location: str | Path) -> AbstractContextManager[None]:
    return _file_held(location) if isinstance(location, Path) else _server_held(location)


@contextmanager
def _file_held(path: Path) -> Iterator[None]:
    try:
        # Anyone who can open the lock can hold it, so it is as private as the store.
        mode = private_file(path).stat().st_mode & 0o666
    except OSError as error:
        raise InputError(f"Cannot open the store {path}: {error.strerror}.") from None
    try:
        held = FileLock(f"{path.resolve()}.lock", mode=mode).acquire(blocking=False)
    except Timeout:
        raise BusyError from None
    except OSError as error:
        raise EvolveError(f"Cannot write beside the store {path}: {error.strerror}.") from None
    with held:
        yield


@contextmanager
def _server_held(url: str) -> Iterator[None]:
    """The lock belongs to a transaction, because a pooler would hand a session's lock to other clients."""
    with engine_for(sa.make_url(url), poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        if not connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_CAMPAIGN_LOCK))):
            raise BusyError
        try:
            yield
        finally:
            with suppress(sa.exc.DBAPIError):  # A server that has gone holds no lock.
                connection.rollback()
