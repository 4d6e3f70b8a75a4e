"""A PostgreSQL database, read through a cursor in a read-only transaction. Runs in the child process.

Nothing here outlasts a transaction, because a pooler may hand the connection to another client after each.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader, PyFormat, Transformer
from psycopg.types.string import TextLoader

from evolve.sources.engines.results import (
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

_RELATIONS = """
    SELECT c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind = 'v', c.reltuples::bigint,
      CASE WHEN c.relkind IN ('v', 'm', 'f') THEN COALESCE(pg_get_viewdef(c.oid), '') END
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
      AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
    ORDER BY 4 DESC, 5, 2, 3
"""
_COLUMNS = """
    SELECT attrelid, attnum, attname, CASE typtype WHEN 'e' THEN 'ENUM'
      WHEN 'd' THEN format_type(typbasetype, NULL) ELSE format_type(atttypid, NULL) END,
      (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
        WHERE adrelid = attrelid AND adnum = attnum AND to_jsonb(a) ->> 'attgenerated' <> '')
    FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = ANY($1::oid[]) AND attnum > 0 AND NOT attisdropped
      AND has_column_privilege(attrelid, attnum, 'SELECT')
    ORDER BY attnum
"""
_KEYS = """
    SELECT conrelid, conkey, confrelid, confkey FROM pg_constraint
    WHERE conrelid = ANY($1::oid[]) AND contype IN ('p', 'f') ORDER BY conkey
"""
_COMMENTS = """
    SELECT objoid, objsubid, description FROM pg_description
    WHERE classoid = 'pg_class'::regclass AND objoid = ANY($1::oid[])
"""
_PARENTS = "SELECT inhrelid, inhparent FROM pg_inherits WHERE ARRAY[inhrelid, inhparent] <@ $1::oid[]"
# A read-only transaction still lets a function read a file, signal a process or connect elsewhere. The
# server's catalog says which may have effects, which run a query held in a string, and what is not public.
_WITHHELD = """
    SELECT proname, lanname IN ('internal', 'c') OR nspname = 'pg_catalog'
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang JOIN pg_namespace n ON n.oid = pronamespace
    WHERE (provolatile = 'v' OR proname ~ '_to_xml'
        OR provolatile = 's' AND proretset AND lanname = 'c'
        OR nspname = 'pg_catalog' AND NOT has_function_privilege('public', p.oid, 'EXECUTE'))
      AND NOT 'internal'::regtype = ANY(proargtypes)
      AND NOT (nspname = 'pg_catalog' AND proname IN ('random', 'clock_timestamp', 'timeofday'))
    UNION SELECT relname, true FROM pg_class
    WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind IN ('r', 'v')
      AND NOT has_table_privilege('public', oid, 'SELECT')
"""
# The owner's functions may read any table, and the server's own may quote its definitions and statistics.
_MAY_READ = """
    SELECT proname, pronargs > 0 AND pronargs - pronargdefaults <= 1
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang JOIN pg_namespace n ON n.oid = pronamespace
    WHERE proname ~ '^_?pg_|_description$' AND proname <> 'pg_typeof'
      OR nspname <> 'pg_catalog' AND lanname NOT IN ('internal', 'c') AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'
          AND provolatile = 'i')
"""
_LOCKED = "SELECT FROM pg_lock_status() WHERE locktype = 'relation' AND pid = pg_backend_pid()"
_SESSION = """
    SELECT current_setting('is_superuser') = 'on', current_setting('temp_file_limit') = '-1',
      extract(epoch FROM current_setting('statement_timeout')::interval)::float
"""
_BEGIN = """
    BEGIN READ ONLY; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO';
    SET LOCAL IntervalStyle = 'postgres'; SET LOCAL standard_conforming_strings = on;
    SET LOCAL cursor_tuple_fraction = 1;
