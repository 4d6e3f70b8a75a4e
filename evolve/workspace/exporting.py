"""Gathers a store's searches and demonstrations for an export."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from evolve.curation.retesting import retest_all
from evolve.prompts.templates import STUDENT
from evolve.settings import Config
from evolve.store.records import SourceRecord
from evolve.training.corrections import corrected
from evolve.training.demonstrations import Demonstrator
from evolve.training.export import Selection, export, files_of
from evolve.training.recasting import recast
from evolve.training.trees import Tree
from evolve.training.verdicts import Verdicts
from evolve.workspace.resources import Resources
from toolstore import Tool

_RIVALS = 5
_TOOLS_REMEMBERED = 1_000


def export_trees(
    resources: Resources, out: str | Path, selection: Selection, config: Config = None
) -> dict[str, Any]:
    retest_all(resources.store, resources.tools, resources.environment, selection.source)
    records = resources.records(selection.source)
    for path in files_of(out, selection).values():
        resources.refuse_to_overwrite(path)
    return export(out, (_Material(resources, record, selection, config) for record in records), selection)


class _Material:
    """One source's part of an export. The source itself is opened only if a tool has to run."""

    def __init__(
        self, resources: Resources, record: SourceRecord, selection: Selection, config: Config
    ) -> None:
        self._resources, self._record, self._selection, self._config = resources, record, selection, config
        self._tools = resources.tools(record)

    def searches(self, left_out: Counter[str]) -> Iterator[list[Tree]]:
        selection, store = self._selection, self._resources.store
        tool_named, mask = lru_cache(_TOOLS_REMEMBERED)(self._tools.get), store.mask(self._record.id)
        for found in Verdicts(store, self._tools, self._record).searches():
            left_out.update("withheld" for tree in found if tree.withheld and selection.takes(tree))
            trees = [tree for tree in found if not tree.withheld]
            trees = [corrected(tree, self._tools) for tree in trees] if selection.contrasts else trees
            trees = list(filter(selection.takes, trees))
            if selection.templates == [STUDENT] and selection.format != "retriever":
                retold = self._demonstrator.retold(trees)
                left_out.update(["untold"] * (not retold and any(t.leaves("success") for t in trees)))
                trees = retold
            else:
                trees = [
                    recast(tree, form, tool_named) for tree in trees for form in selection.forms
                ] or trees
            # Rewriting brings in the tools' own text, which the store has not masked.
            if trees := [replace(t, trajectory=mask.apply(t.trajectory)) for t in trees] if mask else trees:
                yield trees

    def demonstrations(self, count: int) -> Iterator[list[Tree]]:
        chosen = list(filter(self._selection.scores, self._demonstrator.tools))
        return ([tree] for tree in self._demonstrator.trees(chosen, count, self._selection.seed))

    def rival(self, tree: Tree) -> Tool | None:
        assert tree.tool is not None
        own, found = set(tree.tool.texts()), self._tools.search(tree.question.text, _RIVALS, self._record.id)
        return next((tool for tool, _ in found if own.isdisjoint(tool.texts())), None)

    @cached_property
    def _demonstrator(self) -> Demonstrator:
        env = self._resources.environment(self._record, self._config)
        names = self._selection.templates or ["brief"]
        templates = [each for name in names for each in (env.templates if name == "all" else [name])]
        return Demonstrator(env, self._selection.forms or [env.settings.solver.format], templates)
