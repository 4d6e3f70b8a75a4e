"""Which files and URLs are databases."""

import re
from importlib.util import find_spec

from evolve.errors import InputError
from evolve.sources.address import Address, slug
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.budget import ServerBudget
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.protocol import Source
from evolve.sources.urls import PASSWORD_VARIABLE, connection_settings, parse_url, without_password

_SUFFIXES = {".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb"}
_SERVERS = {"postgresql": "postgres", "postgres": "postgres", "mariadb": "mysql", "mysql": "mysql"}


def open_database(address: Address) -> Source | None:
    if address.path is None:
        return _open_server(address.text, address.access.server_seconds_an_hour)
    path, head = str(address.path), address.head
    is_duckdb = head[8:12] == b"DUCK" and b"\0" in head
    if is_duckdb or head == b"SQLite format 3\0":
        engine = ChildEngine("duckdb" if is_duckdb else "sqlite", path, {"path": path})
        return DatabaseSource(address.name, path, engine)
    if address.suffix in _SUFFIXES:
        raise InputError(f"{path} is not a SQLite or DuckDB database, or it is damaged or encrypted.")
    return None


def _open_server(location: str, seconds_an_hour: float) -> Source | None:
    url = parse_url(location)
    backend, shown = url.get_backend_name(), without_password(url)
    if backend not in _SERVERS:
        return None
    if _SERVERS[backend] == "postgres" and not find_spec("psycopg"):
        raise InputError("Reading PostgreSQL needs its driver: pip install 'evolve-tools[postgres]'.")
    engine = ChildEngine(
        _SERVERS[backend], shown, connection_settings(url), ServerBudget(shown, seconds_an_hour)
    )
    try:
        return DatabaseSource(slug(url.database or backend), shown, engine)
    except InputError as error:
        if not re.search("no password supplied|using password: NO", str(error)):
            raise
        raise InputError(f"{shown} needs a password: set {PASSWORD_VARIABLE}.") from None
