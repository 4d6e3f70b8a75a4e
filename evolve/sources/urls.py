"""SQLAlchemy URLs, and keeping their passwords out of sight."""

import os
from typing import Any

from sqlalchemy.engine import URL, make_url
from sqlalchemy.exc import ArgumentError

from evolve.errors import InputError
from toolstore.database import without_password

__all__ = ["PASSWORD_VARIABLE", "connection_settings", "database_at", "parse_url", "without_password"]

PASSWORD_VARIABLE = "EVOLVE_DATABASE_PASSWORD"
_PORTS = {"postgresql": 5432, "postgres": 5432, "mariadb": 3306, "mysql": 3306}
# A proxy may choose the database by the user's name, and `options` may choose another schema.
_CHOOSING = {"host", "hostaddr", "port", "unix_socket", "service", "user", "database", "dbname"}
_CHOOSING |= {"options", "schema"}


def parse_url(location: str) -> URL:
    """No message repeats the URL: in a malformed one, there is no telling which part is the password."""
    if location.count("@") > 1 and not location.startswith(("sqlite", "duckdb")):
        raise InputError("The database URL has more than one @. In a user name or password, write it as %40.")
    try:
        return make_url(location)
    except (ArgumentError, ValueError):
        raise InputError(
            "The database URL must look like postgresql://user:password@host:port/name."
        ) from None


def database_at(url: URL) -> dict[str, str]:
    """The parts of a URL that choose the data, without its driver, password and options such as `sslmode`."""
    usual = _PORTS.get(url.get_backend_name())
    parts = {"protocol": usual, "port": usual} | connection_settings(url.set(host=(url.host or "").lower()))
    return {key: str(value) for key, value in parts.items() if key in {"protocol", *_CHOOSING}}


def connection_settings(url: URL) -> dict[str, Any]:
    """What a driver needs to connect. Without a password, it looks in its own usual places."""
    given = {
        "host": url.host,
        "port": url.port,
        "user": url.username,
        "database": url.database,
        "password": url.password or os.environ.get(PASSWORD_VARIABLE),
    }
    options = {key: ",".join(values) for key, values in url.normalized_query.items()}
    return {key: value for key, value in given.items() if value} | options
