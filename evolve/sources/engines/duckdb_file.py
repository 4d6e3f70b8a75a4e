"""A DuckDB file, read-only and cut off from files and the network. Runs in the child process."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb

from evolve.sources.dialects import mentions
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
_GENERATORS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
_PURE_TABLE_FUNCTIONS = {
    *_GENERATORS,
    *("pragma_table_info", "duckdb_tables", "duckdb_views", "duckdb_columns", "duckdb_constraints"),
}
_LOCKED = "another program has it open for writing; close that one first"
_OURS = "database_name = current_database() AND schema_name NOT IN ('information_schema', 'pg_catalog')"
_COMMENTS = f"""
    SELECT schema_name, table_name, column_name, comment FROM (
        SELECT database_name, schema_name, table_name, column_name, comment FROM duckdb_columns()
        UNION ALL SELECT database_name, schema_name, table_name, '', comment FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, '', comment FROM duckdb_views()
    ) WHERE {_OURS} AND comment <> ''
"""
_RELATIONS = """
    SELECT lower(table_name) FROM duckdb_tables() UNION SELECT lower(view_name) FROM duckdb_views()
"""
_MACROS_THAT_MAY_READ = """
    SELECT DISTINCT lower(function_name) FROM duckdb_functions()
    WHERE NOT internal OR macro_definition ILIKE '%FROM duckdb%' OR macro_definition ILIKE '%FROM pragma%'
"""


class DuckdbFile:
    """Runs queries on a DuckDB file, which it opens anew whenever the file has changed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._stamp: tuple[int, ...] = ()
        self._names: dict[str, set[str]] = {}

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

    def run_screened(
        self, query: str, values: Sequence[Any], limits: Limits, screen: Screen
    ) -> tuple[list[str], Rows]:
        """By DuckDB's own parser, the query must name no table, view or macro of the file or the system."""
        with self._session() as session:
            tree = _admit(session, screen.hollow_query)
            stored = self._listed(session, _RELATIONS) - {name.lower() for name in screen.stand_ins}
            macros = self._listed(session, _MACROS_THAT_MAY_READ)
        for node in _nodes(tree):
            kind, called = node.get("type"), node.get("function_name", "").lower()
            if kind == "BASE_TABLE":
                qualified = node.get("schema_name") or node.get("catalog_name")
                refused = qualified or node["table_name"].lower() in stored
            elif kind == "TABLE_FUNCTION":
                refused = node["function"]["function_name"].lower() not in _GENERATORS
            else:
                refused = kind == "SHOW_REF" or called in macros
            if refused:
                raise RefusalError(SCREENED)
        return self.run(query, values, limits)

    def catalog(self) -> list[dict[str, Any]]:
        with self._session() as session:
            # Listing the macros is slow, and only a view can call one.
            has_views = session.execute(f"FROM duckdb_views() WHERE {_OURS}").fetchall()
            macros = self._listed(session, _MACROS_THAT_MAY_READ) if has_views else set()
            tables: dict[tuple[str, str], dict[str, Any]] = {
                (schema, name): {
                    "name": name if schema == "main" else f"{schema}.{name}",
                    "qualified": () if schema == "main" else (schema, name),
                    "path": (database, schema, name),
                    "view": definition is not None,
                    "definition": definition and ("" if _calls(definition, macros) else definition),
                    "columns": {},
                    "computed": {},
                    "foreign_keys": [],
                }
                for database, schema, name, definition in session.execute(
                    "SELECT current_database(), * FROM ("
                    f"SELECT schema_name, table_name, NULL AS query FROM duckdb_tables() WHERE {_OURS} "
                    f"UNION ALL SELECT schema_name, view_name, sql FROM duckdb_views() WHERE {_OURS}"
                    ") ORDER BY query IS NOT NULL, 2, 3"
                ).fetchall()
            }
            for schema, table, column, kind, generated, expression in session.execute(
                "SELECT schema_name, table_name, column_name, data_type, is_generated, generation_expression "
                f"FROM duckdb_columns() WHERE {_OURS} ORDER BY column_index"
            ).fetchall():
                tables[schema, table]["columns"][column] = kind
                tables[schema, table]["computed"] |= {column: expression or ""} if generated else {}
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
            for schema, table, column, comment in session.execute(_COMMENTS).fetchall():
                tables[schema, table].setdefault("comments", {})[column] = comment
            return list(tables.values())

    def _listed(self, session: duckdb.DuckDBPyConnection, query: str) -> set[str]:
        if query not in self._names:
            self._names[query] = {name for (name,) in session.execute(query).fetchall()}
        return self._names[query]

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
            self._stamp, self._names = stamp, {}
        return self._connection.cursor()


def _admit(session: duckdb.DuckDBPyConnection, query: str) -> object:
    """Ask DuckDB's parser whether this is one plain SELECT: a read-only file still allows temp tables."""
    ((serialized,),) = session.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchall()
    tree = json.loads(serialized)
    if tree["error"]:
        raise RefusalError(tree["error_message"] if tree["error_type"] == "parser" else READ_ONLY)
    if len(tree["statements"]) != 1:
        raise RefusalError(ONE_STATEMENT)
    for node in _nodes(tree):
        if node.get("type") == "TABLE_FUNCTION":
            name = node["function"].get("function_name", "")
            if name.lower() not in _PURE_TABLE_FUNCTIONS:
                raise RefusalError(f"{name}() is not available: {READ_ONLY}")
    return tree


def _calls(definition: str, macros: set[str]) -> bool:
    return any(mentions(definition, macro, "duckdb") for macro in macros)


def _nodes(node: object) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _nodes(child)
