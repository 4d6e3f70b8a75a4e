"""Finds what a question says and its query does not do, where no word seems to be left over."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import exp

from evolve.answering.shapes import asks
from evolve.catalog import Catalog
from evolve.language.words import EXTREMES, tokens
from evolve.linking.linker import Linked
from evolve.linking.names import names_of
from evolve.prompts import Prompts
from evolve.sources.protocol import ORDERED_ROLES, Column, Table
from evolve.tools.queries import ParsedQuery

Queries = Sequence[ParsedQuery]


def unheeded(
    catalog: Catalog, question: Linked, queries: Queries, reads: set[str], say: Prompts
) -> Iterator[str]:
    """Each as a sentence. `reads` has the tables and columns that the candidate reads."""
    if not queries:
        return
    named = [catalog.columns[name] for name in reads if name in catalog.columns]
    tables = [each for each in catalog.survey.tables if each.name in reads]
    held = catalog.names.stems_of(name for each in (named, tables) for one in each for name in names_of(one))
    for word in (
        *_amounts(catalog, question, tables, held),
        *_periods(catalog, question.text, queries, tables, held, say),
        *_rankings(catalog, question.text, queries, named, say),
        *_quantifiers(question, queries, say),
        *_divisors(catalog, question.text, queries, say),
    ):
        yield say.text("answering.doubts.no_place", words=[word])
    yield from _zeros(question.text, queries, say)
    for name in _unasked_groups(question, queries, say):
        yield say.text("answering.doubts.unasked_group", name=name)


def _amounts(catalog: Catalog, question: Linked, tables: list[Table], held: set[str]) -> Iterator[str]:
    """A quantity that the question names, in a table whose other columns are read in its place."""
    terms = [term for term in catalog.names.terms(question.text) if not term.is_in(question.mentions)]
    unread = {term.key: term.text for term in terms if term.kind == "word" and term.key not in held}
    for table in tables:
        for words in (catalog.names.words(each.name) for each in table.columns if each.role == "measure"):
            if len(words) == 1 and words[0].key in unread:
                yield unread[words[0].key]


def _periods(
    catalog: Catalog, question: str, queries: Queries, tables: list[Table], held: set[str], say: Prompts
) -> Iterator[str]:
    """A monthly figure is worked out for each month, unless the data is a series or holds it so."""
    is_series = any(c.role in ("date", "year") and c.distinct == t.rows for t in tables for c in t.columns)
    if not (is_series or _has(queries, exp.Group, exp.Div)):
        said = (word for word, _, _ in tokens(question) if word in say["answering.periodic"].split())
        yield from (word for word in said if catalog.names.word(word).key not in held)


def _rankings(
    catalog: Catalog, question: str, queries: Queries, read: list[Column], say: Prompts
) -> Iterator[str]:
    """ "The heaviest" has not the most rows, and "the top three" does not say by what."""
    terms, dimensions = catalog.names.terms(question), catalog.lexicon.dimensions
    amounts = [each for each in read if each.role in ORDERED_ROLES]
    extremes = [term.text for term in terms if term.kind == "cue" and term.key in EXTREMES]
    if _has(queries, exp.Count) and not amounts:
        measured = catalog.lexicon.rival_dimensions - {"height"}  # "Highest" is said of counts too.
        yield from (word for word in extremes if dimensions.get(word) in measured)
    said = {term.key for term in terms}
    is_named = any(said & catalog.names.stems_of(names_of(each)) for each in amounts)
    if amounts and not is_named:
        yield from extremes if set(extremes) <= set(say["answering.aimless"].split()) else []
        # "The most loans" are counted.
        counting = (
            t for t, noun in pairwise(terms) if t.counts and catalog.names.kinds.get(noun.key) == "noun"
        )
        yield from (term.text for term in counting if not _has(queries, exp.Count))


def _quantifiers(question: Linked, queries: Queries, say: Prompts) -> Iterator[str]:
    """Small words such as "only", "never" and "about". Each of `answering.asks` needs a kind of query."""
    text = question.text
    for mention in (each for each in question.mentions if each.columns and not each.doubt):
        text = text[: mention.start] + "x" * (mention.end - mention.start) + text[mention.end :]
    is_nested = _has(queries, exp.Having, exp.Exists, exp.Except, exp.Intersect) or any(
        each.find_ancestor(exp.Not) for query in queries for each in query.tree.find_all(exp.Select)
    )
    denies = _has(queries, exp.NEQ) or any(
        each.find(exp.EQ) for query in queries for each in query.tree.find_all(exp.Not)
    )
    unmet = {
        "all_rows": not is_nested,
        "no_rows": denies and not is_nested,
        "apart": not _has(queries, exp.Group)
        and all(len(q.tree.selects) < 2 for q in queries if q.is_parsed),
        "distinct": _has(queries, exp.Sum) and not _has(queries, exp.Distinct, exp.Group),
        "choice": bool(asks("yes_or_no", text, say)),
        "either": any(
            len({column.name for column in either.find_all(exp.Column)}) > 1
            for query in queries
            for either in query.tree.find_all(exp.Or)
            if either.find_ancestor(exp.Not)
        ),
        "decade": not _has(queries, exp.Between, exp.GTE),
        "roughly": True,
        "schema": True,
    }
    for what in (what for what, is_unmet in unmet.items() if is_unmet):
        yield from re.findall(r"\w+$", asks(what, text, say))


def _zeros(question: str, queries: Queries, say: Prompts) -> Iterator[str]:
    """A bonus of 0 is no bonus, though its cell is not empty."""
    for query in [] if asks("empty_cells", question, say) else queries:
        columns = [each.name for each in query.tree.find_all(exp.Column)]
        for tested in (each.this for each in query.tree.find_all(exp.Is)):
            _, column = (isinstance(tested, exp.Column) and query.place(tested)) or (None, None)
            if column and column.role == "measure" and column.low == 0 and columns.count(tested.name) == 1:
                yield say.text("answering.doubts.zeros", name=column.name)


def _divisors(catalog: Catalog, question: str, queries: Queries, say: Prompts) -> Iterator[str]:
    """ "The pay per hour" is a ratio, and no figure for each number of hours."""
    said = pairwise(word for word, _, _ in tokens(question))
    divisors = catalog.names.stems_of(word for per, word in said if per == say["answering.per"])
    for query in queries:
        for key in (key for group in query.tree.find_all(exp.Group) for key in group.find_all(exp.Column)):
            _, grouped = query.place(key) or (None, None)
            if grouped and grouped.role == "measure" and divisors & catalog.names.stems_of(names_of(grouped)):
                yield say["answering.per"]


def _unasked_groups(question: Linked, queries: Queries, say: Prompts) -> Iterator[str]:
    """Two figures are no breakdown, and the 3 of "3 invoices" is not how often an amount occurs."""
    is_figures = asks("figure", question.text, say) and not asks("breakdown", question.text, say)
    narrowed = {column for each in question.mentions for column in each.columns}
    for query, group in ((q, group) for q in queries for group in q.tree.find_all(exp.Group)):
        for table, column in filter(None, map(query.place, group.find_all(exp.Column))):
            is_bounded = column.role == "measure" and group.parent.args.get("having")
            is_shown = is_figures and group.parent is query.tree and not query.tree.args.get("limit")
            if is_bounded or (is_shown and f"{table.name}.{column.name}" not in narrowed):
                yield column.name


def _has(queries: Queries, *kinds: type) -> bool:
    return any(each.tree.find(*kinds) for each in queries)
