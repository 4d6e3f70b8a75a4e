"""Gathers a store's searches and demonstrations for an export."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from evolve.curation.retesting import retest_all
from evolve.settings import Config
from evolve.store.records import SourceRecord
from evolve.training.corrections import corrected
from evolve.training.demonstrations import Demonstrator
from evolve.training.export import Selection, export, files_of
from evolve.training.recasting import recast
from evolve.training.trees import DEMONSTRATION, Tree
from evolve.training.verdicts import Verdicts
from evolve.workspace.resources import Resources
from toolstore import Tool

_RIVALS = 5
_TOOLS_REMEMBERED = 1_000


def export_trees(
    resources: Resources, out: str | Path, selection: Selection, config: Config = None
) -> dict[str, Any]:
    retest_all(resources.store, resources.tools, resources.environment, selection.source)
    records = {record.id: record for record in resources.records(selection.source)}
    for path in files_of(out, selection).values():
        resources.refuse_to_overwrite(path)

    def rival(tree: Tree) -> Tool | None:
        assert tree.tool is not None
        source = tree.question.source
        found = resources.tools(records[source]).search(tree.question.text, _RIVALS, source)
        own = set(tree.tool.texts())
        return next((tool for tool, _ in found if own.isdisjoint(tool.texts())), None)

    questions = (
        trees for record in records.values() for trees in _trees(resources, record, selection, config)
    )
    return export(out, questions, selection, rival)


def _trees(
    resources: Resources, record: SourceRecord, selection: Selection, config: Config
) -> Iterator[list[Tree]]:
    tools = resources.tools(record)
    tool_named = lru_cache(_TOOLS_REMEMBERED)(tools.get)
    mask = resources.store.mask(record.id)
    for trees in Verdicts(resources.store, tools, record).searches():
        trees = [tree for tree in trees if not tree.withheld]
        if selection.contrasts:
            trees = [corrected(tree, tools) for tree in trees]
        if trees := list(filter(selection.takes, trees)):
            trees = [recast(tree, form, tool_named) for tree in trees for form in selection.forms] or trees
            # Rewriting brings in the tools' own text, which the store has not masked.
            yield [replace(tree, trajectory=mask.apply(tree.trajectory)) for tree in trees] if mask else trees
    if selection.demonstrations and DEMONSTRATION in (selection.origins or [DEMONSTRATION]):
        env = resources.environment(record, config)
        templates = selection.templates or ["brief"]
        templates = [each for name in templates for each in (env.templates if name == "all" else [name])]
        demonstrator = Demonstrator(env, selection.forms or [env.settings.solver.format], templates)
        chosen = list(filter(selection.scores, demonstrator.tools))
        yield from ([tree] for tree in demonstrator.trees(chosen, selection.demonstrations, selection.seed))
