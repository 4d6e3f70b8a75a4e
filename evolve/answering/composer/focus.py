"""Finds the tables that a question is about, where a name or a value that many share is sought first."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from evolve.answering.composer.parts import Part, score
from evolve.query.schema import Schema
from evolve.query.tree import Place

_TELLING = 3
"""Words that fit more tables than this equally well say nothing of which is meant."""
_FAR = 99


def remoteness_from(schema: Schema, parts: Iterable[Part]) -> Callable[[Part | Place], int]:
    """Gives the number of joins from a part's table to the nearest one that the question points to."""
    meant: dict[tuple[int, int, str], dict[str, float]] = defaultdict(dict)
    for part in parts:
        if part.table:
            tables = meant[part.first, part.after, part.kind]
            tables[part.table] = max(score(part.features), tables.get(part.table, -_FAR))
    focus = set[str]()
    for tables in meant.values():
        best = max(tables.values())
        likeliest = [table for table, worth in tables.items() if worth == best]
        focus.update(likeliest if len(likeliest) <= _TELLING else ())

    @cache
    def hops(table: str) -> int:
        found = schema.joins.hops(table, focus) if table else 0
        return _FAR if found is None else found

    return lambda part: hops(part.table)
