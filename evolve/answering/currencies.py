"""Doubts an answer that adds, ranks or compares amounts in several currencies."""

from contextlib import suppress

import sqlglot
from sqlglot import exp

from evolve.catalog import Catalog
from evolve.language.words import EXTREMES
from evolve.sources.dialects import mentions
from evolve.sources.sheets.comments import MIXED_CURRENCIES
from evolve.tools.results import Result

_COMPUTING = {"sum", "avg", *EXTREMES}
_HARMLESS = (exp.Select, exp.Count, exp.Distinct, exp.Is, exp.EQ, exp.Like, exp.ILike, exp.Group)


def currency_doubts(catalog: Catalog, question: str, result: Result) -> list[str]:
    """A query that leaves out such a column, though the question names it, has answered something else."""
    dialect, stems = catalog.survey.dialect, catalog.lexicon.stems
    queries = [str(access.args[0]) for access in result.accesses if access.method == "sql" and access.args]
    doubts = []
    for table in catalog.survey.tables:
        for column in (each for each in table.columns if each.description.startswith(MIXED_CURRENCIES)):
            own = [query for query in queries if mentions(query, table.name, dialect)]
            uses = [query for query in own if mentions(query, column.name, dialect)]
            is_named = not set(stems(column.name)).isdisjoint(stems(question))
            computes = not _COMPUTING.isdisjoint(catalog.lexicon.cues(question))
            if column.type == "text" and (
                (own and is_named and (computes or not uses))
                or any(_computes(query, column.name, dialect) for query in uses)
            ):
                doubts.append(f"{table.name}.{column.name}: {column.description}.")
    return doubts


def _computes(query: str, column: str, dialect: str) -> bool:
    """Whether the query does more with the column than show it, count it or look for one value."""
    with suppress(sqlglot.errors.SqlglotError):
        tree = sqlglot.parse_one(query, dialect=dialect)
        uses = [each for each in tree.find_all(exp.Column) if each.name.lower() == column.lower()]
        by_place = any(isinstance(each.this, exp.Literal) for each in tree.find_all(exp.Ordered))
        return any(by_place or not isinstance(each.parent, _HARMLESS) for each in uses)
    return True
