"""A MySQL or MariaDB database, read by prepared statements in a read-only session. Runs in the child."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pymysql
from pymysql.constants import ER, FIELD_TYPE
from pymysql.converters import conversions
from pymysql.cursors import SSCursor

from evolve.sources.dialects import quote
from evolve.sources.engines.results import (
    READ_ONLY,
    SCREENED,
    Limits,
    RefusalError,
    Rows,
    Screen,
    UnreachableError,
    gather,
)

_CHOSEN = """IF(DATABASE() IS NULL, {0} NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema'),
    BINARY {0} = DATABASE())"""
# A write's time is in whole seconds, so a table that changed just now may change again under the same one.
_TABLES = f"""
    SELECT table_schema, table_name, table_type = 'VIEW', COALESCE(table_rows, 0), DATABASE() IS NULL,
      CONCAT_WS(' ', create_time, update_time, IF(update_time >= NOW(), NOW(6), NULL))
    FROM information_schema.tables WHERE {_CHOSEN.format("table_schema")} AND table_type <> 'SEQUENCE'
    ORDER BY 3, 1, 2
"""
_COLUMNS = f"""
    SELECT table_schema, table_name, column_name,
      IF(column_type IN ('tinyint(1)', 'bit(1)'), 'boolean', data_type), NULLIF(generation_expression, ''),
      is_nullable = 'NO'
    FROM information_schema.columns WHERE {_CHOSEN.format("table_schema")} AND privileges LIKE '%select%'
    ORDER BY ordinal_position
"""
_VIEWS = f"""
    SELECT table_schema, table_name, view_definition FROM information_schema.views
    WHERE {_CHOSEN.format("table_schema")}
"""
_COMMENTS = f"""
    SELECT table_schema, table_name, column_name, column_comment FROM information_schema.columns
    WHERE {_CHOSEN.format("table_schema")} AND column_comment <> ''
    UNION ALL SELECT table_schema, table_name, '', table_comment FROM information_schema.tables
    WHERE {_CHOSEN.format("table_schema")} AND table_comment <> '' AND table_type <> 'VIEW'
"""
_SCHEMAS = "SELECT schema_name FROM information_schema.schemata"
_OBJECTS = """
    SELECT LOWER(table_name) FROM information_schema.tables WHERE table_schema = %s
    UNION SELECT LOWER(routine_name) FROM information_schema.routines WHERE routine_schema = %s
"""
# In MariaDB, JSON is only text with a check.
_JSON_COLUMNS = f"""
    SELECT constraint_schema, table_name, constraint_name FROM information_schema.check_constraints
    WHERE {_CHOSEN.format("constraint_schema")} AND check_clause LIKE 'json_valid(%'
"""
_KEYS = f"""
    SELECT table_schema, table_name, constraint_name, column_name,
      referenced_table_schema, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE {_CHOSEN.format("table_schema")} ORDER BY ordinal_position
"""
# The moment at which a server started tells it from its clones, and from others behind the same proxy.
_IDENTITY = "SELECT CONCAT_WS(' ', UUID_SHORT() >> 24, @@hostname, @@port, @@datadir, DATABASE())"
_COUNTS_OF_WRITES = """SHOW GLOBAL STATUS WHERE variable_name REGEXP
    '^(INNODB_(REDO_LOG_CURRENT_)?LSN(_CURRENT)?$|HANDLER_(UPDATE|DELETE)$|COM_(INSERT|REPLACE|LOAD|COMMIT|ALTER\
|CREATE|DROP|RENAME|TRUNCATE|GRANT|REVOKE))'"""
# By default, a quotient has four decimals, and a concatenation is cut short without an error.
_SESSION = """
    SET SESSION time_zone = '+00:00', div_precision_increment = 30, sql_mode = '',
      group_concat_max_len = 16777216, sql_select_limit = DEFAULT
