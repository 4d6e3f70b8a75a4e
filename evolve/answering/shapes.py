"""Whether a result has the shape that its question asks for: a yes or no, one figure, or a share."""

import re
from collections.abc import Iterator, Sequence

from sqlglot import exp

from evolve.answers import Rows
from evolve.catalog import Catalog
from evolve.language.words import EXTREMES, spoken
from evolve.prompts import Prompts
from evolve.tools.queries import ParsedQuery


def asks(what: str, question: str, say: Prompts) -> str:
    """The words by which the question asks for one of `answering.asks`, if it does."""
    found = re.search(say[f"answering.asks.{what}"], question.casefold())
    return found[0] if found else ""


def misfits(
    catalog: Catalog, question: str, rows: Rows, queries: Sequence[ParsedQuery], say: Prompts
) -> Iterator[str]:
    """The ways in which the rows cannot be the answer, as sentences."""
    cells = [cell for row in rows[:2] for cell in row]
    if asks("computed", question, say) and queries and not any(_works_out(catalog, q) for q in queries):
        yield say["answering.doubts.not_worked_out"]
    if asks("yes_or_no", question, say):
        words = f"{say['words.yes']} {say['words.no']} true false".split()
        is_count = not isinstance(cells[0], bool) and any(query.tree.find(exp.Count) for query in queries)
        if len(cells) > 1 or is_count or str(cells[0]).casefold() not in words:
            yield say["answering.doubts.yes_or_no"]
    elif asks("figure", question, say) and not asks("several", question, say):
        is_figure = not _are_several(rows) and any(isinstance(cell, int | float) for cell in cells)
        yield from [] if is_figure else [say["answering.doubts.one_figure"]]


def is_a_tie(
    catalog: Catalog, question: str, rows: Rows, queries: Sequence[ParsedQuery], say: Prompts
) -> bool:
    """Whether the question asks for the one highest or lowest, and the rows give several."""
    ranks = not set(EXTREMES).isdisjoint(catalog.lexicon.cues(question))
    asks_one = not any(asks(what, question, say) for what in ("several", "plural"))
    return (
        ranks and asks_one and _are_several(rows) and not any(each.tree.find(exp.Limit) for each in queries)
    )


def _are_several(rows: Rows) -> bool:
    return any(row != rows[0] for row in rows)


def _works_out(catalog: Catalog, query: ParsedQuery) -> bool:
    """Whether it divides or subtracts, or reads a column that already holds a share or a ratio."""
    columns = [catalog.columns[name] for name in query.reads() & catalog.columns.keys()]
    held = set(catalog.prompts["answering.computed_columns"].split())
    return bool(query.tree.find(exp.Div, exp.Sub)) or any(
        each.unit == "%" or held & set(spoken(f"{each.name} {each.label}").split()) for each in columns
    )
