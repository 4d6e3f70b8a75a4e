"""The operations of Evol-Instruct (Xu et al., WizardLM), applied to a built-in probe's query."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from evolve.grammar.conditions import on_column
from evolve.grammar.heads import Costed
from evolve.grammar.sampling import Grammar
from evolve.grammar.shapes import (
    columns_of,
    head_of,
    inner_of,
    is_naming,
    is_single,
    operator_of,
    path_of,
    size,
    subject_of,
)
from evolve.query.tree import Condition, Query, is_ranking, place_of

Variants = Iterator[Costed[Query]]

_MOST_CONDITIONS = 4
_CONDITIONS_TRIED = 80
_HARDER_INPUT = {
    "equals": ("either", "differs", "between"), "above": ("between", "above_average"),
    "below": ("between", "below_average"), "year": ("month",), "related": ("unrelated",),
}  # fmt: skip
_DEPTH = {"list": 0, "show": 0, "count": 1, "sum": 1, "avg": 1, "max": 1, "min": 1}


def variants(grammar: Grammar, query: Query, operation: str, chance: random.Random) -> Iterator[Query]:
    """The queries that the operation can make of this one, roughly the cheapest first."""
    try:
        costed = [(cost + chance.random(), each) for cost, each in _OPERATIONS[operation](grammar, query)]
        for _, each in sorted(costed, key=lambda variant: variant[0]):
            if each != query and size(each.where) <= _MOST_CONDITIONS and grammar.fits(each):
                yield each
    except KeyError:
        return  # The source has lost a table or a join that the query names.


def _constrain(grammar: Grammar, query: Query) -> Variants:
    """Add a condition that names no value."""
    for cost, condition in _conditions(grammar, query):
        if not (_names_a_value(condition) or is_ranking(condition)):
            yield cost, _with(query, condition)


def _concretise(grammar: Grammar, query: Query) -> Variants:
    """Add a condition that names a value, or ask for a detail of the one thing that was listed."""
    yield from (
        (cost, _with(query, each)) for cost, each in _conditions(grammar, query) if _names_a_value(each)
    )
    if head_of(query) == "list" and is_single(grammar.entities[query.table], query.where, grammar.entities):
        for cost, head in grammar.heads(query.table):
            if head_of(head) == "show":
                yield cost, replace(head, where=query.where)


def _deepen(grammar: Grammar, query: Query) -> Variants:
    """Work out more from the same columns, or rank the rows."""
    depth, columns = _DEPTH.get(head_of(query), 2), set(columns_of(query))
    for cost, head in grammar.heads(query.table):
        if _DEPTH.get(head_of(head), 2) > depth and columns <= set(columns_of(head)):
            yield cost, replace(head, where=query.where)
    yield from (
        (cost + 0.5, _with(query, each)) for cost, each in _conditions(grammar, query) if is_ranking(each)
    )


def _reason(grammar: Grammar, query: Query) -> Variants:
    """Describe a value that was named, which takes one more step."""
    entity = grammar.entities[query.table]
    for old, (cost, new) in product(filter(_names_a_value, query.where), _conditions(grammar, query)):
        if is_naming(entity, old):
            stands_in = is_single(entity, (new,), grammar.entities) or bool(path_of(new))
        else:
            stands_in = subject_of(new) == subject_of(old) and bool(inner_of(new))
        if stands_in and (size((new,)) > size((old,)) or not _names_a_value(new)):
            yield cost, _swapped(query, old, new)


def _complicate(grammar: Grammar, query: Query) -> Variants:
    """Test the same subject in a harder way."""
    entity = grammar.entities[query.table]
    for old in query.where:
        for cost, new in _conditions(grammar, query):
            harder = operator_of(new) in _HARDER_INPUT.get(operator_of(old), ())
            if harder and (subject_of(new), inner_of(new)) == (subject_of(old), inner_of(old)):
                yield cost, _swapped(query, old, new)
        if is_naming(entity, old) and entity.labels:
            yield 2.0, _swapped(query, old, on_column(place_of(old), "either"))


def _breadth(grammar: Grammar, query: Query) -> Variants:
    """Ask the same kind of question about something else, best of another table."""
    for table in grammar.entities:
        heads = [(cost, head) for cost, head in grammar.heads(table) if head_of(head) == head_of(query)]
        for (cost, condition), (head_cost, head) in product(grammar.conditions(table)[:8], heads[:4]):
            yield 2.0 * (table == query.table) + cost + head_cost, _with(head, condition)


_OPERATIONS: dict[str, Callable[[Grammar, Query], Variants]] = {
    "constrain": _constrain, "concretise": _concretise, "deepen": _deepen, "reason": _reason,
    "complicate": _complicate, "breadth": _breadth,
}  # fmt: skip


def _conditions(grammar: Grammar, query: Query) -> list[Costed[Condition]]:
    return grammar.conditions(query.table)[:_CONDITIONS_TRIED]


def _names_a_value(condition: Condition) -> bool:
    return operator_of(condition) == "equals" or any(map(_names_a_value, inner_of(condition)))


def _with(query: Query, condition: Condition) -> Query:
    return replace(query, where=(*query.where, condition))


def _swapped(query: Query, old: Condition, new: Condition) -> Query:
    return replace(query, where=tuple(new if each == old else each for each in query.where))
