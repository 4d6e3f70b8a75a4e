"""A SQL database with nestable transactions and Alembic migrations."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from toolstore.private import private_file

_WRITE_LOCK = 0x746F6F6C
# Alembic's `op` is one global, so two threads would migrate each other's databases.
_MIGRATING = threading.Lock()


class StoreError(Exception):
    """The store cannot be opened, or cannot do what was asked."""


class Database:
    """A SQLite file or a server's database.

    A new file is private, and SQLite gives its journal the same mode. It has no write-ahead log, so all that
    is committed is in the file itself.
    """

    def __init__(self, location: str | Path) -> None:
        text = str(location)
        url = sa.make_url(text) if "://" in text else sa.URL.create("sqlite", database=text)
        self.location = without_password(url) if "://" in text else text
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self._engine = engine_for(url)
        self._open = threading.local()
        self.rollbacks = 0
        """What was read before the latest one may never have been committed."""
        if self._is_sqlite:
            sa.event.listen(self._engine, "connect", _configure_sqlite)
            if url.database not in (None, "", ":memory:") and "uri" not in url.query:
                with suppress(OSError):  # SQLite says what is wrong when it is first used.
                    private_file(Path(str(url.database)))

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sa.Connection]:
        """Commits whole or not at all. An inner transaction is part of the outer one."""
        if (outer := getattr(self._open, "connection", None)) is not None:
            yield outer
            return
        with self._engine.begin() as connection:
            if self._is_sqlite:
                # Taking the write lock at once makes a second writer wait rather than fail.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            elif write and self._engine.name == "postgresql":
                # Writers take turns as in SQLite: no update is lost, and ids are committed in order.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITE_LOCK)))
            self._open.connection = connection
            try:
                yield connection
            except BaseException:
                self.rollbacks += 1
                raise
            finally:
                self._open.connection = None

    def rows(self, query: sa.Select[Any] | sa.Select[*tuple[Any, ...]], **bound: Any) -> list[Any]:
        with self.transaction(write=False) as connection:
            return list(connection.execute(query, bound))

    def put(self, table: sa.Table, **values: Any) -> None:
        """Insert a row, or replace the one with its primary key."""
        key = [column == values[column.name] for column in table.primary_key]
        with self.transaction() as connection:
            if not connection.execute(table.update().where(*key).values(values)).rowcount:
                connection.execute(table.insert().values(values))

    def table_names(self) -> list[str]:
        with self.transaction(write=False) as connection:
            return sa.inspect(connection).get_table_names()

    def format(self, version_table: str) -> str:
        """The last migration that was applied, or nothing if none was."""
        if version_table not in self.table_names():
            return ""
        stamps = self.rows(sa.select(sa.table(version_table, sa.column("version_num"))))
        return str(stamps[0].version_num) if stamps else ""

    def migrate(self, folder: Path, version_table: str) -> None:
        """A migration's file starts with its number, so a current store need not wait for Alembic."""
        latest = max(int(file.name.partition("_")[0]) for file in folder.glob("versions/[0-9]*.py"))
        if self.format(version_table) == str(latest):
            return
        from alembic.operations import Operations
        from alembic.runtime.migration import MigrationContext
        from alembic.script import ScriptDirectory

        scripts = ScriptDirectory(str(folder))
        known = [script.revision for script in scripts.walk_revisions()]
        self._known_format(version_table, known)  # A newer store is refused before it is locked.
        with self.transaction() as connection:
            done = self._known_format(version_table, known)  # Another program may have been first.
            context = MigrationContext.configure(connection, opts={"version_table": version_table})
            with _MIGRATING, Operations.context(context):
                for revision in reversed(known[: known.index(done)] if done else known):
                    scripts.get_revision(revision).module.upgrade()
            context.stamp(scripts, "head")

    def leave_write_ahead_log(self) -> None:
        """Move a SQLite log's commits into the file, and stop using one. Not if others have it open."""
        if self._is_sqlite:
            with self._engine.connect() as connection, suppress(sa.exc.OperationalError):
                connection.exec_driver_sql("PRAGMA journal_mode = DELETE")

    def close(self) -> None:
        self._engine.dispose()

    def _known_format(self, version_table: str, known: list[str]) -> str:
        if (found := self.format(version_table)) and found not in known:
            raise StoreError(
                f"{self.location} has format {found}, newer than this release reads (up to {known[0]}): "
                "upgrade evolve-tools."
            )
        return found


def engine_for(url: sa.URL, **options: Any) -> sa.Engine:
    # psycopg prepares a statement that it has run often, which outlasts a pooler's transaction.
    driver = {"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {}
    return sa.create_engine(url, hide_parameters=True, connect_args=driver, **options)


def is_secret(option: str) -> bool:
    """Whether a name in a URL's query is that of a password."""
    return any(word in option.lower() for word in ("passw", "pwd", "secret"))


def without_password(url: sa.URL) -> str:
    secret = list(filter(is_secret, url.query))
    return url._replace(password=None).difference_update_query(secret).render_as_string()


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # `transaction` issues BEGIN itself, so that DDL is atomic too.
    connection.execute("PRAGMA busy_timeout = 60000")
    # A large transaction would otherwise write early, and shut readers out until it ends.
    connection.execute("PRAGMA cache_spill = OFF")
