"""A DuckDB file, read-only and cut off from files and the network. Runs in the child process."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb

from evolve.sources.engines.results import (
    MEMORY_BYTES,
    ONE_STATEMENT,
    OUT_OF_MEMORY,
    READ_ONLY,
    Limits,
    RefusalError,
    Rows,
    UnreachableError,
    gather,
)

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "memory_limit": f"{MEMORY_BYTES}B",
    "temp_directory": "",
    "threads": min(4, os.cpu_count() or 1),
}

# Table functions are also DuckDB's procedures: some switch on logging, even under a locked configuration.
_PURE_TABLE_FUNCTIONS = {
    *("range", "generate_series", "unnest", "json_each", "json_tree"),
    *("pragma_table_info", "duckdb_tables", "duckdb_views", "duckdb_columns", "duckdb_constraints"),
}
_LOCKED = "another program has it open for writing; close that one first"
_OURS = "database_name = current_database() AND schema_name NOT IN ('information_schema', 'pg_catalog')"


class DuckdbFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._stamp: tuple[int, ...] = ()

    def run(self, query: str, values: Sequence[Any], limits: Limits) -> tuple[list[str], Rows]:
        with self._session() as session:
            try:
                _admit(session, query)
                session.execute(query, list(values))
                columns = [column[0] for column in session.description]
                return columns, gather(iter(session.fetchone, None), limits)
            except duckdb.OutOfMemoryException:
                raise RefusalError(OUT_OF_MEMORY) from None
            except duckdb.PermissionException:
                raise RefusalError(READ_ONLY) from None
            except duckdb.FatalException:  # The instance is unusable from here on.
                self._stamp = ()
                raise

    def catalog(self) -> list[dict[str, Any]]:
        with self._session() as session:
            tables: dict[tuple[str, str], dict[str, Any]] = {
                (schema, name): {
                    "name": name if schema == "main" else f"{schema}.{name}",
                    "qualified": () if schema == "main" else (schema, name),
                    "view": view,
                    "columns": {},
                    "foreign_keys": [],
                }
                for schema, name, view in session.execute(
                    f"SELECT schema_name, table_name, false FROM duckdb_tables() WHERE {_OURS} "
                    f"UNION ALL SELECT schema_name, view_name, true FROM duckdb_views() WHERE {_OURS} "
                    "ORDER BY 3, 1, 2"
                ).fetchall()
            }
            for schema, table, column, kind in session.execute(
                f"SELECT schema_name, table_name, column_name, data_type FROM duckdb_columns() WHERE {_OURS} "
                "ORDER BY column_index"
            ).fetchall():
                tables[schema, table]["columns"][column] = kind
            for schema, table, kind, columns, target, target_columns in session.execute(
                "SELECT schema_name, table_name, constraint_type, constraint_column_names, referenced_table, "
                f"referenced_column_names FROM duckdb_constraints() WHERE {_OURS}"
            ).fetchall():
                if kind == "PRIMARY KEY":
                    tables[schema, table]["primary_key"] = columns
                elif kind == "FOREIGN KEY":  # These never leave their schema.
                    target = target if schema == "main" else f"{schema}.{target}"
                    key = {"columns": columns, "target_table": target, "target_columns": target_columns}
                    tables[schema, table]["foreign_keys"].append(key)
            return list(tables.values())

    def _session(self) -> duckdb.DuckDBPyConnection:
        """A connection for one request, so that none inherits another's state."""
        status = self._path.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        if self._connection is None or stamp != self._stamp:
            if self._connection is not None:
                self._connection.close()
            try:
                self._connection = duckdb.connect(self._path, read_only=True, config=_SETTINGS)
            except duckdb.Error as error:
                raise UnreachableError(_LOCKED if "lock on file" in str(error) else error) from None
            self._connection.execute("SET GLOBAL TimeZone = 'UTC'")
            self._connection.execute("SET enable_external_access = false; SET lock_configuration = true")
            self._stamp = stamp
        return self._connection.cursor()


def _admit(session: duckdb.DuckDBPyConnection, query: str) -> None:
    """Ask DuckDB's parser whether this is one plain SELECT: a read-only file still allows temp tables."""
    ((serialized,),) = session.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchall()
    tree = json.loads(serialized)
    if tree["error"]:
        raise RefusalError(tree["error_message"] if tree["error_type"] == "parser" else READ_ONLY)
    if len(tree["statements"]) != 1:
        raise RefusalError(ONE_STATEMENT)
    for name in _table_functions(tree):
        if name.lower() not in _PURE_TABLE_FUNCTIONS:
            raise RefusalError(f"{name}() is not available: {READ_ONLY}")


def _table_functions(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if node.get("type") == "TABLE_FUNCTION":
            yield node["function"].get("function_name", "")
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _table_functions(child)
