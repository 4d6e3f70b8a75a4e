"""A MariaDB database, read by prepared statements in a read-only session. Runs in the child process."""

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
_TABLES = f"""
    SELECT table_schema, table_name, table_type = 'VIEW', COALESCE(table_rows, 0), DATABASE() IS NULL
    FROM information_schema.tables WHERE {_CHOSEN.format("table_schema")} AND table_type <> 'SEQUENCE'
    ORDER BY 3, 1, 2
"""
_COLUMNS = f"""
    SELECT table_schema, table_name, column_name,
      IF(column_type IN ('tinyint(1)', 'bit(1)'), 'boolean', data_type), generation_expression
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
# JSON is only text with a check.
_JSON_COLUMNS = f"""
    SELECT constraint_schema, table_name, constraint_name FROM information_schema.check_constraints
    WHERE {_CHOSEN.format("constraint_schema")} AND check_clause LIKE 'json_valid(%'
"""
_KEYS = f"""
    SELECT table_schema, table_name, constraint_name, column_name,
      referenced_table_schema, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE {_CHOSEN.format("table_schema")} ORDER BY ordinal_position
"""
# By default, a quotient has four decimals, and a concatenation is cut short without an error.
_SESSION = """
    SET SESSION tx_read_only = 1, time_zone = '+00:00', div_precision_increment = 30, sql_mode = '',
      group_concat_max_len = 16777216, sql_select_limit = DEFAULT
"""
_QUERY = re.compile(r"(?is)(?:[\s(]|(?:--|#)[^\n]*+|/\*.*?\*/)*+(?:select|with|values)\b")
# What a read-only session still allows. Quotes are searched too: nothing rests on lexing as the server does.
_WITHHELD = re.compile(
    r"(?i)outfile\b|dumpfile\b|load_file\b|get_lock\b|/\*M?!|:=|(?<![^\W\d])mysql(?=`?\s*(?:\.|/\*|--|#))"
)
_MARK = re.compile("\0([0-9]+)\0")
_OPTIONS = {"host", "port", "user", "password", "database", "unix_socket", "ssl_ca", "ssl_cert", "ssl_key"}
_WRITES = 1792
_TOO_SLOW = (1969, ER.QUERY_INTERRUPTED)
_AS_WRITTEN = (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP, FIELD_TYPE.TIME)


class MariadbServer:
    """Runs queries on a MariaDB server, and refuses what its read-only session would still allow."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = {key: value for key, value in settings.items() if key != "charset"}
        self._connection: Any = None
        self._own_seconds = 0.0
        self._outside: MariadbServer | None = None

    def run(self, query: str, values: Sequence[Any], limits: Limits) -> tuple[list[str], Rows]:
        if not _QUERY.match(query):
            raise RefusalError(READ_ONLY)
        if withheld := _WITHHELD.search(query):
            raise RefusalError(f"{withheld[0]} is not available: {READ_ONLY}")
        ordered = [values[int(number) - 1] for number in _MARK.findall(query)]
        using = f" USING {', '.join(['%s'] * len(ordered))}" if ordered else ""
        cursor = self._cursor(limits.seconds)
        try:
            cursor.execute(f"EXECUTE IMMEDIATE %s{using}", [_MARK.sub("?", query), *ordered])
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
            self._outside = MariadbServer(self._settings | {"database": None})
        for (schema,) in self._outside._all(_SCHEMAS):
            # A table may be called as its database is, and `name.column` must then still work.
            columns = screen.stand_ins.get(schema, [])
            taken = {name for (name,) in self._outside._all(_OBJECTS, schema, schema)} if columns else set()
            if _qualifies(screen.hollow_query, schema, [c for c in columns if c.lower() not in taken]):
                raise RefusalError(f"{schema} is not available: {SCREENED}")
        return self._outside.run(query, values, limits)

    def catalog(self) -> list[dict[str, Any]]:
        tables: dict[tuple[str, str], dict[str, Any]] = {
            (schema, name): {
                "name": f"{schema}.{name}" if several else name,
                "qualified": (schema, name) if several else (),
                "path": (schema, name),
                "view": view,
                "definition": "" if view else None,
                "estimated_rows": int(rows),
                "columns": {},
                "computed": {},
                "foreign_keys": [],
            }
            for schema, name, view, rows, several in self._all(_TABLES)
        }
        for schema, name, definition in self._all(_VIEWS):
            # The server writes the name of a stored function, and of no other, in quotes.
            tables[schema, name]["definition"] = "" if "`(" in definition else definition
        checked = set(self._all(_JSON_COLUMNS))
        for schema, table, name, kind, generated in self._all(_COLUMNS):
            if (schema, table) in tables:
                tables[schema, table]["columns"][name] = "json" if (schema, table, name) in checked else kind
                tables[schema, table]["computed"] |= {} if generated is None else {name: generated}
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
        cursor.execute(f"SET max_statement_time = {max(0.001, seconds):f}")
        return cursor

    def _connect(self) -> Any:
        if unknown := self._settings.keys() - _OPTIONS:
            raise UnreachableError(f"the URL's option {min(unknown)} is not known")
        converters = {kind: each for kind, each in conversions.items() if kind not in _AS_WRITTEN}
        converters[FIELD_TYPE.BIT] = int.from_bytes
        verified = "ssl_ca" in self._settings
        try:
            connection = pymysql.connect(
                **self._settings,
                ssl_verify_cert=verified or None,
                ssl_verify_identity=verified or None,
                charset="utf8mb4",
                conv=converters,
                autocommit=True,
                connect_timeout=5,
                cursorclass=SSCursor,
            )
            if "MariaDB" not in connection.get_server_info():
                raise UnreachableError("the server is MySQL, and only MariaDB can be read")
            with connection.cursor() as cursor:
                cursor.execute(_SESSION)
                cursor.execute("SELECT @@max_statement_time")  # The account's own, or the server's.
                self._own_seconds = float(cursor.fetchall()[0][0])
        except pymysql.Error as error:
            raise UnreachableError(error.args[-1]) from None
        return connection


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
