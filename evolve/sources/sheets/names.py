"""Names for tables and columns."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache

import duckdb

_WIDE = "\u3000-\u303f\u3040-\u30ff\u3400-\u9fff\uff00-\uffef"
_PADDING = re.compile(f"(?<=[{_WIDE}]) (?=[{_WIDE}])")


def fold(text: str) -> str:
    """Trim and fold white space. Between Chinese characters it is only padding."""
    return _PADDING.sub("", " ".join(text.split()))


def column_names(headings: Iterable[str]) -> list[str]:
    """Keep each heading, and give blanks and repeats names that no other column has."""
    headings = list(headings)
    reserved = {heading.casefold() for heading in headings}
    taken: set[str] = set()
    names = []
    for position, heading in enumerate(headings, 1):
        if heading and heading.casefold() not in taken:
            name = heading
        else:
            name = _unused(heading or f"column_{position}", reserved)
        reserved.add(name.casefold())
        taken.add(name.casefold())
        names.append(name)
    return names


def table_name(title: str, taken: Collection[str]) -> str:
    """An identifier that needs no quotes."""
    name = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", title).lower()).strip("_") or "sheet"
    if name[0].isdigit():
        name = f"table_{name}"
    elif name in _keywords():
        name = f"{name}_table"
    return _unused(name, taken)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _unused(name: str, taken: Collection[str]) -> str:
    candidate, number = name, 1
    while candidate.casefold() in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


@cache
def _keywords() -> frozenset[str]:
    query = (
        "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
    )
    with duckdb.connect() as connection:
        return frozenset(word for (word,) in connection.execute(query).fetchall())
