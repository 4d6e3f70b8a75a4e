"""Finds a "top few" whose last place several rows tie for, so that the engine chose among them by chance."""

from contextlib import suppress
from typing import Any

from sqlglot import exp

from evolve.catalog import Catalog
from evolve.sources.protocol import QueryError
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result


def cuts_a_tie(catalog: Catalog, result: Result) -> bool:
    """Whether the last query gives other rows when its ties are broken the other way."""
    access = result.accesses[-1] if result.accesses else None
    if not (access and access.method == "sql" and result.found and "LIMIT" in access.subject.upper()):
        return False
    query = ParsedQuery(access.subject, catalog.survey)
    if not _limited(query.tree):
        return False
    with suppress(QueryError):  # Not every type can be sorted.
        first, last = (
            catalog.source.answer(
                "sql", [query.sql(_with_ties_broken(query.tree, desc))], access.kwargs
            ).value
            for desc in (False, True)
        )
        return not catalog.agree(first, last)
    return False


def _limited(tree: Any) -> list[Any]:
    """The query and its subqueries, where they take the first few in some order."""
    return [each for each in tree.find_all(exp.Select) if each.args.get("limit") and each.args.get("order")]


def _with_ties_broken(tree: Any, desc: bool) -> Any:
    """`*` counts as one column, which is mostly the key."""
    tree = tree.copy()
    for select in _limited(tree):
        places = map(exp.Literal.number, range(1, len(select.selects) + 1))
        select.order_by(*(exp.Ordered(this=place, desc=desc) for place in places), copy=False)
    return tree
