"""A PostgreSQL database, read through a cursor in a read-only transaction. Runs in the child process.

Nothing here outlasts a transaction, because a pooler may hand the connection to another client after each.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader, PyFormat, Transformer
from psycopg.sql import Identifier
from psycopg.types.string import TextLoader

from evolve.sources.engines.postgres_functions import MAY_READ, WITHHELD, Functions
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
    SELECT c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid) AS visible, c.relkind,
      CASE WHEN c.relkind IN ('v', 'm', 'f') THEN COALESCE(pg_get_viewdef(c.oid), '') END AS definition,
      c.relrowsecurity AND row_security_active(c.oid) AS restricted
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
      AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
"""
_LISTED = "IN (SELECT oid FROM relations)"
_COLUMNS = f"""
    SELECT attrelid, attnum, attname, CASE typtype WHEN 'e' THEN 'ENUM'
      WHEN 'd' THEN format_type(typbasetype, NULL) ELSE format_type(atttypid, NULL) END,
      (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
        WHERE adrelid = attrelid AND adnum = attnum AND to_jsonb(a) ->> 'attgenerated' <> ''), attnotnull
    FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid {_LISTED} AND attnum > 0 AND NOT attisdropped
      AND has_column_privilege(attrelid, attnum, 'SELECT')
    ORDER BY attnum
"""
_KEYS = f"""
    SELECT conrelid, conkey, NULLIF(confrelid, 0), confkey FROM pg_constraint
    WHERE conrelid {_LISTED} AND contype IN ('p', 'f') ORDER BY conkey, oid
"""
_COMMENTS = f"""
    SELECT objoid, objsubid, description FROM pg_description
    WHERE classoid = 'pg_class'::regclass AND objoid {_LISTED}
"""
_PARENTS = f"SELECT inhrelid, inhparent FROM pg_inherits WHERE inhrelid {_LISTED} AND inhparent {_LISTED}"
_WRITES = "SELECT txid_current_snapshot()::text"
# A table's figures take in its partitions. Where no writes are counted, as on a replica, any transaction is
# taken for one.
_STATISTICS = f"""
    WITH RECURSIVE family (top, member) AS (
      SELECT oid, oid FROM relations
      UNION SELECT top, inhrelid FROM family, pg_inherits WHERE inhparent = member)
    SELECT top, SUM(GREATEST(reltuples::bigint, pg_stat_get_live_tuples(member))), concat_ws(' ',
      SUM(pg_stat_get_tuples_inserted(member) + pg_stat_get_tuples_updated(member)
        + pg_stat_get_tuples_deleted(member)),
      SUM(relfilenode::bigint), pg_stat_get_db_stat_reset_time(
        (SELECT oid FROM pg_database WHERE datname = current_database())),
      CASE WHEN pg_is_in_recovery() OR current_setting('track_counts') = 'off' THEN ({_WRITES}) END)
    FROM family JOIN pg_class ON oid = member GROUP BY top
"""
# The moment at which a server started tells it from its clones, and from others behind the same proxy.
_STATE = f"""
    SELECT concat_ws(' ', pg_postmaster_start_time(), current_database(), current_schemas(false)), ({_WRITES})
"""
_LISTINGS = ["SELECT * FROM relations ORDER BY 4 DESC, relkind = 'v', 2, 3"]
_LISTINGS += [_COLUMNS, _COMMENTS, _PARENTS, _KEYS, _STATISTICS, _STATE]
_ROW_SECURITY = "has row security: its figures and answers are only of the rows that this role may see."
_LOCKED = "SELECT FROM pg_lock_status() WHERE locktype = 'relation' AND pid = pg_backend_pid()"
_SESSION = """
    SELECT current_setting('is_superuser') = 'on', current_setting('temp_file_limit') = '-1',
      extract(epoch FROM current_setting('statement_timeout')::interval)::float, scale(1::money::numeric)
"""
_BEGIN = """
    BEGIN READ ONLY; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO';
    SET LOCAL IntervalStyle = 'postgres'; SET LOCAL standard_conforming_strings = on;
    SET LOCAL cursor_tuple_fraction = 1; SET LOCAL synchronize_seqscans = off;
"""
# Row policies bind the lesser role: fail, rather than answer from fewer rows.
_AS_A_READER = "SET LOCAL row_security = off; SET LOCAL ROLE pg_read_all_data;"
# Hosts and client libraries put these in their URLs. They ask for what is always done here, or for a pool.
_IDLE_OPTIONS = ("pgbouncer", "connection_limit", "pool_timeout", "statement_cache_size", "supa")
_SSL_MODES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
_QUERY = re.compile(r"(?is)(?:[\s(]|--[^\n]*+|/\*.*?\*/)*+(\w*)")
_COMMANDS = "insert update delete merge create alter drop truncate copy set grant call do explain show"


class _UtcLoader(Loader):
    def load(self, data: Buffer) -> str:
        return re.sub(r"\+00$", "+00:00", bytes(data).decode())


