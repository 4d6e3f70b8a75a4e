"""A SQLite file, read-only by its open flags and its authorizer. Runs in the child process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import apsw

from evolve.sources.engines import sqlite_schema
from evolve.sources.engines.results import (
    MEMORY_BYTES,
    ONE_STATEMENT,
    OUT_OF_MEMORY,
    READ_ONLY,
    SCREENED,
    Limits,
    RefusalError,
    Rows,
    Screen,
    gather,
)

_READING = {apsw.SQLITE_SELECT, apsw.SQLITE_READ, apsw.SQLITE_FUNCTION, apsw.SQLITE_RECURSIVE}
_DESCRIBING = {"table_info", "table_xinfo", "table_list", "foreign_key_list", "data_version"}
_JSON_TABLES = ("json_each", "json_tree")
_LONGEST_VALUE = 64_000_000


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    describes = action == apsw.SQLITE_PRAGMA and (subject or "").lower() in _DESCRIBING
    return apsw.SQLITE_OK if action in _READING or describes else apsw.SQLITE_DENY


def _authorize_hollow(action: int, subject: str | None, *_: str | None) -> int:
    """An empty database still has its schema, and the pragmas that pass for tables."""
    reads_catalog = action == apsw.SQLITE_READ and (subject or "").lower().startswith(("sqlite_", "pragma_"))
    return apsw.SQLITE_OK if action in _READING and not reads_catalog else apsw.SQLITE_DENY


@cache
def _empty_database() -> apsw.Connection:
    connection = apsw.Connection(":memory:")
    for function in _JSON_TABLES:  # The first use of each reads the schema.
        connection.execute(f"SELECT * FROM {function}('[]')").fetchall()
    connection.drop_modules(_JSON_TABLES)
    connection.authorizer = _authorize_hollow
    return connection


class SqliteFile:
    """Runs queries on a SQLite file, which it opens anew whenever the file has changed."""

    def __init__(self, path: Path) -> None:
        apsw.hard_heap_limit(MEMORY_BYTES)
        self._path = path
        self._log = Path(f"{path}-wal")
        self._connection: apsw.Connection | None = None
        self._stamp: tuple[int, ...] = ()
        self._recollated: set[str] = set()

    def run(self, query: str, values: Sequence[Any], limits: Limits) -> tuple[list[str], Rows]:
        columns: list[str] = []

        def admit(cursor: apsw.Cursor, statement: str, _: object) -> bool:
            if len(statement) < len(query):
                raise RefusalError(ONE_STATEMENT)
            if not cursor.is_readonly:
                raise RefusalError(READ_ONLY)
            columns.extend(name for name, _ in cursor.get_description())
            return True

        with self._connected() as connection:
            cursor = connection.cursor()
            cursor.exec_trace = admit
            try:
                try:
                    return columns, gather(cursor.execute(query, values), limits)
                except UnicodeDecodeError:
                    cursor.close(force=True)
                    cursor = connection.execute(sqlite_schema.with_valid_text(query, len(columns)), values)
                    return columns, gather(cursor, limits)
            except (apsw.AuthError, apsw.ReadOnlyError):
                raise RefusalError(READ_ONLY) from None
            except (apsw.NoMemError, apsw.TooBigError):
                raise RefusalError(OUT_OF_MEMORY) from None
            finally:
                cursor.close(force=True)

    def run_screened(
        self, query: str, values: Sequence[Any], limits: Limits, screen: Screen
    ) -> tuple[list[str], Rows]:
        """The query must compile where there is no table at all."""
        try:
            _empty_database().execute(screen.hollow_query, values, explain=1).close(force=True)
        except apsw.AuthError:
            raise RefusalError(SCREENED) from None
        except apsw.SQLError as error:
            raise RefusalError(SCREENED if "table: main." in str(error) else error) from None
        return self.run(query, values, limits)

    def catalog(self) -> list[dict[str, Any]]:
        with self._connected() as connection:
            return sqlite_schema.declarations(connection, self._recollated)

    @contextmanager
    def _connected(self) -> Iterator[apsw.Connection]:
        status = self._path.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        logged = self._log.exists()
        if logged or stamp != self._stamp:
            self._disconnect()
        if self._connection is None:
            self._connection, self._stamp = self._connect(logged), stamp
        try:
            yield self._connection
        finally:
            if logged:  # While we hold the log open, its writer cannot remove it.
                self._disconnect()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close(force=True)
            self._connection = None

    def _connect(self, logged: bool) -> apsw.Connection:
        with self._path.open("rb") as file:
            write_ahead = file.read(20)[18:] == b"\2\2"
        # Even a reader of a WAL database makes -wal and -shm files, and cannot remove them.
        unattended = logged and not Path(f"{self._path}-shm").exists()
        options = "&vfs=unix-none" if unattended else "&immutable=1" if write_ahead and not logged else ""
        connection = apsw.Connection(
            f"{self._path.as_uri()}?mode=ro{options}", flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        )
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        connection.config(apsw.SQLITE_DBCONFIG_DEFENSIVE, 1)
        connection.config(apsw.SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0)
        connection.limit(apsw.SQLITE_LIMIT_ATTACHED, 0)
        connection.limit(apsw.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        connection.set_busy_timeout(3000)
        if unattended:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()
        connection.execute("PRAGMA temp_store = MEMORY")
        self._recollated = sqlite_schema.prepare(connection)
        connection.execute("PRAGMA query_only = ON")
        connection.authorizer = _authorize
        return connection
