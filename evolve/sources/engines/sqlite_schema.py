"""Reads a SQLite file's schema, so that no odd table costs the rest. Runs in the child process.

The program that wrote a file may have had modules, collations and functions that this one lacks, and
SQLite stores any bytes as text.
"""

import re
from contextlib import suppress
from itertools import groupby
from typing import Any

import apsw

from evolve.sources.dialects import mentions, quote

_TABLES = """
    SELECT name, type, sql, rootpage = 0 AND type = 'table' FROM sqlite_schema
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY rowid
"""
_SHADOWS = "SELECT name FROM pragma_table_list WHERE type = 'shadow'"
_TRIGGERS = "SELECT sql FROM sqlite_schema WHERE type = 'trigger'"
_COLUMNS = "SELECT name, type, pk, hidden FROM pragma_table_xinfo(?, 'main') WHERE hidden != 1"
_KEYS = "SELECT id, `table`, `from`, `to` FROM pragma_foreign_key_list(?, 'main') ORDER BY id DESC, seq"
_NAME = r"""("(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`|\[[^]]*]|\w+)"""
_TOKEN = re.compile(rf"--[^\n]*|/\*.*?\*/|{_NAME}|.", re.DOTALL)
_HOLDS_ITS_ROWS = re.compile(r"(?i)\bUSING\s+(?:fts[345]|rtree|rtree_i32|geopoly)\s*\(")
_TEXT_INDEX = re.compile(r"(?i)\bUSING\s+fts")
_CONTENT = re.compile(rf"(?i)\bcontent\s*=\s*{_NAME}?")


def prepare(connection: apsw.Connection) -> set[str]:
    """Make a new connection ready, before it gets its authorizer.

    Returns the tables that use an unknown collation, each of which a temporary view now stands in for.
    """
    connection.create_scalar_function("_valid_text", _valid_text, 1, deterministic=True)
    connection.create_scalar_function("_matches", _matches, 2, deterministic=True)
    # A misspelt "column" is an error, unless the database's own views rely on it being a string.
    connection.config(apsw.SQLITE_DBCONFIG_DQS_DML, 0)
    recollated = set()
    for name, kind, making, virtual in _rows(connection, _TABLES, 4):
        try:
            # Opening an R*Tree prepares statements that write, which the authorizer would refuse.
            if virtual or kind == "view":
                _rows(connection, _COLUMNS, 4, name)
            elif _collations(connection, name, making) - {"binary", "nocase", "rtrim"}:
                _recollate(connection, name)
                recollated.add(name)
        except (apsw.Error, UnicodeDecodeError) as error:
            if "string literal" in str(error):
                connection.config(apsw.SQLITE_DBCONFIG_DQS_DML, 1)
    return recollated


def declarations(connection: apsw.Connection, recollated: set[str]) -> list[dict[str, Any]]:
    shadows = {name for (name,) in _rows(connection, _SHADOWS, 1)}
    listed = _rows(connection, _TABLES, 4)
    tables = [_declaration(connection, *row) for row in listed if row[0] not in shadows]
    triggers = "\n".join(making for (making,) in _rows(connection, _TRIGGERS, 1))
    indexes = {name for name, _, making, virtual in listed if virtual and _TEXT_INDEX.search(making)}
    for table in tables:
        if (name := table["name"]) in indexes and table["definition"] is None:
            # A text index with rows of its own is often filled from another table.
            table["definition"] = "" if mentions(triggers, name, "sqlite") else None
            table["parents"] = [other["name"] for other in tables if other is not table]
        if name in recollated:
            table["path"] = ("temp", name)
            table["warnings"].append(f"{name} uses an unknown collation: that text is compared exactly.")
    return tables


def with_valid_text(query: str, width: int) -> str:
    """The same query, with U+FFFD in its result for bytes that are not UTF-8."""
    names = [f"c{place}" for place in range(width)]
    cells = ", ".join(f"IIF(typeof({c}) = 'text', _valid_text(CAST({c} AS BLOB)), {c})" for c in names)
    return f"WITH _raw_ ({', '.join(names)}) AS (\n{query}\n) SELECT {cells} FROM _raw_"


def _valid_text(*arguments: Any) -> str:
    return bytes(arguments[0]).decode(errors="replace")


def _matches(*arguments: Any) -> bool:
    text, pattern = arguments
    return bool(re.search(pattern, text))


def _rows(connection: apsw.Connection, query: str, width: int, *values: str) -> list[Any]:
    try:
        return connection.execute(query, values).fetchall()
    except UnicodeDecodeError:
        return connection.execute(with_valid_text(query, width), values).fetchall()


def _compiles(connection: apsw.Connection, query: str) -> bool:
    try:
        connection.execute(query, explain=1).close(force=True)
    except (apsw.Error, UnicodeDecodeError):
        return False
    return True


