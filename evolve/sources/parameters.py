"""Turns the arguments of `data.sql` into one statement with the engine's own placeholders."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from evolve.sources.dialects import placeholder, quote, quote_mark
from evolve.sources.engines.results import ONE_STATEMENT
from evolve.sources.protocol import Cell, QueryError

_USAGE = 'call it as data.sql("SELECT ... WHERE x = :name", name=value)'
_LONGEST_QUERY = 100_000
_JSON_OPERAND = re.compile(r"\s*'|[|&](?!\|)")
_OPEN_IN = re.compile(r"(?i)\b(NOT\s+)?IN\s*(\(\s*)?$")


@cache
def _tokens(dialect: str) -> re.Pattern[str]:
    """Enough of a lexer to tell code from what is quoted. Limits do not rest on it: engines enforce them."""
    comment = r"--[^\n]*"
    if dialect == "mysql":
        comment = r"(?:--\s|#)[^\n]*"
        quoted = r"""(?:`[^`]*`)+|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
    elif dialect == "sqlite":
        quoted = r"`[^`]*`|\[[^\]\[]*\]"
    else:
        quoted = r"[eE]'(?:[^'\\]|\\.|'')*'|\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$"
    return re.compile(
        rf"""(?P<blank>\s+|{comment}|/\*.*?(?:\*/|\Z))|(?P<end>;)|(?P<mark>\?\d{{0,5}}|:[^\W\d]\w*)"""
        rf"""|{quoted}|'[^']*'|(?:"[^"]*")+|::+|\w+|.""",
        re.DOTALL,
    )


def sql_tokens(text: str, dialect: str) -> Iterator[re.Match[str]]:
    """The group of a space or a comment is `blank`, and that of a semicolon `end`."""
    return _tokens(dialect).finditer(text)


def bind(args: Sequence[Any], kwargs: Mapping[str, Any], dialect: str) -> tuple[str, list[Cell]]:
    query, named, positional = _arguments(args, kwargs)
    tokens = _statement(query, dialect)
    values: list[Cell] = []
    # A name used twice is one parameter, or PostgreSQL would not match a GROUP BY to its SELECT.
    marks: dict[str | int, str] = {}
    pieces: list[str] = []
    count = 0
    for token in tokens:
        if token.lastgroup != "mark" or _is_syntax(token, named, positional, dialect):
            pieces.append(token[0])
            continue
        key: str | int = token[0][1:]
        if token[0].startswith("?"):
            key = int(key) if key else count + 1
            count = max(count, key)
            if not 1 <= key <= len(positional):
                raise QueryError(f"the query has more ? marks than values: {_USAGE}")
            value = positional[key - 1]
        elif key in named:
            value = named[str(key)]
        else:
            raise QueryError(f"no value for :{key}: pass it as data.sql(query, {key}=...)")
        if dialect == "postgres" and value in ([], ()) and (test := _OPEN_IN.search("".join(pieces))):
            # An empty subquery would have a type of its own, where an empty array takes the column's.
            comparison = "<> ALL" if test[1] else "= ANY"
            pieces = [test.string[: test.start()], comparison, "('{}'" if test[2] else "('{}')"]
            continue
        if key not in marks:
            marks[key] = _add(value, values, dialect)
        listed = isinstance(value, list | tuple) and not "".join(pieces).rstrip().endswith("(")
        pieces.append(f"({marks[key]})" if listed else marks[key])
    if count < len(positional):
        raise QueryError(f"the query has {count} ? marks for {len(positional)} values: {_USAGE}")
    return "".join(pieces), values


def one_part(sql: str, dialect: str, *, is_query: bool) -> str:
    """SQL that is to stand in brackets within a query, without its comments. It cannot reach outside them."""
    tokens, depth = _statement(sql, dialect), 0
    for token in tokens:
        depth += (token[0] in "([{") - (token[0] in ")]}")
        outside = depth < 0 or token[0] in "'\"`" or (token[0] == "," and not depth and not is_query)
        if outside or token.lastgroup == "mark" or (token[0] == "$" and dialect != "mysql"):
            depth = -1
            break
    if depth:
        raise QueryError(
            f"it must be exactly one {'query' if is_query else 'expression'}, with no parameters"
        )
    return "".join(" " if token.lastgroup == "blank" else token[0] for token in tokens).strip()


def qualify(query: str, qualified: Mapping[str, Sequence[str]], dialect: str) -> str:
    """Respell `"schema.table"`, which is how `quote` writes such a table's name, as the engine needs it."""
    if not qualified:
        return query

    def respell(token: re.Match[str]) -> str:
        mark = quote_mark(dialect)
        parts = qualified.get(token[0][1:-1].replace(mark * 2, mark)) if token[0].startswith(mark) else None
        return ".".join(quote(part, dialect) for part in parts) if parts else token[0]

    return _tokens(dialect).sub(respell, query)


def _is_syntax(mark: re.Match[str], named: Mapping[str, Any], positional: list[Any], dialect: str) -> bool:
    """Whether a mark without a value is SQL's own: a slice, a struct's field, or a test for a JSON key."""
    if mark[0].startswith("?"):
        return dialect == "postgres" and not positional and bool(_JSON_OPERAND.match(mark.string, mark.end()))
    return mark[0][1:] not in named and bool(re.match(r"[\w']", mark.string[mark.start() - 1 : mark.start()]))


def _arguments(args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[str, dict[str, Any], list[Any]]:
    named = dict(kwargs)
    query, *rest = args or [named.pop("query", None)]
    for wrapper in ("params", "parameters"):  # As other libraries take them.
        if wrapper in named and not rest and f":{wrapper}" not in str(query):
            rest = [named.pop(wrapper)]
    if not isinstance(query, str):
        raise QueryError(f"the query must be a string: {_USAGE}")
    if len(query) > _LONGEST_QUERY or "\0" in query:
        raise QueryError(f"the query must be text of at most {_LONGEST_QUERY:,} characters")
    match rest:
        case [Mapping() as mapping]:
            return query, {**mapping, **named}, []
        case [list() | tuple() as sequence]:
            return query, named, list(sequence)
        case [None] if "?" not in query:
            return query, named, []
    return query, named, rest


def _statement(query: str, dialect: str) -> list[re.Match[str]]:
    if "\0" in query:
        raise QueryError("a query cannot hold a NUL character")
    tokens = list(_tokens(dialect).finditer(query))
    while tokens and tokens[-1].lastgroup in ("blank", "end"):
        tokens.pop()
    if not tokens or any(token.lastgroup == "end" for token in tokens):
        raise QueryError(ONE_STATEMENT)
    return tokens


def _add(value: object, values: list[Cell], dialect: str) -> str:
    """Append a value, or each of a list meant for IN, and give their placeholders."""
    marks = []
    for item in value if isinstance(value, list | tuple) else [value]:
        if not (item is None or isinstance(item, str | int | float)):
            raise QueryError(
                f"a parameter must be text, a number or a list of them, not {type(item).__name__}"
            )
        values.append(item)
        marks.append(placeholder(len(values), dialect))
    return ", ".join(marks) or f"SELECT NULL{' FROM DUAL' if dialect == 'mysql' else ''} WHERE 1 = 0"
