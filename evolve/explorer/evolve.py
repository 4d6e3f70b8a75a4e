"""Evol-Instruct (Xu et al., WizardLM): five operations in depth, one in breadth, four rules of elimination.

Here the program evolves, and the question is worded from it, so an evolved question has a witness of its own.
The grammar evolves its own probes, and a small model any. A capable model evolves many at once, as an agent.
"""

import random
from itertools import islice
from typing import get_args

from evolve.catalog import Catalog
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.draft import Draft
from evolve.explorer.explore import Explorer
from evolve.grammar.evolution import variants
from evolve.grammar.shapes import is_worth_asking
from evolve.models.protocol import Message
from evolve.models.tasks import Task
from evolve.query.tree import Query
from evolve.store.records import Finding, Operation, Question, key_of
from evolve.tools.showing import essence
from toolstore.records import filled

OPERATIONS: tuple[Operation, ...] = get_args(Operation)
_VARIANTS_TRIED = 6


def evolve_by_grammar(
    catalog: Catalog, probes: BuiltinProbes, parent: Question, operation: Operation, taken: set[str],
    chance: random.Random,
) -> Draft | None:  # fmt: skip
    """None where the operation does not apply. `taken` holds the findings that were asked about already."""
    if parent.finding.query is None:
        return None
    fitting = variants(probes.grammar, Query.from_json(parent.finding.query), operation, chance)
    for evolved in islice(fitting, _VARIANTS_TRIED):
        found = probes.find(evolved, parent.arguments)
        if (
            found is None
            or not is_worth_asking(evolved, found.rows)
            or catalog.agree(found.rows, parent.rows)
        ):
            continue
        kept = all(found.arguments.get(name, value) == value for name, value in parent.arguments.items())
        if not (kept or operation == "breadth"):
            continue  # With other values it would be another question, not a harder one.
        stored = probes.stored(found.tool)
        key = key_of(catalog.name, stored.name if stored else found.tool.code)
        # A finding that was asked about before its tool was stored is known by its code.
        if taken.isdisjoint([key, key_of(catalog.name, found.tool.code)]):
            finding = Finding(
                key=key,
                statement=filled(found.tool.description, found.arguments),
                exact=True,
                query=evolved.to_json(),
                probe=None if stored else found.tool,
            )
            draft = Draft("builtin", finding, found.rows, stored.name if stored else "", found.arguments)
            return draft.evolved_from(parent, operation)
    return None


def evolve(explorer: Explorer, parent: Question, operation: Operation) -> Task[Draft]:
    """Have a small model change the parent's program."""
    catalog = explorer.catalog
    tool = explorer.maker.runner.tools.get(parent.tool) if parent.tool else None
    asked = catalog.prompts.text(
        "explorer.evolve.user",
        question=parent.text,
        code=essence(catalog, tool.code, tool.name, parent.arguments) if tool else "",
        instruction=catalog.prompts[f"explorer.operations.{operation}"],
    )
    draft = yield from explorer.probe("evolve", [explorer.system(parent.text), Message("user", asked)])
    if fault := _eliminated(catalog, draft, parent):
        draft.rejection = ("elimination", fault)
    return draft.evolved_from(parent, operation)


def _eliminated(catalog: Catalog, evolved: Draft, parent: Question) -> str:
    """The rule that removes an evolved question, if any does."""
    text = evolved.intent.casefold()
    said, before = (
        {term.key for term in catalog.lexicon.terms(each)} for each in (evolved.intent, parent.text)
    )
    if any(phrase in text for phrase in catalog.prompts["words.refusals"]):
        return "it is a refusal"
    if not said:
        return "it holds only stop words"
    if any(phrase in text for phrase in catalog.prompts["words.instructions"]):
        return "it copies words of the instruction"
    # The same answer may be chance, so the question must also say nothing new.
    if said <= before and (not evolved.witness or catalog.agree(evolved.witness, parent.rows)):
        return "it adds nothing to its parent"
    return ""
