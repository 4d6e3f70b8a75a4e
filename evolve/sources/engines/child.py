"""The process that holds an engine: a line of JSON in, a line of JSON out."""

import json
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, cast, runtime_checkable

from evolve.sources.engines.results import (
    MEMORY_BYTES,
    OUT_OF_MEMORY,
    Limits,
    Rows,
    Screen,
    UnreachableError,
    one_line,
)


class Database(Protocol):
    def run(self, query: str, values: Sequence[Any], limits: Limits) -> tuple[list[str], Rows]: ...

    def catalog(self) -> list[dict[str, Any]]: ...


class SqlDatabase(Database, Protocol):
    def run_screened(
        self, query: str, values: Sequence[Any], limits: Limits, screen: Screen
    ) -> tuple[list[str], Rows]: ...


@runtime_checkable
class Server(Database, Protocol):
    """A database that another program serves."""

    state: dict[str, str]
    """Its `identity` and its `writes`, as they were when the catalog was last read."""

    def writes(self) -> str:
        """It changes with every write to any database of the server, and costs one short query."""

    def cancel(self) -> None:
        """Stop the running query. The server would go on with it after this process had ended."""


def serve(dialect: str, parent: int) -> None:
    # Whatever an engine prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    opened: list[Database] = []
    threading.Thread(target=_exit_with, args=(parent, opened), daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: _exit(opened))
    # Settings may hold a password, so they come by the pipe: any user can read a process's arguments.
    opened.append(database := _open(dialect, json.loads(sys.stdin.buffer.readline())))
    # An engine's own limit misses some allocations, such as one huge string. Not every system has this one.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (2 * MEMORY_BYTES, 2 * MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    print("{}", file=replies, flush=True)
    for line in sys.stdin.buffer:
        print(json.dumps(_reply(database, json.loads(line))), file=replies, flush=True)


def _open(dialect: str, settings: dict[str, Any]) -> Database:
    if dialect == "sqlite":
        from evolve.sources.engines.sqlite_file import SqliteFile

        return SqliteFile(Path(settings["path"]))
    if dialect == "duckdb":
        from evolve.sources.engines.duckdb_file import DuckdbFile

        return DuckdbFile(Path(settings["path"]))
    if dialect == "sparql":
        from evolve.sources.engines.rdf_files import RdfFiles

        return RdfFiles([*map(Path, settings["path"])], settings["prefixes"], settings["masks"])
    if dialect == "python":
        from evolve.sources.access import AccessSettings
        from evolve.sources.functions.module import Module

        os.environ.update(settings["environment"])
        return Module(Path(settings["path"]), AccessSettings(**settings["access"]))
    if dialect == "mysql":
        from evolve.sources.engines.mysql_server import MysqlServer

        return MysqlServer(settings)
    from evolve.sources.engines.postgres_server import PostgresServer

    return PostgresServer(settings)


def _reply(database: Database, request: dict[str, Any]) -> dict[str, Any]:
    try:
        if "writes" in request:
            return {"writes": cast(Server, database).writes()}
        if "query" not in request:
            return {"catalog": database.catalog(), "state": getattr(database, "state", {})}
        asked = request["query"], request["values"], Limits(**request["limits"])
        if "screen" in request:
            columns, rows = cast(SqlDatabase, database).run_screened(*asked, Screen(**request["screen"]))
        else:
            columns, rows = database.run(*asked)
        return {"columns": columns, "rows": rows}
    except MemoryError:
        return {"error": OUT_OF_MEMORY}
    except UnreachableError as error:
        return {"unreachable": one_line(error)}
    except OSError as error:
        return {"unreachable": error.strerror}
    except Exception as error:
        return {"error": one_line(error)}


def _exit_with(parent: int, opened: list[Database]) -> None:
    # The kernel's parent-death signal is Linux's alone, and fires when the spawning *thread* ends.
    while os.getppid() == parent:
        time.sleep(0.2)
    _exit(opened)


def _exit(opened: list[Database]) -> None:
    try:
        for database in opened:
            if isinstance(database, Server):
                database.cancel()
    finally:
        os._exit(1)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
