"""Takes out of a small model's query the conditions that it only copied from an example."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlglot import exp

from evolve.catalog import Catalog
from evolve.linking.linker import RELATED
from evolve.linking.names import names_of
from evolve.matching.matcher import Matcher
from evolve.query.doubling import conjuncts
from evolve.tools.queries import ParsedQuery


def without_copied_tests(
    catalog: Catalog, matcher: Matcher, sql: str, question: str, examples: Iterable[str], told: str
) -> str:
    """`examples` are the queries that the model was shown. A column that the owner has `told` of is left."""
    query, text = ParsedQuery(sql, catalog.survey), sql
    if not (tests := list(_tests(query))):
        return sql
    shown = {test[1:] for each in examples for test in _tests(ParsedQuery(each, catalog.survey))}
    for node, column, value in tests:
        if (column, value) in shown and not _has_ground(catalog, matcher, question, told, column, value):
            where = node.find_ancestor(exp.Where)
            rest = [each for each in conjuncts(where.this) if each is not node]
            where.replace(exp.Where(this=exp.and_(*rest, copy=False)) if rest else None)
            text = query.sql()
    return text


def _tests(query: ParsedQuery) -> Iterator[tuple[Any, str, str]]:
    """Each test for one category that every row must pass, with its column and its value."""
    for where in query.tree.find_all(exp.Where):
        for node in conjuncts(where.this):
            is_plain = isinstance(node, exp.EQ) and isinstance(node.this, exp.Column)
            place = query.place(node.this) if is_plain and isinstance(node.expression, exp.Literal) else None
            if place and (place[1].role == "category" or place[1].distinct == 2):
                yield node, f"{place[0].name}.{place[1].name}", node.expression.name


def _has_ground(catalog: Catalog, matcher: Matcher, question: str, told: str, name: str, value: str) -> bool:
    """Whether the question names the value or its column, or has a word that checked tools use for it."""
    names, linker, column = catalog.names, matcher.linker, catalog.columns[name]
    linked = linker.link(question)
    if column.name.casefold() in told.casefold() or any(name in each.columns for each in linked.mentions):
        return True
    # In "ticket status", only "status" tells the column from its table.
    table = names.stems_of([name.removesuffix(f".{column.name}")])
    texts = (*names_of(column), value, column.codes.get(value, ""))
    meant = [word for text in texts for word in names.content_words(text) if word.key not in table]
    words = [term for term in names.terms(question) if term.kind == "word"]
    if {word.key for word in words} & {word.key for word in meant}:
        return True
    if any(linker.closest(word, meant) >= RELATED for word in words if word.key not in names.stems):
        return True
    with_test, without = set[str](), set[str]()
    for tool in (each for each in matcher.tools.values() if each.made_by != "builtin"):
        has_test = (
            name in tool.reads and value in f"{tool.code} {[each.arguments for each in tool.examples[:1]]}"
        )
        (with_test if has_test else without).update(names.stems_of(tool.texts()))
    return any(word.key in with_test - without - names.stems for word in words)
