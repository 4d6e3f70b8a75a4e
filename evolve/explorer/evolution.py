"""Evol-Instruct (Xu et al., WizardLM): five operations in depth, one in breadth, four rules of elimination.

Here the program evolves, and the question is worded from it, so an evolved question has a witness of its own.
The grammar evolves its own probes; the model evolves any.
"""

import random
from itertools import islice
from typing import get_args

from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.probing import Prober
from evolve.explorer.seeds import is_worth_asking
from evolve.grammar.evolution import variants
from evolve.grammar.query import Query
from evolve.models.protocol import Message
from evolve.models.tasks import Task
from evolve.store.records import Operation, Question, key_of
from evolve.tools.showing import essence
from evolve.workbench import Workbench
from toolstore.records import filled

OPERATIONS: tuple[Operation, ...] = get_args(Operation)
_VARIANTS_TRIED = 6


def by_grammar(
    bench: Workbench,
    probes: BuiltinProbes,
    parent: Question,
    operation: Operation,
    taken: set[str],
    chance: random.Random,
) -> Question | None:
    """None where the operation does not apply. `taken` holds the findings that were asked about already."""
    fitting = variants(probes.grammar, Query.model_validate(parent.query), operation, chance)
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
