"""Where the engines' SQL differs. Dialects go by sqlglot's names."""

import re
from functools import cache

_PLAIN = re.compile(r"[^\W\d]\w*")
_PLAIN_FOLDED = re.compile(r"[a-z_][a-z0-9_]*")

# Tests hold these against each engine's own list of keywords.
_RESERVED_EVERYWHERE = """
    all and as case cast check collate constraint create current_date current_time current_timestamp default
    deferrable distinct else except false foreign from group having in intersect into is isnull join limit
    not notnull null on or order primary references returning select table then to true union unique using
    when where with cross full inner left natural outer right like
"""
_RESERVED_BY_POSTGRES = """
    analyse analyze any array asc asymmetric authorization binary both collation column concurrently
    current_catalog current_role current_schema current_user desc do end fetch for freeze grant ilike
    initially lateral leading localtime localtimestamp offset only overlaps placing session_user similar some
    symmetric system_user tablesample trailing user variadic verbose window
"""
_RESERVED = {
    "sqlite": """
        add alter autoincrement between commit delete drop escape exists glob index indexed insert match
        nothing raise recursive regexp set transaction update values
    """,
    "postgres": _RESERVED_BY_POSTGRES,
    "duckdb": _RESERVED_BY_POSTGRES
    + """
        anti asof at by columns describe generated glob lambda map pivot pivot_longer pivot_wider positional
        qualify semi show struct summarize try_cast unpack unpivot
    """,
}


@cache
def _reserved(dialect: str) -> frozenset[str]:
    return frozenset((_RESERVED_EVERYWHERE + _RESERVED.get(dialect, " ".join(_RESERVED.values()))).split())


def quote(name: str, dialect: str) -> str:
    """An identifier as a query must spell it: in quotes only where the engine needs them."""
    plain = _PLAIN_FOLDED if dialect == "postgres" else _PLAIN
    if plain.fullmatch(name) and name.lower() not in _reserved(dialect):
        return name
    return '"' + name.replace('"', '""') + '"'


def placeholder(number: int, dialect: str) -> str:
    """The engine's own mark for a parameter, counted from 1."""
    return f"?{number}" if dialect == "sqlite" else f"${number}"
