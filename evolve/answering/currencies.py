"""Doubts an answer that adds, ranks or compares amounts in several currencies."""

from contextlib import suppress

import sqlglot
from sqlglot import exp

from evolve.sources.dialects import mentions
from evolve.sources.protocol import Survey
from evolve.sources.sheets.comments import MIXED_CURRENCIES
from evolve.tools.results import Result

_HARMLESS = (exp.Select, exp.Count, exp.Distinct, exp.Is, exp.EQ, exp.Like, exp.ILike, exp.Group)


def currency_doubts(survey: Survey, result: Result) -> list[str]:
    queries = [str(access.args[0]) for access in result.accesses if access.method == "sql" and access.args]
    return [
        f"{table.name}.{column.name}: {column.description}."
        for table in survey.tables
        for column in table.columns
        if column.type == "text" and column.description.startswith(MIXED_CURRENCIES)
        if any(
            mentions(query, table.name, survey.dialect) and _computes(query, column.name, survey.dialect)
            for query in queries
        )
    ]


def _computes(query: str, column: str, dialect: str) -> bool:
    """Whether the query does more with the column than show it, count it or look for one value."""
    with suppress(sqlglot.errors.SqlglotError):
        tree = sqlglot.parse_one(query, dialect=dialect)
        uses = [each for each in tree.find_all(exp.Column) if each.name.lower() == column.lower()]
        by_place = any(isinstance(each.this, exp.Literal) for each in tree.find_all(exp.Ordered))
        return any(by_place or not isinstance(each.parent, _HARMLESS) for each in uses)
    return mentions(query, column, dialect)