def _collations(connection: apsw.Connection, table: str, making: str) -> set[str]:
    """The collations that the table's columns and indexes use, in lower case."""
    indexed = "SELECT coll FROM pragma_index_list(?) i, pragma_index_xinfo(i.name) WHERE coll NOT NULL"
    names = [name for (name,) in _rows(connection, indexed, 1, table)]
    names += re.findall(rf"(?i)\bCOLLATE\s*{_NAME}", making)
    return {name.strip("\"'`[]").lower() for name in names}


def _recollate(connection: apsw.Connection, table: str) -> None:
    """Put a view that compares text exactly in the table's place.

    Registering another order under the collation's name would make its indexes miss rows.
    """
    relation, cells = quote(table, "sqlite"), []
    for name in _readable(connection, table, _rows(connection, _COLUMNS, 4, table)):
        column = quote(name, "sqlite")
        sortable = _compiles(connection, f"SELECT 1 FROM {relation} ORDER BY {column}")
        cells.append(column if sortable else f"{column} COLLATE BINARY AS {column}")
    # With no WHERE, a count would open an index even if it cannot be read.
    connection.execute(
        f"CREATE TEMP VIEW {relation} AS SELECT {', '.join(cells)} FROM main.{relation} WHERE 1"
    )


def _readable(connection: apsw.Connection, table: str, columns: list[Any]) -> dict[str, str]:
    """Each column's type, unless an unknown function makes it or its name is not UTF-8."""
    return {
        name: declared
        for name, declared, _, generated in columns
        if not (generated or "\ufffd" in name)
        or _compiles(connection, f"SELECT t.{quote(name, 'sqlite')} FROM main.{quote(table, 'sqlite')} t")
    }


def _declaration(
    connection: apsw.Connection, name: str, kind: str, making: str, virtual: int
) -> dict[str, Any]:
    columns: list[Any] = []
    references: list[Any] = []
    # A view of a dropped table has no columns, nor has a table whose module is missing. The survey says so.
    with suppress(apsw.Error, UnicodeDecodeError):
        columns, references = _rows(connection, _COLUMNS, 4, name), _rows(connection, _KEYS, 4, name)
    readable = _readable(connection, name, columns)
    unreadable = [column for column, *_ in columns if column not in readable]
    primary = [column for column, _, place, _ in sorted(columns, key=lambda row: row[2]) if place]
    return {
        "name": name,
        "path": ("main", name),
        "view": kind == "view",
        "definition": making if kind == "view" else _origin(making, list(readable)) if virtual else None,
        "columns": readable,
        "computed": _computed(making, columns),
        "comments": {} if virtual or kind == "view" else _comments(making, [row[0] for row in columns]),
        "primary_key": primary if readable.keys() >= set(primary) else [],
        "foreign_keys": [_foreign_key(list(parts)) for _, parts in groupby(references, lambda part: part[0])],
        "warnings": [f"{name}.{column} is left out: SQLite cannot read it here." for column in unreadable],
    }


def _foreign_key(parts: list[Any]) -> dict[str, Any]:
    return {
        "target_table": parts[0][1],
        "columns": [part[2] for part in parts],
        "target_columns": [part[3] for part in parts if part[3]],
    }


def _origin(making: str, columns: list[str]) -> str | None:
    """The query that a virtual table's rows come from, as `Declaration.definition` has it."""
    if not _HOLDS_ITS_ROWS.search(making):
        return ""
    if content := _CONTENT.search(making):  # A text index that shows another table's columns.
        return f"SELECT {', '.join(quote(column, 'sqlite') for column in columns)} FROM {content[1] or ''}"
    return None


def _comments(making: str, columns: list[str]) -> dict[str, str]:
    """A comment belongs to the column on whose line it stands, or else to the next column."""
    said: dict[int, list[str]] = {}
    depth = place = 0
    on_line: int | None = -1
    for match in _TOKEN.finditer(making):
        token = match[0]
        if token.startswith(("--", "/*")):
            owner = -1 if not depth else place if on_line is None else on_line
            said.setdefault(owner, []).append(token.strip("-/* \t\r\n"))
        elif token == "\n":
            on_line = None
        elif token == "," and depth == 1:
            place += 1
        elif token.strip():
            on_line = place if depth else -1
            depth += (token == "(") - (token == ")")
    names = dict(enumerate(["", *columns], -1))
    return {names[owner]: "\n".join(lines) for owner, lines in said.items() if owner in names}


def _computed(making: str, columns: list[Any]) -> dict[str, str]:
    """The definition of each generated column. Those of a table stand in order between its brackets."""
    if not any(generated for *_, generated in columns):
        return {}
    definitions, depth = [""], 0
    for match in _TOKEN.finditer(making):
        depth += (match[0] == "(") - (match[0] == ")")
        if match[0] == "," and depth == 1:
            definitions.append("")
        elif depth:
            definitions[-1] += match[0]
    return {
        name: text for (name, *_, generated), text in zip(columns, definitions, strict=False) if generated
    }
