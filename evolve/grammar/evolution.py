"""The operations of Evol-Instruct (Xu et al., WizardLM), applied to a built-in probe's query."""

import random
from collections.abc import Iterator

from evolve.grammar.composition import Costed, Grammar
from evolve.grammar.query import RANKING, Condition, Query, size
from evolve.grammar.reading import is_naming, is_single

_MOST_CONDITIONS = 4
_HARDER_INPUT = {
    "equals": ("either", "differs", "between"), "above": ("between", "above_average"),
    "below": ("between", "below_average"), "year": ("month",), "related": ("unrelated",),
}  # fmt: skip
_DEPTH = {"list": 0, "show": 0, "count": 1, "sum": 1, "avg": 1, "max": 1, "min": 1}


def variants(grammar: Grammar, query: Query, operation: str, chance: random.Random) -> Iterator[Query]:
    """The queries that the operation can make of this one, roughly the cheapest first."""
    if query.table not in grammar.entities:
        return
    costed = [(cost + chance.random(), each) for cost, each in _variants(grammar, query, operation)]
    for _, each in sorted(costed, key=lambda variant: variant[0]):
        if each != query and size(each.conditions) <= _MOST_CONDITIONS and grammar.fits(each):
            yield each


def _variants(grammar: Grammar, query: Query, operation: str) -> Iterator[Costed[Query]]:
    entity = grammar.entities[query.table]
    conditions = grammar.conditions(entity)[:80]

    def is_named(condition: Condition) -> bool:
        return condition.operator == "equals" or any(map(is_named, condition.inner))

    def replaced(old: Condition, new: Condition) -> Query:
        return query.but(conditions=tuple(new if each == old else each for each in query.conditions))

    if operation in ("constrain", "concretise"):
        for cost, condition in conditions:
            if is_named(condition) == (operation == "concretise") and condition.operator not in RANKING:
                yield cost, query.but(conditions=(*query.conditions, condition))
    if (
        operation == "concretise"
        and query.head == "list"
        and is_single(entity, query.conditions, grammar.entities)
    ):
        yield from (
            (c, head.but(conditions=query.conditions))
            for c, head in grammar.heads(entity)
            if head.head == "show"
        )
    if operation == "deepen":
        for cost, head in grammar.heads(entity):
            if _DEPTH.get(head.head, 2) > _DEPTH.get(query.head, 2) and set(query.columns) <= set(
                head.columns
            ):
                yield cost, head.but(conditions=query.conditions)
        for cost, condition in conditions:
            if condition.operator in RANKING:
                yield cost + 0.5, query.but(conditions=(*query.conditions, condition))
    for old in query.conditions:
        for cost, new in conditions:
            same_subject = (new.link, new.column) == (old.link, old.column)
            if operation == "reason" and is_named(old):
                # A value that was named is now described.
                describes = size((new,)) > size((old,)) or not is_named(new)
                if describes and (
                    is_single(entity, (new,), grammar.entities) or new.link
                    if is_naming(entity, old)
                    else same_subject and new.inner
                ):
                    yield cost, replaced(old, new)
            harder = new.operator in _HARDER_INPUT.get(old.operator, ())
            if operation == "complicate" and harder and same_subject and new.inner == old.inner:
                yield cost, replaced(old, new)
        if operation == "complicate" and is_naming(entity, old) and entity.labels:
            yield 2.0, replaced(old, old.model_copy(update={"operator": "either"}))
    if operation == "breadth":
        for other in grammar.entities.values():
            heads = [(cost, head) for cost, head in grammar.heads(other) if head.head == query.head][:4]
            for cost, condition in grammar.conditions(other)[:8]:
                away = 2.0 * (other is entity)
                yield from (
                    (away + cost + head_cost, head.but(conditions=(condition,))) for head_cost, head in heads
                )