class _MoneyLoader(Loader):
    """The server writes money in its own locale, with `places` digits of cents."""

    places = 2

    def load(self, data: Buffer) -> float:
        text = bytes(data).decode()
        return float(int(re.sub(r"\D", "", text)) / 10**self.places * (-1 if re.search("[-(]", text) else 1))


class PostgresServer:
    """Runs queries on a PostgreSQL server, each in a transaction of its own that is rolled back."""

    def __init__(self, settings: dict[str, Any]) -> None:
        named = {"dbname" if key == "database" else key: value for key, value in settings.items()}
        if "ssl" in named:
            named.setdefault("sslmode", _SSL_MODES.get(named["ssl"].lower(), named["ssl"]))
        self._schema = named.get("schema")
        known = {key: value for key, value in named.items() if key not in ("ssl", "schema", *_IDLE_OPTIONS)}
        self._settings = {"connect_timeout": 5} | known
        self._connection: psycopg.Connection[Any] | None = None
        self._begin = _BEGIN
        self._own_seconds = 0.0
        self._functions = Functions([], [])
        self.state: dict[str, str] = {}

    def run(self, query: str, values: Sequence[Any], limits: Limits) -> tuple[list[str], Rows]:
        try:
            with self._transaction(limits.seconds) as connection:
                self._functions.admit(query)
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
                self._functions.admit_screened(screen.hollow_query)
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
            relations, columns, comments, parents, keys, statistics, (state,) = _together(
                connection, _LISTINGS, f"WITH relations AS ({_RELATIONS})"
            )
        self.state = dict(zip(("identity", "writes"), state, strict=True))
        tables: dict[str, dict[str, Any]] = {
            oid: {
                "name": (called := name if visible else f"{schema}.{name}"),
                "qualified": () if visible else (schema, name),
                "path": (schema, name),
                "view": kind == "v",
                "definition": definition and ("" if self._functions.are_in(definition) else definition),
                "warnings": [f"{called} {_ROW_SECURITY}"] * restricted,
                "columns": {},
                "computed": {},
                "required": [],
                "parents": [],
                "foreign_keys": [],
            }
            for oid, schema, name, visible, kind, definition, restricted in relations
        }
        names = {}
        for oid, number, name, kind, generated, is_required in columns:
            names[oid, number] = name
            tables[oid]["columns"][name] = kind
            tables[oid]["computed"] |= {name: generated} if generated else {}
            tables[oid]["required"] += [name] * is_required
        for oid, number, comment in comments:
            if not number or (oid, number) in names:
                tables[oid].setdefault("comments", {})[names.get((oid, number), "")] = comment
        for oid, parent in parents:
            tables[oid]["parents"].append(tables[parent]["name"])
        for oid, rows, writes in statistics:
            tables[oid] |= {"estimated_rows": rows, "writes": writes}
        for oid, numbers, target, target_numbers in keys:
            own = [names.get((oid, number)) for number in numbers]
            theirs = [names.get((target, number)) for number in target_numbers or ()]
            if None in own + theirs:  # Not granted to this user.
                continue
            if target:
                key = {"columns": own, "target_table": tables[target]["name"], "target_columns": theirs}
                tables[oid]["foreign_keys"].append(key)
            else:
                tables[oid]["primary_key"] = own
        return list(tables.values())

    def writes(self) -> str:
        with self._transaction(10) as connection:
            return str(connection.execute(_WRITES).fetchall()[0][0])

    def cancel(self) -> None:
        if self._connection is not None:
            self._connection.cancel_safe(timeout=2)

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
            (session,), *functions = _together(connection, [_SESSION, WITHHELD, MAY_READ])
        except psycopg.Error as error:
            raise UnreachableError(str(error).splitlines()[0].rpartition("failed: ")[2]) from None
        superuser, spills_freely, self._own_seconds, _MoneyLoader.places = session
        self._functions, self._begin = Functions(*functions), _BEGIN
        if self._schema:
            self._begin += (
                f"SET LOCAL search_path = {Identifier(self._schema).as_string(connection)}, public;"
            )
        if "application_name" not in self._settings:
            self._begin += "SET LOCAL application_name = 'evolve';"
        if superuser and spills_freely:
            self._begin += "SET LOCAL temp_file_limit = '1GB';"
        if superuser and connection.info.server_version >= 140000:
            self._begin += _AS_A_READER
        # As the server writes them: Python has no date for 'infinity', and would round JSON's numbers.
        for kind in ("date", "timestamp", "time", "json", "jsonb"):
            connection.adapters.register_loader(kind, TextLoader)
        connection.adapters.register_loader("money", _MoneyLoader)
        connection.adapters.register_loader("timestamptz", _UtcLoader)
        return connection


def _together(connection: "psycopg.Connection[Any]", queries: list[str], head: str = "") -> list[Any]:
    """The rows of several queries, from one statement. An `oid` comes as text."""
    results = ", ".join(f"(SELECT COALESCE(json_agg(found), '[]')::text FROM ({q}) found)" for q in queries)
    (row,) = connection.execute(f"{head} SELECT {results}".encode()).fetchall()
    return [json.loads(each, object_pairs_hook=lambda pairs: [cell for _, cell in pairs]) for each in row]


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