"""
# Row policies bind the lesser role: fail, rather than answer from fewer rows.
_AS_A_READER = "SET LOCAL row_security = off; SET LOCAL ROLE pg_read_all_data;"
# Quotes and comments are searched too, so that nothing rests on lexing as the server does.
_NAME = re.compile(r'(\w+)(?="?\s*(\(|/\*|--)|)')
_ESCAPED_NAME = re.compile(r'(?i)\bU&"')
_QUERY = re.compile(r"(?is)(?:[\s(]|--[^\n]*+|/\*.*?\*/)*+(\w*)")
_COMMANDS = "insert update delete merge create alter drop truncate copy set grant call do explain show"


class _UtcLoader(Loader):
    def load(self, data: Buffer) -> str:
        return re.sub(r"\+00$", "+00:00", bytes(data).decode())


class PostgresServer:
    """Runs queries on a PostgreSQL server, each in a transaction of its own that is rolled back."""

    def __init__(self, settings: dict[str, Any]) -> None:
        named = {"dbname" if key == "database" else key: value for key, value in settings.items()}
        named.pop("pgbouncer", None)  # Hosts put this in their URLs. It asks for what is always done here.
        self._settings = {"connect_timeout": 5} | named
        self._connection: psycopg.Connection[Any] | None = None
        self._begin = _BEGIN
        self._own_seconds = 0.0
        self._withheld: list[tuple[str, bool]] = []
        self._may_read: list[tuple[str, bool]] = []

    def run(self, query: str, values: Sequence[Any], limits: Limits) -> tuple[list[str], Rows]:
        try:
            with self._transaction(limits.seconds) as connection:
                _admit(query, self._withheld, READ_ONLY)
                # Only a single query that changes nothing can be declared as a cursor.
                with psycopg.RawServerCursor(connection, "answer") as cursor:
                    cursor.itersize = limits.rows + 1
                    cursor.execute(query.encode(), values)
                    return [column.name for column in cursor.description or ()], gather(cursor, limits)
        except psycopg.Error as error:
            raise RefusalError(_reason(error, query, limits.within(self._own_seconds))) from None

    def run_screened(
        self, query: str, values: Sequence[Any], limits: Limits, screen: Screen
    ) -> tuple[list[str], Rows]:
        """The server locks each table that it finds in parsing a query, so the query must leave no lock."""
        try:
            with self._transaction(limits.seconds) as connection:
                _admit(screen.hollow_query, self._may_read, SCREENED)
                adapter = Transformer(connection)
                adapter.dump_sequence(values, [PyFormat.AUTO] * len(values))
                parsed = connection.pgconn.prepare(b"", screen.hollow_query.encode(), adapter.types)
                if parsed.status != psycopg.pq.ExecStatus.COMMAND_OK:
                    raise psycopg.errors.error_from_result(parsed)
                if connection.execute(_LOCKED).fetchall():
                    raise RefusalError(SCREENED)
        except psycopg.Error as error:
            reason = _reason(error, screen.hollow_query, limits.within(self._own_seconds))
            raise RefusalError(reason) from None
        return self.run(query, values, limits)

    def catalog(self) -> list[dict[str, Any]]:
        with self._transaction(60) as connection:
            unsafe = self._may_read + self._withheld
            tables: dict[int, dict[str, Any]] = {
                oid: {
                    "name": name if visible else f"{schema}.{name}",
                    "qualified": () if visible else (schema, name),
                    "path": (schema, name),
                    "view": view,
                    "definition": definition and ("" if _named(definition, unsafe) else definition),
                    "estimated_rows": rows,
                    "columns": {},
                    "computed": {},
                    "parents": [],
                    "foreign_keys": [],
                }
                for oid, schema, name, visible, view, rows, definition in connection.execute(_RELATIONS)
            }
            names = {}
            for oid, number, name, kind, generated in connection.execute(_COLUMNS, [list(tables)]):
                names[oid, number] = name
                tables[oid]["columns"][name] = kind
                tables[oid]["computed"] |= {name: generated} if generated else {}
            for oid, number, comment in connection.execute(_COMMENTS, [list(tables)]):
                if not number or (oid, number) in names:
                    tables[oid].setdefault("comments", {})[names.get((oid, number), "")] = comment
            for oid, parent in connection.execute(_PARENTS, [list(tables)]):
                tables[oid]["parents"].append(tables[parent]["name"])
            for oid, numbers, target, target_numbers in connection.execute(_KEYS, [list(tables)]):
                columns = [names.get((oid, number)) for number in numbers]
                targets = [names.get((target, number)) for number in target_numbers or ()]
                if None in columns + targets:  # Not granted to this user.
                    continue
                if target:
                    tables[oid]["foreign_keys"].append(
                        {
                            "columns": columns,
                            "target_table": tables[target]["name"],
                            "target_columns": targets,
                        }
                    )
                else:
                    tables[oid]["primary_key"] = columns
            return list(tables.values())

    @contextmanager
    def _transaction(self, seconds: float) -> Iterator["psycopg.Connection[Any]"]:
        if self._connection is not None:
            with suppress(psycopg.OperationalError):  # Servers drop connections that have been idle.
                self._connection.execute(self._opening(seconds))
        if self._connection is None or self._connection.closed:
            self._connection = self._connect()
            self._connection.execute(self._opening(seconds))
        try:
            yield self._connection
        finally:
            with suppress(psycopg.Error):
                self._connection.execute("ROLLBACK")

    def _opening(self, seconds: float) -> str:
        milliseconds = max(1, round(1000 * Limits(seconds).within(self._own_seconds).seconds))
        return f"{self._begin} SET LOCAL statement_timeout = {milliseconds}"

    def _connect(self) -> "psycopg.Connection[Any]":
        try:
            connection = psycopg.connect(
                **self._settings | {"client_encoding": "utf8"},  # type: ignore[arg-type]
                autocommit=True,
                prepare_threshold=None,
                cursor_factory=psycopg.RawCursor,
            )
            ((superuser, spills_freely, self._own_seconds),) = connection.execute(_SESSION).fetchall()
            self._withheld = connection.execute(_WITHHELD).fetchall()
            self._may_read = connection.execute(_MAY_READ).fetchall()
        except psycopg.Error as error:
            raise UnreachableError(str(error).splitlines()[0].rpartition("failed: ")[2]) from None
        self._begin = _BEGIN
        if "application_name" not in self._settings:
            self._begin += "SET LOCAL application_name = 'evolve';"
        if superuser and spills_freely:
            self._begin += "SET LOCAL temp_file_limit = '1GB';"
        if superuser and connection.info.server_version >= 140000:
            self._begin += _AS_A_READER
        # As the server writes them: Python has no date for 'infinity', and would round JSON's numbers.
        for kind in ("date", "timestamp", "time", "json", "jsonb"):
            connection.adapters.register_loader(kind, TextLoader)
        connection.adapters.register_loader("timestamptz", _UtcLoader)
        return connection


def _named(query: str, functions: list[tuple[str, bool]]) -> str | None:
    """The first of these that the query may call.

    Each comes with whether it counts even without brackets, because `row.function` is also a call.
    """
    text = query.lower()
    names = _NAME.findall(text)
    mentioned, called = {name for name, _ in names}, {name for name, bracket in names if bracket}
    for name, even_bare in functions:
        # A name that needs quotes is not one word.
        spelt = name.lower().replace('"', '""')
        odd = not spelt.isidentifier() and spelt in text
        if odd or spelt in (mentioned if even_bare else called):
            return name
    return None


def _admit(query: str, withheld: list[tuple[str, bool]], why: str) -> None:
    if name := _named(query, withheld):
        raise RefusalError(f"{name} is not available: {why}")
    if _ESCAPED_NAME.search(query):
        raise RefusalError("write names without Unicode escapes")


def _reason(error: psycopg.Error, query: str, limits: Limits) -> str:
    if isinstance(error, psycopg.errors.QueryCanceled):
        return limits.too_slow
    opening = _QUERY.match(query)
    writes = isinstance(error, psycopg.errors.ReadOnlySqlTransaction) or "DECLARE CURSOR" in str(error)
    if writes or (opening and opening[1].lower() in _COMMANDS.split()):
        return READ_ONLY
    if "out of memory" in str(error) or "allocate memory" in str(error):
        return OUT_OF_MEMORY
    return ". ".join(filter(None, [error.diag.message_primary or str(error), error.diag.message_hint]))