"""
_QUERY = re.compile(r"(?is)(?:[\s(]|(?:--|#)[^\n]*+|/\*.*?\*/)*+(?:select|with|values)\b")
# What a read-only session still allows. Quotes are searched too: nothing rests on lexing as the server does.
_WITHHELD = re.compile(
    r"(?i)outfile\b|dumpfile\b|load_file\b|get_lock\b|/\*(?:M?!|\+)|:=|(?<![^\W\d])mysql(?=`?\s*(?:\.|/\*|--|#))"
)
_MARK = re.compile("\0([0-9]+)\0")
_OPTIONS = {"host", "port", "user", "password", "database", "unix_socket", "ssl_ca", "ssl_cert", "ssl_key"}
_SSL_OPTIONS = ("ssl", "ssl-mode", "ssl_mode", "sslmode", "sslMode")
_SSL_MODES = {
    "true": "required",
    "1": "required",
    "require": "required",
    "false": "disabled",
    "0": "disabled",
}
_WRITES = 1792
_TOO_SLOW = (1969, 3024, ER.QUERY_INTERRUPTED)
_AS_WRITTEN = (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP, FIELD_TYPE.TIME)


class MysqlServer:
    """Runs queries on a MySQL or MariaDB server, and refuses what its read-only session would still allow."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = {key: value for key, value in settings.items() if key != "charset"}
        self._connection: Any = None
        self._is_mariadb = False
        self._own_seconds = 0.0
        self._outside: MysqlServer | None = None
        self.state: dict[str, str] = {}

    def run(self, query: str, values: Sequence[Any], limits: Limits) -> tuple[list[str], Rows]:
        if not _QUERY.match(query):
            raise RefusalError(READ_ONLY)
        if withheld := _WITHHELD.search(query):
            raise RefusalError(f"{withheld[0]} is not available: {READ_ONLY}")
        ordered = [values[int(number) - 1] for number in _MARK.findall(query)]
        cursor = self._cursor(limits.seconds)
        try:
            self._execute(cursor, _MARK.sub("?", query), ordered)
            if not cursor.description:
                raise RefusalError(READ_ONLY)
            return [column[0] for column in cursor.description], gather(cursor, limits)
        except RefusalError:
            # The rest of a huge result would otherwise be read before the next query.
            self._connection.close()
            self._connection = None
            raise
        except pymysql.Error as error:
            raise RefusalError(_reason(error, limits.within(self._own_seconds))) from None

    def run_screened(
        self, query: str, values: Sequence[Any], limits: Limits, screen: Screen
    ) -> tuple[list[str], Rows]:
        """A session that is in no database reaches a table or a function only by its database's name."""
        if self._outside is None:
            self._outside = MysqlServer(self._settings | {"database": None})
        for (schema,) in self._outside._all(_SCHEMAS):
            # A table may be called as its database is, and `name.column` must then still work.
            columns = screen.stand_ins.get(schema, [])
            taken = {name for (name,) in self._outside._all(_OBJECTS, schema, schema)} if columns else set()
            if _qualifies(screen.hollow_query, schema, [c for c in columns if c.lower() not in taken]):
                raise RefusalError(f"{schema} is not available: {SCREENED}")
        return self._outside.run(query, values, limits)

    def catalog(self) -> list[dict[str, Any]]:
        self.state = {"identity": self._all(_IDENTITY)[0][0], "writes": self.writes()}
        tables: dict[tuple[str, str], dict[str, Any]] = {
            (schema, name): {
                "name": f"{schema}.{name}" if several else name,
                "qualified": (schema, name) if several else (),
                "path": (schema, name),
                "view": view,
                "definition": "" if view else None,
                "estimated_rows": int(rows),
                "writes": writes,
                "columns": {},
                "required": [],
                "computed": {},
                "foreign_keys": [],
            }
            for schema, name, view, rows, several, writes in self._all(_TABLES)
        }
        for schema, name, definition in self._all(_VIEWS):
            # The server writes the name of a stored function, and of no other, in quotes.
            tables[schema, name]["definition"] = "" if "`(" in definition else definition
        checked = set(self._all(_JSON_COLUMNS) if self._is_mariadb else ())
        for schema, table, name, kind, generated, is_required in self._all(_COLUMNS):
            if (schema, table) in tables:
                tables[schema, table]["columns"][name] = "json" if (schema, table, name) in checked else kind
                tables[schema, table]["computed"] |= {} if generated is None else {name: generated}
                tables[schema, table]["required"] += [name] * is_required
        for schema, table, name, comment in self._all(_COMMENTS):
            if (schema, table) in tables:
                tables[schema, table].setdefault("comments", {})[name] = comment
        references: dict[tuple[str, str, str], dict[str, Any]] = {}
        for schema, table, key, column, *target, target_column in self._all(_KEYS):
            if column not in tables.get((schema, table), {}).get("columns", ()):
                continue
            if key == "PRIMARY":
                tables[schema, table].setdefault("primary_key", []).append(column)
            elif parent := tables.get((target[0], target[1])):
                empty = {"columns": [], "target_table": parent["name"], "target_columns": []}
                reference = references.setdefault((schema, table, key), empty)
                reference["columns"].append(column)
                reference["target_columns"].append(target_column)
        for (schema, table, _), reference in references.items():
            tables[schema, table]["foreign_keys"].append(reference)
        return [table for table in tables.values() if table["columns"]]

    def writes(self) -> str:
        return " ".join(count for _, count in self._all(_COUNTS_OF_WRITES))

    def cancel(self) -> None:
        for server in filter(None, (self, self._outside)):
            if server._connection is not None:
                with self._login() as other, other.cursor() as cursor:
                    cursor.execute(f"KILL QUERY {server._connection.thread_id():d}")

    def _execute(self, cursor: Any, query: str, values: list[Any]) -> None:
        if self._is_mariadb:
            using = f" USING {', '.join(['%s'] * len(values))}" if values else ""
            cursor.execute(f"EXECUTE IMMEDIATE %s{using}", [query, *values])
            return
        names = [f"@value_{number}" for number in range(len(values))]
        if values:
            cursor.execute(f"SET {', '.join(f'{name} = %s' for name in names)}", values)
        cursor.execute("PREPARE answer FROM %s", [query])
        cursor.execute(f"EXECUTE answer{' USING ' * bool(names)}{', '.join(names)}")

    def _all(self, query: str, *values: str) -> list[tuple[Any, ...]]:
        cursor = self._cursor(60)
        cursor.execute(query, values or None)
        return list(cursor)

    def _cursor(self, seconds: float) -> Any:
        if self._connection is not None:
            with suppress(pymysql.Error):  # Servers drop connections that have been idle.
                return self._timed_cursor(seconds)
        self._connection = self._connect()
        return self._timed_cursor(seconds)

    def _timed_cursor(self, seconds: float) -> Any:
        cursor = self._connection.cursor()
        seconds = Limits(seconds).within(self._own_seconds).seconds
        if self._is_mariadb:
            cursor.execute(f"SET max_statement_time = {max(0.001, seconds):f}")
        else:
            cursor.execute(f"SET max_execution_time = {max(1, round(1000 * seconds))}")
        return cursor

    def _connect(self) -> Any:
        try:
            connection = self._login()
            self._is_mariadb = "MariaDB" in connection.get_server_info()
            with connection.cursor() as cursor:
                cursor.execute("SET SESSION TRANSACTION READ ONLY")
                # MySQL would otherwise give a table's statistics as they were up to a day ago.
                cursor.execute(_SESSION + ", information_schema_stats_expiry = 0" * (not self._is_mariadb))
                own = "@@max_statement_time" if self._is_mariadb else "@@max_execution_time / 1000"
                cursor.execute(f"SELECT {own}")  # The account's own, or the server's.
                self._own_seconds = float(cursor.fetchall()[0][0])
        except pymysql.Error as error:
            raise UnreachableError(error.args[-1]) from None
        return connection

    def _login(self) -> Any:
        settings = {key: value for key, value in self._settings.items() if key not in _SSL_OPTIONS}
        if unknown := settings.keys() - _OPTIONS:
            raise UnreachableError(f"the URL's option {min(unknown)} is not known")
        asked = next((self._settings[key].lower() for key in _SSL_OPTIONS if key in self._settings), "")
        mode = _SSL_MODES.get(asked, asked or "preferred")
        if mode not in ("disabled", "preferred", "required", "verify_ca", "verify_identity"):
            raise UnreachableError(f"the URL's TLS mode {asked} is not known")
        verified = "ssl_ca" in settings or mode.startswith("verify")
        converters = {kind: each for kind, each in conversions.items() if kind not in _AS_WRITTEN}
        converters[FIELD_TYPE.BIT] = int.from_bytes
        return pymysql.connect(
            **settings,
            ssl={"verify_mode": False} if mode == "required" else None,
            ssl_disabled=mode == "disabled",
            ssl_verify_cert=verified or None,
            ssl_verify_identity=(verified and mode != "verify_ca") or None,
            charset="utf8mb4",
            conv=converters,
            autocommit=True,
            connect_timeout=5,
            cursorclass=SSCursor,
        )


def _qualifies(query: str, schema: str, columns: list[str]) -> bool:
    """Whether the name stands before a dot, or a comment that may hide one, other than for these columns."""
    name = re.escape(schema.replace("`", "``"))
    own = "".join(rf"(?!\.{re.escape(quote(column, 'mysql'))}(?![\w$`]))" for column in columns)
    return bool(re.search(rf"(?i)(?:`{name}`|(?<![^\W\d])(?<!`){name}){own}\s*(?:\.|/\*|--|#)", query))


def _reason(error: pymysql.Error, limits: Limits) -> str:
    if error.args[0] in _TOO_SLOW:
        return limits.too_slow
    if error.args[0] == ER.NO_DB_ERROR:
        return SCREENED
    if error.args[0] == _WRITES:
        return READ_ONLY
    return re.sub(r"; check the manual .*? to use", "", str(error.args[-1]))
