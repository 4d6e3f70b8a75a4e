"""Evol-Instruct (Xu et al., WizardLM): five operations in depth, one in breadth, four rules of elimination.

Here the program evolves, and the question is worded from it, so an evolved question has a witness of its own.
The grammar evolves its own probes; the model evolves any.
"""

import random
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.probing import Prober
from evolve.explorer.seeds import is_worth_asking
from evolve.grammar.composition import Costed, Grammar
from evolve.grammar.query import RANKING, Condition, Query, size
from evolve.grammar.reading import is_naming, is_single
from evolve.models.protocol import Message
from evolve.models.tasks import Task
from evolve.store.records import Operation, Question, key_of
from evolve.tools.showing import essence
from evolve.workbench import Workbench
from toolstore.records import filled

OPERATIONS: tuple[Operation, ...] = get_args(Operation)
_VARIANTS_TRIED = 6
_MOST_CONDITIONS = 4
_HARDER_INPUT = {
    "equals": ("either", "differs", "between"), "above": ("between", "above_average"),
    "below": ("between", "below_average"), "year": ("month",), "related": ("unrelated",),
}  # fmt: skip
_DEPTH = {"list": 0, "show": 0, "count": 1, "sum": 1, "avg": 1, "max": 1, "min": 1}


def by_grammar(
    bench: Workbench,
    probes: BuiltinProbes,
    parent: Question,
    operation: Operation,
    taken: set[str],
    chance: random.Random,
) -> Question | None:
    """None where the operation does not apply. `taken` holds the findings that were asked about already."""
    grammar, query = probes.grammar, Query.model_validate(parent.query)
    if query.table not in grammar.entities:
        return None
    variants = [(cost + chance.random(), each) for cost, each in _variants(grammar, query, operation)]
    fitting = (
        each
        for _, each in sorted(variants, key=lambda variant: variant[0])
        if each != query and size(each.conditions) <= _MOST_CONDITIONS and grammar.fits(each)
    )
    for evolved in islice(fitting, _VARIANTS_TRIED):
        found = probes.find(evolved, parent.arguments)
        if (
            found is None
            or not is_worth_asking(evolved, found.rows)
            or bench.catalog.agree(found.rows, parent.rows)
        ):
            continue
        kept = all(found.arguments.get(name, value) == value for name, value in parent.arguments.items())
        if not (kept or operation == "breadth"):
            continue  # With other values it would be another question, not a harder one.
        stored = probes.stored(found.tool)
        finding = key_of(bench.name, stored.name if stored else found.tool.code)
        # One that was asked about before it was stored is known by its code.
        if taken.isdisjoint([finding, key_of(bench.name, found.tool.code)]):
            draft = Question(id="", source=bench.name, text="", origin="builtin", finding=finding)
            draft.tool, draft.probe = (stored.name, None) if stored else ("", found.tool)
            draft.query, draft.arguments, draft.witness = evolved.model_dump(), found.arguments, found.rows
            draft.reading = filled(found.tool.description, found.arguments)
            return _descend(draft, parent, operation)
    return None


def by_model(
    bench: Workbench, prober: Prober, parent: Question, operation: Operation, sample: int
) -> Task[Question]:
    tool = bench.tools.get(parent.tool) if parent.tool else None
    asked = bench.catalog.prompts.text(
        "explorer.evolve.user",
        question=parent.text,
        code=essence(bench.catalog, tool.code, tool.name, parent.arguments) if tool else "",
        instruction=bench.catalog.prompts[f"explorer.operations.{operation}"],
    )
    _, draft = yield from prober.write(
        "evolve", [prober.system(parent.text, sample), Message("user", asked)], sample
    )
    _descend(draft, parent, operation)
    if fault := eliminated(bench, draft, parent):
        return draft.reject("elimination", fault)
    if draft.witness is None:
        # Its code failed, so only a strong vote can answer it.
        draft.status, draft.stage, draft.reason = "open", None, ""
    return draft


def eliminated(bench: Workbench, evolved: Question, parent: Question) -> str:
    """The rule that removes an evolved question, if any does."""
    text = evolved.text.casefold()
    said, before = (
        {term.key for term in bench.catalog.lexicon.terms(each.text)} for each in (evolved, parent)
    )
    if any(phrase in text for phrase in bench.catalog.prompts["words.refusals"]):
        return "it is a refusal"
    if not said:
        return "it holds only stop words"
    if any(phrase in text for phrase in bench.catalog.prompts["words.instructions"]):
        return "it copies words of the instruction"
    if bench.catalog.agree(evolved.witness, parent.rows) if evolved.witness else said <= before:
        return "it adds nothing to its parent"
    return ""


def _descend(draft: Question, parent: Question, operation: Operation) -> Question:
    draft.parent, draft.operation = parent.id, operation
    draft.depth = parent.depth + (operation != "breadth")
    return draft


def _variants(grammar: Grammar, query: Query, operation: Operation) -> Iterator[Costed[Query]]:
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
