"""Finds a "top few" whose last place several rows tie for, so that the engine chose among them by chance."""

from contextlib import suppress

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
    if not (isinstance(tree := query.tree, exp.Select) and tree.args.get("limit") and tree.args.get("order")):
        return False
    columns = [exp.Literal.number(place) for place in range(1, len(result.rows[0]) + 1)]
    with suppress(QueryError):  # Not every type can be sorted.
        first, last = (
            catalog.source.answer("sql", [query.sql(tree.order_by(*keys))], access.kwargs).value
            for keys in (
                [exp.Ordered(this=each.copy(), desc=desc) for each in columns] for desc in (False, True)
            )
        )
        return not catalog.agree(first, last)
    return False
