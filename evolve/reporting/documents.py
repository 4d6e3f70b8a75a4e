"""Finds the documents that a kept question came from."""

import json
from collections.abc import Mapping
from contextlib import suppress

from evolve.language.words import locate
from evolve.sources.protocol import Source
from evolve.sources.sheets.names import table_name
from evolve.sources.text.source import TextSource
from evolve.sources.text.tables import find_tables
from evolve.store.records import Question
from evolve.training.trees import Tree, tool_steps
from toolstore import Tool


class Documents:
    """Only a question that was worded from a sentence records its document. The others are traced."""

    def __init__(self, source: Source | None, tools: Mapping[str, Tool]) -> None:
        survey, self._tools = source.survey() if source else None, tools
        self._names = [document.name for document in survey.documents] if survey else []
        self._of_table = {pattern.name: pattern.documents for pattern in survey.patterns} if survey else {}
        for table in find_tables(source.prose()) if isinstance(source, TextSource) else []:
            self._of_table[table_name(table.title, list(self._of_table))] = [table.document]

    def of(self, question: Question) -> set[str]:
        """Its own, or those that its tool names, or whose tables its tool reads."""
        if question.finding.document:
            return {question.finding.document}
        if (tool := self._tools.get(question.tool)) is None:
            return set()
        code = f"{tool.code} {question.arguments}"
        named = {name for name in self._names if repr(name) in code or f'"{name}"' in code}
        return named.union(*(self._of_table.get(table, []) for table in tool.reads))

    def searched(self, tree: Tree) -> set[str]:
        """Where a search read the answer to a question that `of` cannot place."""
        if not (self._names and tree.answer and tree.question.status == "kept") or self.of(tree.question):
            return set()
        paths = map(tree.trajectory.path, tree.leaves("success"))
        found = set[str]()
        for node in (node for path in paths for node in tool_steps(path)):
            with suppress(ValueError, TypeError):
                rows = json.JSONDecoder().raw_decode(node.observation)[0]
                holding = (row for row in rows if row and locate(tree.answer[0][0], str(row[0])))
                found |= {cell for row in holding for cell in row[1:] if cell in self._names}
        return found
